"""Warnings in a fresh process, since pytest resets the filters."""

import subprocess
import sys

import pytest

SAY = "import warnings; warnings.warn('mine')"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "imports", "shown"),
    [
        ([], "import bindsnet, simulate", True),
        ([], "import nerve, bindsnet", True),
        (["-W", "ignore"], "import bindsnet, simulate", False),
        (
            [],
            "import warnings, conversion; warnings.simplefilter('ignore'); import bindsnet",
            False,
        ),
    ],
)
def test_importing_bindsnet_leaves_the_users_filters(options, imports, shown):
    command = [sys.executable, *options, "-c", f"{imports}; {SAY}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("mine" in done.stderr) == shown

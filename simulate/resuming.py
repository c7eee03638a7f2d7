"""The one check that a file is of the job that means to go on from it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


class OtherJobError(FileExistsError, ValueError):
    """The file holds the work of a job with other settings."""


def check_same_job(
    path: str | Path, then: dict[str, Any], now: dict[str, Any], cure: str = "or overwrite it"
) -> None:
    """Raise unless the settings that `path` holds, `then`, are those of `now`.

    Both may be nested. A setting that one side lacks counts as None.
    """
    old, new = dict(_flat(then)), dict(_flat(now))
    changes = [
        f"{name} {old.get(name)}, not {new.get(name)}"[:100]
        for name in new | old
        if old.get(name) != new.get(name)
    ]
    if changes:
        raise OtherJobError(
            f"{path} holds a job with other settings ({'; '.join(changes[:5])});"
            f" resume it with those, choose another path {cure}"
        )


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value as an archive gives it back."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}/")
        else:
            yield prefix + name, np.asarray(value).tolist()

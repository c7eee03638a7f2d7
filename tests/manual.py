"""Runs the manual's examples and the notebooks: `make manual`."""

import inspect
import re
import shlex
from dataclasses import replace
from functools import wraps
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import torch
from bindsnet.network import Network
from bindsnet.network.nodes import Input
from bindsnet.network.topology import Connection
from sklearn.datasets import load_digits

import conversion
import nerve
import simulate
from conversion import converting
from nerve.hardware.verilog import folder
from tests.nerve.sample_files import write_rhd

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(p.read_text())
]
SHORT_TRAINING = {"length": 480, "unit": "steps", "warmup_steps": 400}
SHORT = {
    (conversion, "play"): {"games": 2, "patience": 300},
    (conversion, "visited_states"): {"count": 300},
    (converting, "visited_states"): {"count": 300},
    (conversion, "tune"): {"particles": 3, "iterations": 1, "games": 2},
    (conversion, "occlude"): {"games": 2, "clear_games": 2, "positions": [0, 1]},
    (conversion, "train"): lambda given: {"recipe": replace(given["recipe"], **SHORT_TRAINING)},
    (conversion, "save_movie"): {"frames": 20},
    (folder, "export"): lambda given: {"windows": given["windows"][:2]},
    (nerve, "simulate_cuff"): {"trials": 4},
}


def overridden(function, changes):
    @wraps(function)
    def call(*arguments, **options):
        bound = inspect.signature(function).bind(*arguments, **options)
        bound.arguments.update(changes(bound.arguments) if callable(changes) else changes)
        return function(*bound.args, **bound.kwargs)

    return call


@pytest.fixture
def short_jobs(monkeypatch):
    for (owner, name), changes in SHORT.items():
        monkeypatch.setattr(owner, name, overridden(getattr(owner, name), changes))
    schedule = nerve.Decoder.schedule
    monkeypatch.setattr(nerve.Decoder, "schedule", lambda *x: schedule(*x)._replace(epochs=4))


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    rats = tmp_path_factory.mktemp("files")
    for recording in nerve.simulate_cuff(trials=4):
        counts = np.pad(np.rint(recording.signal / 0.195).astype(np.int16), ((0, 0), (0, 8)))
        last = write_rhd(rats / "Rat1" / f"{recording.label}_170605_122607.rhd", counts)
    folders = dict.fromkeys(("my-rats", "recordings", "koh", "data", "new", "folds"), rats)
    return folders | dict.fromkeys(("new.rhd", "dorsi_170605_122607.rhd"), last)


@pytest.fixture
def readers_names(dqn, states):
    """What the examples take for granted."""
    torch.manual_seed(0)
    network = Network(learning=False)
    network.add_layer(source := Input(20), "X")
    network.add_layer(target := simulate.VoltageLIFNodes(5), "Y")
    network.add_connection(Connection(source, target, w=torch.rand(20, 5)), "X", "Y")
    found = nerve.extract(nerve.simulate_cuff(trials=2))
    return {
        **{module.__name__: module for module in (conversion, nerve, simulate)},
        "network": network,
        "spikes": torch.rand(250, 1, 20) < 0.2,
        "dqn": dqn,
        "states": states[:300],
        "new_states": states[300:400],
        "policy": conversion.convert(dqn, states[:90]),
        "images": load_digits().images[:, None].astype(np.float32),
        "windows": found.values,
        "labels": found.labels,
        "decoder": nerve.fit_decoder(found, hidden=(16,), epochs=2),
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run(page, short_jobs, readers_names, readers_files, ranvier):
    for name, target in readers_files.items():
        Path(name).symlink_to(target)
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python" and "dask_jobqueue" not in code:
            exec(compile(code, page, "exec"), readers_names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            words = shlex.split(line, comments=True)
            if words[:1] == ["ranvier"] and words[1] != "bench":
                status, _, errors = ranvier(" ".join(words[1:]))
                assert status == 0, f"{line}\n{errors[-500:]}"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) >= 5


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", x.lower().replace(" ", "-")) for x in titles]

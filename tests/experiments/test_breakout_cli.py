import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import conversion
from conversion.dqn.recipe import PRESETS
from experiments import breakout_demo
from experiments.bench.timing import Row
from simulate import archive


@pytest.fixture(autouse=True)
def few_states(monkeypatch, states):
    """Stands in for the minute of play that calibrations would take."""
    for name in ("conversion", "conversion.converting", "conversion.search.tuning"):
        monkeypatch.setattr(f"{name}.visited_states", lambda *_, **__: states[::25])


def test_help_imports_nothing_heavy():
    code = (
        "import sys, experiments.cli; print({'torch', 'numba', 'h5py', 'numpy'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.strip() == b"set()"
    )


def test_train_convert_play_tune_and_occlude(ranvier, monkeypatch):
    monkeypatch.setitem(
        PRESETS, "default", conversion.Recipe(hidden=20, warmup_steps=200, replay_size=999)
    )

    def run(line):
        status, output, errors = ranvier(f"breakout {line} --json")
        assert status == 0, errors
        return json.loads(output)

    assert run("train --steps 320 --out a.h5")["steps"] == 320
    assert (
        0 < run("convert --agent a.h5 --steps 4 --sweep 1,2 --games 1 --out p.h5")["agreement"] <= 1
    )
    from_file = run("play --policy p.h5 --games 2 --out games.h5")
    assert run("play --agent a.h5 --steps 4 --games 2")["scores"] == from_file["scores"]
    assert {"mean", "std", "scores", "distinct_games"} <= run(
        "play --agent a.h5 --network ann --games 1"
    ).keys()
    swarm = "--method report --particles 2 --iterations 1 --games 1"
    assert len(run(f"tune --agent a.h5 {swarm} --out t.h5")["scales"]) == 2
    assert run("occlude --agent a.h5 --games 1 --clear-games 1 --stride 70 --out o.h5")[
        "positions"
    ] == [0, 70]
    kinds = {archive.load(path).kind for path in Path().glob("*.h5")}
    assert kinds == {"agent", "policy", "evaluation", "tuning", "occlusion"}
    assert {path.name for path in Path().glob("*.png")} == {"p.png", "t.png", "o.png"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("breakout play --agent missing.h5", "no agent at missing.h5"),
        ("breakout play --agent taken.h5", "damaged"),
        ("breakout play --out taken.h5", "already exists"),
        ("breakout play --games 0", "--games"),
        ("breakout play --neuron hh", "neuron must be"),
        ("breakout play --scales 1;2", "--scales"),
        ("breakout play --network ann --steps 4", "do not apply"),
        ("breakout tune --out taken.h5", "already exists"),
        ("breakout train --out taken.h5/agent.h5", "not a folder"),
        ("bench nothing", "no group"),
    ],
)
def test_bad_input_exits_2_with_one_line(ranvier, line, message):
    Path("taken.h5").write_text("mine")
    status, output, errors = ranvier(line)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert Path("taken.h5").read_text() == "mine"


def test_the_demo_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(breakout_demo, "_GAMES", 2)
    values, _ = breakout_demo.run(tmp_path, seed=0, overwrite=False)
    assert (
        conversion.Evaluation.load(tmp_path / "breakout.h5")["snn"].mean
        == values["snn"]["mean"]
        > 5
    )
    assert Image.open(tmp_path / "breakout.gif").n_frames > 100
    assert Image.open(tmp_path / "breakout.png").width > 500


def test_a_benchmark_row_says_when_it_misses():
    assert str(Row("Work", 0.002, "peer", 0.003, 2)) == "Work: 2 ms; peer 3 ms; 1.5x (MISSES 2x)"

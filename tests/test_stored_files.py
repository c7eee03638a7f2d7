"""Files of each format version, in tests/archives. Add to them, but never make them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import conversion
import nerve
import simulate
from simulate import archive

STORED = Path(__file__).parent / "archives"
FIRST = STORED / "1"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.h5")), ids=lambda path: path.stem)
def test_every_kind_opens(path, ranvier):
    shutil.copy(path, "stored.h5")
    status, output, _ = ranvier("show stored.h5 --out tables")
    assert status == 0
    assert output.startswith(f"Kind: {path.stem.partition('-')[0]}.")


def test_breakout_files_still_work(tmp_path):
    played = conversion.Evaluation.load(FIRST / "evaluation.h5")["ann"]
    agent = conversion.load_agent(FIRST / "agent.h5")
    assert len(played.scores) == len(played.actions) == 2
    assert played.rules.state == agent.state == "grayscale"
    shutil.copy(FIRST / "checkpoint.h5", tmp_path / "a.checkpoint.h5")
    resumed = conversion.train(conversion.Recipe(**agent.recipe), tmp_path / "a.h5", progress=False)
    assert resumed.timing["training"] > archive.load(FIRST / "checkpoint.h5").timing["training"]
    assert resumed.settings["steps"] == 480
    decided = conversion.Policy.load(FIRST / "policy.h5").decide(np.eye(4) * 3 - 1)
    assert (decided.actions.tolist(), decided.steps.tolist()) == ([2, 2, 0, 0], [8, 8, 3, 8])


def test_a_stored_fading_policy_decides_as_it_did():
    values = conversion.Policy.load(FIRST / "policy-fading.h5").decide(np.eye(2) / 2).values
    assert values / 8 == pytest.approx(np.eye(2) / 2, abs=0.02)


def test_a_stored_figure_is_drawn_again(ranvier):
    shutil.copy(FIRST / "figure.h5", "atari-10.h5")
    assert "equation 4" in ranvier("figure atari-10 --redraw --out .")[1]
    assert Path("atari-10.png").exists()


def test_a_stored_network_still_learns():
    network = simulate.load_network(FIRST / "network.h5")
    weights = network.connections["X", "Ae"].pipeline[0].value
    network.run({"X": torch.ones(5, 1, 6)}, 5)
    assert weights.sum(dim=0).tolist() == pytest.approx([78.4] * 3)


@pytest.mark.parametrize("kind", ["decoder", "chip"])
def test_stored_decoders_label_stored_recordings_and_windows(kind):
    decoder = nerve.load_decoder(FIRST / f"{kind}.h5")
    recording = nerve.read(FIRST / "recording.h5")
    assert nerve.decode(decoder, recording).vote() == recording.label == "a"
    windows = nerve.Windows.load(FIRST / "windows.h5").standardized()
    assert np.mean(decoder.predict(windows.values) == windows.labels) > 0.9


def test_a_network_of_layout_2_goes_on_as_the_one_that_was_saved():
    network = simulate.load_network(STORED / "2" / "network.h5")
    network.run({"X": torch.ones(20, 1, 6)}, 20, reward=1.0)
    assert network.monitors["Z"].times.tolist() == [14, 15, 25, 29, 35]
    assert network.monitors["Y"].get("s").sum() == 20
    assert float(network.connections["X", "Y"].w.sum()) == pytest.approx(22.858, abs=1e-3)


@pytest.mark.parametrize("kind", ["decoder", "chip"])
def test_version_2_decoders_label_as_they_did(kind):
    decoder, second = nerve.load_decoder(STORED / "2" / f"{kind}.h5"), STORED / "2"
    counts = decoder.spike_counts(nerve.Windows.load(second / "windows.h5").values[::15])
    assert counts.tolist() == [[29, 0, 0], [0, 29, 0]] * 2
    labels = nerve.decode(decoder, nerve.read(second / "recording.h5"))
    assert labels.counts() == {"a": 20, "b": 20, "rest": 20}

"""What IPython shows of every kind of model and result."""

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import conversion
import nerve
from nerve.scoring.scores import resampled_f1
from simulate import archive
from tests.test_stored_files import FIRST


@pytest.fixture(scope="module")
def things(dqn, states):
    policy = conversion.convert(dqn, states[:90])
    recording = nerve.simulate_cuff(trials=2)[0]
    stored, decoder = nerve.read(FIRST / "recording.h5"), nerve.load_decoder(FIRST / "decoder.h5")
    windows = nerve.Windows.load(FIRST / "windows.h5")
    search = {"objective": "agreement", "particles": 2, "iterations": 1, "fine_tune": False}
    games = {"ANN": np.arange(6).reshape(2, 3)}
    return {
        "8 steps of fading": policy,
        "hidden1": policy.record(states[50:52]),
        "Agreement": conversion.conversion_report(dqn, policy, states[:20]),
        "bricks a game": conversion.Evaluation.load(FIRST / "evaluation.h5")["ann"],
        "Best: scales": conversion.tune(dqn, states[:20], **search),
        "under the bars": conversion.Occlusion(
            np.arange(2), games, {"ANN": np.ones(3)}, {"ANN": 0}
        ),
        "1 s of 56 channels": recording,
        "events in 0.5 s": nerve.detect(recording),
        "100 x 56 (time x inputs), from 1 subject (simulated)": nerve.extract(recording),
        "weights are not zero": decoder,
        "8-bit weights": nerve.load_decoder(FIRST / "chip.h5"),
        "most of them a": nerve.decode(decoder, stored),
        "Macro F1 0.667": nerve.score([0, 1, 1], [0, 1, 0]),
        "pooled": nerve.evaluate(windows, baselines=(), hidden=(8,), epochs=1),
        "kind 'agent'": archive.load(FIRST / "agent.h5"),
    }


def test_each_shows_itself_briefly_as_text_and_html(things):
    for words, thing in things.items():
        shown = DisplayFormatter().format(thing)[0]
        assert words in shown["text/plain"]
        assert words.replace("'", "&#x27;") in shown["text/html"]
        assert shown["text/plain"].count("\n") < 15


def test_each_result_draws_itself(things):
    for thing in things.values():
        if not isinstance(thing, conversion.Policy | nerve.Chip | archive.Archive):
            shown = DisplayFormatter().format(thing.plot())[0]
            assert shown["image/png"].startswith(b"\x89PNG")


def test_a_models_record_holds_the_spikes_that_it_decides_by(things, states):
    policy, chip = things["8 steps of fading"], things["8-bit weights"]
    voltages = policy.record(states[50:55]).voltages["output"]
    assert np.array_equal(voltages[-1], policy.decide(states[50:55]).values)
    assert len(policy.raster(states[50]).axes) == len(policy.voltages(states[50]).axes) == 2
    windows = nerve.Windows.load(FIRST / "windows.h5").standardized().values[::20]
    for model in (chip, things["weights are not zero"]):
        assert np.array_equal(
            model.record(windows).spikes["output"].sum(0), model.spike_counts(windows)
        )


def test_the_cuff_picture_puts_each_contact_in_its_place():
    window = np.zeros((100, 56))
    window[49, 8 * 2 + 5] = 3
    assert np.argwhere(nerve.plots.cuff(window).axes[0].images[0].get_array()).tolist() == [[2, 5]]


def test_the_detector_picture_shows_the_extractors_events():
    recording = nerve.simulate_cuff(trials=4)[0]
    times = nerve.extract(recording).times
    found = nerve.detect(recording, 0.5, 0.5).events / recording.rate + 0.5
    assert np.isin(times[(times > 0.5) & (times < 1)].round(6), found.round(6)).mean() > 0.95


def test_the_macro_f1_interval_is_that_of_a_share():
    labels = np.arange(2000) % 2
    low, high = nerve.score(labels, np.where(np.arange(2000) < 400, 1 - labels, labels)).interval
    assert (low, high) == pytest.approx(
        0.8 + np.array([-1.96, 1.96]) * (0.16 / 2000) ** 0.5, abs=2e-3
    )


def test_models_are_resampled_in_pairs():
    labels = np.arange(300) % 3
    worse = np.where(np.arange(300) < 90, 0, labels)
    first, same, better = resampled_f1(
        labels, worse, worse, np.where(np.arange(300) < 80, 0, labels)
    )
    assert np.array_equal(first, same)
    assert first.mean() == pytest.approx(nerve.score(labels, worse).macro_f1, abs=3e-3)
    assert (better >= first).all()

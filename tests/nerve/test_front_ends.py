import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nerve
from nerve.signals import Amplitudes, amplitudes
from tests.test_stored_files import FIRST

GAINS = {"a": (10, 30, 5), "b": (30, 10, 5), "c": (30, 30, 5)}
QUICK = {"hidden": (24,), "epochs": 24, "batch_size": 32}


def emg(label, seconds=10, seed=0, gain=1, **details):
    noise = np.random.default_rng([seed, ord(label)]).normal(size=(200 * seconds, 3))
    return nerve.Recording.from_array(noise * GAINS[label] * gain, 200, label=label, **details)


def day(seed, **details):
    recordings = [emg(label, seed=seed, name=f"{label}{seed}", **details) for label in GAINS]
    return nerve.extract(recordings, band=None, window=0.2, stride=0.1)


@pytest.fixture(scope="module")
def decoder():
    return nerve.fit_decoder(day(0), **QUICK)


def in_plain_integers(x, front_end):
    """One window's features, from the words of the definition, in Python's own integers."""

    def log(terms):
        total = 16 * len(x) + sum(map(abs, terms))
        bits = f"{total:b}"
        return 64 * (len(bits) - 1) + int(amplitudes.FRACTIONS[int(bits[1:7].ljust(6, "0"), 2)])

    times, channels = range(1, len(x)), range(len(x[0]))
    kinds = [(0, 0, 0), (-1, 1, 0), (1, 1, 0), (-1, 0, 1), (1, 0, 1)][: 5 if channels[1:] else 3]
    logs = [
        [log(x[t][c] + sign * x[t - lag][c - side] for t in times) for c in channels]
        for sign, lag, side in kinds
    ]
    ratios = logs[0] + [row[c] - logs[0][c] for row in logs[1:] for c in channels]
    constants = zip(ratios, front_end.centres, front_end.shifts, strict=True)
    return [max(-127, min(127, (y - centre) * 4 >> shift)) for y, centre, shift in constants]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.integers(1, 5), st.sampled_from([0, 1e-3, 1, 30]))
def test_amplitudes_follow_their_integer_definition(length, channels, loudness):
    rng = np.random.default_rng(length)
    windows = (rng.normal(size=(40, length, channels)) * rng.lognormal(size=(40, 1, 1))).astype("f")
    front_end = Amplitudes.fitted(windows)
    new = windows[:4] * np.float32(loudness)
    expected = [in_plain_integers(x, front_end) for x in front_end.counts(new).tolist()]
    assert front_end(new)[:, -1].tolist() == expected


def test_the_log_is_within_a_count_of_the_true_one():
    values = np.unique(np.geomspace(32, 2**40, 5000).astype(np.int64))
    assert abs(amplitudes.log2(values) - 64 * np.log2(values)).max() < 1.25


@pytest.mark.parametrize(
    "change", [lambda x: x * 1e-6, lambda x: x + 2048, abs, lambda x: x * [1e-4, 1, 1]]
)
def test_raw_windows_are_learnt_in_any_units(change):
    train, test = day(0), day(1)
    decoder = nerve.Decoder(**QUICK).fit(change(train.values), train.labels)
    assert decoder.score(change(test.values), test.labels) > 0.95


def test_every_way_to_label_agrees(decoder, tmp_path):
    assert "Front end: amplitudes" in repr(decoder)
    decoder.quantize(first_layer="shift").save(tmp_path / "chip.h5")
    decoder.save(tmp_path / "decoder.h5")
    signal = np.concatenate([emg(label, 3, seed=2).signal for label in GAINS])
    recording = nerve.Recording.from_array(signal, 200)
    windows = nerve.extract(recording, band=None, window=0.2, stride=0.1).values
    for model in map(nerve.load_decoder, tmp_path.iterdir()):
        expected, stream = (
            model.predict(windows).tolist(),
            nerve.StreamingDecoder(model, units="mV"),
        )
        parts = [*(stream.push(chunk / 1000) for chunk in recording.chunks(7)), stream.flush()]
        assert [label for part in parts for label in part.labels] == expected
        assert nerve.decode(model, recording).labels.tolist() == expected
        assert np.mean(expected == decoder.predict(windows)) > 0.97


def test_known_units_are_converted_and_others_refused(decoder):
    volts = emg("b", gain=1e-6, units="V")
    assert set(nerve.decode(decoder, volts).labels) == {"b"}
    assert set(decoder.predict(nerve.windows_for(decoder, volts).values)) == {"b"}
    for gain in (1e-3, 1e3):
        with pytest.raises(ValueError, match="units of the training data"):
            nerve.decode(decoder, emg("b", gain=gain))
        with pytest.raises(ValueError, match="units of the training data"):
            decoder.quantize().predict(day(1).values * gain)
    with pytest.raises(ValueError, match="cannot be compared"):
        nerve.extract([emg("a"), emg("b", units="1")], band=None)


@pytest.mark.parametrize("kind", ["decoder", "chip"])
def test_version_1_takes_samples_and_envelopes_scaled_or_not(kind):
    decoder, recording = (
        nerve.load_decoder(FIRST / f"{kind}.h5"),
        nerve.read(FIRST / "recording.h5"),
    )
    raw = nerve.extract(recording, band=None, stride=0.1).values
    mean, scale = (np.float32(decoder.preprocessing[name]) for name in ("mean", "scale"))
    expected = decoder.spike_counts((nerve.signals.envelopes(raw) - mean) / scale)
    assert np.array_equal(decoder.spike_counts(raw), expected)
    stored = nerve.Windows.load(FIRST / "windows.h5")
    by_hand = decoder.spike_counts((stored.values - mean) / scale)
    assert np.array_equal(decoder.spike_counts(stored.values), by_hand)
    with pytest.raises(ValueError, match="units of the training data"):
        decoder.predict(raw * 1e-3)


def test_version_1_windows_train_a_decoder_that_decodes():
    decoder = nerve.fit_decoder(nerve.Windows.load(FIRST / "windows.h5"), **QUICK)
    assert nerve.decode(decoder, nerve.read(FIRST / "recording.h5")).vote() == "a"


@pytest.mark.parametrize("kind", ["decoder", "chip"])
@pytest.mark.parametrize("name", ["layer1/weight", "layer2/bias", "classes", "input_range"])
def test_version_1_shapes_are_checked(kind, name, tmp_path):
    with h5py.File(path := shutil.copy(FIRST / f"{kind}.h5", tmp_path), "r+") as file:
        file.create_dataset("cut", data=file["data"].pop(name)[:1]).attrs["units"] = "1"
        file.move("cut", f"data/{name}")
    with pytest.raises(ValueError, match="is damaged"):
        nerve.load_decoder(path)


def test_a_file_holds_the_model_as_it_was_fitted(decoder, tmp_path):
    decoder.save(tmp_path / "a.h5")
    changed = nerve.Decoder.load(tmp_path / "a.h5").set_params(neuron="lif", hidden=(3, 3), seed=5)
    changed.save(tmp_path / "b.h5")
    windows = day(1).values
    again = nerve.Decoder.load(tmp_path / "b.h5")
    assert np.array_equal(again.predict_proba(windows), decoder.predict_proba(windows))

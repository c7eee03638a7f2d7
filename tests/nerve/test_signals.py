from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal as scipy_signal

import nerve
from nerve import signals
from nerve.recordings.recording import Stretch
from nerve.scoring.detection import score_detector
from tests.nerve.sample_files import DATA, needs_data

RATE = 30_000


def noise(samples, channels, seed=0):
    return np.random.default_rng(seed).standard_normal((samples, channels), np.float32)


def travelling(delay, events, samples, rings=7, around=8, size=6):
    """Noise with a wavelet that passes the middle ring at each of `events`."""
    values = noise(samples, rings * around)
    position = np.repeat(np.arange(rings) - (rings - 1) / 2, around)
    phase = (np.arange(-60, 61)[:, None] - delay * position) / 3.3
    for event in events:
        values[event - 60 : event + 61] += size * (1 - phase**2) * np.exp(-(phase**2) / 2)
    return values


def pushed(values, preprocessing, cuts=()):
    extractor = signals.Extractor(preprocessing)
    parts = [*map(extractor.push, np.split(values, cuts)), extractor.flush()]
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))


@pytest.fixture(scope="module")
def raw():
    values = nerve.simulate_cuff(trials=5)[0].signal
    values.flags.writeable = False
    return values


def test_the_filter_is_scipys_started_at_rest():
    values = 500 + noise(3000, 5)
    sections = scipy_signal.butter(6, (1000, 3000), "bandpass", fs=RATE, output="sos")
    state = scipy_signal.sosfilt_zi(sections)[:, :, None] * values[0]
    expected = scipy_signal.sosfilt(sections, values.astype(float), axis=0, zi=state)[0]
    np.testing.assert_allclose(signals.bandpass(values, RATE), expected, atol=1e-6)


def test_reference_average_and_delay_follow_their_definitions():
    values = noise(200, 56)
    outer = values[:, np.r_[0:8, 48:56]].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(signals.tripolar_reference(values), values - outer, atol=1e-6)
    means = signals.ring_average(values)
    np.testing.assert_allclose(means[:, 2], values[:, 16:24].mean(axis=1), atol=1e-6)
    rolled = np.mean([np.roll(means[:, ring], 2 * (ring - 3)) for ring in range(7)], axis=0)
    np.testing.assert_allclose(signals.delay_and_add(means, -2)[6:-6], rolled[6:-6], atol=1e-6)


def test_events_are_scipys_peaks_with_nothing_higher_near():
    values = noise(20_000, 1)[:, 0]
    assert signals.noise_level(values) == pytest.approx(1, abs=0.03)
    highest = scipy_signal.argrelmax(values, order=89)[0]
    assert signals.find_events(values, 2.5).tolist() == highest[values[highest] > 2.5].tolist()
    assert signals.find_events([0, 3, 3, 0], 1).tolist() == [1]


def test_a_window_runs_from_49_before_to_50_after():
    centres, windows = signals.cut_windows(np.arange(300), [48, 49, 249, 250])
    assert centres.tolist() == [49, 249]
    assert windows[1, [0, -1], 0].tolist() == [200, 299]
    assert signals.normalize(np.array([[[-4.0, 2]], [[0, 0]]])).ravel().tolist() == [-1, 0.5, 0, 0]


def test_envelopes_of_a_sine():
    sine = np.sin(2 * np.pi * np.arange(1000) / 250).reshape(1, -1, 1)
    size, rms, slope = 2 / np.pi, 0.5**0.5, 4 / 250
    expected = np.log([3 * size, 3 * rms, 3 * slope, rms / size, slope / size])
    np.testing.assert_allclose(signals.envelopes(3 * sine)[0], [expected] * 25, atol=2e-3)


@pytest.mark.parametrize(("delay", "rings"), [(1, 7), (2, 7), (-2.5, 7), (4, 4), (-3, 3), (2, 2)])
def test_the_delay_is_found_under_interference(delay, rings):
    values = travelling(delay, range(100, 29_000, 300), RATE, rings)
    if rings > 3:
        values += 20 * noise(RATE, 1, seed=1) * np.repeat(np.linspace(0.8, 1.2, rings), 8)
    means = signals.ring_average(signals.bandpass(values, RATE), rings)
    assert signals.estimate_delay(means, RATE) == pytest.approx(delay, abs=0.3)


@needs_data
def test_the_real_window_has_ring_7_leading_by_two_samples():
    window = np.load(DATA / "rat-cuff" / "koh-rat2-dorsiflexion-window.npy")
    assert round(signals.estimate_delay(signals.ring_average(window), RATE)) == -2


def test_the_extractor_is_the_six_steps_in_the_papers_order(raw):
    values = raw[:RATE]
    clean = signals.bandpass(signals.tripolar_reference(values), RATE)
    summed = signals.delay_and_add(signals.ring_average(clean), 2)
    events = signals.find_events(summed, 4 * signals.noise_level(summed))
    centres, windows = signals.cut_windows(clean, events)
    found = pushed(values, nerve.Preprocessing(delay=2))
    assert len(centres) > 30
    assert found[0].tolist() == centres.tolist()
    np.testing.assert_allclose(found[1], signals.normalize(windows), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*dead or saturated")
@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    cuts=st.lists(st.integers(0, 75_000) | st.integers(29_900, 30_100), max_size=40).map(sorted),
    options=st.sampled_from(
        [
            {"delay": 2},
            {"delay": -9, "threshold": 1, "spacing": 2e-4},
            {"delay": 0, "window": 0.02, "ignore": (3,)},
            {"mode": "fixed", "window": 0.01, "stride": 0.07},
            {"mode": "fixed", "window": 0.1, "stride": 0.06, "band": None},
        ]
    ),
)
def test_any_chunks_give_the_bits_of_a_single_pass(raw, cuts, options):
    values, preprocessing = raw.copy(), nerve.Preprocessing(**options)
    values[40_000:, 5] = 0
    whole = pushed(values, preprocessing)
    assert len(whole[0]) > 20
    for expected, found in zip(whole, pushed(values, preprocessing, cuts), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("rings", "around"), [(7, 8), (4, 4), (2, 3), (1, 1)])
def test_known_events_are_found_on_any_cuff(rings, around):
    events = np.arange(500, 44_000, 1000)
    values = travelling(-2, events, 45_000, rings, around)
    windows = nerve.extract(nerve.Recording.from_array(values, RATE), rings=rings, threshold=6)
    assert windows.values.shape == (len(events), 100, rings * around)
    assert (np.abs(windows.times * RATE - events - 20) < 20).all()


def test_artefacts_are_rejected():
    values = travelling(2, [1000, 5000], 9000)
    values += travelling(2, [3000], 9000, size=100) - noise(9000, 56)
    assert (pushed(values, nerve.Preprocessing(delay=2, threshold=6))[0] // 1000).tolist() == [1, 5]


@pytest.mark.parametrize(
    "fault", [np.zeros_like, lambda x: x * np.nan, lambda x: x.clip(-10, 10), lambda x: x * 1e3]
)
def test_a_bad_contact_is_named_and_costs_no_events(raw, fault):
    values = raw.copy()
    values[:, 2] = fault(values[:, 2])
    with pytest.warns(UserWarning, match=r"broken: contacts \[2\]"):
        found = nerve.extract(nerve.Recording.from_array(values, RATE, name="broken"))
    expected = nerve.extract(nerve.Recording.from_array(raw, RATE))
    nearest = np.abs(found.times[:, None] - expected.times).min(axis=0)
    assert (nearest < 1e-3).mean() > 0.95
    assert len(found) == pytest.approx(len(expected), rel=0.05)


def test_a_contact_that_is_bad_in_one_class_is_ignored_in_all(raw):
    broken = raw.copy()
    broken[:, 9] = 0
    pair = [nerve.Recording.from_array(each, RATE) for each in (raw, broken)]
    with pytest.warns(UserWarning, match="dead or saturated"):
        first, second = np.split(nerve.extract(pair).values, 2)
    np.testing.assert_array_equal(first, second)


def test_a_silent_start_does_not_zero_the_threshold(raw):
    late = np.concatenate([np.zeros((2 * RATE, 56)), raw])
    with pytest.warns(UserWarning, match="every contact"):
        centres = pushed(late, nerve.Preprocessing(delay=2))[0]
    events = nerve.simulate_cuff(trials=5)[0].events + 2 * RATE
    assert len(centres) > 0.6 * len(events)
    assert (np.abs(centres[:, None] - events).min(axis=1) < 45).mean() > 0.95


def test_bad_input_names_the_file_and_the_cause(raw):
    good = nerve.Recording.from_array(raw, RATE, name="good", label="touch")
    gap = raw.copy()
    gap[45_000, 7] = np.nan

    def bad(values, rate=RATE):
        return nerve.Recording.from_array(values, rate, name="bad", label="pinch")

    for recordings, options, message in [
        ([bad(gap)], {}, r"bad has NaN or infinity on contact 7 at 1\.500 s"),
        ([good, bad(raw[:, :32])], {}, "bad has 32 channels where 56"),
        ([bad(raw[:, :30])], {"rings": 7}, "bad: 30 channels do not make 7 equal rings"),
        ([good, bad(raw, 20_000)], {}, "bad is sampled at 20000 Hz where 30000"),
        ([bad(raw, 5000)], {}, "bad: a rate of 5000 Hz is too low for the band"),
        ([bad(raw * 0)], {}, "bad: every contact is flat"),
        ([bad(raw[:50])], {}, "bad has 50 samples"),
        ([good, bad(noise(RATE, 56))], {"threshold": 7}, "bad has no events of class 'pinch'"),
    ]:
        with pytest.raises(ValueError, match=message):
            nerve.extract(recordings, **options)


def test_the_last_8_of_64_channels_are_dropped(raw):
    wide = nerve.Recording.from_array(np.hstack([raw, np.full((len(raw), 8), np.nan)]), RATE)
    narrow = nerve.Recording.from_array(raw, RATE)
    np.testing.assert_array_equal(nerve.extract(wide, rings=7).values, nerve.extract(narrow).values)


def test_fixed_windows_lie_inside_their_stretches_and_keep_amplitude():
    values = noise(40_000, 1)
    values[20_000:] *= 3
    stretches = [Stretch(1000, 9000, "soft"), Stretch(22_000, 26_000, "hard")]
    windows = nerve.extract(nerve.Recording.from_array(values, 20_000, stretches=stretches))
    assert windows.labels.tolist() == ["soft"] * 13 + ["hard"] * 5
    assert windows.values.shape[1:] == (2000, 1)
    assert windows.values[13:].std() / windows.values[:13].std() == pytest.approx(3, rel=0.05)


def test_windows_survive_their_archive(tmp_path, raw):
    windows = nerve.extract(nerve.Recording.from_array(raw, RATE, label="pincé"), ignore=[4])
    nerve.save_windows([windows[:0], windows[:9], windows[9:]], tmp_path / "w.h5")
    for name, value in vars(nerve.Windows.load(tmp_path / "w.h5")).items():
        np.testing.assert_array_equal(value, getattr(windows, name))
    with pytest.raises(FileExistsError):
        windows.save(tmp_path / "w.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["w.h5"]


def test_the_model_is_seeded_and_reads_the_same_in_any_pieces(raw):
    recording = nerve.simulate_cuff(rats=2, trials=5)[0]
    np.testing.assert_array_equal(np.concatenate(list(recording.chunks(7001))), raw)
    assert not np.array_equal(nerve.simulate_cuff(trials=1, seed=1)[0].source(0, 9), raw[:9])


def test_the_detector_finds_the_models_events():
    recordings = nerve.simulate_cuff(trials=4)
    found = score_detector(recordings)
    assert found.precision > 0.95
    assert 0.55 < found.recall < 0.85
    assert score_detector([replace(r, events=r.events + 700) for r in recordings]).precision < 0.3


def test_the_models_difficulty_is_that_of_the_real_data():
    train, test = nerve.split(nerve.extract(nerve.simulate_cuff(trials=30)))
    predicted = nerve.MatchedFilter().fit(train.values, train.labels).predict(test.values)
    assert 0.6 < nerve.score(test.labels, predicted).macro_f1 < 0.7


def test_eight_of_64_channels_are_dropped_only_on_request():
    recording = nerve.Recording.from_array(np.zeros((10, 64)), 30_000)
    with pytest.raises(ValueError, match="has 64 channels"):
        nerve.Preprocessing.for_recording(recording)
    assert nerve.Preprocessing.for_recording(recording, rings=7).contacts == 56
    assert nerve.Preprocessing.for_recording(recording, rings=8).contacts == 64

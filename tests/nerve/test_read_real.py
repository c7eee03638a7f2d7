"""Files that other people's software wrote."""

from collections import Counter

import bioread
import numpy as np
import pyedflib
import pytest
from neo.rawio import IntanRawIO
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import nerve

from .sample_files import DATA, needs_data

pytestmark = needs_data


def test_intan_agrees_with_neos_own_reader():
    recording = nerve.read(path := DATA / "intan/v1.5-plain.rhd")
    assert (recording.samples, recording.channels, recording.rate) == (19440, 32, 20000)
    assert_allclose(recording.signal[:3, 0], [0.975, -0.585, -1.755], rtol=1e-6)
    (reader := IntanRawIO(path)).parse_header()
    raw = reader.get_analogsignal_chunk(stream_index=0)
    expected = reader.rescale_signal_raw_to_float(raw, "float64", stream_index=0)
    assert_allclose(recording.signal, expected, atol=1e-3)


def test_intan_with_temperature_channels():
    recording = nerve.read(DATA / "intan/v1.5-adc-digital-temperature.rhd")
    # Every block's timestamps are checked, which a wrong layout would not pass.
    assert (recording.signal.shape, recording.rate) == ((40320, 32), 20000)


def test_blackrock():
    recording = nerve.read(path := DATA / "blackrock/spec2.1.ns2")
    assert (recording.rate, recording.units) == (1000, "1")
    stored = np.fromfile(path, "<i2", offset=32 + 4 * 6).reshape(-1, 6)
    assert_array_equal(recording.signal, stored[:-1])  # Neo leaves out the last sample of 2.1


def test_three_stimuli():
    found = nerve.read_folder(path := DATA / "rat-cuff/three-stimuli.mat")
    assert [each.label for each in found] == ["Flex", "Pinch", "VF"]
    stored = loadmat(path, simplify_cells=True)
    for recording in found:
        assert recording.rate == 20000
        assert [each.label for each in recording.stretches] == [recording.label] * 10
        assert_allclose(recording.signal[:, 0], stored[recording.label]["signal"], rtol=1e-6)
        inside = np.zeros(recording.samples, bool)
        for start, stop, _ in recording.stretches:
            inside[start:stop] = True
        assert (inside == (stored[recording.label]["trigger"] != 0)).mean() > 0.998
    assert nerve.read(path, variable="VF").label == "VF"
    with pytest.raises(ValueError, match=r"several recordings \(Flex, Pinch, VF\)"):
        nerve.read(path)


def test_kohs_window():
    path = DATA / "rat-cuff/koh-rat2-dorsiflexion-window.npy"
    assert_allclose(nerve.read(path, rate=30000).signal, np.load(path), rtol=1e-6)


def test_a_matlab_file_with_no_recording_lists_its_variables():
    with pytest.raises(ValueError, match=r"holds no recording.*data/arr_bool, data/arr_char"):
        nerve.read(DATA / "matlab/v7.3-mixed.mat")


def test_myo():
    found = {each.name: each for each in nerve.read_folder(DATA / "myo-emg")}
    assert Counter(each.label for each in found.values()) == dict.fromkeys("0123456", 60)
    recording = found[str(path := DATA / "myo-emg/Male5/Test1/classe_10.dat")]
    assert (recording.subject, recording.label, recording.rate) == ("Male5", "3", 200)
    assert_array_equal(recording.signal, np.fromfile(path, np.int16).reshape(-1, 8))


def test_ninapro():
    (recording,) = nerve.read_folder(DATA / "ninapro", rate=100)
    stored = loadmat(DATA / "ninapro/S1_A1_E1.mat", simplify_cells=True)
    assert_allclose(recording.signal, stored["emg"], rtol=1e-6)
    labels, repetitions = np.zeros((2, recording.samples))
    for trial in recording.stretches:
        labels[slice(*trial[:2])], repetitions[slice(*trial[:2])] = (
            trial.label,
            recording.trial_of(trial),
        )
    assert_array_equal([labels, repetitions], [stored["restimulus"], stored["rerepetition"]])


def test_libemg():
    with pytest.warns(UserWarning, match="raw_emg.csv is left out"):
        found = nerve.read_folder(DATA / "libemg", rate=200)
    assert Counter(each.label for each in found) == dict.fromkeys("01234", 12)
    for each in found:
        assert_array_equal(each.signal, np.loadtxt(each.name, delimiter=","))


@pytest.mark.parametrize(
    ("name", "rate", "scale", "layout"),
    [
        ("labchart.txt", 100, 1, {"skiprows": 9, "usecols": range(1, 10)}),
        ("openbci.txt", 250, 1, {"skiprows": 5, "usecols": range(1, 9), "delimiter": ","}),
        (
            "delsys-trigno.csv",
            1259.259,
            1e6,
            {"skiprows": 18, "usecols": (1, 15), "delimiter": ","},
        ),
    ],
)
def test_lab_exports(name, rate, scale, layout):
    recording = nerve.read(path := DATA / "lab-exports" / name)
    assert recording.rate == pytest.approx(rate, rel=1e-6)
    assert_allclose(
        recording.signal, scale * np.loadtxt(path, encoding="utf-8", **layout), rtol=1e-6
    )


def test_uci_gestures():
    recording = nerve.read(path := DATA / "lab-exports/uci-gestures.txt", rate=1000)
    stored = np.loadtxt(path, skiprows=1)
    assert_allclose(recording.signal[stored[:, 0].astype(int) - 1], stored[:, 1:9], rtol=1e-6)
    assert "".join(each.label for each in recording.stretches) == "123456" * 2


def test_edf():
    recording = nerve.read(path := DATA / "lab-exports/mixed-rates.edf", stream="512")
    with pyedflib.EdfReader(str(path)) as file:
        fast = np.flatnonzero(file.getSampleFrequencies() == 512)
        stored = [file.readSignal(at) for at in fast if file.getLabel(at) != "Status"]
    assert_allclose(recording.signal.T, stored, rtol=1e-5, atol=1e-3)


def test_biopac():
    stored = bioread.read_file(path := DATA / "lab-exports/biopac.acq").channels
    assert_allclose(nerve.read(path).signal.T, [each.data for each in stored], rtol=1e-6)
    emg = nerve.read(path, channels=["EMG (30 - 500 Hz)"])
    assert emg.units == "uV"
    assert_allclose(emg.signal[:, 0], 1000 * stored[1].data, rtol=1e-6)

import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import nerve
from nerve.recordings.folds import find_folds, read_fold
from nerve.recordings.recording import Recording, Stretch
from simulate.archive import Archive, load

from .sample_files import counts, made, write_mat73, write_nev, write_npy, write_nsx, write_rhd

VALUES = counts()
both_matlabs = pytest.mark.parametrize("save", [savemat, write_mat73])


def write_h5(path, values=VALUES):
    with h5py.File(path, "w") as file:
        file["session/eng"] = values
        file["session/eng"].attrs["units"] = "mV"
        file.attrs["sampling_rate"] = 30000


def write_archive(path, values=VALUES):
    nerve.write(Recording.from_array(values, 30000), path)


# Each writes VALUES at 30 kHz; beside it, the size of a step and the units that it is read in.
FORMATS = {
    "a.rhd": (lambda path: write_rhd(path, VALUES), 0.195, "uV"),
    "a.ns5": (lambda path: write_nsx(path, {0: VALUES}), 0.25, "uV"),
    "v5.mat": (lambda path: savemat(path, {"x": VALUES.T, "Fs": 3e4, "units": "V"}), 1e6, "uV"),
    "v73.mat": (lambda path: write_mat73(path, {"x": VALUES, "fs": 3e4, "unit": "µV"}), 1, "uV"),
    "a.h5": (write_h5, 1000, "uV"),
    "archive.h5": (write_archive, 1, "uV"),
    "a.npy": (write_npy, 1, "1"),
    "wide.npy": (lambda path: write_npy(path, VALUES.T.copy()), 1, "1"),
    "fortran.npy": (lambda path: write_npy(path, np.asfortranarray(VALUES, ">f8")), 1, "1"),
    "wide-fortran.npy": (lambda path: write_npy(path, VALUES.T), 1, "1"),
    "a.tsv": (lambda path: np.savetxt(path, VALUES, "%d", "\t"), 1, "1"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_samples_that_were_written(tmp_path, name):
    write, step, units = FORMATS[name]
    write(tmp_path / name)
    recording = nerve.read(tmp_path / name, rate=30000 if units == "1" else None)
    assert (recording.rate, recording.units, recording.signal.dtype) == (30000, units, np.float32)
    assert_allclose(recording.signal, VALUES * float(step), rtol=1e-6)
    assert_array_equal(np.concatenate(list(recording.chunks(77))), recording.signal)
    assert recording.source(590, 700).shape == (10, 3)
    chosen = nerve.read(tmp_path / name, rate=30000, channels=[2, 0])
    assert_array_equal(chosen.signal, recording.signal[:, [2, 0]])


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "a.tsv"])
@pytest.mark.parametrize("kept", [0, 20, -101])
def test_a_truncated_file_is_refused_in_one_line(tmp_path, name, kept):
    path = tmp_path / name
    FORMATS[name][0](path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=rf"^.*{name} is (truncated|empty).*; copy it again.*\Z"):
        nerve.read(path, rate=30000)


def test_lost_intan_samples_are_found_between_two_reads(tmp_path):
    times = np.arange(36000) + 60 * (np.arange(36000) >= 34020)
    recording = nerve.read(write_rhd(tmp_path / "a.rhd", counts(36000, 1), timestamps=times))
    with pytest.raises(ValueError, match="jump in its timestamps after sample 34019"):
        list(recording.chunks(34020))


def test_nan_is_named_by_sample_and_channel(tmp_path):
    values = np.zeros((40000, 3))
    values[35000, 1] = np.nan
    path = write_npy(tmp_path / "a.npy", values)
    with pytest.raises(ValueError, match=r"a\.npy has NaN .* sample 35000 of channel 1"):
        list(nerve.read(path, rate=1000).chunks())
    assert not nerve.read(path, rate=1000, channels=[0, 2]).signal.any()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (VALUES, {"rate": None}, "does not say its sampling rate; give the rate"),
        (VALUES, {"rate": 0}, "cannot have a sampling rate of 0"),
        (VALUES, {"channels": [3]}, "has 3 channels"),
        (VALUES, {"trigger": "TTL"}, "has no trigger 'TTL'"),
        (VALUES, {"variable": "x"}, "has no recording named 'x'"),
        (np.zeros(0), {}, "holds no samples"),
        (np.zeros((4, 100, 56)), {}, r"shape \(4, 100, 56\)"),
        (np.array([{"a": 1}]), {}, "not a .npy file of numbers"),
    ],
)
def test_bad_arrays_and_options(tmp_path, values, options, message):
    with pytest.raises(ValueError, match=rf"a\.npy .*{message}"):
        nerve.read(write_npy(tmp_path / "a.npy", values), **{"rate": 1000} | options)


def test_a_rate_that_contradicts_the_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="sampled at 30000 Hz, not 20000"):
        nerve.read(write_rhd(tmp_path / "a.rhd", VALUES), rate=20000)


@both_matlabs
def test_matlab_variables(tmp_path, save):
    path = tmp_path / "a.mat"
    save(path, {"left": VALUES, "right": -VALUES, "t": np.arange(600) / 24414.0625})
    with pytest.raises(ValueError, match=r"several arrays .*left, right"):
        nerve.read(path)
    with pytest.raises(ValueError, match=r"no recording named middle.*left, right, t"):
        nerve.read(path, variable="middle")
    recording = nerve.read(path, variable="right")
    assert recording.rate == 24414.0625
    assert_array_equal(recording.signal, -VALUES)
    both = nerve.read_folder(path, variable=["left", "right"])
    assert [each.label for each in both] == ["left", "right"]


def test_changing_a_signal_does_not_change_later_reads(tmp_path):
    savemat(tmp_path / "a.mat", {"x": VALUES.astype(np.float32), "fs": 1000})
    nerve.read(tmp_path / "a.mat").signal[:] = 0
    assert_array_equal(nerve.read(tmp_path / "a.mat").signal, VALUES)


def test_blackrock_comments_and_analog_inputs(tmp_path):
    values = counts(3000)
    values[:, 2] = 1000 * (np.arange(3000) >= 2000)
    path = write_nsx(tmp_path / "a.ns5", {90: values}, ["chan1", "chan2", "ainp1"])
    write_nsx(tmp_path / "a.ns2", {90: values[::30]}, period=30)
    write_nev(tmp_path / "a.nev", {390: "touch on\0junk", 990: "touch off", 1590: "pinch"})
    (recording,) = nerve.read_folder(tmp_path)
    assert (recording.channels, recording.rate) == (2, 30000)
    assert recording.stretches == [(300, 900, "touch"), (1500, 3000, "pinch")]
    assert nerve.read(path, trigger="ainp1", label="x").stretches == [(2000, 3000, "x")]


def test_a_paused_blackrock_file_is_two_recordings(tmp_path):
    path = write_nsx(tmp_path / "prick.ns5", {0: VALUES, 90000: -VALUES})
    first, second = nerve.read_folder(path)
    assert first.label == second.label == "pricking"
    assert_array_equal(second.signal, VALUES / -4)


def test_nwb(tmp_path):
    import pynwb

    file = pynwb.NWBFile("cuff", "1", datetime(2020, 1, 1, tzinfo=UTC))
    file.subject = pynwb.file.Subject(subject_id="R7")
    group = file.create_electrode_group("cuff", "cuff", "sciatic", file.create_device("intan"))
    for _ in range(3):
        file.add_electrode(group=group, location="sciatic")
    clock = {"rate": 1000.0, "starting_time": 5.0}
    scale = {"conversion": 2e-6, "channel_conversion": [1.0, 2.0, 4.0], "offset": 1e-5}
    electrodes = file.create_electrode_table_region([0, 1, 2], "all")
    for series in (
        pynwb.ecephys.ElectricalSeries(
            name="eng", data=VALUES, electrodes=electrodes, **clock, **scale
        ),
        pynwb.TimeSeries(name="touching", data=np.arange(600) // 500, unit="n/a", **clock),
        pynwb.TimeSeries(name="emg", data=VALUES[:, 0], unit="mV", timestamps=np.arange(600) / 50),
    ):
        file.add_acquisition(series)
    file.add_trial_column("stimulus", "what was done")
    file.add_trial(5.1, 5.25, stimulus="pinch")
    with pynwb.NWBHDF5IO(path := tmp_path / "a.nwb", "w") as stream:
        stream.write(file)

    recording = nerve.read(path)
    assert_allclose(recording.signal, VALUES * [2, 4, 8] + 10, atol=1e-2)
    assert (recording.rate, recording.subject, recording.units) == (1000, "R7", "uV")
    assert recording.stretches == [(100, 250, "pinch")]
    assert nerve.read(path, trigger="touching").stretches == [(500, 600, "1")]
    other = nerve.read(path, variable="emg")
    assert (other.rate, other.signal[0, 0]) == (50, 1000.0 * VALUES[0, 0])


@pytest.mark.parametrize("gain", [None, 0.25])
def test_an_archive_keeps_a_recording(tmp_path, gain):
    stretches = [Stretch(7, 211, "touché"), Stretch(211, 600, "pinch")]
    details = {"label": "mixed", "stretches": stretches, "subject": "R1", "simulated": True}
    path = tmp_path / "a.h5"
    nerve.write(Recording.from_array(VALUES / 4, 24414.0625, **details), path, gain=gain, seed=3)
    Archive("decoder", 0).save(tmp_path / "decoder.h5")
    (recording,) = nerve.read_folder(tmp_path)
    assert {name: getattr(recording, name) for name in details} == details
    assert_array_equal(recording.signal, VALUES / 4)
    assert load(path, "recording").data["signal"].dtype == (np.int16 if gain else np.float32)
    with pytest.raises(ValueError, match="is of kind 'decoder'"):
        nerve.read(tmp_path / "decoder.h5")
    with pytest.raises(ValueError, match="does not fit int16"):
        nerve.write(recording, tmp_path / "b.h5", gain=0.001)


@both_matlabs
def test_folds(tmp_path, save):
    window, channel, time = np.indices((5, 56, 100))
    columns = (window * 1e4 + channel * 100 + time).reshape(5, 5600).T
    variables = {"training_data_rat": columns[:, :4], "training_data_labels": [1, 2, 3, 1]}
    variables |= {"test_data_rat": columns[:, 4:], "test_data_labels": [2]}
    save(path := made(tmp_path / "folds" / "Rat4Training_Fold2.mat"), variables)
    assert find_folds(tmp_path) == find_folds(path) == [path]
    fold = read_fold(path)
    assert (fold.train_windows.shape, fold.test_windows.shape) == ((4, 100, 56), (1, 100, 56))
    assert (fold.train_windows[3, 17, 55], fold.test_windows[0, 99, 1]) == (35517, 40199)
    assert list(fold.train_labels) == ["dorsiflexion", "plantarflexion", "pricking", "dorsiflexion"]
    assert (list(fold.test_labels), fold.subject, fold.fold) == (["plantarflexion"], "Rat4", 2)
    with pytest.raises(ValueError, match="ready windows"):
        nerve.read(path)
    save(path, variables | {"test_data_labels": [0]})
    with pytest.raises(ValueError, match="has test labels 0"):
        read_fold(path)


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's memory figures")
def test_reading_a_long_file_leaves_none_of_it_in_memory(tmp_path):
    values = np.zeros((600_000, 32), np.int16)  # 38 MB
    write_rhd(tmp_path / "a.rhd", values)
    write_nsx(tmp_path / "b.ns5", {0: values})
    write_npy(tmp_path / "c.npy", values)
    write_h5(tmp_path / "d.h5", values)
    script = """if True:
        import re, sys, h5py, neo.rawio, nerve
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        read, before = nerve.read_folder, peak()
        for recording in read(sys.argv[1], rate=30000, labelled=False):
            assert sum(map(len, recording.chunks(4096))) == 600_000
        print(peak() - before)
    """
    grown = subprocess.check_output([sys.executable, "-c", script, tmp_path])
    assert int(grown) < 25_000  # kB

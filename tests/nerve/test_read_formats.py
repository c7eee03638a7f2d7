"""Vendors' formats, written by other libraries where they can be, against their specifications."""

import shutil
import struct
import subprocess
import sys
from datetime import UTC, datetime

import h5py
import hdf5storage
import numpy as np
import pyedflib
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyabf.abfWriter import writeABF1
from scipy.io import savemat

import nerve

from . import vendor_files
from .sample_files import counts, made, write_nev, write_npy, write_nsx, write_rhd

VALUES = counts(2048)
ON = np.arange(2048) // 512 % 2
TRIALS = [(512, 1024, "1"), (1536, 2048, "1")]


def write_edf(path, channels, notes=()):
    """`channels` maps labels to a rate and values, stored in steps of 0.5 mV from 10 mV."""
    is_bdf = path.suffix == ".bdf"
    kind = pyedflib.FILETYPE_BDFPLUS if is_bdf else pyedflib.FILETYPE_EDFPLUS
    ranges = {
        "digital_min": -4000,
        "digital_max": 4000,
        "physical_min": -1990,
        "physical_max": 2010,
    }
    status = dict.fromkeys(("digital_min", "physical_min"), -(2**23))
    status |= dict.fromkeys(("digital_max", "physical_max"), 2**23 - 1)
    with pyedflib.EdfWriter(str(made(path)), len(channels), kind) as file:
        file.set_number_of_annotation_signals(2)
        for at, (label, (rate, _)) in enumerate(channels.items()):
            about = {"label": label, "dimension": "mV", "sample_frequency": rate}
            file.setSignalHeader(at, about | (status if label == "Status" else ranges))
        file.writeSamples([values.astype("i4") for _, values in channels.values()], digital=True)
        for note in notes:
            file.writeAnnotation(*note)
    return path


def write_mat(path, variables, version):
    if version == "5":
        savemat(path, variables)
    else:
        hdf5storage.savemat(path, variables, store_python_metadata=False)


def test_rhs(tmp_path):
    path = vendor_files.write_rhs(tmp_path / "a.rhs", VALUES, digital=ON)
    recording = nerve.read(path, trigger="DIGITAL-IN-01")
    assert_allclose(recording.signal, VALUES * 0.195, rtol=1e-6)
    assert (recording.rate, recording.units, recording.stretches) == (30000, "uV", TRIALS)


def test_intan_with_a_file_for_each_kind_of_signal(tmp_path):
    write_rhd(tmp_path / "touch/day1/info.rhd", VALUES[:0], temperature=False)
    VALUES.astype("<i2").tofile(tmp_path / "touch/day1/amplifier.dat")
    np.arange(2048, dtype="<i4").tofile(tmp_path / "touch/day1/time.dat")
    (recording,) = nerve.read_folder(tmp_path, classes=["touch"])
    assert_allclose(recording.signal, VALUES * 0.195, rtol=1e-6)


def test_an_old_intan_file_gets_the_notch_that_was_set(tmp_path):
    time = np.arange(6000)[:, None] / 2000
    hum, nerves = (1000 * np.sin(2 * np.pi * hz * time) for hz in (60, 700))
    recording = nerve.read(write_rhd(tmp_path / "a.rhd", np.rint(hum + nerves), 2000, notch=2))
    assert_allclose(recording.signal[1000:], 0.195 * nerves[1000:], atol=2.5)
    assert_allclose(np.concatenate(list(recording.chunks(777))), recording.signal, atol=1e-2)


def test_open_ephys(tmp_path):
    for name in ("touch", "pinch"):
        vendor_files.write_open_ephys(tmp_path / name, VALUES, 3300 * ON + 20, ttl=[300, 900])
    pinch, touch = nerve.read_folder(tmp_path, trigger="ADC1")
    assert (pinch.label, touch.stretches[0], touch.units) == ("pinch", (512, 1024, "touch"), "uV")
    assert_allclose(touch.signal, VALUES * 0.195, rtol=1e-6)
    assert nerve.read(tmp_path / "touch", trigger="TTL").stretches == [(300, 900, "1")]
    legacy = vendor_files.write_open_ephys_legacy(tmp_path / "old", VALUES)
    assert_allclose(nerve.read(legacy).signal, VALUES * 0.195, rtol=1e-6)


def test_tdt_names_its_stores_and_assumes_no_unit(tmp_path):
    stores = {"Wav1": (2000.0, VALUES * 1e-6), "Forc": (500.0, ON[::4, None])}
    block = vendor_files.write_tdt(tmp_path / "Block-1", stores)
    with pytest.raises(
        ValueError, match=r"several streams.*'Wav1' \(3 channels at 2000 Hz\), 'Forc'"
    ):
        nerve.read(block)
    assert nerve.read(block, stream="Wav1").units == "1"
    recording = nerve.read(block, stream="Wav1", units="V", trigger="Forc 1")
    assert_allclose(recording.signal, VALUES, rtol=1e-6)
    assert recording.stretches == TRIALS


def test_spike2_gives_its_only_stream_in_volts(tmp_path):
    channels = {"left": (50, "mV", VALUES[:, 0]), "right": (50, "uV", VALUES[:, 1])}
    path = vendor_files.write_smr(tmp_path / "a.smr", channels | {"force": (100, "N", ON[::2])})
    recording = nerve.read(path)
    assert recording.rate == 20000
    assert_allclose(recording.signal, (VALUES[:, :2] + 2.0) * [1000, 1], rtol=1e-6)
    assert nerve.read(path, stream="10000").channels == 1


def test_each_axon_sweep_is_a_recording(tmp_path):
    writeABF1(VALUES.T / 1000, str(tmp_path / "touch.abf"), 20000, units="mV")
    sweeps = nerve.read_folder(tmp_path)
    assert [(each.label, each.rate) for each in sweeps] == [("touch", 20000)] * 3
    assert_allclose(np.hstack([each.signal for each in sweeps]), VALUES, atol=0.5)
    assert_array_equal(
        nerve.read(tmp_path / "touch.abf", variable="segment2").signal, sweeps[1].signal
    )


@pytest.mark.parametrize("suffix", ["edf", "bdf"])
def test_edf_streams_and_annotations(tmp_path, suffix):
    channels = {"a": (512, VALUES[:, 0]), "slow": (64, ON[::8]), "b": (512, VALUES[:, 1])}
    notes = [(1, 2, "fist"), (2.5, 1, "BAD_move"), (0.5, -1, "cable")]
    path = write_edf(tmp_path / f"a.{suffix}", channels, notes)
    with pytest.raises(ValueError, match=r"'512 Hz' \(2 channels\), '64 Hz' \(1 channel\)"):
        nerve.read(path)
    recording = nerve.read(path, stream="512 Hz")
    assert_allclose(recording.signal, (VALUES[:, :2] / 2 + 10) * 1000, rtol=1e-6)
    assert_array_equal(np.concatenate(list(recording.chunks(77))), recording.signal)
    assert (recording.stretches, recording.invalid) == ([(512, 1280, "fist")], [(1280, 1792)])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        nerve.read(path, stream="512")


def test_biosemis_status_is_a_trigger_and_not_signal(tmp_path):
    channels = {"a": (512, VALUES[:, 0]), "Status": (512, ON - 2**22)}
    recording = nerve.read(write_edf(tmp_path / "a.bdf", channels), trigger="status")
    assert (recording.channels, recording.stretches) == (1, TRIALS)


def test_blackrock_tells_inputs_by_their_header_and_finds_the_electrodes(tmp_path):
    hiss = counts(2048, 1, seed=1)[:, 0] // 400
    clipped = np.where(ON, 32764, hiss)[:, None]
    write_nsx(tmp_path / "a.ns4", {0: VALUES}, period=3)
    write_nsx(tmp_path / "a.ns5", {0: clipped.repeat(3, axis=0)}, ["Touch"], first=129, unit=b"mV")
    (recording,) = nerve.read_folder(tmp_path, labelled=False, trigger="touch")
    assert (recording.channels, recording.rate, recording.stretches) == (3, 10000, TRIALS)
    assert nerve.read(tmp_path / "a.ns5").channels == 1
    write_nsx(tmp_path / "a.ns6", {0: VALUES}, first=33)
    with pytest.raises(ValueError, match=r"several streams.*'ns6'.*'ns4'"):
        nerve.read_folder(tmp_path, labelled=False)


def test_a_blackrock_comment_counts_from_when_typing_began(tmp_path):
    path = write_nsx(tmp_path / "a.ns5", {0: VALUES})
    write_nev(tmp_path / "a.nev", {})
    with (tmp_path / "a.nev").open("ab") as nev:
        nev.write(struct.pack("<IH2BI92s", 900, 0xFFFF, 1, 1, 300, "pinch".encode("utf-16-le")))
        nev.write(struct.pack("<IH2BI92s", 1200, 0xFFFF, 0, 0, 255, b"stop"))  # 255 is a colour
    assert nerve.read(path).stretches == [(300, 1200, "pinch")]


def test_nwb_triggers_keep_their_own_clock_and_scale(tmp_path):
    import pynwb

    file = pynwb.NWBFile("cuff", "1", datetime(2020, 1, 1, tzinfo=UTC))
    stamps = 5 + np.arange(2048) / 1000
    for name, about in {
        "emg": {"data": VALUES, "timestamps": stamps},
        "late": {"data": ON, "timestamps": stamps + 0.1},
        "slow": {"data": ON[::4] + 7, "offset": -7.0, "rate": 250.0, "starting_time": 5.0},
        "edges": {"data": [2, 0, 1, 0], "timestamps": [5.5, 5.75, 6.0, 6.1]},
    }.items():
        file.add_acquisition(pynwb.TimeSeries(name=name, unit="V", **about))
    file.add_invalid_time_interval(7.0, 8.0)
    with pynwb.NWBHDF5IO(path := tmp_path / "a.nwb", "w") as stream:
        stream.write(file)

    def trials(trigger):
        return nerve.read(path, variable="emg", trigger=trigger).stretches

    assert trials("late") == [(612, 1124, "1"), (1636, 2000, "1")]
    assert trials("slow") == [(512, 1024, "1"), (1536, 2000, "1")]
    assert trials("edges") == [(500, 750, "2"), (1000, 1100, "1")]
    assert nerve.read(path, variable="emg", label="x").stretches == [(0, 2000, "x")]


def test_hdf5_offsets_and_time_units(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["data"], file["time"] = VALUES, np.arange(2048) / 30
        file["data"].attrs.update(conversion=0.5, offset=-3.0, unit="mV")
        file["time"].attrs["units"] = "ms"
        file.attrs["frequency"] = 50
    recording = nerve.read(path)
    assert recording.rate == 30000
    assert_allclose(recording.signal, (VALUES * 0.5 - 3) * 1000)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_each_element_of_a_struct_array_is_a_recording(tmp_path, version):
    trials = np.zeros((1, 2), [("signal", "O"), ("fs", "O"), ("label", "O")])
    trials[0, 0], trials[0, 1] = (VALUES * 1.0, 500.0, "fist"), (-VALUES * 1.0, 500.0, "open")
    path = str(tmp_path / "a.mat")
    write_mat(path, {"trials": trials}, version)
    fist, opened = nerve.read_folder(path)
    assert (fist.label, opened.label, opened.rate) == ("fist", "open", 500)
    assert_array_equal(opened.signal, -VALUES)


@pytest.mark.parametrize(
    ("variables", "message", "options", "factor"),
    [
        (
            {"fs": 500, "gain": 4.0, "units": "mV"},
            "gain 4 to multiply, 0.25 to",
            {"gain": 0.25},
            250,
        ),
        ({"rate": 50, "t": np.arange(2048) / 500}, "does not fit its times", {"rate": 500}, 1),
        ({"frequency": 50}, "frequency = 50, which may be", {"rate": 500}, 1),
        ({"fs": 500, "rate": 50}, r"several rates \(fs = 500, rate = 50", {"rate": 500}, 1),
        ({"t": np.arange(2048) * 2}, "no unit, which is 0.5 Hz .* 500 Hz in ms", {"rate": 500}, 1),
    ],
)
def test_what_a_matlab_file_leaves_open_is_asked(tmp_path, variables, message, options, factor):
    savemat(path := tmp_path / "a.mat", {"data": VALUES} | variables)
    with pytest.raises(ValueError, match=message):
        nerve.read(path)
    recording = nerve.read(path, **options)
    assert recording.rate == 500
    assert_array_equal(recording.signal, VALUES * float(factor))


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_labcharts_matlab_export(tmp_path, version):
    starts = np.array([[1, 2049], [1025, 3073], [-1, 4097.0]])
    variables = {"data": np.arange(4608.0)[None], "datastart": starts}
    variables |= {"dataend": starts + np.c_[[1023, 1023, 511]], "unittextmap": np.full((3, 2), 2.0)}
    variables |= {"samplerate": np.array([[2e3, 2e3], [2e3, 2e3], [0, 1e3]])}
    variables |= {
        "titles": np.array(["EMG 1", "EMG 2", "Force"]),
        "unittext": np.array(["N ", "mV"]),
    }
    if version == "7.3":  # which the writer would otherwise join into one row
        variables |= {name: variables[name][:, None] for name in ("titles", "unittext")}
    path = str(tmp_path / "a.mat")
    write_mat(path, variables, version)
    _, second = nerve.read_folder(path, labelled=False, stream="2000")
    assert_array_equal(second.signal, 1000 * np.arange(2048, 4096).reshape(2, -1).T)


@pytest.mark.parametrize("kind", [object, str])
def test_a_matlab_array_of_words_marks_trials(tmp_path, kind):
    words = np.array(["open", "fist"], kind)[ON]
    savemat(tmp_path / "a.mat", {"emg": VALUES, "fs": 1000, "labels": words})
    assert nerve.read(tmp_path / "a.mat").stretches[:2] == [(0, 512, "open"), (512, 1024, "fist")]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
def test_more_recordings_than_may_be_open_at_once(tmp_path):
    values = VALUES[:1024]
    writers = {
        "a.rhd": lambda path: write_rhd(path, values[:600]),
        "a.rhs": lambda path: vendor_files.write_rhs(path, values),
        "a.ns5": lambda path: (
            write_nsx(path, {0: values}),
            write_nev(path.with_suffix(".nev"), {}),
        ),
        "a.smr": lambda path: vendor_files.write_smr(path, {"a": (50, "uV", values[:, 0])}),
        "a.abf": lambda path: writeABF1(values.T / 1000, str(path), 20000),
        "a.edf": lambda path: write_edf(path, {"a": (512, values[:, 0])}),
        "a.bdf": lambda path: write_edf(path, {"a": (512, values[:, 0])}),
        "a.mat": lambda path: savemat(path, {"data": values, "fs": 500}),
        "a.h5": lambda path: nerve.write(nerve.Recording.from_array(values, 500), path),
        "a.npy": write_npy,
        "a.csv": lambda path: np.savetxt(path, values, "%d", ",", header="Sample rate: 500 Hz"),
        "ephys": lambda path: vendor_files.write_open_ephys(path, values, ON[:1024], [1, 2]),
        "legacy": lambda path: vendor_files.write_open_ephys_legacy(path, values),
        "tdt": lambda path: vendor_files.write_tdt(path, {"Wav1": (500.0, values)}),
    }
    for name, write in writers.items():
        write(made(tmp_path / name / "0" / name))
        for copy in range(1, 80):
            shutil.copytree(tmp_path / name / "0", tmp_path / name / str(copy))
    script = """if True:
        import gc, resource, sys, nerve
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
        gc.disable()  # files must close at once, and not when the collector happens to run
        for folder in sys.argv[1:]:
            rate = 500 if folder.endswith("npy") else None
            found = nerve.read_folder(folder, labelled=False, rate=rate)
            assert len([each.signal for each in found]) >= 80, folder
    """
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)

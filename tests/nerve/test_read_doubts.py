"""Files of other labs' kinds, which must be read right or refused."""

from datetime import datetime, timedelta

import h5py
import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

import nerve

from .sample_files import made

SIGNAL = np.random.default_rng(0).normal(size=(300, 2)).round(3)
TIMES = np.arange(300) / 1000
CUE = np.repeat([0, 1, 2], 100)


def table(path, title="", **columns):
    columns = columns or {"a": SIGNAL[:, 0], "b": SIGNAL[:, 1]}
    rows = [columns, *zip(*columns.values(), strict=True)]
    made(path).write_text(title + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def folder(path, names):
    for name in names:
        np.save(made(path / name), SIGNAL)
    return nerve.read_folder(path, rate=1000)


def test_a_title_gives_the_rate_only_in_a_known_unit(tmp_path):
    assert nerve.read(table(tmp_path / "a.csv", "Sample rate: 2 kS/s\n")).rate == 2000
    doubtful = ("fs = 30k", "fs = 1 000 Hz", "Sample rate: 0.5 ms", "fs = 30 kHz then downsampled")
    for at, title in enumerate(doubtful):
        with pytest.raises(ValueError, match="give the rate"):
            nerve.read(table(tmp_path / f"{at}.csv", f"{title}\n"))


def test_dates_and_a_first_column_in_seconds_are_times(tmp_path):
    def dated(name, times):
        start = datetime(2024, 1, 31, 10)
        stamps = [(start + timedelta(seconds=x)).isoformat(" ", "milliseconds") for x in times]
        return table(tmp_path / name, stamp=stamps, a=SIGNAL[:, 0])

    foreign = table(tmp_path / "a.csv", **{"Zeit [ms]": TIMES * 1000, "a": SIGNAL[:, 0]})
    for recording in map(nerve.read, (foreign, dated("b.csv", TIMES))):
        assert (recording.rate, recording.channels) == (1000, 1)
    with pytest.raises(ValueError, match="not evenly spaced"):
        nerve.read(dated("c.csv", TIMES + 5 * (CUE == 2)), rate=1000)


def test_channels_numbers_are_headings(tmp_path):
    path = table(tmp_path / "a.csv", **{"5": SIGNAL[:, 0], "9": SIGNAL[:, 1]})
    assert_allclose(nerve.read(path, rate=1000).signal, SIGNAL, atol=1e-6)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [(TIMES, "only rises"), (1.7e9 + TIMES, "only rises"), (CUE / 4, "may hold labels")],
)
def test_times_and_labels_in_an_array_are_asked_about(tmp_path, extra, cause):
    np.save(tmp_path / "a.npy", np.c_[SIGNAL, extra].astype(np.float32))
    with pytest.raises(ValueError, match=f"channel 2 .*{cause}"):
        nerve.read(tmp_path / "a.npy", rate=1000)
    assert nerve.read(tmp_path / "a.npy", rate=1000, channels=[0, 1]).channels == 2


def test_a_column_of_words_is_asked_about(tmp_path):
    path = table(tmp_path / "a.csv", a=SIGNAL[:, 0], state=np.array(["x", "y", "z"])[CUE])
    with pytest.raises(ValueError, match="'state', that may hold labels"):
        nerve.read(path, rate=1000)
    assert nerve.read(path, rate=1000, trigger="state").stretches[1] == (100, 200, "y")
    assert not nerve.read(path, rate=1000, trigger="none").stretches


def test_codes_that_a_scale_left_a_little_off_keep_their_levels(tmp_path):
    savemat(tmp_path / "a.mat", {"data": SIGNAL, "fs": 1000, "trigger": CUE + 1.5e-4})
    assert nerve.read(tmp_path / "a.mat").stretches == [(100, 200, "1"), (200, 300, "2")]


def test_a_sheet_of_notes_is_no_recording(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], *SIGNAL.tolist()]:
        book.active.append(row)
    notes = book.create_sheet("Info")
    for row in (["fact", "value"], ["age", 3], ["weight", 400]):
        notes.append(row)
    book.save(tmp_path / "a.xlsx")
    assert nerve.read(tmp_path / "a.xlsx", rate=1000).samples == 300
    assert nerve.inspect(tmp_path / "a.xlsx").rows()[0]["left out"] == ["sheet Info"]


def test_each_channel_has_its_conversion_and_the_rate_its_unit(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"], file["fs"] = SIGNAL, 20
        file["data"].attrs.update(conversion=[2, 3], offset=[1, 5], units="uV")
        file["fs"].attrs["units"] = "kHz"
    recording = nerve.read(tmp_path / "a.h5")
    assert recording.rate == 20_000
    assert_allclose(recording.signal, SIGNAL * [2, 3] + [1, 5], atol=1e-5)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"data": SIGNAL, "scale": 0.195}, "has a scale of 0.195"),
        ({"data": SIGNAL, "time": TIMES / 2}, "does not fit its times"),
        ({"nerve": SIGNAL, "imu": {"data": SIGNAL[::2]}}, "several arrays"),
    ],
)
def test_variables_with_two_readings_are_asked_about(tmp_path, variables, cause):
    savemat(tmp_path / "a.mat", variables | {"fs": 1000})
    with pytest.raises(ValueError, match=cause):
        nerve.read(tmp_path / "a.mat")


def test_groups_are_named_as_folders_are(tmp_path):
    with h5py.File(tmp_path / "ann.h5", "w") as file:
        file["test/Rat2/open/trial1/data"] = file["train/Rat1/fist/trial2/data"] = SIGNAL
    found = nerve.read_folder(tmp_path, rate=1000)
    assert [(x.subset, x.subject, x.label, x.trial) for x in found] == [
        ("test", "Rat2", "open", "1"),
        ("train", "Rat1", "fist", "2"),
    ]


def test_a_struct_with_a_signals_name_can_be_listed(tmp_path):
    savemat(tmp_path / "a.mat", {"emg": {"data": SIGNAL}, "force": {"data": SIGNAL}, "fs": 1000})
    nerve.inspect(tmp_path).save()
    assert [x.label for x in nerve.read_folder(tmp_path)] == ["emg", "force"]


def test_sides_dates_and_modalities_are_no_class(tmp_path):
    found = folder(tmp_path / "a", ["fistTest.npy", "fistTrain.npy"])
    assert [(x.label, x.subset) for x in found] == [("fist", "test"), ("fist", "train")]
    found = folder(tmp_path / "b", [f"fist_2024-01-0{day}T10-31-00.npy" for day in (1, 2)])
    assert {x.label for x in found} == {"fist"}
    found = folder(tmp_path / "c", ["sub-01/emg/fist.npy", "sub-02/emg/open.npy"])
    assert [x.label for x in found] == ["fist", "open"]


@pytest.mark.parametrize("name", ["S0{}_fist.npy", "P0{}/trial1.npy", "grip_{}0_1.npy"])
def test_a_name_with_two_readings_needs_a_pattern(tmp_path, name):
    with pytest.raises(ValueError, match="give a pattern"):
        folder(tmp_path, map(name.format, (1, 2)))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("open.csv", "b,a\n0.5,1\n1.5,0.5\n" + "0.5,1\n1.5,0.5\n" * 60, "in another order"),
        ("open.csv", ("0.5," * 299 + "0.5\n") * 2, "its rows may be the channels"),
        ("open.csv.gz", "packed", "not a kind of file"),
        ("recordings.csv", "Datei,label\nfist.csv,open\n", "no column 'file'"),
        ("fist_events.csv", "start,length,label\n0.1,0.1,a\n", "no stop but a column 'length'"),
        ("fist_events.csv", "start,stop,grip\n0.1,0.2,a\n", "no label but a column 'grip'"),
        ("fist_events.csv", "onset,duration,trial_type\n0.1,0.1,n/a\n", "has no label"),
    ],
    ids=range(7),
)
def test_a_file_that_would_change_the_data_set_is_not_passed_over(tmp_path, name, text, cause):
    table(tmp_path / "fist.csv")
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        nerve.read_folder(tmp_path, rate=1000)


def test_a_listed_rate_in_kilohertz_is_not_taken_for_hertz(tmp_path):
    table(tmp_path / "a.csv")
    (tmp_path / "recordings.csv").write_text("File name,rate (kHz),label\na.csv,20,fist\n")
    with pytest.raises(ValueError, match="give the rate in Hz"):
        nerve.read_folder(tmp_path)


@pytest.mark.parametrize("counts", ["300", "300 samples"])
@pytest.mark.parametrize("timed", [False, True])
def test_biopacs_row_of_counts_is_no_sample(tmp_path, counts, timed):
    columns = {"sec": ["", *TIMES]} if timed else {}
    columns |= {"CH1": [counts, *SIGNAL[:, 0]], "CH2": [counts, *SIGNAL[:, 1]]}
    title = "a.acq\n1 msec/sample\n2 channels\nEMG\nmV\nForce\nkg\n"
    recording = nerve.read(table(tmp_path / "a.txt", title, **columns), rate=1000)
    assert_allclose(recording.signal, SIGNAL, atol=1e-6)


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ([*range(299), "Total"], "line 301 has no index"),
        ([*range(299), ""], "line 301 has no index"),
        ([*range(100), *range(101, 301)], "line 102: the index jumps from 99 to 101"),
    ],
)
def test_totals_and_gaps_in_an_index_are_asked_about(tmp_path, index, cause):
    with pytest.raises(ValueError, match=cause):
        nerve.read(table(tmp_path / "a.csv", index=index, a=SIGNAL[:, 0]), rate=1000)
    path = table(tmp_path / "b.csv", notes=index, a=SIGNAL[:, 0])
    assert nerve.read(path, rate=1000).samples == 300


def test_an_index_may_wrap_repeat_and_count_in_twos(tmp_path):
    path = table(tmp_path / "a.csv", sample=np.arange(300) // 3 * 2 % 64, a=SIGNAL[:, 0])
    assert nerve.read(path, rate=1000).samples == 300


@pytest.mark.parametrize("name", ["true_label", "GestureClass", "task", "y"])
def test_a_constant_column_named_like_a_label_is_asked_about(tmp_path, name):
    path = table(tmp_path / "a.csv", a=SIGNAL[:, 0], dead=[0] * 300, **{name: [3] * 300})
    with pytest.raises(ValueError, match=f"channel 2 .{name}. that may hold labels"):
        nerve.read(path, rate=1000)
    recording = nerve.read(path, rate=1000, trigger=name)
    assert (recording.channels, recording.stretches) == (2, [(0, 300, "3")])


@pytest.mark.parametrize(
    "labels", [("fist on", "fist off"), ("FistStart", "FistEnd"), ("fist", "fist_OFF")]
)
def test_a_row_that_may_end_a_trial_is_asked_about(tmp_path, labels):
    path, events = table(tmp_path / "a.csv"), tmp_path / "a_events.csv"
    table(events, time=[0.1, 0.2], event=labels)
    with pytest.raises(ValueError, match="may end a trial or be a class"):
        nerve.read(path, rate=1000)
    table(events, start=[0.1, 0.2], stop=[0.2, 0.3], event=labels)
    assert tuple(x.label for x in nerve.read(path, rate=1000).stretches) == labels
    table(events, time=[0.1, 0.2], event=["fist", "stop"])
    assert nerve.read(path, rate=1000).stretches[1] == (200, 300, "stop")


def test_a_last_letter_that_is_no_count_is_asked_about(tmp_path):
    assert {x.label for x in folder(tmp_path / "a", ["fist_a.npy", "fist_b.npy"])} == {"fist"}
    with pytest.raises(ValueError, match="ends in a letter"):
        folder(tmp_path / "b", ["wrist_L.npy", "wrist_R.npy"])
    savemat(made(tmp_path / "c/a.mat"), {x: {"data": SIGNAL} for x in ("wrist_L", "wrist_R")})
    with pytest.raises(ValueError, match="ends in a letter"):
        nerve.read_folder(tmp_path / "c", rate=1000)
    for name in "bc":
        for classes in (["wrist_L", "wrist_R"], ["wrist"]):
            found = nerve.read_folder(tmp_path / name, rate=1000, classes=classes)
            assert {x.label for x in found} == set(classes)


@pytest.mark.parametrize(
    ("name", "cause"), [("open.pkl", "not a kind of file"), ("open.csv", "such as '0.12V'")]
)
def test_pickles_and_cells_with_units_are_not_passed_over(tmp_path, name, cause):
    table(tmp_path / "fist.csv")
    table(tmp_path / name, a=["0.12V"] * 300, b=["-3 mV"] * 300)
    with pytest.raises(ValueError, match=cause):
        nerve.read_folder(tmp_path, rate=1000)


def test_labels_in_a_table_of_metadata_are_not_overruled(tmp_path):
    files = ["ann_1.npy", "bob_1.npy"]
    (tmp_path / "info.txt").touch()
    path = table(tmp_path / "metadata.csv", filename=files, label=["Ann", "Bob"], age=[30, 40])
    assert len(folder(tmp_path, files)) == 2
    table(path, filename=files, label=["fist", "open"], age=[30, 40])
    with pytest.raises(ValueError, match="'fist', but its name gives 'ann'"):
        nerve.read_folder(tmp_path, rate=1000)
    assert nerve.read_folder(tmp_path, rate=1000, classes=["ann", "bob"])[0].label == "ann"
    path.rename(tmp_path / "recordings.csv")
    assert [x.label for x in nerve.read_folder(tmp_path, rate=1000)] == ["fist", "open"]

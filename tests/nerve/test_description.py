import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import nerve

from .sample_files import counts, made, write_npy

CUE = np.repeat([0, 1, 0, 2, 0, 1], 100)


def facts(recordings):
    names = ("name", "rate", "units", "label", "subject", "subset", "trial", "stretches")
    return [[*(getattr(x, name) for name in names), x.signal.tolist()] for x in recordings]


def write_csv(path, values=None):
    np.savetxt(made(path), counts() if values is None else values, "%d", ",")
    return path


def test_a_saved_description_reads_the_same_with_no_options(tmp_path):
    write_npy(tmp_path / "train/Rat1/+10/trial2.npy")
    write_npy(tmp_path / "test/Rat2/-10/a.npy")
    (tmp_path / "test/Rat2/-10/a_events.csv").write_text("start,stop\n0.1,0.2\n")
    options = {"rate": 1000, "channels": [2, 0], "units": "mV", "gain": 0.5}
    before = nerve.read_folder(tmp_path, **options)
    assert [(x.label, x.subject, x.subset, x.trial) for x in before] == [
        ("-10", "Rat2", "test", ""),
        ("+10", "Rat1", "train", "2"),
    ]
    nerve.inspect(tmp_path, **options).save()
    assert facts(nerve.read_folder(tmp_path)) == facts(before)
    assert facts(nerve.read_folder(tmp_path / "train")) == facts(before[1:])
    assert facts([nerve.read(before[0].name)]) == facts(before[:1])
    with pytest.raises(FileExistsError):
        nerve.inspect(tmp_path).save()
    with pytest.raises(ValueError, match=r"recordings\.csv, line 2 gives another rate"):
        nerve.read_folder(tmp_path, rate=500)


def test_a_folder_with_a_table_is_read_by_it_alone(tmp_path):
    for name in ("touch/1.npy", "pinch/1.npy", "pinch/2.npy"):
        write_npy(tmp_path / name)
    (tmp_path / "broken.mat").write_text("not a MATLAB file")
    table = (
        "My rats\n\nFile;Class;Rate (Hz);Set\ntouch\\1.npy;a;1259,26;Test\npinch/2.npy;b;1259,26;\n"
    )
    (tmp_path / "recordings.csv").write_text(table)
    found = nerve.inspect(tmp_path)
    assert [(x.label, x.rate, x.subset) for x in found.recordings()] == [
        ("a", 1259.26, "test"),
        ("b", 1259.26, ""),
    ]
    assert set(found.passed_over) == {tmp_path / "broken.mat", tmp_path / "pinch/1.npy"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,rate\na.npy,1000\n", "line 2 has no label"),
        ("file,rate,label\nb.npy,1000,x\n", r"line 2 names .*b\.npy, which is not a file"),
        ("file,rate,label\na.npy,fast,x\n", "line 2: 'fast' is not a number"),
        ("file,rate,lable\na.npy,1000,x\n", "has a column 'lable'"),
        ("file,rate,set\na.npy,1000,maybe\n", "write 'train' or 'test'"),
        ("file,rate,label\na.npy,1000,x\na.npy,1000,y\n", "line 3 lists .* a second time"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, table, message):
    write_npy(tmp_path / "a.npy")
    (tmp_path / "recordings.csv").write_text(table)
    with pytest.raises(ValueError, match=message):
        nerve.read_folder(tmp_path)


def test_the_command_lists_problems_and_writes_a_table_to_correct(ranvier):
    write_npy(Path("data/touch_1.npy"))
    Path("data/pinch_1.rhd").write_text("damaged")
    status, out, _ = ranvier("nerve inspect data --json --out data/recordings.csv")
    damaged, touch = json.loads(out)["recordings"]
    assert (status, touch["label"], touch["sources"]["label"]) == (0, "touch", "name")
    assert "give the rate" in touch["problem"] and "not an Intan file" in damaged["problem"]
    _, row = csv.DictReader(Path("data/recordings.csv").read_text().splitlines())
    with Path("data/recordings.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row, (row | {"rate": 500, "label": "grip"}).values()])
    text = ranvier("nerve inspect data")[1]
    assert "500 Hz" in text and "label: recordings.csv" in text and "Problem" not in text


def test_a_number_that_may_be_the_class_needs_a_pattern(tmp_path):
    for name in ("ann/G1_R1", "ann/G2_R1", "bob/G1_R2"):
        write_npy(tmp_path / f"{name}.npy")
    for name in ("ann/gesture1", "ann/gesture2", "bob/gesture1"):
        write_npy(tmp_path.parent / "numbered" / f"{name}.npy")
    for folder in (tmp_path / "ann", tmp_path.parent / "numbered"):
        with pytest.raises(ValueError, match=r"may be its class or a count; give a pattern"):
            nerve.read_folder(folder, rate=1000)
    found = nerve.read_folder(tmp_path, rate=1000, names="{subject}/G{label}_R{trial}")
    assert [x.subject + x.label + x.trial for x in found] == ["ann11", "ann21", "bob12"]
    write_npy(tmp_path / "bob/G2-R2.npy")
    with pytest.raises(ValueError, match=r"G2-R2\.npy does not fit"):
        nerve.read_folder(tmp_path, rate=1000, names="G{label}_R{trial}")
    with pytest.raises(ValueError, match="must name"):
        nerve.read_folder(tmp_path, rate=1000, names="G{gesture}")


def test_libemgs_names(tmp_path):
    for name in ("one/R_0_C_1", "one/R_1_C_0", "stream/raw_emg"):
        write_csv(tmp_path / f"{name}.csv")
    with pytest.warns(UserWarning, match=r"raw_emg\.csv is left out"):
        found = nerve.read_folder(tmp_path, rate=200)
    assert [(x.label, x.trial) for x in found] == [("1", "0"), ("0", "1")]


def test_ninapro_has_corrected_labels_and_its_subjects_and_exercises_apart(tmp_path):
    corrected = {
        "restimulus": np.roll(CUE, -30)[:-1],
        "rerepetition": np.repeat([1, 2], [400, 200]),
    }
    for subject, exercise in ((1, 1), (2, 2)):
        about = {"emg": counts(), "stimulus": CUE, "subject": 11, "exercise": exercise}
        savemat(tmp_path / f"S{subject}_A1_E{exercise}.mat", about | corrected)
    first, second = nerve.read_folder(tmp_path, rate=100)
    assert first.stretches == [(70, 170, "1"), (270, 370, "2"), (470, 570, "1")]
    assert [first.trial_of(each) for each in first.stretches] == ["1", "1", "2"]
    assert (first.subject, second.subject, second.stretches[1].label) == ("S1", "S2", "E2-2")
    nerve.write(first, tmp_path / "copy.h5")
    assert nerve.read(tmp_path / "copy.h5").repetitions == first.repetitions


def test_folders_named_train_and_test_are_the_split(tmp_path):
    for name in ("Test0/a/1", "Test0/b/1", "training0/a/1", "training0/b/1"):
        write_npy(tmp_path / f"{name}.npy")
    train, test = nerve.split(nerve.extract(nerve.read_folder(tmp_path, rate=1000), band=None))
    assert all("training0" in name for name in train.recordings)
    assert all("Test0" in name for name in test.recordings)
    assert {x.subset for x in nerve.read_folder(tmp_path / "Test0", rate=1000)} == {""}


def test_notes_and_results_may_lie_beside_recordings(tmp_path):
    write_csv(tmp_path / "touch_1.csv")
    write_csv(tmp_path / "pinch_1.csv", counts(40))  # short, but like the other
    (tmp_path / "README.txt").write_text("Recorded on 3 May.\n2 rats\n")
    (tmp_path / "animals.csv").write_text("id,age,weight\n1,12,310.5\n2,13,290.0\n")
    (tmp_path / "labels.csv").write_text("recording,seconds,label\n" + "a.csv,0.5,touch\n" * 200)
    savemat(tmp_path / "settings.mat", {"gain": 1000})
    found = nerve.inspect(tmp_path, rate=1000)
    assert [each.label for each in found.recordings()] == ["pinch", "touch"]
    assert len(found.passed_over) == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pinch_1.xdf", "XDF:", "not a kind of file that Ranvier reads"),
        ("pinch_1.abf", "ABF2", "not a whole Axon recording"),
        ("pinch_1.csv", "", "is empty"),
        ("touch_1.txt", "1\n" * 600, r"may be a copy of touch_1\.npy"),
        ("tuch_1_events.csv", "start,stop\n0,0.1\n", "lists trials, but is not named for"),
        ("protocol.txt", "onset\tlabel\n0\ta\n", "lists trials, but is not named for"),
    ],
)
def test_what_may_matter_is_never_passed_over(tmp_path, name, content, message):
    write_npy(tmp_path / "touch_1.npy")
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=rf"{name}.*{message}"):
        nerve.read_folder(tmp_path, rate=1000)


@pytest.mark.parametrize("write", [write_npy, write_csv])
def test_a_channel_that_looks_like_labels_is_asked_about(tmp_path, write):
    values = np.c_[counts(6000), np.zeros(6000, int), np.repeat([0, 3], 3000)]
    path = write(tmp_path / ("a.npy" if write is write_npy else "a.csv"), values)
    with pytest.raises(ValueError, match=r"channel 4 .*may hold labels"):
        nerve.read(path, rate=1000)
    assert nerve.read(path, rate=1000, trigger=4).stretches == [(3000, 6000, "3")]
    assert nerve.read(path, rate=1000, channels=range(5)).channels == 5


@pytest.mark.parametrize("rest", [0.02, np.random.default_rng(0).integers(-2, 3, 600)])
def test_an_analog_trigger_may_rest_anywhere(tmp_path, rest):
    path = write_npy(tmp_path / "a.npy", np.c_[counts(), np.where(CUE, 660, rest)])
    trials = nerve.read(path, rate=1000, trigger=3).stretches
    assert trials == [(100, 200, "1"), (300, 400, "1"), (500, 600, "1")]

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import nerve
from experiments import nerve_demo
from simulate import archive
from tests.nerve.sample_files import write_rhd


def succeeds(ranvier, line):
    status, out, errors = ranvier(f"nerve {line} --json")
    assert status == 0, errors
    return json.loads(out)


def test_simulated_data_say_so_from_files_to_labels(ranvier):
    assert succeeds(ranvier, "simulate --trials 4 --out cuff")["detector"]["precision"] > 0.9
    extracted = succeeds(ranvier, "extract cuff --out windows.h5")
    assert (extracted["simulated"], extracted["shape"]) == (True, [100, 56])
    status, out, _ = ranvier("nerve train windows.h5 --epochs 1 --out d.h5")
    assert status == 0
    assert "Simulated data" in out
    assert archive.load("d-scores.h5", "scores").settings["simulated"]
    assert Path("d-scores.png").read_bytes().startswith(b"\x89PNG")
    decoded = succeeds(ranvier, "decode d.h5 cuff/rat1/pricking.h5 --out labels.h5")
    assert decoded["simulated"]
    assert len(decoded["recordings"][0]["stretches"]) == 4
    assert len(archive.load("labels.h5").data["times"]) >= extracted["classes"]["pricking"]
    assert "already exists" in ranvier("nerve train --out d.h5")[2]


def test_kohs_layout_trains_with_no_options(ranvier, monkeypatch):
    monkeypatch.setattr("nerve.decoder.estimator._MOST_EPOCHS", 1)
    for each in nerve.simulate_cuff(rats=2, trials=2):
        counts = np.rint(np.pad(each.signal, ((0, 0), (0, 8))) / 0.195).astype(np.int16)
        name = each.label.removesuffix("flexion")
        write_rhd(Path("koh", each.subject, each.label, f"{name}_170605_122607.rhd"), counts)
    result = succeeds(ranvier, "train koh")
    assert result["classes"] == ["dorsiflexion", "plantarflexion", "pricking"]
    assert (result["simulated"], result["parameters"]) == (False, 52_203)


def test_only_a_rats_first_fold_is_used_with_its_own_split(ranvier):
    random = np.random.default_rng(0)
    fold = {}
    for part, count in (("training", 12), ("test", 6)):
        fold[f"{part}_data_rat"] = random.uniform(-1, 1, (5600, count))
        fold[f"{part}_data_labels"] = np.arange(count) % 3 + 1
    for number in (1, 2):
        savemat(f"Rat4Training_Fold{number}.mat", fold)
    with pytest.warns(UserWarning, match="only its first"):
        result = succeeds(ranvier, "train . --epochs 1")
    assert (result["split"], result["training_windows"]) == ("given", 12)
    assert result["support"] == [2, 2, 2]
    np.save("new.npy", np.zeros((500, 56)))
    assert "ready windows" in ranvier("nerve decode results/decoder.h5 new.npy --rate 3e4")[2]
    Path("Rat4Training_Fold2.mat").unlink()
    with pytest.warns(UserWarning, match="new.npy are not read"):
        nerve.ready_windows(".")


def test_a_contact_of_nan_in_a_file_is_a_dead_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for each in nerve.simulate_cuff(trials=1):
        each.signal[:, 5] = np.nan
        np.save(f"{each.label}.npy", each.signal)
    with pytest.warns(UserWarning, match=r"\[5\] \(from 0\)"):
        windows = nerve.extract(nerve.read_folder(".", rate=30_000))
    assert (windows.preprocessing.ignore, len(windows.classes)) == ((5,), 3)
    assert np.isfinite(windows.values).all()


def test_one_slow_channel_is_decoded_and_its_names_stay_text(ranvier):
    random = np.random.default_rng(0)
    for label, size in (("=soft", 1), ("hard", 3)):
        Path("emg", label).mkdir(parents=True)
        np.save(f"emg/{label}/trial1.npy", random.normal(0, size, 3000))
    assert "too low for the band" in ranvier("nerve train emg --rate 500")[2]
    assert succeeds(ranvier, "train emg --rate 500 --band none --epochs 25")["macro_f1"] > 0.95
    np.save("new.npy", random.normal(0, 1, 1000))
    decoded = succeeds(ranvier, "decode results/decoder.h5 new.npy --rate 500 --out labels.csv")
    assert decoded["recordings"][0]["vote"] == "=soft"
    rows = list(csv.DictReader(Path("labels.csv").read_text().splitlines()))
    assert "'=soft" in {row["label"] for row in rows}
    assert "600 Hz where 500" in ranvier("nerve decode results/decoder.h5 new.npy --rate 600")[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nowhere", "does not exist"),
        ("train --band loud", "--band must be"),
        ("train --band 3000-1000", "is empty"),
        ("train --rate 100", "--rate is for files"),
        ("train . --rats 2", "--rats is for the cuff model"),
        ("train --trials 1 --leave-one-out", "two subjects"),
        ("extract --threshold nan", "threshold must be"),
        ("extract --trials 1 --threshold 900", "no events"),
        ("extract --stride 0.5", "--stride is of no use with --mode events"),
        ("extract --mode fixed --threshold 9", "--threshold is of no use"),
        ("extract --window 1e305", "keep each to an hour"),
        ("extract --mode fixed --stride 1e-9", "under one sample"),
        ("extract --mode fixed --stride 4e-5", "longer stride"),
        ("simulate --rats 1000000000", "at most 100 rats"),
        ("train --trials 1 --hidden 1000000,1000000", "weights; give less"),
        ("train --workers 2", "give --search too"),
        ("extract --ignore 56", "contacts 0 to 55"),
        ("extract . --channels 3-", "--channels must be"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(ranvier, line, cause):
    status, out, errors = ranvier(f"nerve {line}")
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert not [path for path in Path().rglob("*") if path.is_file()]


def test_the_demo_writes_its_files_and_shares_its_split(tmp_path, monkeypatch):
    monkeypatch.setattr(nerve_demo, "_TRIALS", 3)
    monkeypatch.setattr("nerve.decoder.estimator._MOST_EPOCHS", 1)
    values, lines = nerve_demo.run(tmp_path, 1, False)
    assert {path.name for path in tmp_path.iterdir()} == set(nerve_demo.FILES)
    assert "Simulated" in lines[0]
    _, test = nerve_demo.split(1)
    predicted = nerve.Decoder.load(tmp_path / "decoder.h5").predict(test.values)
    assert nerve.score(test.labels, predicted).confusion.tolist() == values["confusion"]

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from experiments import figures
from experiments.figures.study import verdict
from simulate import archive
from tests.test_stored_files import FIRST


def test_the_list_has_every_figure_with_data(ranvier):
    titles = json.loads(ranvier("figure list --json")[1])
    assert len(titles) == 15 + 5
    assert titles["nerve-4a"].startswith("Nerve paper, figure 4(a)")
    status, _, errors = ranvier("figure atari-3")
    assert (status, "ranvier figure list" in errors) == (2, True)


def test_a_figure_is_computed_once_and_replaced_only_when_asked(ranvier, monkeypatch):
    command = "figure atari-6 --quick --games 2 --out f"
    found = json.loads(ranvier(f"{command} --json")[1])["figures"]["atari-6"]
    played = json.loads(ranvier("breakout play --agent binary --network ann --games 2 --json")[1])
    assert [row["paper"] for row in found["measures"]] == ["6 ± 0", ""]
    assert found["measures"][1]["ours"] == played["mean"]
    assert "2 of 100 games" in found["shortened"]
    saved, png, pdf = map(Path, found["files"])
    assert pdf.read_bytes().startswith(b"%PDF")

    monkeypatch.setattr("conversion.play", None)
    assert ranvier(f"{command} --overwrite")[0] == 0  # its games are in the work folder
    monkeypatch.setattr(figures.script("atari-6"), "compute", None)
    png.write_text("mine")
    pdf.unlink()
    assert ranvier(command)[0] == 0
    assert (png.read_text(), pdf.exists()) == ("mine", True)
    status, _, errors = ranvier(f"{command} --games 3")
    assert (status, "other settings (games 2, not 3)" in errors) == (2, True)
    assert ranvier("figure atari-6 --redraw --out f")[0] == 0
    assert png.read_bytes().startswith(b"\x89PNG")
    saved.unlink()
    assert ranvier(command)[0] == 2


def test_a_script_runs_as_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["figure_10.py", "--out", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(figures.script("atari-10").__file__, run_name="__main__")
    assert archive.load(tmp_path / "atari-10.h5").data["measures/ours"] < 0.015


def test_nerve_figures_say_what_data_they_show_and_notice_new_data(ranvier):
    assert "simulated data" in ranvier("figure nerve-2b --quick")[1]
    shutil.copy(FIRST / "recording.h5", "mine.h5")
    status, output, _ = ranvier("figure nerve-2b --data mine.h5 --band none")
    assert (status, "Threshold for a" in output) == (0, True)
    with Path("mine.h5").open("ab") as file:
        file.write(b"more")
    assert "other settings (data " in ranvier("figure nerve-2b --data mine.h5 --band none")[2]


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((1, 2), "holds"),
        ((-1, 2), "unclear"),
        ((-2, -1), "does not hold"),
        ((4, 5), "does not hold"),
    ],
)
def test_a_verdict_rests_on_the_whole_interval(interval, expected):
    assert verdict(interval, 0, 3) == expected


def test_overlapping_windows_are_split_by_trial_and_have_no_raw_trace(ranvier):
    shutil.copy(FIRST / "windows.h5", "windows.h5")
    assert "needs raw recordings" in ranvier("figure nerve-2b --data windows.h5")[2]
    status, output, _ = ranvier("figure nerve-table-1 --data windows.h5")
    assert (status, "by trial" in output) == (0, True)

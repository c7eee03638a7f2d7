"""No command replaces its input, or leaves parts of two results side by side."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import nerve
from simulate.archive import Archive
from tests.test_stored_files import FIRST


@pytest.mark.parametrize(
    "line",
    [
        "nerve extract raw/a.h5 --band none --out raw/a.h5",
        "nerve extract raw --band none --out raw/../raw/a.h5",
        "nerve extract raw/a.h5 --band none --out link.h5",
        "nerve decode decoder.h5 raw/a.h5 --out decoder.h5",
        "nerve decode decoder.h5 raw/a.h5 --out raw/a.csv",
        "nerve prune decoder.h5 raw --out decoder.h5",
        "nerve export chip.h5 --out .",
        "breakout play --agent agent.h5 --out agent.h5",
    ],
)
def test_an_input_is_never_replaced(ranvier, line):
    Path("raw").mkdir()
    Path("link.h5").symlink_to(shutil.copy(FIRST / "recording.h5", "raw/a.h5"))
    Path("raw/a.csv").write_text("start,stop,label\n0,1,a\n")
    for name in ("decoder.h5", "chip.h5", "agent.h5"):
        shutil.copy(FIRST / name, name)
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    status, _, errors = ranvier(f"{line} --overwrite")
    assert (status, "is an input of this command" in errors) == (2, True)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_an_export_leaves_no_memory_of_a_deeper_decoder(tmp_path):
    windows = np.random.default_rng(0).normal(size=(8, 12, 4))
    (tmp_path / "mine.mem").write_text("00")
    for hidden in ((2, 2), (2,)):
        chip = nerve.Decoder(hidden=hidden, epochs=1).fit(windows, [0, 1] * 4).quantize()
        nerve.hardware.export(chip, tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.glob("[hm]*_biases.mem")} == {"hidden1_biases.mem"}
    assert (tmp_path / "mine.mem").exists()


def test_tables_replace_those_of_another_archive_and_no_others(ranvier):
    for name in ("first", "second"):
        saved = Archive("example", 0)
        saved.add(f"{name}/values", [1, 2])
        saved.save(f"{name}.h5")
    ranvier("show first.h5 --out tables")
    Path("tables/mine.csv").write_text("1")
    assert ranvier("show second.h5 --out tables --overwrite")[0] == 0
    assert sorted(path.stem for path in Path("tables").glob("*.csv")) == ["1-second-values", "mine"]

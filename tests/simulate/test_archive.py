import errno
import os

import h5py
import numpy as np
import pytest

from simulate import archive


@pytest.fixture
def path(tmp_path):
    settings = {"rate": 0.5, "name": "é", "none": None, "inner": {"sizes": [1, 2], "on": True}}
    saved = archive.Archive("example", 7, settings, {"work": 1.5})
    saved.add("group/values", np.arange(5000.0), "mV")
    saved.add("names", ["a", "ü"])
    saved.save(tmp_path / "new folder" / "result.h5")
    assert archive.load(tmp_path / "new folder" / "result.h5").settings == settings
    return tmp_path / "new folder" / "result.h5"


def test_plain_h5py_reads_it(path):
    with h5py.File(path) as file:
        assert (file.attrs["format_version"], file.attrs["kind"], file.attrs["seed"]) == (
            2,
            "example",
            7,
        )
        assert file["data/group/values"].attrs["units"] == "mV"
        assert file["versions"].attrs["numpy"] == np.__version__
        assert file["timing"].attrs["work"] == 1.5
    assert archive.load(path).data["names"].tolist() == ["a", "ü"]


def test_a_full_disk_or_a_second_save_leaves_the_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(FileExistsError):
        archive.Archive("other", 0).save(path)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*result\.h5'"):
        archive.Archive("other", 0).save(path, overwrite=True)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("format_version", 3, "upgrade"),
        ("format", "nwb", "was edited"),
        ("kind", "x", "was edited"),
    ],
)
def test_newer_and_foreign_files(path, name, value, message):
    with h5py.File(path, "r+") as file:
        file.attrs[name] = value
    with pytest.raises(ValueError, match=message):
        archive.load(path, "example")


def test_any_changed_byte_is_refused(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 97):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"result\.h5"):
                archive.load(path)

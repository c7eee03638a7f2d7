"""A full disk or a kill in the middle of a write leaves the last good file."""

import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

import conversion
import nerve
import simulate
from simulate import archive
from tests.test_stored_files import FIRST

_READERS = {
    "chip": nerve.load_decoder,
    "decoder": nerve.load_decoder,
    "evaluation": lambda path: conversion.Evaluation.load(path)["ann"],
    "policy": conversion.Policy.load,
    "windows": nerve.Windows.load,
}
_WRITERS = {
    "network": lambda path, out: simulate.save_network(
        simulate.load_network(path), out, overwrite=True
    ),
    "recording": lambda path, out: nerve.write(nerve.read(path), out, overwrite=True),
}


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("stored", sorted(FIRST.glob("*.h5")), ids=lambda path: path.stem)
def test_no_room(stored, tmp_path):
    def write():
        if stored.stem in _WRITERS:
            return _WRITERS[stored.stem](stored, out)
        return _READERS.get(stored.stem, archive.load)(stored).save(out, overwrite=True)

    out = tmp_path / "result.h5"
    write()
    before = out.read_bytes()
    for share in (0.05, 0.5, 0.95):
        with pytest.raises(OSError, match=r"result\.h5"), room_for(int(share * len(before))):
            write()
        assert out.read_bytes() == before
        assert list(tmp_path.iterdir()) == [out]


def test_a_kill(tmp_path):
    out = shutil.copy(FIRST / "labels.h5", tmp_path)
    dying = (
        "import os, sys; from simulate import writing\n"
        "with writing.stream(sys.argv[1], overwrite=True) as stream:\n"
        "    stream.write(b'half'); stream.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", dying, out]).returncode == -9
    assert archive.load(out).kind == "labels"
    assert len(list(tmp_path.iterdir())) > 1
    archive.load(out).save(out, overwrite=True)
    assert len(list(tmp_path.iterdir())) == 1

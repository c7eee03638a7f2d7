"""MATLAB files: v7.3 is HDF5, and SciPy reads the earlier versions."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat

from ..options import Options
from . import hdf5, labchart
from .arrays import Stored, whole
from .track import Track, parsing, select
from .variables import Variables, find_tracks


def tracks(path: Path, options: Options) -> list[Track]:
    found = contents(path)
    if labchart.is_export(found):
        return select(labchart.tracks(found, path, h5py.is_hdf5(path)), options.variables, path)
    return find_tracks(found, options, path)


def contents(path: Path) -> Variables:
    """The file's variables. Those of v7.3 are the transposes of what MATLAB shows."""
    if h5py.is_hdf5(path):
        return hdf5.contents(path)

    def stored(name: PurePosixPath, value: np.ndarray) -> Stored:
        return Stored(value.shape, value.dtype, lambda index: whole(_load, path)[name][index])

    return {
        name: stored(name, value) if isinstance(value, np.ndarray) and value.ndim else value
        for name, value in whole(_load, path).items()
    }


def _load(path: Path) -> Variables:
    with parsing(path, "a MATLAB file"):
        top = loadmat(path, simplify_cells=True)
    named = {name: value for name, value in top.items() if not name.startswith("__")}
    return dict(_flatten(PurePosixPath(), named))


def _flatten(place: PurePosixPath, value: Any) -> Iterator[tuple[PurePosixPath, Any]]:
    if isinstance(value, list) or (getattr(value, "dtype", None) == "O" and value.ndim):
        value = {str(number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten(place / name, item)
    else:
        yield place, value if isinstance(value, str) else np.asarray(value)

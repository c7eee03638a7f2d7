"""Arrays that stay on disk. None holds a file open or mapped, so none stays in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .track import Source, parsing, truncated

MAX_WHOLE_BYTES = 2**32


@dataclass(frozen=True)
class Stored:
    """An array of which `stored[index]` reads a part."""

    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[Any], np.ndarray]

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.fetch(index)


def dataset(path: Path, item: h5py.Dataset) -> Stored:
    name = item.name

    def fetch(index: Any) -> np.ndarray:
        with parsing(path, "an HDF5 file"), h5py.File(path, "r") as file:
            return file[name][index]

    return Stored(item.shape or (), item.dtype, fetch)


def records(path: Path, record: np.dtype, offset: int = 0) -> tuple[Source, int]:
    """A source of the fixed-size records that fill a file from `offset`, and their number."""
    count, rest = divmod(path.stat().st_size - offset, record.itemsize)
    if rest or count < 0:
        raise truncated(path)

    def source(start: int, stop: int) -> np.ndarray:
        found = np.fromfile(path, record, stop - start, offset=offset + start * record.itemsize)
        if len(found) < stop - start:
            raise truncated(path)
        return found

    return source, count


def along_time(array: Stored | np.ndarray) -> tuple[Source, int, int]:
    """A source, its samples and its channels, taking the longer axis to be time."""
    if len(array.shape) == 1:
        return lambda start, stop: array[start:stop][:, None], array.shape[0], 1
    rows, columns = array.shape
    if rows >= columns:
        return lambda start, stop: array[start:stop], rows, columns
    return lambda start, stop: array[:, start:stop].T, columns, rows


def whole(load: Callable[[Path], Any], path: Path) -> Any:
    """`load(path)`, for formats that cannot be read in parts. Only the latest file is kept."""
    if path.stat().st_size > MAX_WHOLE_BYTES:
        raise ValueError(
            f"{path} is over {MAX_WHOLE_BYTES // 2**30} GiB, the limit for a format that must be"
            " read whole; save it as HDF5, .npy or MATLAB v7.3"
        )
    return latest(load, path)


def latest(load: Callable[[Path], Any], path: Path) -> Any:
    """`load(path)`, kept only until another file is loaded. So one file at most stays open."""
    status = path.stat()
    return _latest(load, path, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1)
def _latest(load: Callable[[Path], Any], path: Path, version: tuple[int, int]) -> Any:
    return load(path)

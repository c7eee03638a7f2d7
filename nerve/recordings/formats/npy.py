"""NumPy's .npy files, which are never unpickled."""

from pathlib import Path
from typing import Any

import numpy as np

from ..options import Options
from .arrays import Stored, along_time, records
from .track import Track, parsing, select


def tracks(path: Path, options: Options) -> list[Track]:
    with parsing(path, "a .npy file of numbers"):
        mapped = np.lib.format.open_memmap(path, "r")
    if mapped.ndim not in (1, 2) or mapped.dtype.kind not in "iuf":
        raise ValueError(
            f"{path} holds {mapped.dtype} of shape {mapped.shape};"
            " save real numbers of shape (samples, channels)"
        )
    shape, dtype, offset, transposed = (
        mapped.shape,
        mapped.dtype,
        mapped.offset,
        np.isfortran(mapped),
    )
    values, _ = records(path, dtype, offset)
    rows, columns = (*shape, 1)[:2][:: -1 if transposed else 1]

    def fetch(index: Any) -> np.ndarray:
        if isinstance(index, slice):
            return values(index.start * columns, index.stop * columns).reshape(-1, columns)
        start, stop = index[1].start, index[1].stop
        return np.stack([values(at + start, at + stop) for at in range(0, rows * columns, columns)])

    track = Track(*along_time(Stored((rows, columns), dtype, fetch)), rate_from="", unnamed=True)
    return select([track], options.variables, path)

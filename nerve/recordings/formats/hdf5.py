"""HDF5 files of any layout, MATLAB's v7.3 among them."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np

from simulate.archive import kind_of

from ..options import Options
from . import archived
from .arrays import dataset
from .track import Track, parsing, select
from .variables import Variables, find_tracks


def tracks(path: Path, options: Options) -> list[Track]:
    if kind_of(path):
        return select([archived.track(path)], options.variables, path)
    return find_tracks(contents(path), options, path)


def contents(path: Path) -> Variables:
    found: Variables = {}

    def add(place: PurePosixPath, item: h5py.HLObject, above: frozenset) -> None:
        if item.id in above:  # a link back to a group that holds it
            return
        if isinstance(item, h5py.Dataset) and not _is_references(item):
            found[place] = _value(path, item)
        elif isinstance(item, h5py.Dataset | h5py.Group):
            for name, member in _members(item):
                add(place / name, member, above | {item.id})
        for key, value in item.attrs.items():
            if not key.startswith(("MATLAB_", "H5PATH")):
                found[place / key] = _plain(value)

    with parsing(path, "an HDF5 file"), h5py.File(path, "r") as file:
        add(PurePosixPath(), file, frozenset())
    return found


def _members(item: h5py.Group | h5py.Dataset) -> Iterator[tuple[str, h5py.HLObject]]:
    """MATLAB keeps a cell array, and each field of a struct array, as references."""
    if isinstance(item, h5py.Dataset):
        yield from ((str(n), item.file[ref]) for n, ref in enumerate(item[()].flat, 1) if ref)
        return
    for name, member in item.items():
        if member is None or name.startswith("#"):  # a broken link, or MATLAB's bookkeeping
            continue
        if _is_references(member) and "MATLAB_class" not in member.attrs:
            yield from ((f"{number}/{name}", each) for number, each in _members(member))
        else:
            yield name, member


def _is_references(item: h5py.HLObject) -> bool:
    is_dataset = isinstance(item, h5py.Dataset)
    return is_dataset and bool(item.shape) and h5py.check_ref_dtype(item.dtype) is h5py.Reference


def _value(path: Path, item: h5py.Dataset) -> Any:
    if item.attrs.get("MATLAB_empty") or "MATLAB_sparse" in item.parent.attrs:
        return None
    if item.attrs.get("MATLAB_class") == b"char":
        rows = [row.astype("<u2").tobytes() for row in np.atleast_2d(item[()].T)]
        texts = [row.decode("utf-16-le", "replace") for row in rows]
        return texts[0] if len(texts) == 1 else np.array(texts)
    return _plain(item[()]) if item.size == 1 else dataset(path, item)


def _plain(value: Any) -> Any:
    values = np.asarray(value)
    text = values.item() if values.size == 1 else None
    if isinstance(text, bytes):
        return text.decode(errors="replace")
    return text if isinstance(text, str) else values

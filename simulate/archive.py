"""The one HDF5 layout of every result, agent and checkpoint (docs/archives.md)."""

import glob
import io
import os
import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from simulate.display import Parts, Shown, Table, shape

FORMAT = "ranvier"
FORMAT_VERSION = 1
_PACKAGES = ("ranvier", "bindsnet", "torch", "numpy", "numba", "h5py", "gymnasium", "ale-py")
_TABLES = ("settings", "timing", "versions")
_CHUNK_BYTES = 2**20
_STALE_SECONDS = 60


@cache
def _installed_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


@dataclass(repr=False)
class Archive(Shown):
    """What one file holds."""

    kind: str
    seed: int
    settings: dict[str, Any] = field(default_factory=dict)
    """Numbers, text, None, lists of numbers, or further such dictionaries."""
    timing: dict[str, float] = field(default_factory=dict)
    """Wall-clock seconds."""
    data: dict[str, np.ndarray] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=lambda: dict(_installed_versions()))
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def _parts(self) -> Parts:
        yield f"Archive of kind '{self.kind}', seed {self.seed}, written {self.created}"
        rows = [(name, shape(x.shape), self.units[name]) for name, x in self.data.items()]
        yield Table(("Data", "Shape", "Units"), rows, most=12)

    def add(self, name: str, values: Any, units: str = "1") -> None:
        """Add an array. A slash in `name` makes a group; the unit of a pure number is "1"."""
        self.data[name] = np.asarray(values)
        self.units[name] = units

    def save(self, path: str | Path, *, overwrite: bool = False, compress: bool = True) -> None:
        """Write the whole file or, should that fail, leave `path` as it was."""
        # Built in memory: HDF5 cannot close a file cleanly once the disk is full.
        write_atomically(path, self.image(compress), overwrite=overwrite)

    def image(self, compress: bool = True) -> memoryview:
        """The file's bytes."""
        image = io.BytesIO()
        with h5py.File(image, "w", libver=("v110", "v110")) as file:
            file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
            file.attrs.update(kind=self.kind, seed=self.seed, created=self.created)
            for table in _TABLES:
                _write_table(file.create_group(table), getattr(self, table))
            file["timing"].attrs["units"] = "s"
            data = file.create_group("data")
            for name, values in self.data.items():
                if values.dtype.kind == "U":
                    dataset = data.create_dataset(name, data=values.astype(h5py.string_dtype()))
                else:
                    dataset = data.create_dataset(name, data=values, **_storage(values, compress))
                dataset.attrs["units"] = self.units[name]
        return image.getbuffer()


def load(path: str | Path, *kinds: str) -> Archive:
    """Read an archive, which must be of one of `kinds` if any is given."""
    with Path(path).expanduser().open("rb") as stream:
        try:
            with h5py.File(stream, "r") as file:
                _check_identity(file, path, kinds)
                return _read(file)
        except (OSError, KeyError, RuntimeError, UnicodeError) as error:
            raise ValueError(
                f"{path} is damaged or is not an HDF5 file ({error}); restore it or make it again"
            ) from error


def beside(path: str | Path, ending: str) -> Path:
    """A companion file's path: `ending` in place of ".h5", or after any other name."""
    path = Path(path).expanduser()
    return path.with_name(path.name.removesuffix(".h5") + ending)


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise ValueError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")


def check_writable(*paths: str | Path, overwrite: bool = False) -> None:
    """Raise if a result could not go to each path. Call it before long work, so none is wasted."""
    for path in (Path(path).expanduser() for path in paths):
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; give the name of a file")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} already exists; choose another path or overwrite it")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise PermissionError(f"{folder} is not a folder that you can write to; choose another")


def write_atomically(
    path: str | Path, content: bytes | memoryview, *, overwrite: bool = False
) -> None:
    with replacing(path, overwrite=overwrite) as stream:
        stream.write(content)


@contextmanager
def replacing(path: str | Path, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """A hidden file beside `path`, which takes its place in one step if the block succeeds."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    for stale in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(FileNotFoundError):  # left by a writer that was killed
            if time.time() - stale.stat().st_mtime > _STALE_SECONDS:
                stale.unlink()
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        check_writable(path, overwrite=overwrite)
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)  # the user never named the hidden file
        raise
    finally:
        partial.unlink(missing_ok=True)


def _storage(values: np.ndarray, compress: bool) -> dict[str, Any]:
    if values.ndim == 0 or values.size == 0:
        return {}
    rows = min(len(values), max(1, _CHUNK_BYTES // values[:1].nbytes))
    checked = {"chunks": (rows, *values.shape[1:]), "fletcher32": True}
    return checked | ({"compression": "gzip", "shuffle": True} if compress else {})


def _write_table(group: h5py.Group, table: dict[str, Any]) -> None:
    for name, value in table.items():
        if isinstance(value, dict):
            _write_table(group.create_group(name), value)
        else:
            group.attrs[name] = h5py.Empty("f") if value is None else value


def _read_table(group: h5py.Group) -> dict[str, Any]:
    values = {
        name: None if isinstance(value, h5py.Empty) else np.asarray(value).tolist()
        for name, value in group.attrs.items()
    }
    return values | {name: _read_table(group[name]) for name in group}


def _check_identity(file: h5py.File, path: str | Path, kinds: tuple[str, ...]) -> None:
    if str(file.attrs.get("format")) != FORMAT:
        raise ValueError(f"{path} is an HDF5 file that Ranvier did not write; open it with h5py")
    if (found := file.attrs["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {found} and this Ranvier reads up to {FORMAT_VERSION};"
            " upgrade Ranvier"
        )
    if kinds and (found := file.attrs["kind"]) not in kinds:
        raise ValueError(f"{path} is of kind '{found}'; give a file of kind '{kinds[0]}'")


def _read(file: h5py.File) -> Archive:
    archive = Archive(
        kind=file.attrs["kind"],
        seed=int(file.attrs["seed"]),
        created=file.attrs["created"],
        **{table: _read_table(file[table]) for table in _TABLES},
    )
    del archive.timing["units"]

    def add(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset):
            text = h5py.check_string_dtype(item.dtype)
            values = np.array(item.asstr()[()], str) if text else item[()]
            archive.add(name, values, item.attrs["units"])

    file["data"].visititems(add)
    return archive

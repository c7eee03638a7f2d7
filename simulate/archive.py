"""The one HDF5 layout of every result, agent and checkpoint (docs/archives.md)."""

import io
import platform
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from simulate import checksums, writing
from simulate.display import Parts, Shown, Table, shape

FORMAT = "ranvier"
FORMAT_VERSION = 2
_PACKAGES = ("ranvier", "bindsnet", "torch", "numpy", "numba", "h5py", "gymnasium", "ale-py")
_TABLES = ("settings", "timing", "versions")
_CHUNK_BYTES = 2**20
_MOST_PACKING = 1100  # gzip cannot shrink anything further than this
_SIGNS_OF_DAMAGE = (
    *(LookupError, TypeError, ValueError, AttributeError),
    *(ArithmeticError, AssertionError, RuntimeError),
)


class _Refusal(Exception):
    """A file that cannot be used, and a message that already says why."""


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

    def array(self, name: str, *extents: int | None, of: str = "iuf") -> np.ndarray:
        """`data[name]`, which must have these extents (None for any) and a dtype of a kind in `of`.

        Format version 1 has no checksum of shapes, so whatever builds a model reads through this.
        """
        values = self.data[name]
        pairs = zip(values.shape, extents, strict=False)
        if values.ndim != len(extents) or any(wanted not in (None, n) for n, wanted in pairs):
            raise ValueError(f"{name} has shape {values.shape}, not {extents}".replace("None", "n"))
        if values.size and values.dtype.kind not in of:
            raise ValueError(f"{name} holds values of type {values.dtype}")
        return values

    def save(self, path: str | Path, *, overwrite: bool = False, compress: bool = True) -> None:
        """Write the whole file or, should that fail, leave `path` as it was."""
        # Built in memory: HDF5 cannot close a file cleanly once the disk is full.
        with writing.stream(path, overwrite=overwrite) as stream:
            image = self._image(compress)
            checksums.seal(image)
            stream.write(image.getbuffer())

    @contextmanager
    def growing(self, path: str | Path, *, overwrite: bool = False) -> Iterator[h5py.File]:
        """As `save`, but the block may add data to the open file that would not fit in memory."""
        with writing.stream(path, overwrite=overwrite) as stream:
            stream.write(self._image(compress=True).getbuffer())
            with h5py.File(stream, "r+", rdcc_nbytes=0) as file:
                yield file
            checksums.seal(stream)

    def _image(self, compress: bool) -> io.BytesIO:
        image, reserved = io.BytesIO(), checksums.RESERVED_BYTES
        with h5py.File(image, "w", libver=("v110", "v110"), userblock_size=reserved) as file:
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
        return image


def load(path: str | Path, *kinds: str, without: Collection[str] = ()) -> Archive:
    """Read an archive, after checking that it is as Ranvier wrote it.

    :param kinds: If any is given, the file must be of one of them.
    :param without: Names of large arrays to leave on disk. The check covers them all the same.
    """
    with Path(path).expanduser().open("rb") as stream:
        try:
            _check_content(stream, path)
            with h5py.File(stream, "r") as file:
                if kinds and (found := file.attrs["kind"]) not in kinds:
                    raise _Refusal(f"{path} is of kind '{found}'; give a file of kind '{kinds[0]}'")
                return _read(file, without)
        except _Refusal as refusal:
            raise ValueError(str(refusal)) from None
        except (OSError, *_SIGNS_OF_DAMAGE) as error:
            raise ValueError(
                f"{path} is damaged or is not an HDF5 file ({error}); restore it or make it again"
            ) from error


@contextmanager
def reading(path: str | Path, *kinds: str, without: Collection[str] = ()) -> Iterator[Archive]:
    """`load`, for a block that builds something from the file and fails only if that is damaged."""
    saved = load(path, *kinds, without=without)
    with blaming(path):
        yield saved


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Report a missing or unfit value in the block as damage to the file that it came from."""
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged ({cause}); restore it or make it again") from error


def kind_of(path: str | Path) -> str | None:
    """The kind that an archive claims to be, unchecked. None for any other file."""
    try:
        with h5py.File(Path(path).expanduser(), "r") as file:
            return str(file.attrs["kind"]) if str(file.attrs["format"]) == FORMAT else None
    except (OSError, *_SIGNS_OF_DAMAGE):
        return None


def beside(path: str | Path, ending: str) -> Path:
    """A companion file's path: `ending` in place of ".h5", or after any other name."""
    path = Path(path).expanduser()
    return path.with_name(path.name.removesuffix(".h5") + ending)


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise ValueError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")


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
            plain = str(value) if isinstance(value, str) else value  # HDF5 refuses NumPy's strings
            group.attrs[name] = h5py.Empty("f") if value is None else plain


def _read_table(group: h5py.Group) -> dict[str, Any]:
    values = {
        name: None if isinstance(value, h5py.Empty) else np.asarray(value).tolist()
        for name, value in group.attrs.items()
    }
    return values | {name: _read_table(group[name]) for name in group}


def _check_content(stream: BinaryIO, path: str | Path) -> None:
    sealed = checksums.is_sealed(stream)
    intact = sealed and checksums.is_intact(stream)
    with h5py.File(stream, "r") as file:
        # HDF5 can hang on damaged text, so none is read from a file that fails its checksum.
        if not sealed and str(file.attrs.get("format")) != FORMAT:
            raise _Refusal(f"{path} is an HDF5 file that Ranvier did not write; open it with h5py")
        found = file.attrs["format_version"]
    if not isinstance(found, np.integer) or found < 1:
        raise ValueError(f"its format version is {found!r}")
    if found > FORMAT_VERSION:
        raise _Refusal(
            f"{path} has format version {found} and this Ranvier reads up to {FORMAT_VERSION};"
            " upgrade Ranvier"
        )
    if not intact and (sealed or found > 1):
        raise _Refusal(
            f"{path} is damaged or was edited (it fails its checksum); restore it or make it again"
        )


def _read(file: h5py.File, without: Collection[str]) -> Archive:
    archive = Archive(
        kind=str(file.attrs["kind"]),
        seed=int(file.attrs["seed"]),
        created=file.attrs["created"],
        **{table: _read_table(file[table]) for table in _TABLES},
    )
    del archive.timing["units"]

    def add(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and name not in without:
            if item.external or item.nbytes > _MOST_PACKING * item.id.get_storage_size():
                raise ValueError(f"{name} has a shape of {item.shape} but not its values")
            text = h5py.check_string_dtype(item.dtype)
            values = np.array(item.asstr()[()], str) if text else item[()]
            archive.add(name, values, str(item.attrs["units"]))

    file["data"].visititems(add)
    return archive

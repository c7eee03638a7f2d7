"""The one way to write a result: all of its files take their places together, or none does.

    with writing.claim(decoder_path, picture_path, overwrite=overwrite):
        ...  # long work, which starts only if it can be kept
        decoder.save(decoder_path)
        picture.save(picture_path)

Every `save` ends in `write` or `stream`. Outside a claim, it is a result of one file.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

import filelock

from simulate.interrupts import deferred_interrupt

_claims: ContextVar[tuple["Claim", ...]] = ContextVar("claims", default=())
_is_input: ContextVar[Callable[[Path], bool]] = ContextVar("is_input", default=lambda _: False)


class Claim:
    """The files of one result. What is written to them stays hidden until `commit`."""

    def __init__(self, main: str | Path) -> None:
        self._main = _real(main)
        self._checks: dict[Path, tuple[str | Path, bool]] = {}
        self._written: list[Path] = []
        self._outdated: list[Path] = []

    def __contains__(self, path: str | Path) -> bool:
        return _real(path) in self._checks

    def add(self, *paths: str | Path, overwrite: bool) -> None:
        """Make these part of the result, or raise if they could not be written."""
        for path in paths:
            if path not in self:
                _check(path, overwrite)
                self._checks[_real(path)] = path, overwrite

    def remove(self, *paths: str | Path, overwrite: bool) -> None:
        """Have `commit` delete these files of an earlier result, which this one has no use for."""
        for path in map(Path, paths):
            if path.exists() and path not in self:
                _check(path, overwrite)
                self._outdated.append(_real(path.parent) / path.name)  # a link, not its target

    def commit(self) -> None:
        """Put what has been written so far in place. The claim's end does this too."""
        for path in self._written:
            _check(*self._checks[path])
        leaving = [path for path in self._written + self._outdated if path.exists()]
        arrivals = [(self._hidden(path, "partial"), path) for path in self._written]
        # Several files cannot move in one step. The old ones all leave before a new one comes, so
        # that not even a kill leaves some of each.
        in_one_step = len(arrivals) == 1 and not self._outdated
        departures = [] if in_one_step else [(x, self._hidden(x, "old")) for x in leaving]
        with deferred_interrupt():
            _move_all(departures + arrivals)
            for path in self._written + self._outdated:
                self._hidden(path, "old").unlink(missing_ok=True)
            for path in self._written:
                self._checks[path] = self._checks[path][0], True  # a job may renew its own file
            self._written, self._outdated = [], []

    @contextmanager
    def _stream(self, path: str | Path) -> Iterator[BinaryIO]:
        place = _real(path)
        partial = self._hidden(place, "partial")
        self._written = [each for each in self._written if each != place]
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            partial.unlink(missing_ok=True)  # left by a writer that was killed
            with partial.open("x+b") as file:
                if place.exists():
                    _copy_permissions(place, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            if error.errno and error.filename in (None, str(partial)):
                error.filename = str(path)  # the user never named the hidden file
            raise
        self._written.append(place)

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Keep other jobs away. The system drops the lock if this process is killed."""
        folders = {folder for path in self._checks for folder in path.parents}
        new_folders = sorted((x for x in folders if not x.exists()), reverse=True)
        lock = filelock.FileLock(self._hidden(self._main, "lock"), blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BlockingIOError(
                f"another job is writing {self._checks[self._main][0]};"
                " wait for it, or choose another path"
            ) from None
        try:
            for check in self._checks.values():  # the last holder may have just finished
                _check(*check)
            yield
        finally:
            for path in self._checks:
                with suppress(OSError):
                    self._hidden(path, "partial").unlink()
            with suppress(OSError):  # on Windows, `release` deletes it
                Path(lock.lock_file).unlink()
            lock.release()
            for folder in new_folders:
                with suppress(OSError):  # it stays unless it is empty
                    folder.rmdir()

    def _hidden(self, path: Path, ending: str) -> Path:
        """Only the holder of this claim's lock uses the name."""
        tag = hashlib.sha256(os.fsencode(self._main.name + path.name)).hexdigest()[:8]
        return path.with_name(f".{path.name[:50]}.{tag}.{ending}")


@contextmanager
def claim(*paths: str | Path | None, overwrite: bool = False) -> Iterator[Claim]:
    """Reserve a result's files for the block, and put them in place together if it succeeds.

    It raises at once if one exists, cannot be written, is the command's own input, or is being
    written by another job. A file that is replaced keeps its permissions and any symbolic link.

    :param paths: The main file first. None stands for a file that was not asked for. If an outer
        claim holds the main file, they all join that claim.
    :param overwrite: Whether they may replace existing files.
    """
    named = [path for path in paths if path is not None]
    if len(set(map(_real, named))) < len(named):
        raise ValueError(f"{', '.join(map(str, named))} must be different files; rename one")
    if not named:
        yield Claim("")
        return
    outer = next((each for each in _claims.get() if named[0] in each), None)
    result = outer or Claim(named[0])
    result.add(*named, overwrite=overwrite)
    if outer:
        yield outer
        return
    with result._held(), _setting(_claims, (*_claims.get(), result)):
        yield result
        result.commit()


@contextmanager
def stream(path: str | Path, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """An open file that becomes `path` if the block, and any claim on `path`, succeeds."""
    with claim(path, overwrite=overwrite) as result, result._stream(path) as file:
        yield file


def write(path: str | Path, content: bytes | memoryview, *, overwrite: bool = False) -> None:
    """Write the whole file or, should that fail, leave `path` as it was."""
    with stream(path, overwrite=overwrite) as file:
        file.write(content)


@contextmanager
def protecting(is_input: Callable[[Path], bool]) -> Iterator[None]:
    """In this block no file for which `is_input` holds is replaced, even with `overwrite`."""
    with _setting(_is_input, is_input):
        yield


@contextmanager
def _setting(variable: ContextVar, value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _check(path: str | Path, overwrite: bool) -> None:
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    if path.exists():
        if not path.is_file():
            raise FileExistsError(f"{path} is not an ordinary file; choose another path")
        if _is_input.get()(path):
            raise FileExistsError(f"{path} is an input of this command; choose another path")
        if not overwrite:
            raise FileExistsError(f"{path} already exists; choose another path or overwrite it")
        if not os.access(path, os.W_OK):
            raise PermissionError(f"{path} is read-only; choose another path")
    folder = next(parent for parent in _real(path).parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} is not a folder that you can write to; choose another")


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only a member of the group may
            os.chown(new, -1, old.stat().st_gid)
    with suppress(PermissionError):  # some network drives have no modes
        shutil.copymode(old, new)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or undo those that were made."""
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()

"""Which files under a path are recordings, and which events table belongs to each."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from . import formats

_HIDDEN = (".", "~$", "__MACOSX")
FOLD_NAME = re.compile(r".*training_?fold_?(\d+)\.mat", re.I)
_EVENTS_NAME = re.compile(r"(?:(.*)[ ._-])?events\.(csv|tsv|txt|xlsx|xls|ods)", re.I)


def walk(path: Path) -> Iterator[Path]:
    """A file itself, or the files under a folder that are not hidden, with "2" before "10"."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist; check the path")
    if not path.is_dir():
        yield path
    seen = set()
    for folder, folders, names in os.walk(path, followlinks=True, onerror=_unless_a_file):
        if (real := Path(folder).resolve()) in seen:  # a link back to a folder already read
            folders.clear()
            continue
        seen.add(real)
        folders[:] = _visible(folders)
        yield from (Path(folder, name) for name in _visible(names))


def is_events_table(path: Path) -> bool:
    return _EVENTS_NAME.fullmatch(path.name) is not None


def candidates(paths: list[Path]) -> list[Path]:
    """Those that may be recordings. Of the files that make up one, only one stands for it."""
    owners: dict[Path, tuple[Path, str]] = {}
    for path in paths:
        if (kind := formats.format_of(path)) and kind.parts:
            owner = path.parent if kind.whole_folder else path.with_suffix("")
            owners[owner] = path, kind.parts  # the last: of Blackrock's, the fastest

    def is_part(path: Path) -> bool:
        claims = (owners[at] for at in (path.with_suffix(""), *path.parents) if at in owners)
        return any(x != path and re.fullmatch(parts, path.suffix[1:], re.I) for x, parts in claims)

    likely = [
        path
        for path in paths
        if formats.looks_like_recording(path)
        and not (is_events_table(path) or FOLD_NAME.fullmatch(path.name))
        and not (owners and is_part(path))
    ]
    exported = {path.with_suffix("") for path in likely if formats.format_of(path)}
    return [x for x in likely if formats.format_of(x) or x.with_suffix("") not in exported]


def events_beside(path: Path) -> tuple[Path | None, bool]:
    """The file's own table or else its folder's, and whether that serves this file alone."""
    tables = _events_tables(path.parent, path.parent.stat().st_mtime_ns)
    # In BIDS, "sub-01_task-grip_emg.edf" has "sub-01_task-grip_events.tsv".
    names = (path.stem, path.name, re.sub(r"_(emg|eeg|ieeg)$", "", path.stem), "")
    for name in names:
        found = tables.get(name.casefold(), [])
        if len(found) > 1:
            raise ValueError(f"{path} has two events tables, {found[0]} and {found[1]}; keep one")
        if found and name:
            return found[0], True
        if found:
            return found[0], _has_one_recording(path.parent, path.parent.stat().st_mtime_ns)
    return None, True


@lru_cache(maxsize=1)  # a folder may hold thousands of files
def _events_tables(folder: Path, version: int) -> dict[str, list[Path]]:
    """By the name of the recording that they belong to, which is "" for the folder's."""
    tables: dict[str, list[Path]] = {}
    for path in _files_in(folder):
        if found := _EVENTS_NAME.fullmatch(path.name):
            tables.setdefault((found[1] or "").casefold(), []).append(path)
    return tables


@lru_cache(maxsize=1)
def _has_one_recording(folder: Path, version: int) -> bool:
    from .notes import without_notes

    return len(list(without_notes(candidates(_files_in(folder))))) <= 1


def _files_in(folder: Path) -> list[Path]:
    return [folder / name for name in _visible([each.name for each in folder.iterdir()])]


def _unless_a_file(error: OSError) -> None:
    """A folder that cannot be listed may hold recordings."""
    if not isinstance(error, NotADirectoryError):
        raise error


def _visible(names: list[str]) -> list[str]:
    shown = (name for name in names if not name.startswith(_HIDDEN))
    return sorted(shown, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))

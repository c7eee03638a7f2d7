"""Labelled windows from whatever a path holds."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from nerve.recordings import manifest
from nerve.recordings.files import candidates, walk
from nerve.recordings.folds import find_folds, read_fold
from nerve.recordings.labels.names import subject_in
from nerve.recordings.notes import without_notes
from nerve.signals.windows import Windows
from simulate.archive import kind_of


def ready_windows(path: str | Path) -> Windows | None:
    """Those of a "windows" archive or of `Training_Fold` files. None if `path` holds neither."""
    path = Path(path).expanduser()
    if path.is_file() and path.suffix != ".mat" and h5py.is_hdf5(path):
        return Windows.load(path) if kind_of(path) == "windows" else None
    if manifest.is_manifest(path / manifest.NAME):
        return None
    folds = find_folds(path)
    if folds and (raw := next(without_notes(candidates(list(walk(path)))), None)):
        warnings.warn(
            f"{path} holds Training_Fold files, so raw files such as {raw} are not read;"
            " name a folder without folds to use those",
            stacklevel=2,
        )
    return Windows.concatenate(list(_first_folds(folds))) if folds else None


def _first_folds(paths: list[Path]) -> Iterator[Windows]:
    """A rat's folds share their windows, so pooling them would train on the test set."""
    used: dict[str, Path] = {}
    for path in paths:
        used.setdefault(subject_in(path) or path.stem.rstrip("0123456789").casefold(), path)
    if len(used) < len(paths):
        warnings.warn(
            "a rat's folds hold the same windows, so only its first is used"
            f" ({', '.join(path.name for path in used.values())}); name a file to use another",
            stacklevel=3,
        )
    for path in used.values():
        fold = read_fold(path)
        about: dict[str, Any] = {"subjects": fold.subject, "recordings": str(path), "trials": 0}
        yield Windows.from_arrays(fold.train_windows, fold.train_labels, **about)
        yield Windows.from_arrays(fold.test_windows, fold.test_labels, held_out=True, **about)

"""A table of finished evaluations, saved as each one ends, so that a killed job resumes."""

import hashlib
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import nn

from simulate import archive, writing
from simulate.resuming import check_same_job

Key = tuple[int, int]
_WORK_PER_SAVE = 10  # the least time from one save to the next, in the time that one takes
_COUNTS = {"guesses", "decisions"}  # columns that jobs begun before 0.3.0 lack


class Ledger:
    """`rows[key]` maps each column to its value. A column has one shape in all rows."""

    def __init__(
        self,
        path: str | Path | None,
        kind: str,
        seed: int,
        settings: dict[str, Any],
        units: dict[str, str],
        size: int,
        overwrite: bool,
    ) -> None:
        """`overwrite` replaces any file but that of this very job, short of its `size` rows."""
        self.path = Path(path).expanduser() if path else None
        self.archive = archive.Archive(kind, seed, {"job": settings}, {"evaluations": 0.0})
        self.rows: dict[Key, dict[str, Any]] = {}
        self._units, self._clock = units, time.perf_counter()
        self._unsaved, self._due = False, 0.0
        self._exit = ExitStack()
        with writing.claim(self.path, overwrite=True):  # refuses before any long work
            self._seen = self._stamp()
            if self.path and self._seen:
                fresh = self.archive
                try:
                    self._resume(self.path)
                except FileExistsError:
                    if not overwrite:
                        raise
                if overwrite and len(self.rows) == size:
                    self.archive, self.rows = fresh, {}

    def _resume(self, path: Path) -> None:
        try:
            with archive.reading(path, self.archive.kind) as saved:
                then = dict(saved.settings["job"], seed=saved.seed)
                keys = saved.array("evaluations/key", None, 2, of="i").tolist()
                for name in _COUNTS & self._units.keys():
                    uncounted = np.zeros_like(saved.data["evaluations/scores"], int)
                    saved.data.setdefault(f"evaluations/{name}", uncounted)
                columns = [saved.data[f"evaluations/{name}"] for name in self._units]
                rows = {
                    (first, second): dict(zip(self._units, row, strict=True))
                    for (first, second), *row in zip(keys, *columns, strict=True)
                }
                saved.timing["evaluations"] = float(saved.timing["evaluations"])
        except ValueError as error:
            raise FileExistsError(
                f"{path} already exists and is no job to resume ({error});"
                " choose another path or overwrite it"
            ) from error
        check_same_job(path, then, self.archive.settings["job"] | {"seed": self.archive.seed})
        self.archive, self.rows = saved, rows

    def _stamp(self) -> tuple[int, int] | None:
        found = self.path.stat() if self.path and self.path.exists() else None
        return (found.st_ino, found.st_mtime_ns) if found else None

    def __enter__(self) -> Self:
        self._claim = self._exit.enter_context(writing.claim(self.path, overwrite=True))
        if self._stamp() != self._seen:
            self._exit.close()
            raise FileExistsError(f"another job has just written {self.path}; choose another path")
        return self

    def __exit__(self, *_: object) -> None:
        with self._exit:
            if self._unsaved:
                self._save()

    def record(self, key: Key, **row: Any) -> None:
        self.rows[key], self._unsaved, now = row, True, time.perf_counter()
        self.archive.timing["evaluations"] += now - self._clock
        self._clock = now
        if now >= self._due:
            self._save()

    def _save(self) -> None:
        if not self.path:
            return
        keys, start = sorted(self.rows), time.perf_counter()
        self.archive.add("evaluations/key", keys)
        for name, units in self._units.items():
            self.archive.add(f"evaluations/{name}", [self.rows[key][name] for key in keys], units)
        self.archive.save(self.path)
        self._claim.commit()
        # The whole file is written, so very quick evaluations would cost their number squared.
        self._unsaved, self._due = False, start + _WORK_PER_SAVE * (time.perf_counter() - start)


def fingerprint(*items: nn.Module | np.ndarray) -> str:
    """Tells a job's weights and states from any others."""
    digest = hashlib.sha256()
    for item in items:
        for values in item.state_dict().values() if isinstance(item, nn.Module) else [item]:
            if not isinstance(values, np.ndarray):
                values = (values.coalesce().values() if values.is_sparse else values).numpy(
                    force=True
                )
            digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:16]

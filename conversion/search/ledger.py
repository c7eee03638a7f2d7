"""A table of finished evaluations, saved as each one ends, so that a killed job resumes."""

import hashlib
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import nn

from simulate import archive

Key = tuple[int, int]
_WORK_PER_SAVE = 10  # the least time from one save to the next, in the time that one takes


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
        if self.path:
            archive.check_writable(self.path, overwrite=True)
        if self.path and self.path.exists():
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
            saved = archive.load(path, self.archive.kind)
        except ValueError as error:
            raise FileExistsError(
                f"{path} already exists; choose another path or overwrite it"
            ) from error
        then = saved.settings["job"] | {"seed": saved.seed}
        now = self.archive.settings["job"] | {"seed": self.archive.seed}
        if changed := [name for name in now if _plain(now[name]) != then.get(name)]:
            raise FileExistsError(
                f"{path} holds a job with other settings ({', '.join(changed)});"
                " resume it with those, choose another path or overwrite it"
            )
        self.archive = saved
        for k, (first, second) in enumerate(saved.data["evaluations/key"].tolist()):
            self.rows[first, second] = {
                name: saved.data[f"evaluations/{name}"][k] for name in self._units
            }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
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
        self.archive.save(self.path, overwrite=True)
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


def _plain(value: Any) -> Any:
    """`value` as an archive gives it back."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return np.asarray(value).tolist()

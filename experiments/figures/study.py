"""What a figure's script computes with: the protocol's sizes, shared work and its own archive."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import nerve
from simulate.archive import Archive

Result = TypeVar("Result")
Interval = tuple[float, float]

FULL = {
    "training_games": 30_000,
    "games": 100,
    "particles": 12,
    "iterations": 20,
    "swarm_games": 100,
    "positions": 78,
    "occlusion_games": 100,
    "rats": 6,
    "trials": 100,
}
"""The papers' protocols. With no training games, the shipped agents play."""
QUICK = dict(zip(FULL, (0, 4, 4, 2, 2, 9, 2, 2, 15), strict=True))


@dataclass
class Setup:
    """What all figures of one run share."""

    folder: Path
    seed: int
    sizes: dict[str, int]
    quick: bool = False
    data: Path | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    """For `nerve.read_folder`, as `signal` is for `nerve.extract`."""
    signal: dict[str, Any] = field(default_factory=dict)
    machines: dict[str, Any] = field(default_factory=dict)
    memory: dict[Any, Any] = field(default_factory=dict)
    """Results that several figures use, and that are too quick or too large to keep on disk."""

    def inputs(self) -> dict[str, Any]:
        """All that a result can depend on, besides the seed."""
        return self.sizes | {"quick": self.quick, "data": self._data_digest}

    @cached_property
    def ready_windows(self) -> Any:
        """Those that the data hold, if they are not raw recordings."""
        return self.data and nerve.ready_windows(self.data)

    @cached_property
    def _data_digest(self) -> str:
        """Changes when a file or an option does."""
        if not self.data:
            return ""
        from nerve.recordings.files import walk

        paths = {self.data, *walk(self.data), self.reading.get("events", self.data)}
        ours = self.folder.resolve()  # the results may lie among the data
        files = sorted(x for x in map(Path.resolve, paths) if x.is_file() and ours not in x.parents)
        stamps = [(path, path.stat().st_size, path.stat().st_mtime) for path in files]
        return _digest([stamps, self.reading, self.signal])


class Study:
    """One figure in the making."""

    def __init__(self, name: str, setup: Setup) -> None:
        self.setup, self.seed, self.machines = setup, setup.seed, setup.machines
        self.archive = Archive("figure", setup.seed, {"name": name, "inputs": {}, "notes": ""})
        self.settings, self.add = self.archive.settings, self.archive.add

    def use(self, name: str) -> Any:
        """One of the setup's inputs. The archive notes it, so a change is seen and shown."""
        value = self.settings["inputs"][name] = self.setup.inputs()[name]
        return value

    def note(self, text: str) -> None:
        """A sentence for the foot of the picture."""
        if text not in self.settings["notes"]:
            self.settings["notes"] += f"{text} "

    def measure(
        self, what: str, ours: float, interval: Interval = (np.nan, np.nan), paper: str = ""
    ) -> None:
        low, high = interval
        self._append("measures", what=what, paper=paper, ours=float(ours), low=low, high=high)

    def claim(self, text: str, verdict: str) -> None:
        verdict = "not tested by a quick run" if self.use("quick") else verdict
        self._append("claims", text=text, verdict=verdict)

    def _append(self, table: str, **row: Any) -> None:
        for column, value in row.items():
            self.add(name := f"{table}/{column}", [*self.archive.data.get(name, ()), value])

    def path(self, name: str, *key: Any) -> Path:
        """Where a step is kept for other figures and for a resumed run. `key` tells it apart."""
        digest = _digest([self.seed, self.archive.versions["ranvier"], *key])
        return self.setup.folder / "work" / f"{name}-{digest}.h5"

    def remembered(self, key: Any, make: Callable[[], Result]) -> Result:
        if key not in self.setup.memory:
            self.setup.memory[key] = make()
        return self.setup.memory[key]


def verdict(interval: Interval, least: float = 0, most: float = np.inf) -> str:
    """Whether a claim holds that some value lies between `least` and `most`."""
    low, high = interval
    if least < low and high < most:
        return "holds"
    return "does not hold" if high <= least or low >= most else "unclear"


def middle(draws: np.ndarray) -> Interval:
    """The 95% interval of bootstrap draws."""
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return low, high


def _digest(key: Any) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).hexdigest()[:12]

"""A labelled set of windows, and its archive of kind "windows"."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

import nerve
from nerve.signals.preprocessing import Preprocessing
from simulate import archive, writing
from simulate.display import Parts, Shown, Table, count, shape

if TYPE_CHECKING:
    from simulate.pictures import Picture

_COLUMNS = ("values", "labels", "subjects", "recordings", "trials", "times", "held_out")
_TEXT = ("labels", "subjects", "recordings")


@dataclass(eq=False, repr=False)
class Windows(Shown):
    """Every array has one entry a window. Index the set as you would an array."""

    values: np.ndarray
    """(n, time, channels)."""
    labels: np.ndarray
    """Empty text where the recording has none."""
    subjects: np.ndarray
    recordings: np.ndarray
    trials: np.ndarray
    """Numbered in the order of recording. A recording with no stretches is one trial."""
    times: np.ndarray
    """Of each window's middle, in seconds from the start of its recording; NaN if unknown."""
    held_out: np.ndarray
    """Whether it came marked as part of a test set."""
    preprocessing: Preprocessing | None = None
    """None for windows that were made elsewhere."""
    simulated: bool = False

    @classmethod
    def from_arrays(
        cls,
        values: ArrayLike,
        labels: ArrayLike,
        *,
        subjects: ArrayLike = "",
        recordings: ArrayLike = "",
        trials: ArrayLike | None = None,
        times: ArrayLike = np.nan,
        held_out: ArrayLike = False,
        **details: Any,
    ) -> "Windows":
        """One value stands for every window. With no `trials`, each window is its own."""
        values = np.asarray(values, np.float32)
        if values.ndim != 3:
            raise ValueError(f"windows must have shape (n, time, channels), not {values.shape}")

        def column(entries: ArrayLike, kind: type) -> np.ndarray:
            if np.shape(entries) not in ((), (len(values),)):
                raise ValueError(f"give one entry for each of the {len(values)} windows")
            return np.broadcast_to(np.asarray(entries, kind), len(values)).copy()

        return cls(
            values,
            column(labels, str),
            column(subjects, str),
            column(recordings, str),
            column(np.arange(len(values)) if trials is None else trials, np.int64),
            column(times, float),
            column(held_out, bool),
            **details,
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Windows"]) -> "Windows":
        """Join parts of one set, whose trials are already numbered apart."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        return replace(parts[0], **columns)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: int | slice | np.ndarray) -> "Windows":
        which = np.array([which]) if isinstance(which, int | np.integer) else which
        return replace(self, **{name: getattr(self, name)[which] for name in _COLUMNS})

    @property
    def classes(self) -> list[str]:
        return np.unique(self.labels).tolist()

    def _parts(self) -> Parts:
        subjects = count(len(set(self.subjects)), "subject")
        size = f"{count(len(self), 'window')} of {shape(self.values.shape[1:])}"
        yield f"{size} (time x inputs), from {subjects}" + " (simulated)" * self.simulated
        rows = [(name or "(no label)", int(np.sum(self.labels == name))) for name in self.classes]
        yield Table(("Class", "Windows"), rows, most=12)

    def plot(self, index: int | None = None) -> "Picture":
        """One window on the unrolled cuff or, by default, each class's mean."""
        if not len(self):
            raise ValueError("there are no windows to draw")
        settings, inputs = self.preprocessing, self.values.shape[2]
        known = settings.rings if settings and settings.mode == "events" else 1
        rings = 7 if settings is None and inputs == 56 else known
        if index is None:
            title = "Each class's mean window"
            shown = {name: self.values[self.labels == name].mean(axis=0) for name in self.classes}
        else:
            title, shown = f"Window {index} {self.labels[index]}", {"": self.values[index]}
        return nerve.plots.cuff(shown, rings, title + " (simulated)" * self.simulated)

    def standardized(self, by: Preprocessing | None = None) -> "Windows":
        """Envelopes at the mean and scale in `by`, or else at their own. Events stay as they are.

        The result's `preprocessing` does the same to new recordings.
        """
        own = self.preprocessing
        if own is None or own.mode == "events":
            return self
        values = self.values
        if own.mean is not None:
            values = values * np.array(own.scale, np.float32) + np.array(own.mean, np.float32)
        if by is None:
            mean, spread = values[:, -1].mean(axis=0), values[:, -1].std(axis=0)
            mean, scale = mean.tolist(), np.where(spread > 1e-4, spread, 1).tolist()
            by = replace(own, mean=tuple(mean), scale=tuple(scale))
        settings = replace(own, mean=by.mean, scale=by.scale)
        return replace(self, values=settings.standardize(values), preprocessing=settings)

    def save(self, path: str | Path, *, seed: int = 0, overwrite: bool = False) -> None:
        save_windows([self], path, seed=seed, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> "Windows":
        saved = archive.load(path, "windows")
        settings = saved.settings["preprocessing"]
        return cls.from_arrays(
            **saved.data,
            preprocessing=Preprocessing.from_dict(settings) if settings else None,
            simulated=saved.settings["simulated"],
        )


def save_windows(
    parts: Iterable[Windows], path: str | Path, *, seed: int = 0, overwrite: bool = False
) -> None:
    """Write the parts as they come, holding one at a time. A failure leaves `path` as it was."""
    parts = iter(parts)
    with writing.claim(path, overwrite=overwrite):
        first = next(parts)
        preprocessing = first.preprocessing.to_dict() if first.preprocessing else None
        settings = {"preprocessing": preprocessing, "simulated": first.simulated}
        with archive.Archive("windows", seed, settings).growing(path) as file:
            datasets = {name: _growing(file, name, getattr(first, name)) for name in _COLUMNS}
            for part in _made_ahead(first, parts):
                for name, dataset in datasets.items():
                    column, start = getattr(part, name), len(dataset)
                    dataset.resize(start + len(part), axis=0)
                    dataset[start:] = column.astype(object) if name in _TEXT else column


def _made_ahead(first: Windows, rest: Iterator[Windows]) -> Iterator[Windows]:
    """Another thread makes each part while the one before is written."""
    part: Windows | None = first
    with ThreadPoolExecutor(1) as maker:
        while part is not None:
            coming = maker.submit(next, rest, None)
            yield part
            part = coming.result()


def _growing(file: h5py.File, name: str, like: np.ndarray) -> h5py.Dataset:
    row = like.shape[1:]
    dataset = file["data"].create_dataset(
        name,
        shape=(0, *row),
        maxshape=(None, *row),
        chunks=(8 if row else 1024, *row),
        dtype=h5py.string_dtype() if name in _TEXT else like.dtype,
        fletcher32=name not in _TEXT,
    )
    dataset.attrs["units"] = "s" if name == "times" else "1"
    return dataset

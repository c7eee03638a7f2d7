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
from nerve.signals.front_ends import Envelopes, Unscaled
from nerve.signals.preprocessing import Preprocessing
from simulate import archive, writing
from simulate.display import Parts, Shown, Table, count, shape

if TYPE_CHECKING:
    from simulate.pictures import Picture

_TEXT = ("labels", "subjects", "recordings", "repetitions")
_COLUMNS = ("values", *_TEXT, "trials", "times", "held_out")
_MOST_BYTES = 2**34


@dataclass(eq=False, repr=False)
class Windows(Shown):
    """Every array has one entry a window. Index the set as you would an array."""

    values: np.ndarray
    """Filtered samples, (n, time, channels). An event's are divided by their largest magnitude."""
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
    repetitions: np.ndarray
    """The data set's own name for its trial's repetition, or empty text."""
    preprocessing: Preprocessing | None = None
    """None for windows that were made elsewhere."""
    simulated: bool = False
    artefacts: int = 0
    """How many events of the whole recordings were rejected as too large."""

    def __post_init__(self) -> None:
        if (envelopes := self._envelopes) and envelopes.mean is None:
            self.values = self.values.view(Unscaled)

    @property
    def _envelopes(self) -> Envelopes | None:
        """What made the values, if they are not samples but the envelopes of format version 1."""
        settings = self.preprocessing
        return Envelopes.of(self.values.shape[1:], vars(settings)) if settings else None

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
        repetitions: ArrayLike = "",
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
            column(repetitions, str),
            **details,
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Windows"]) -> "Windows":
        """Join parts of one set, whose trials are already numbered apart."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        return replace(parts[0], **columns, artefacts=sum(part.artefacts for part in parts))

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
        if self.artefacts:
            yield f"Left out: {count(self.artefacts, 'artefact')}"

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
        """The envelopes of a version 1 archive, at the mean and scale in `by` or at their own.

        Any other windows stay as they are: a decoder does its own scaling.
        """
        own = self.preprocessing
        if own is None or not self._envelopes:
            return self
        values = np.asarray(self.values)
        if own.mean is not None:
            values = values * np.array(own.scale, np.float32) + np.array(own.mean, np.float32)
        if by is None:
            mean, spread = values[:, -1].mean(axis=0), values[:, -1].std(axis=0)
            mean, scale = mean.tolist(), np.where(spread > 1e-4, spread, 1).tolist()
            by = replace(own, mean=tuple(mean), scale=tuple(scale))
        settings = replace(own, mean=by.mean, scale=by.scale)
        if by.mean is not None:
            values = (values - np.array(by.mean, np.float32)) / np.array(by.scale, np.float32)
        return replace(self, values=values, preprocessing=settings)

    def save(self, path: str | Path, *, seed: int = 0, overwrite: bool = False) -> None:
        save_windows([self], path, seed=seed, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> "Windows":
        with archive.reading(path, "windows") as saved:
            settings = saved.settings["preprocessing"]
            return cls.from_arrays(
                **saved.data,
                preprocessing=Preprocessing.from_dict(settings) if settings else None,
                simulated=saved.settings["simulated"],
                artefacts=saved.settings.get("artefacts", 0),
            )


def joined(parts: Iterable[Windows]) -> Windows:
    """`Windows.concatenate`, which stops as soon as the parts are too many to hold."""
    kept, size = [], 0
    for part in parts:
        kept.append(part)
        if (size := size + part.values.nbytes) > _MOST_BYTES:
            raise ValueError(
                f"the windows take over {_MOST_BYTES >> 30} GB; give a longer stride, a shorter"
                " window or fewer recordings"
            )
    return Windows.concatenate(kept)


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
            artefacts = 0
            for part in _made_ahead(first, parts):
                artefacts += part.artefacts
                for name, dataset in datasets.items():
                    column, start = getattr(part, name), len(dataset)
                    dataset.resize(start + len(part), axis=0)
                    dataset[start:] = column.astype(object) if name in _TEXT else column
            file["settings"].attrs["artefacts"] = artefacts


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

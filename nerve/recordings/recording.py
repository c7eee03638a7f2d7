"""A recording, read from its source a piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import nerve
from simulate.display import Parts, Shown, Table, count

if TYPE_CHECKING:
    from simulate.pictures import Picture

_CHUNK_VALUES = 2**21
"""Larger pieces no longer fit the processor's cache."""


class Stretch(NamedTuple):
    """Samples `start` up to `stop` belong to one trial of class `label`."""

    start: int
    stop: int
    label: str


@dataclass(eq=False, repr=False)
class Recording(Shown):
    source: Callable[[int, int], np.ndarray]
    """`source(start, stop)` gives those samples as float32 (samples, channels)."""
    samples: int
    channels: int
    rate: float
    """In Hz."""
    name: str = "recording"
    """What messages call it: its path, if it has one."""
    units: str = "uV"
    """Of the signal: "1" where the file gives none."""
    label: str | None = None
    """The class of the whole recording, if it has one."""
    stretches: list[Stretch] = field(default_factory=list)
    """Its labelled trials, if they are known. They take precedence over `label`."""
    subject: str = ""
    simulated: bool = False
    subset: str = ""
    """Either "train" or "test" if the data set puts it on one side, and otherwise empty."""
    trial: str = ""
    """The data set's own name for this repetition, such as "3"."""
    repetitions: dict[int, str] = field(default_factory=dict)
    """The same for each stretch, by its start, where the file numbers them."""
    invalid: list[tuple[int, int]] = field(default_factory=list)
    """Spans of samples that the file marks as unusable. They are neither trials nor rest."""

    @classmethod
    def from_array(cls, signal: ArrayLike, rate: float, **details: Any) -> "Recording":
        """Wrap (samples, channels), or one channel's samples."""
        values = np.asarray(signal, np.float32)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2:
            raise ValueError(f"signal must have shape (samples, channels), not {values.shape}")
        samples, channels = values.shape
        return cls(lambda start, stop: values[start:stop], samples, channels, rate, **details)

    @cached_property
    def signal(self) -> np.ndarray:
        """All of it in memory: (samples, channels)."""
        return self.source(0, self.samples)

    def trial_of(self, stretch: Stretch) -> str:
        """The data set's own name for that repetition, or "" if it has none."""
        return self.repetitions.get(stretch.start, self.trial)

    @property
    def title(self) -> str:
        return self.name + " (simulated)" * (self.simulated and "simulated" not in self.name)

    def _parts(self) -> Parts:
        size = f"{self.samples / self.rate:.4g} s of {count(self.channels, 'channel')}"
        label = f", class {self.label}" if self.label else ""
        yield f"{self.title}: {size} at {self.rate:g} Hz{label}"
        if trials := Counter(stretch.label for stretch in self.stretches):
            yield Table(("Class", "Trials"), trials.items(), most=12)

    def span(self, start: float, seconds: float) -> tuple[int, int]:
        """The samples of `seconds` from `start`, or of as much as there is."""
        if not (0 <= start * self.rate < self.samples - 1 and seconds * self.rate >= 2):
            raise ValueError(
                f"{self.name} lasts {self.samples / self.rate:g} s;"
                " give a start within it, and seconds for two samples or more"
            )
        return int(start * self.rate), int(min((start + seconds) * self.rate, self.samples))

    def plot(self, start: float = 0.0, seconds: float | None = None) -> "Picture":
        """The raw channels, from `start` in seconds. By default, 3,000 samples of them."""
        first, last = self.span(start, 3000 / self.rate if seconds is None else seconds)
        times = np.arange(first, last) / self.rate
        return nerve.plots.channels(times, self.source(first, last), self.units, self.title)

    def chunks(self, size: int | None = None) -> Iterator[np.ndarray]:
        """All of it, `size` samples at a time: by default 32,768, or fewer with many channels."""
        size = size or max(1, min(2**15, _CHUNK_VALUES // self.channels))
        for start in range(0, self.samples, size):
            yield self.source(start, min(start + size, self.samples))

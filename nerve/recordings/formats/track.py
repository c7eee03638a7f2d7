"""What every reader gives, and the pieces that they build it from."""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Source = Callable[[int, int], np.ndarray]

FEWEST_SAMPLES = 100
"""A shorter array or table is taken for settings or notes."""


class NoRecording(ValueError):
    """The file is whole, but holds no signal. In a folder, it is taken for notes."""


class Event(NamedTuple):
    """A trial in seconds from the first sample. One with no `stop` lasts until the next."""

    start: float
    stop: float | None
    label: str


@dataclass
class Input:
    """A channel that is not signal, and may mark trials."""

    source: Source
    """`source(start, stop)` gives one value for each of its samples."""
    samples: int
    rate: float | None = None
    """In Hz, if it has a clock of its own. Otherwise it was sampled with the signal."""
    times: Callable[[np.ndarray], np.ndarray] | None = None
    """With its own clock: from its sample numbers to seconds since the signal's first sample."""
    words: Sequence[str] = ()
    """If it holds text: the word for each value."""


@dataclass
class Track:
    """One signal as its file holds it, unchecked."""

    source: Source
    """`source(start, stop)` gives stored values, (samples, channels)."""
    samples: int
    channels: int
    rate: float | None = None
    gain: ArrayLike = 1.0
    """The signal is `(stored - zero) * gain`; each is one number, or one for each channel."""
    zero: ArrayLike = 0.0
    units: str | Sequence[str] = ""
    """As the file spells them: one, or one for each channel."""
    names: Sequence[str] = ()
    """Of the channels, if they have any."""

    inputs: dict[str, Input] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    """The trials that the file itself lists."""
    marks: dict[str, Callable[[], list[Event]]] = field(default_factory=dict)
    """Comments and markers, by channel. They may be mere notes, so they are trials if asked."""
    invalid: list[tuple[float, float]] = field(default_factory=list)
    """In seconds from the first sample."""
    left_out: list[str] = field(default_factory=list)
    """Names of whatever else the file holds."""

    part: str = ""
    """Its name, in a file that holds several recordings."""
    stream: str = ""
    """Its name, among signals that were recorded at the same time."""
    spare: bool = False
    """Whether that stream is read only when it is asked for."""
    start: float = 0.0
    """Of its first sample, in seconds on the clock that the streams share."""
    origin: float = 0.0
    """Of its first sample, in seconds, as a column or array of times has it."""

    rate_from: str = "header"
    """Where the rate came from or, if there is none, why not."""
    unnamed: bool = False
    """Whether the format leaves open that a channel holds labels."""
    doubtful: list[str] = field(default_factory=list)
    """The inputs that may hold labels, though their names do not say so."""
    locate: Callable[[int, int], str] | None = None
    """In a table: says where the cell of a sample and a channel is, and what it holds."""

    label: str | None = None
    subject: str = ""
    subset: str = ""
    trial: str = ""
    repetitions: dict[int, str] = field(default_factory=dict)
    simulated: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.units, str):
            self.units = [self.units] * self.channels
        self.gain = np.broadcast_to(np.asarray(self.gain, float), self.channels)
        self.zero = np.broadcast_to(np.asarray(self.zero, float), self.channels)

    def channel(self, column: int) -> Input:
        gain, zero = np.take(self.gain, column), np.take(self.zero, column)
        return Input(lambda *span: (self.source(*span)[:, column] - zero) * gain, self.samples)

    def without(self, aside: Iterable[bool]) -> "Track":
        """Make inputs of those channels for which `aside` is true."""
        mask = np.fromiter(aside, bool)
        if not mask.any():
            return self
        kept = np.flatnonzero(~mask).tolist()
        inputs = {self.names[at]: self.channel(at) for at in np.flatnonzero(mask).tolist()}
        return replace(
            self,
            source=lambda start, stop: self.source(start, stop)[:, kept],
            channels=len(kept),
            gain=np.take(self.gain, kept),
            zero=np.take(self.zero, kept),
            units=[self.units[at] for at in kept],
            names=[self.names[at] for at in kept],
            inputs=self.inputs | inputs,
        )

    def piece(self, first: int, last: int, part: str) -> "Track":
        """Those samples, as a part of their own."""

        def source(start: int, stop: int) -> np.ndarray:
            return self.source(first + start, first + stop)

        return replace(self, source=source, samples=last - first, part=part, marks={}, inputs={})

    def beside(self, other: "Track") -> "Track":
        """With the channels of a track that was sampled at the same times."""
        return replace(
            self,
            source=lambda *span: np.hstack([self.source(*span), other.source(*span)]),
            samples=min(self.samples, other.samples),
            channels=self.channels + other.channels,
            gain=np.append(self.gain, other.gain),
            zero=np.append(self.zero, other.zero),
            units=[*self.units, *other.units],
            names=[*self.names, *other.names],
        )


def select(tracks: list[Track], variables: list[str], path: Path) -> list[Track]:
    parts = list(dict.fromkeys(track.part for track in tracks))
    if missing := [name for name in variables if name not in parts]:
        cure = f"choose among {listing(parts)}" if any(parts) else "give no variable"
        raise ValueError(f"{path} has no recording named '{missing[0]}'; {cure}")
    return [track for track in tracks if not variables or track.part in variables]


def numbered(noun: str, index: int, count: int) -> str:
    """The name of a part, such as "segment2", or "" if it is the only one."""
    return f"{noun}{index + 1}" if count > 1 else ""


def listing(names: Iterable[object], most: int = 40) -> str:
    """`names` in one line of a message."""
    texts = [" ".join(str(name).split())[:80] for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more or "none"


def truncated(path: Path) -> ValueError:
    return ValueError(f"{path} is truncated: it ends inside its data; copy it again")


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one line."""
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) == errno.EMFILE:
            raise
        raise ValueError(
            f"{path} is truncated, damaged or not {kind} ({listing([error])}); copy it again"
        ) from error

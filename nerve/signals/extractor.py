"""Windows from a stream of raw samples, the same however the stream is cut into chunks."""

import math
import warnings
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nerve.recordings.recording import Recording
from nerve.signals import steps
from nerve.signals.conditioning import Conditioner
from nerve.signals.preprocessing import Preprocessing
from nerve.signals.running import Running

_NOISE_SECONDS = 10
_FEW_ARTEFACTS = 20


class Found(NamedTuple):
    centres: np.ndarray
    """Each window's middle, in samples from the start of the stream."""
    windows: np.ndarray
    """(n, time, channels), as a decoder takes them."""


class Extractor:
    """`push` chunks of (samples, channels), then `flush`. Memory does not grow with the stream.

    The first second's windows come once it is over, since contacts and noise are measured on it.
    """

    def __init__(self, settings: Preprocessing, name: str = "the stream") -> None:
        self.settings = settings
        self.artefacts = 0
        """How many events were rejected so far."""
        self._name, self._kept = name, 0
        self._conditioner = Conditioner(settings, name)
        self._picker = _Events(settings) if settings.mode == "events" else _Grid(settings)
        self._recent = np.empty((0, settings.contacts), np.float32)
        self._origin = 0  # where in the stream `_recent` begins
        self._ended = False

    @property
    def seconds(self) -> float:
        """How much has been pushed."""
        return self._conditioner.received / self.settings.rate

    def push(self, chunk: ArrayLike, last: bool = False) -> Found:
        """The windows that this chunk completes."""
        if self._ended:
            raise ValueError("this stream has been flushed; start a new one")
        self._recent = np.concatenate([self._recent, self._conditioner.push(chunk, last)])
        self._ended = last
        centres = self._picker.pick(self._recent, self._origin, last)
        centres, windows = steps.cut_windows(self._recent, centres, self.settings.length)
        kept = self._are_usable(centres, windows)
        centres, windows = centres[kept] + self._origin, windows[kept]
        found = Found(
            centres, windows if self.settings.mode == "fixed" else steps.normalize(windows)
        )
        self._kept += len(centres)
        spent = min(max(self._picker.needed_from - self._origin, 0), len(self._recent))
        self._recent, self._origin = self._recent[spent:], self._origin + spent
        return found

    def flush(self) -> Found:
        """End the stream, and give the windows that were waiting for more of it."""
        return self.push(self._recent[:0], last=True)

    def _are_usable(self, centres: np.ndarray, windows: np.ndarray) -> np.ndarray:
        settings = self.settings
        if not isinstance(self._picker, _Events):  # zeros stand in while no contact is live
            return np.asarray(windows.any(axis=(1, 2)))
        if settings.artefact is None or not len(windows):
            return np.ones(len(windows), np.bool_)
        limit: ArrayLike = settings.artefact
        if settings.artefact == "auto":
            limit = self._picker.noise_at(centres) * (settings.headroom or np.inf)
        artefacts = steps.find_artefacts(windows, settings.rings, limit)
        self.artefacts += int(artefacts.sum())
        return ~artefacts

    def run(self, recording: Recording) -> Iterator[Found]:
        """Push a whole recording, in the units of the settings, and flush."""
        self.settings.check(recording)
        gain = np.float32(self.settings.gain(recording.units, recording.name))
        for chunk in recording.chunks(self.settings.samples(1)):
            yield self.push(chunk if gain == 1 else chunk * gain)
        yield self.flush()
        self._check_artefacts()

    def _check_artefacts(self) -> None:
        """Raise if a limit that nobody chose rejects many events."""
        dropped, limit = self.artefacts, self.settings.artefact
        said = f"{self._name}: {dropped} of {dropped + self._kept} events are taken for artefacts"
        if limit == "auto" and dropped > max(_FEW_ARTEFACTS, self._kept / 3):
            raise ValueError(f"{said}, which is too many to trust; give the artefact limit")
        if limit != "auto" and dropped > self._kept:
            warnings.warn(
                f"{said}, at {limit} {self.settings.units}; raise that limit if they are nerve",
                stacklevel=2,
            )


class _Events:
    """Picks the peaks of the delayed and added rings."""

    def __init__(self, settings: Preprocessing) -> None:
        if settings.delay is None and settings.rings > 1:
            raise ValueError("the delay is not known; give one, or use nerve.calibrate")
        self._settings, self._delay = settings, settings.delay or 0.0
        self._spacing = settings.samples(settings.spacing)
        self._shift = int(np.abs(steps.ring_shifts(settings.rings, self._delay)).max())
        self._context = max(self._spacing, settings.length // 2) + self._shift
        self._noise: deque[float] = deque(maxlen=_NOISE_SECONDS)
        self._running = Running(settings.samples(1), self._measure_threshold, math.isfinite)
        self._measured = self._decided = 0
        self._thresholds = np.empty(0)  # of the samples from `_decided` on
        self._applied = np.empty(0)  # of the samples of the latest `recent`

    @property
    def needed_from(self) -> int:
        return self._decided - self._context

    def pick(self, recent: np.ndarray, origin: int, last: bool) -> np.ndarray:
        """The new centres, as indices into `recent`."""
        summed = steps.delay_and_add(steps.ring_average(recent, self._settings.rings), self._delay)
        complete = len(summed) if last else max(0, len(summed) - self._shift)
        pieces = self._running.push(summed[self._measured - origin : complete], last)
        levels = [np.full(len(piece), threshold) for piece, threshold in pieces]
        self._thresholds = np.concatenate([self._thresholds, *levels])
        self._measured = origin + complete

        start = self._decided - origin
        ripe = len(summed) - start - (0 if last else self._context)
        count = max(0, min(ripe, len(self._thresholds)))
        thresholds = np.full(len(summed), np.inf)
        thresholds[start : start + count] = self._thresholds[:count]
        self._thresholds, self._decided = self._thresholds[count:], self._decided + count
        self._applied = thresholds
        return steps.find_events(summed, thresholds, self._spacing)

    def noise_at(self, centres: np.ndarray) -> np.ndarray:
        """The noise's standard deviation at some of those that `pick` has just given."""
        return self._applied[centres] / self._settings.threshold

    def _measure_threshold(self, second: np.ndarray) -> float:
        if np.count_nonzero(second) > 0.9 * len(second):  # or else no contact was live
            self._noise.append(steps.noise_level(second))
        return self._settings.threshold * float(np.median(self._noise)) if self._noise else np.inf


class _Grid:
    """Picks evenly spaced windows."""

    def __init__(self, settings: Preprocessing) -> None:
        self._length, self._stride = settings.length, settings.samples(settings.stride)
        self.needed_from = 0

    def pick(self, recent: np.ndarray, origin: int, last: bool) -> np.ndarray:
        starts = np.arange(self.needed_from - origin, len(recent) - self._length + 1, self._stride)
        self.needed_from += len(starts) * self._stride
        return starts + steps.window_lead(self._length)

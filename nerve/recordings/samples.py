"""A track's chosen channels as checked float32 samples."""

import warnings
from functools import cached_property

import numpy as np

from .formats.track import Track
from .formats.vocabulary import LIKE_LABEL, is_named

_OPENING = 2**15
"""Samples."""
_PROBE, _LABEL_SEARCH = 2**11, 2**20
_SHORTEST_LABEL = 20
"""Samples."""
_SECONDS_SINCE_1970 = 1e9


class Samples:
    """A recording's source: `samples(start, stop)` is (samples, channels)."""

    def __init__(self, track: Track, columns: np.ndarray, scale: np.ndarray, name: str) -> None:
        self._track, self._columns, self._name = track, columns, name
        self._gain = (np.take(track.gain, columns) * scale).astype(np.float32)
        self._zero = np.take(track.zero, columns).astype(np.float32)
        first, last = int(columns[0]), int(columns[-1])
        # A slice copies nothing.
        self._index = slice(first, last + 1) if (np.diff(columns) == 1).all() else columns

    def __call__(self, start: int, stop: int) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(self._track.samples)
        if stop <= start:
            return np.empty((0, len(self._columns)), np.float32)
        with np.errstate(over="ignore"):
            values = self._stored(start, stop).astype(np.float32, order="C")
            if self._zero.any():
                values -= self._zero
            if (self._gain != 1).any():
                values *= self._gain
        if np.isfinite(values).all():
            return values
        for column in self._dead:
            values[np.isnan(values[:, column]), column] = 0
        for sample, column in np.argwhere(~np.isfinite(values))[:1].tolist():
            if self._track.locate:
                raise ValueError(self._track.locate(start + sample, self._columns[column]))
            raise ValueError(
                f"{self._name} has NaN or infinity at sample {start + sample} of channel"
                f" {self._columns[column]}; fill in the gap, or choose the other channels"
            )
        return values

    def like_times(self) -> list[int]:
        """The channels that only rise, as times and sample numbers do, while others move freely."""
        probe = self._stored(0, min(self._track.samples, _PROBE)).astype(float)
        if len(probe) < _SHORTEST_LABEL:
            return []
        steps = np.diff(probe, axis=0)
        # In float32, large times repeat. So do those of packets. A counter may wrap round.
        often = np.count_nonzero(steps, axis=0) >= max(_SHORTEST_LABEL - 1, len(steps) // 10)
        rises = (steps >= 0).all(axis=0) & (often | (probe[0] > _SECONDS_SINCE_1970))
        counts = rises | (np.mean(steps == 1, axis=0) > 0.9)
        return [] if counts.all() else self._columns[counts].tolist()

    def like_labels(self) -> list[int]:
        """The channels that hold a few levels, each for long, while others move freely."""
        probe = self._stored(0, min(self._track.samples, _PROBE))
        moves = np.count_nonzero(probe[1:] != probe[:-1], axis=0)
        if moves.max() < len(probe) / _SHORTEST_LABEL * 2:
            return []
        suspects = [
            at for at in np.flatnonzero(moves < moves.max() / 2) if _is_steady(probe[:, at])
        ]
        if not suspects:
            return []
        end = min(self._track.samples, _LABEL_SEARCH)
        spans = ((start, min(start + _OPENING, end)) for start in range(0, end, _OPENING))
        values = np.concatenate([self._stored(*span)[:, suspects] for span in spans])
        found = zip(self._columns[suspects].tolist(), values.T, strict=True)
        # One level alone is a dead contact, unless its name says otherwise.
        named = {at for at, name in enumerate(self._track.names) if is_named(name, LIKE_LABEL)}
        return [at for at, x in found if _is_steady(x) and (x.min() < x.max() or at in named)]

    def _stored(self, start: int, stop: int) -> np.ndarray:
        return self._track.source(start, stop).reshape(stop - start, -1)[:, self._index]

    @cached_property
    def _dead(self) -> list[int]:
        """The channels that open with nothing but NaN, as labs mark a broken contact."""
        blank = np.isnan(self._stored(0, min(self._track.samples, _OPENING))).all(axis=0)
        if self._track.locate or blank.all():
            return []
        if blank.any():
            warnings.warn(
                f"{self._name}: channels {self._columns[blank].tolist()} (from 0) begin with"
                " nothing but NaN; they are taken to be dead, and their NaN is read as 0",
                stacklevel=2,
            )
        return np.flatnonzero(blank).tolist()


def _is_steady(values: np.ndarray) -> bool:
    runs = np.diff(np.flatnonzero(values[1:] != values[:-1]))
    are_codes = bool((values == np.rint(values)).all() or (values == 0).any())
    return are_codes and (not len(runs) or np.quantile(runs, 0.1) >= _SHORTEST_LABEL)

"""Random spike times. Each input has its own stream, so no other input changes its spikes.

The functions that draw write (step, input) into the columns of `events` for as long as there is
room, and return how many spikes there are.
"""

import math
from collections.abc import Callable

import numpy as np
from numba import uint64

from encoders.compiling import compiled

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_OFTEN = 0.1
"""The chance from which a draw at every step is quicker than one for each interval."""


def poisson_events(keys: np.ndarray, intervals: np.ndarray, steps: int) -> np.ndarray:
    """Spikes whose intervals are Poisson numbers of steps with the given means, and at least 1."""
    return _collect(_poisson_intervals, keys, intervals, steps, 1 / np.maximum(intervals, 1))


def bernoulli_events(keys: np.ndarray, chances: np.ndarray, steps: int) -> np.ndarray:
    """A spike at each step with each input's chance."""
    often = chances >= _OFTEN
    events = _collect(_each_step, keys, chances, steps, chances[often])
    if often.all():
        return events
    rare = _collect(_geometric_intervals, keys, chances, steps, chances[~often])
    return np.concatenate([events, rare], axis=1)


def _collect(
    draw: Callable[..., int], keys: np.ndarray, values: np.ndarray, steps: int, rates: np.ndarray
) -> np.ndarray:
    events = np.empty((2, int(1.1 * steps * rates.sum()) + 100), np.int32)
    if (count := draw(keys, values, steps, events)) >= events.shape[1]:
        draw(keys, values, steps, events := np.empty((2, count + 1), np.int32))
    return events[:, :count]


@compiled
def _mix(x: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@compiled
def keys_of(words: np.ndarray) -> np.ndarray:
    """The key of a stream for each column of whole numbers."""
    keys = np.zeros(words.shape[1], np.uint64)
    for row in words:
        for column in range(len(keys)):
            keys[column] = _mix(keys[column] + _mix(uint64(row[column]) + _STRIDE))
    return keys


@compiled
def _uniform(key: np.uint64, number: int) -> float:
    """A stream's draw of that number, on (0, 1]."""
    return (np.int64(_mix(key + uint64(number) * _STRIDE) >> uint64(11)) + 1) * 2.0**-53


@compiled
def _each_step(keys: np.ndarray, chances: np.ndarray, steps: int, events: np.ndarray) -> int:
    chosen, count, last = np.flatnonzero(chances >= _OFTEN), 0, events.shape[1] - 1
    keys, chances, fires = keys[chosen], chances[chosen], np.empty(len(chosen), np.bool_)
    for step in range(steps):
        for k in range(len(chosen)):
            fires[k] = _uniform(keys[k], step) <= chances[k]
        for k in range(len(chosen)):  # written before it is known to count, to spare a branch
            place = uint64(min(count, last))
            events[0, place], events[1, place] = step, chosen[k]
            count += fires[k]
    return count


@compiled
def _geometric_intervals(
    keys: np.ndarray, chances: np.ndarray, steps: int, events: np.ndarray
) -> int:
    count = 0
    for k in np.flatnonzero(chances < _OFTEN):
        step, log_silence = -1.0, math.log1p(-chances[k])
        for number in range(steps):
            step += 1 + np.floor(math.log(_uniform(keys[k], number)) / log_silence)
            if step >= steps:
                break
            if count < events.shape[1]:
                events[0, count], events[1, count] = step, k
            count += 1
    return count


@compiled
def _poisson_intervals(keys: np.ndarray, means: np.ndarray, steps: int, events: np.ndarray) -> int:
    count = 0
    for k, mean in enumerate(means):
        if not mean - 10 * math.sqrt(mean) <= steps:  # a spike's chance is under 1e-22
            continue
        mode, step = int(mean), -1
        peak = math.exp(mode * math.log(mean) - mean - math.lgamma(mode + 1))
        for number in range(steps):
            step += max(1, _poisson(_uniform(keys[k], number), mean, mode, peak))
            if step >= steps:
                break
            if count < events.shape[1]:
                events[0, count], events[1, count] = step, k
            count += 1
    return count


@compiled
def _poisson(draw: float, mean: float, mode: int, peak: float) -> int:
    """Spend the draw on the outcomes' chances, outwards from the mode, whose chance is `peak`."""
    draw, above, below, distance = draw - peak, peak, peak, 0
    while draw > 0 and above > 0:
        distance += 1
        above *= mean / (mode + distance)
        if (draw := draw - above) <= 0:
            return mode + distance
        below *= max(mode - distance + 1, 0) / mean
        if (draw := draw - below) <= 0:
            return mode - distance
    return mode

"""The front end with no multiplier. This is its exact definition, in integers.

1. `counts`: a converter gives 16-bit samples `x[t, c]`.
2. `sums`: over `t` from 1 to a window's end, each channel adds up the magnitudes of

       x[t, c]    x[t, c] - x[t-1, c]    x[t, c] + x[t-1, c]
                  x[t, c] - x[t, c-1]    x[t, c] + x[t, c-1]

   The first channel's neighbour is the last, and a lone channel has only the first three sums.
   Each starts from `FLOOR` times the window's length, so that silence has a log too.
3. `log2`: the place of a sum's leading bit, with a fraction looked up from the six bits after it.
4. `log_amplitudes`: the first sum's log, and each other's log less the first's.
5. `narrowed`: each is centred, shifted and clipped to 8 bits.

Features are in the order of the sums, and within each by channel.
"""

import numpy as np
from numpy.typing import ArrayLike

from simulate.jit import compiled

USUAL_BITS = 13
"""The training signal's magnitude fits in these, which leaves room for one four times as loud."""
FLOOR = 16
FRACTION_BITS = 6
FRACTIONS = np.rint(64 * np.log2(1 + (np.arange(64) + 0.5) / 64)).astype(np.int64)
"""From 1 to 64."""
GAIN_BITS = 2
LIMIT = 127


def feature_count(channels: int) -> int:
    return 3 if channels == 1 else 5 * channels


def counts(windows: np.ndarray, offsets: ArrayLike, step: ArrayLike) -> np.ndarray:
    """`round((sample - offset) / step)`, ties to even, clipped to int16."""
    samples = np.empty(windows.shape, np.int16)
    constants = np.array(offsets, float), 1 / np.array(step, float)
    if not _convert(samples, np.ascontiguousarray(windows), *constants):
        raise ValueError("the windows hold NaN or infinity")
    return samples


def sums(samples: np.ndarray) -> np.ndarray:
    """From int16 (n, time, channels) to int64 (n, 5 or 3, channels)."""
    count, length, channels = samples.shape
    totals = np.full((count, 5, channels), FLOOR * length, np.int64)
    _add_magnitudes(totals, np.ascontiguousarray(samples, np.int16))
    return totals[:, : feature_count(channels) // channels]


def log2(values: np.ndarray) -> np.ndarray:
    """Of positive integers, in 64ths."""
    leading = np.frexp(values)[1].astype(np.int64) - 1
    following = (values << FRACTION_BITS >> leading) - len(FRACTIONS)
    return (leading << FRACTION_BITS) + FRACTIONS[following]


def log_amplitudes(samples: np.ndarray) -> np.ndarray:
    """(n, features). As ratios, the later ones do not repeat the first, and need fewer bits."""
    logs = log2(sums(samples))
    logs[:, 1:] -= logs[:, :1]
    return logs.reshape(len(logs), feature_count(samples.shape[2]))


def narrowed(logs: np.ndarray, centres: ArrayLike, shifts: ArrayLike) -> np.ndarray:
    wide = (logs - np.asarray(centres)) << GAIN_BITS >> np.asarray(shifts)
    return wide.clip(-LIMIT, LIMIT).astype(np.int8)


def centres_and_shifts(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those with which the training set fills half of 8 bits, so that another day's fits too."""
    low, high = np.quantile(logs, [0.005, 0.995], axis=0)
    reach = np.maximum((high - low) / 2 * 2**GAIN_BITS, 1)
    shifts = np.ceil(np.log2(reach / (LIMIT / 2))).clip(0)
    return np.rint((low + high) / 2).astype(np.int64), shifts.astype(np.int64)


@compiled(fastmath={"reassoc"})
def mean_magnitudes(windows: np.ndarray) -> np.ndarray:
    means = np.empty(len(windows), np.float32)
    for n in range(len(windows)):
        values, total = np.ascontiguousarray(windows[n]).ravel(), np.float32(0)
        for k in range(len(values)):
            total += abs(values[k])
        means[n] = total / len(values)
    return means


@compiled
def _convert(
    samples: np.ndarray, windows: np.ndarray, offsets: np.ndarray, gains: np.ndarray
) -> bool:
    finite = True
    for n in range(len(windows)):
        for t in range(windows.shape[1]):
            for c in range(windows.shape[2]):
                finite &= np.isfinite(windows[n, t, c])
                wanted = np.rint((windows[n, t, c] - offsets[c]) * gains[c])
                samples[n, t, c] = min(max(wanted, -(2**15)), 2**15 - 1)
    return finite


@compiled
def _add_magnitudes(totals: np.ndarray, x: np.ndarray) -> None:
    for n in range(len(x)):
        for t in range(1, x.shape[1]):
            for c in range(x.shape[2]):
                now, before = np.int64(x[n, t, c]), np.int64(x[n, t - 1, c])
                beside = np.int64(x[n, t, c - 1])
                totals[n, 0, c] += abs(now)
                totals[n, 1, c] += abs(now - before)
                totals[n, 2, c] += abs(now + before)
                totals[n, 3, c] += abs(now - beside)
                totals[n, 4, c] += abs(now + beside)

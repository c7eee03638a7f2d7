"""The paper's steps as pure functions. Signals are (samples, contacts), ring by ring.

A sample's result never depends on how many others come with it, not even in its last bit.
That is what makes a stream give the same events as a single pass.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from simulate.jit import compiled

MAD_OF_UNIT_NOISE = 0.6745
CONTACT_ARTEFACT = 10
"""One contact may reach this many times the limit on the middle ring's mean."""


def as_signal(signal: ArrayLike) -> np.ndarray:
    """As contiguous float32 (samples, channels). A flat array is one channel."""
    values = np.ascontiguousarray(signal, np.float32)
    if values.ndim > 2:
        raise ValueError(f"signal must have shape (samples, channels), not {values.shape}")
    return values[:, None] if values.ndim == 1 else values


def check_rings(contacts: int, rings: int) -> None:
    if rings < 1 or contacts % rings:
        raise ValueError(
            f"{contacts} channels do not make {rings} equal rings; give the cuff's number of rings"
        )


def ring_average(signal: ArrayLike, rings: int = 7) -> np.ndarray:
    """The mean of each ring's contacts: (samples, rings)."""
    values = as_signal(signal)
    check_rings(values.shape[1], rings)
    return _row_means(values.reshape(-1, values.shape[1] // rings)).reshape(-1, rings)


def tripolar_reference(signal: ArrayLike, rings: int = 7) -> np.ndarray:
    """Subtract the mean of the first and last rings from every contact."""
    if rings < 3:
        raise ValueError(f"a tripole needs 3 rings or more, not {rings}; leave this step out")
    values = as_signal(signal)
    return _less_outer_rings(values, ring_average(values, rings))


@lru_cache
def ring_shifts(rings: int, delay: float) -> np.ndarray:
    """How many samples after the middle of the cuff a wave reaches each ring."""
    shifts = np.rint(delay * (np.arange(rings) - (rings - 1) / 2)).astype(np.int64)
    shifts.flags.writeable = False
    return shifts


def delay_and_add(ring_means: ArrayLike, delay: float) -> np.ndarray:
    """The mean of the rings, lined up on the middle of the cuff: (samples,).

    `delay` is in samples a ring, and is negative when the last ring leads.
    """
    means = as_signal(ring_means)
    return _shifted_mean(means, ring_shifts(means.shape[1], float(delay)))


def noise_level(summed: ArrayLike) -> float:
    """The noise's standard deviation, from `median(|x|)`, which sparse events hardly move."""
    return float(np.median(np.abs(summed))) / MAD_OF_UNIT_NOISE


def find_events(summed: ArrayLike, threshold: ArrayLike, spacing: int = 90) -> np.ndarray:
    """The samples above `threshold` that have no higher one nearer than `spacing`.

    The paper's threshold is `4 * noise_level(summed)`. It may also be one value a sample.
    """
    values = np.ascontiguousarray(summed, np.float32)
    if values.ndim != 1:
        raise ValueError(f"summed must have shape (samples,), not {values.shape}")
    above = np.flatnonzero(values > np.asarray(threshold))
    return above[_are_highest(values, above, spacing)]


def window_lead(length: int) -> int:
    """The samples of a window that come before its centre: 49 of 100."""
    return (length - 1) // 2


def cut_windows(
    signal: ArrayLike, centres: ArrayLike, length: int = 100
) -> tuple[np.ndarray, np.ndarray]:
    """The centres whose windows fit in the signal, and those windows: (n, length, channels)."""
    values, lead = as_signal(signal), window_lead(length)
    starts = np.asarray(centres, np.int64) - lead
    starts = starts[(starts >= 0) & (starts + length <= len(values))]
    return starts + lead, values[starts[:, None] + np.arange(length)]


def find_artefacts(windows: np.ndarray, rings: int = 7, limit: ArrayLike = 15) -> np.ndarray:
    """Which windows are too large to be nerve, on the middle ring or on any one contact.

    `limit` is one value, or one for each window.
    """
    count, length, contacts = windows.shape
    middle = ring_average(windows.reshape(-1, contacts), rings)[:, rings // 2]
    on_ring = np.abs(middle).reshape(count, length).max(axis=1) > limit
    return on_ring | (_peaks(windows) > CONTACT_ARTEFACT * np.asarray(limit))


def normalize(windows: np.ndarray) -> np.ndarray:
    """Scale each window into [-1, 1] by one factor, which keeps its zero and its shape."""
    peaks = _peaks(windows)
    return windows / np.where(peaks > 0, peaks, 1)[:, None, None]


def envelopes(windows: ArrayLike, steps: int = 25) -> np.ndarray:
    """Each window's log amplitudes, held for `steps` steps: (n, steps, 3 * channels).

    They are each channel's mean size, its RMS and its slope's mean size. A lone channel also gets
    the last two over the first. Decoders of fixed windows in format version 1 take these.
    """
    values = np.asarray(windows, np.float64)
    if values.ndim != 3 or values.shape[1] < 2:
        raise ValueError(f"windows must be (n, 2 samples or more, channels), not {values.shape}")
    x = np.ascontiguousarray(values.transpose(0, 2, 1))
    amplitudes = [np.abs(x).mean(2), np.sqrt((x**2).mean(2)), np.abs(np.diff(x)).mean(2)]
    # A quiet channel can be all zeros. A floor tied to the others holds in any unit.
    floor = np.maximum(amplitudes[0].mean(axis=1, keepdims=True) / 100, 1e-30)
    size, rms, slope = np.log(np.maximum(amplitudes, floor))
    ratios = [rms - size, slope - size] if values.shape[2] == 1 else []
    logs = np.hstack([size, rms, slope, *ratios]).astype(np.float32)
    return np.repeat(logs[:, None], steps, axis=1)


def _peaks(windows: np.ndarray) -> np.ndarray:
    return np.abs(windows).max(axis=(1, 2))


@compiled
def _row_means(rows: np.ndarray) -> np.ndarray:
    means = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += rows[row, column]
        means[row] = total / np.float32(rows.shape[1])
    return means


@compiled
def _less_outer_rings(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    referenced = np.empty_like(values)
    for sample in range(len(values)):
        reference = (means[sample, 0] + means[sample, -1]) / np.float32(2)
        for contact in range(values.shape[1]):
            referenced[sample, contact] = values[sample, contact] - reference
    return referenced


@compiled
def _shifted_mean(means: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    summed = np.zeros(len(means), np.float32)
    for ring, shift in enumerate(shifts):
        for sample in range(max(0, -shift), min(len(means), len(means) - shift)):
            summed[sample] += means[sample + shift, ring]
    return summed / np.float32(len(shifts))


@compiled
def _are_highest(values: np.ndarray, candidates: np.ndarray, spacing: int) -> np.ndarray:
    """Of equal samples, the first wins."""
    highest = np.ones(len(candidates), np.bool_)
    for index, at in enumerate(candidates):
        for gap in range(1, spacing):
            if (at >= gap and values[at - gap] >= values[at]) or (
                at + gap < len(values) and values[at + gap] > values[at]
            ):
                highest[index] = False
                break
    return highest

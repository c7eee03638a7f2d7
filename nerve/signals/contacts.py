"""Dead and saturated contacts: finding them, and standing in for them."""

import numpy as np
from numpy.typing import ArrayLike

from nerve.signals.steps import as_signal, check_rings
from simulate.jit import compiled

_FAULTY_SHARE = 0.1
"""Of a contact's samples, how many may be stuck or clipped."""
_STUCK_RUN = 16
_FEWEST_LEVELS = 16
"""A signal that spans fewer steps of its converter sits at its extremes without being clipped."""
_RANGE_RATIO = 50
"""How many times smaller or larger than the median contact's a contact's range may be."""


def find_bad_contacts(signal: ArrayLike, cuff: bool = True) -> np.ndarray:
    """Which contacts of a raw signal, (samples, contacts), are broken: a truth value for each.

    Args:
        cuff: Whether all contacts lie on one nerve, so that each should look like the others. One
            that is stuck, clipped or far from them in size is then bad. Electrodes on different
            muscles are all of that in health, so without `cuff` only a lifeless one is.
    """
    values = as_signal(signal)
    low, high = _extremes(values)
    stuck, extreme, step = _count_faults(values, low, high)
    if not cuff:
        return _lifeless(low, high, step)
    most, span = _FAULTY_SHARE * len(values), high - low
    bad = ~(span > 0) | (stuck > most) | ((extreme > most + 2) & (span > _FEWEST_LEVELS * step))
    if bad.all():
        return bad
    usual = np.median(span[~bad])
    return bad | (span < usual / _RANGE_RATIO) | (span > usual * _RANGE_RATIO)


def _lifeless(low: np.ndarray, high: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The channels that are all NaN, or flat where a live one could not be."""
    blank, moving = np.isnan(low), high > low
    if (low[~blank] >= 0).all() and (high[~blank] > 0).any():
        return blank  # a rectified signal rests on its floor
    if moving.any() and np.median((high - low)[moving] / step[moving]) <= _FEWEST_LEVELS:
        return blank  # noise can stay within one step of a coarse converter
    return ~moving


def repair_contacts(signal: ArrayLike, bad: ArrayLike, rings: int = 7) -> np.ndarray:
    """Give each bad contact the mean of the good ones on its ring, or on the nearest with any."""
    values, mask = as_signal(signal), np.asarray(bad, np.bool_)
    check_rings(values.shape[1], rings)
    if mask.shape != values.shape[1:]:
        raise ValueError(f"bad must hold one truth value a contact, not shape {mask.shape}")
    if mask.all():
        return np.zeros_like(values)
    repaired = values.copy()
    ring_of = np.repeat(np.arange(rings), len(mask) // rings)
    good = np.flatnonzero(~mask)
    for contact in np.flatnonzero(mask):
        distance = np.abs(ring_of[good] - ring_of[contact])
        donors = good[distance == distance.min()]
        repaired[:, contact] = sum(values[:, donor] for donor in donors) / len(donors)
    return repaired


@compiled
def _extremes(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each contact's least and most, which are NaN only if all of it is."""
    low, high = np.full((2, signal.shape[1]), np.nan, np.float32)
    for row in signal:
        for contact, value in enumerate(row):
            least, most = low[contact], high[contact]
            low[contact] = value if (value < least) | (least != least) else least
            high[contact] = value if (value > most) | (most != most) else most
    return low, high


@compiled
def _count_faults(
    signal: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each contact's samples in long flat runs, its samples at an extreme, and its least step."""
    contacts = signal.shape[1]
    run, stuck, extreme = np.zeros((3, contacts), np.int32)
    step = np.full(contacts, np.inf, np.float32)
    for sample in range(1, len(signal)):
        for contact in range(contacts):
            value = signal[sample, contact]
            change = abs(value - signal[sample - 1, contact])
            run[contact] = (run[contact] + 1) * (change == 0)
            stuck[contact] += run[contact] >= _STUCK_RUN
            extreme[contact] += (value == low[contact]) | (value == high[contact])
            step[contact] = change if 0 < change < step[contact] else step[contact]
    return stuck, extreme, step

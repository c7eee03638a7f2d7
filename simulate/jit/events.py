"""A list of a layer's active neurons. Its first entry holds its length, so it has one to spare."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simulate.jit import inlined
from simulate.jit.lanes import CHECKED, WIDE, nonzero_bits, take, zeros
from simulate.jit.memory import address_of, view

EVENT = np.dtype([("neuron", np.uint32), ("amount", np.float32)], align=True)
_BYTES = EVENT.itemsize


@inlined
def listed(active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The neurons that are active, in rising order, and each one's value."""
    entries = active[1 : 1 + np.int64(active[0].neuron)]
    return entries["neuron"], entries["amount"]


@inlined
def between(active: np.ndarray, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """A part of `listed`, without the cost of slicing in an inner loop."""
    if CHECKED:
        active[last]
    entries = view(address_of(active) + _BYTES * (first + 1), last - first, EVENT)
    return entries["neuron"], entries["amount"]


@inlined
def active_bits(values: np.ndarray, start: int, end: int) -> int:
    """A bit for each value that is not zero, of the `WIDE` from `start` that come before `end`."""
    if start + WIDE <= end:
        return nonzero_bits(take(zeros(WIDE), values, start, None))
    return nonzero_bits(take(zeros(WIDE), values, start, end - start))


@inlined
def find_events(entries: np.ndarray, values: np.ndarray, low: int, high: int) -> Any:
    """Write the values from `low` to `high` that are not zero to `entries`, and count them."""
    count = np.uint64(0)
    for start in range(low, high, WIDE):
        bits = active_bits(values, start, high)
        while bits:
            place = np.uint64(start + trailing_zeros(bits))
            entries[count].neuron, entries[count].amount = place, values[place]
            count += np.uint64(1)
            bits &= bits - 1
    return np.int64(count)


@inlined
def fill_events(active: np.ndarray, values: np.ndarray) -> None:
    active[0].neuron = find_events(active[1:], values, 0, len(values))

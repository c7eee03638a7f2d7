"""Operations that add a dense connection's output to a layer's current."""

import numpy as np

from simulate.executors.compiled.operations import Cursor, Split, operation, share
from simulate.jit import inlined
from simulate.jit.events import between, fill_events, listed
from simulate.jit.lanes import WIDE, multiply_add, take, total, zeros
from simulate.jit.memory import as_bits, row
from simulate.jit.rows import add_rows, add_tile, fetch_ahead

_TILE, _BAND = 128, 64  # columns and rows of the part of a matrix that a group shares in cache
SPAN = 8
"""Words of room for each thread and list, in which `_share_rows` keeps its place."""


@operation(Split.NEURONS, current="float32[n]", active="event[m + 1]", weights="float32[m, n]")
def dense(at: Cursor, current: np.ndarray, active: np.ndarray, weights: np.ndarray) -> None:
    low, high = share(at, len(current))
    rows, amounts = listed(active)
    add_rows(current[low:high], weights[:, low:], rows, amounts)


@operation(
    Split.WORK,
    currents="float32[members*, n]",
    lists="event[members*, m + 1]",
    weights="float32[m, n]",
    spans="int64[members*, room]",
    seen="bool[parts, m]",
)
def dense_together(
    at: Cursor,
    currents: np.ndarray,
    lists: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    seen: np.ndarray,
) -> None:
    """`dense` for a whole group, so that each weight comes from main memory once."""
    _share_rows(at, currents, lists, weights, spans, seen[at.part])


@operation(
    lists="event[ahead, m + 1]", spikes="float32[m]", inputs="any[steps*, m]", spare="float32[m]"
)
def list_ahead(
    at: Cursor,
    lists: np.ndarray,
    spikes: np.ndarray,
    inputs: np.ndarray,
    spare: np.ndarray,
    delay: int,
) -> None:
    """Fill the lists of `dense_ahead`. The first is of `spikes`; the others, of coming inputs."""
    if at.step % len(lists) == 0:
        fill_events(lists[0], spikes)
        for slot in range(1, min(len(lists), len(inputs) - at.step)):
            coming = row(inputs, at.step + slot - delay)
            for i in range(len(spare)):
                spare[i] = coming[i]
            fill_events(lists[slot], spare)


@operation(lists="event[ahead, m + 1]", spans="int64[steps*, 2]", entries="event[all]")
def take_ahead(at: Cursor, lists: np.ndarray, spans: np.ndarray, entries: np.ndarray) -> None:
    """`list_ahead` for an input that comes as each step's span of a list of events."""
    for slot in range(min(len(lists), len(spans) - at.step) if at.step % len(lists) == 0 else 0):
        given = entries[spans[at.step + slot, 0] : spans[at.step + slot, 1]]
        lists[slot, 0].neuron = len(given)
        for k in range(len(given)):
            lists[slot, k + 1] = given[k]


@operation(
    Split.NEURONS,
    current="float32[n]",
    sums="float32[ahead*, n]",
    lists="event[ahead*, m + 1]",
    weights="float32[m, n]",
    spans="int64[ahead*, room]",
    seen="bool[parts, m]",
)
def dense_ahead(
    at: Cursor,
    current: np.ndarray,
    sums: np.ndarray,
    lists: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    seen: np.ndarray,
    steps: int,
) -> None:
    """`dense` for several steps at once, which share the weights as a group's samples would."""
    low, high = share(at, len(current))
    if at.step % len(sums) == 0:
        count = min(len(sums), steps - at.step)
        for slot in range(count):
            row(sums, slot)[low:high] = 0
        _share_rows(at, sums[:count], lists, weights, spans, seen[at.part])
    result, ready = current[low:high], row(sums, at.step % len(sums))[low:high]
    for i in range(len(result)):
        result[i] += ready[i]


@inlined
def _share_rows(
    at: Cursor,
    sums: np.ndarray,
    lists: np.ndarray,
    matrix: np.ndarray,
    spans: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Work through the matrix a part at a time, and let every list take its rows of that part."""
    low, high = share(at, matrix.shape[1])
    count, start, end = len(sums), SPAN * at.part, SPAN * at.part + 1
    events, used = 0, 0
    seen[:] = False
    for member in range(count):
        spans[member, end] = 0
        for source in listed(row(lists, member))[0]:
            events, used, seen[source] = events + 1, used + (not seen[source]), True
    # Where rows serve several lists, those of a part are few enough for the nearest cache.
    busy = events > 2 * used
    strip = _TILE if busy else max(1, high - low)
    band = _BAND * (len(matrix) // used) if busy else 2 * _BAND
    for top in range(0, len(matrix), band):
        for member in range(count):
            rows = listed(row(lists, member))[0]
            spans[member, start] = last = spans[member, end]
            while last < len(rows) and rows[last] < top + band:
                last += 1
            spans[member, end] = last
        for left in range(low, high, strip):
            for member in range(count):
                own = row(sums, member)
                rows, amounts = between(
                    row(lists, member), spans[member, start], spans[member, end]
                )
                if busy and left + _TILE <= high:
                    # Each list fetches a share of the next part, if most of that will be used.
                    for coming in range(top + member, top + band if band == _BAND else 0, count):
                        fetch_ahead(matrix, coming, left + _TILE, _TILE)
                    add_tile(zeros(_TILE), None, own, left, (matrix, rows, amounts))
                else:
                    add_rows(own[left : min(high, left + strip)], matrix[:, left:], rows, amounts)


@operation(
    Split.WORK, current="float32[n]", spikes="float32[m]", live="int64[1]", columns="float32[n*, m]"
)
def dot(
    at: Cursor, current: np.ndarray, spikes: np.ndarray, live: np.ndarray, columns: np.ndarray
) -> None:
    """For weights stored a target at a time. Into a few targets it beats listing the spikes."""
    count = live[0]
    whole = count - count % WIDE
    low, high = share(at, len(current))
    for target in range(low, high):
        column, sums = row(columns, target), zeros(WIDE)
        for k in range(0, whole, WIDE):
            sums = multiply_add(take(sums, spikes, k, None), take(sums, column, k, None), sums)
        if whole < count:
            rest = count - whole
            sums = multiply_add(
                take(sums, spikes, whole, rest), take(sums, column, whole, rest), sums
            )
        current[target] += total(sums)


@operation(columns="float32[n*, m]", weights="float32[m, n]", live="int64[1]", numbers="float32[m]")
def pack_columns(
    at: Cursor,
    columns: np.ndarray,
    weights: np.ndarray,
    live: np.ndarray,
    numbers: np.ndarray,
    sifted: int,
) -> None:
    """Transpose weights for `dot`. Of a sifted layer it takes the neurons that are left."""
    neurons = as_bits(numbers)
    for i in range(live[0]):
        source = np.int64(neurons[i]) if sifted else i
        for target in range(len(columns)):
            columns[target, i] = weights[source, target]


@operation(currents="float32[members*, n]", spikes="float32[members*, m]", weights="float32[n]")
def mean_field(at: Cursor, currents: np.ndarray, spikes: np.ndarray, weights: np.ndarray) -> None:
    sums, size = zeros(WIDE), spikes.shape[1]
    for member in range(len(spikes)):
        for k in range(0, size, WIDE):
            sums = multiply_add(np.float32(1), take(sums, row(spikes, member), k, size - k), sums)
    mean = total(sums) / np.float32(spikes.size)
    for member in range(len(currents)):
        current = row(currents, member)
        for i in range(len(current)):
            current[i] += mean * weights[i]


@operation(Split.WORK, product="float32[m, n]", factor="float32[m, n]", used="float32[m]")
def multiply_rows(
    at: Cursor, product: np.ndarray, factor: np.ndarray, used: np.ndarray, first: int
) -> None:
    """Multiply the `used` rows by a factor or, if it is the `first`, start them from it."""
    low, high = share(at, len(product))
    for i in range(low, high):
        if used[i]:
            for j in range(product.shape[1]):
                product[i, j] = factor[i, j] if first else product[i, j] * factor[i, j]


@operation(weights="float32[m, n]", norms="float32[n]", scales="float32[n]")
def normalize_columns(
    at: Cursor, weights: np.ndarray, norms: np.ndarray, scales: np.ndarray
) -> None:
    scales[:] = 0
    for i in range(len(weights)):
        for j in range(len(scales)):
            scales[j] += weights[i, j]
    for j in range(len(scales)):
        scales[j] = np.float32(1) / scales[j] * norms[j] if scales[j] else norms[j]
    for i in range(len(weights)):
        for j in range(len(scales)):
            weights[i, j] *= scales[j]

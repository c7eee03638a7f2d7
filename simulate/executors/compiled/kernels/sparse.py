"""Synapses in lists: a source's are together, in rising order of their targets."""

import numpy as np

from simulate.executors.compiled.operations import Cursor, Split, operation, share
from simulate.jit import compiled
from simulate.jit.events import listed
from simulate.jit.lanes import padded
from simulate.jit.rows import fetch_ahead

_AHEAD = 2  # spikes, whose synapses are fetched while earlier ones are added


@operation(
    Split.NEURONS,
    sums="float32[room]",
    active="event[m + 1]",
    starts="int64[m, bands + 1]",
    places="uint32[1, size]",
    weights="float32[1, size]",
)
def spread(
    at: Cursor,
    sums: np.ndarray,
    active: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    slot: int,
    if_negative: int,
) -> None:
    """Add each spike's weights to their places in `sums`.

    With delays `sums` is a ring, which turns by one `slot` a step, and a negative weight goes
    `if_negative` further on. Threads take different bands of targets.
    """
    sources, amounts = listed(active)
    bands, room, further = starts.shape[1] - 1, np.uint64(len(sums)), np.uint64(if_negative)
    first, last = bands * at.part // at.parts, bands * (at.part + 1) // at.parts
    now = np.uint64(at.step * slot % len(sums))
    for k in range(len(sources)):
        if k + _AHEAD < len(sources):
            coming = starts[sources[k + _AHEAD], first]
            fetch_ahead(places, 0, coming, 64)
            fetch_ahead(weights, 0, coming, 64)
        amount = amounts[k]
        for entry in range(
            np.uint64(starts[sources[k], first]), np.uint64(starts[sources[k], last])
        ):
            weight = weights[0, entry]
            place = now + places[0, entry] + (further if weight < 0 else np.uint64(0))
            sums[place - room if place >= room else place] += amount * weight


@operation(Split.NEURONS, total="float32[n]", ring="float32[slots, kinds, n]")
def arrive(at: Cursor, total: np.ndarray, ring: np.ndarray, kind: int, sign: float) -> None:
    """Move what is due at this step out of the ring."""
    low, high = share(at, len(total))
    result, due = total[low:high], ring[at.step % len(ring), kind][low:high]
    for i in range(len(result)):
        result[i] += sign * due[i]
        due[i] = 0


@compiled
def find_starts(
    sources: np.ndarray, targets: np.ndarray, shape: tuple[int, int], bands: int
) -> np.ndarray:
    """For each source, where its synapses into each band start, and where they end.

    It is empty if the synapses are not in order, or if a pair has two.
    """
    band_size = padded(-(-shape[1] // bands))
    starts, entry = np.empty((shape[0], bands + 1), np.int64), 0
    for source in range(shape[0]):
        for band in range(bands):
            starts[source, band] = entry
            low, high = band * band_size, (band + 1) * band_size
            while (
                entry < len(sources) and sources[entry] == source and low <= targets[entry] < high
            ):
                low, entry = targets[entry] + 1, entry + 1
        starts[source, bands] = entry
    return starts if entry == len(sources) else starts[:0]


@compiled
def find_places(targets: np.ndarray, delays: np.ndarray, dt: float, slot: int) -> np.ndarray:
    """Each synapse's place in a ring. `delays` has one value for each, or one for all."""
    places = np.empty(len(targets), np.uint32)
    for entry in range(len(targets)):
        steps = np.rint(delays[entry if len(delays) > 1 else 0] / np.float32(dt))
        places[entry] = np.int64(steps) * slot + targets[entry]
    return places


@compiled
def list_by(neurons: np.ndarray, others: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each neuron, the numbers of its entries with their `others`. A neuron of -1 has none.

    Returns where each neuron's start, and the pairs.
    """
    starts = np.zeros(size + 2, np.int64)
    for neuron in neurons:
        if neuron >= 0:
            starts[neuron + 2] += 1
    starts = np.cumsum(starts)
    pairs = np.empty((starts[-1], 2), np.uint32)
    for entry, neuron in enumerate(neurons):
        if neuron >= 0:
            pairs[starts[neuron + 1], 0], pairs[starts[neuron + 1], 1] = entry, others[entry]
            starts[neuron + 1] += 1
    return starts[:-1], pairs

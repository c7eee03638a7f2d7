"""Operations that list, sift and log a layer's spikes."""

import numpy as np

from simulate.executors.compiled.loops import NEURON, SPIKES
from simulate.executors.compiled.operations import (
    GO,
    STOP,
    Cursor,
    Split,
    operation,
    perform,
    share,
)
from simulate.jit.events import find_events, listed
from simulate.jit.lanes import padded
from simulate.jit.memory import as_bits


@operation(block="float32[rows, width]", live="int64[1]")
def number_neurons(at: Cursor, block: np.ndarray, live: np.ndarray, size: int) -> None:
    """Put each neuron in the column of its own number."""
    neurons = as_bits(block[NEURON])
    for i in range(len(neurons)):
        neurons[i] = i
    live[0] = min(size, len(neurons))


@operation(block="float32[rows, width]", live="int64[1]")
def drop_silent(at: Cursor, block: np.ndarray, live: np.ndarray) -> None:
    """Close up the columns whose spike row is 0, but for enough of them to fill a vector."""
    values, size = as_bits(block), live[0]
    silent = values[SPIKES]
    firing = 0
    for i in range(size):
        firing += silent[i] == 0
    spare, kept = padded(firing) - firing, 0
    for i in range(size):  # the spike row becomes the list of columns to keep
        quiet = silent[i] != 0
        spare -= quiet
        silent[kept] = i
        kept += (not quiet) | (spare >= 0)
    for row in range(SPIKES + 1, len(values)):
        for i in range(kept):
            values[row, i] = values[row, silent[i]]
    silent[:] = 0
    live[0] = kept


@operation(active="event[n + 1]", spikes="float32[n]")
def list_events(at: Cursor, active: np.ndarray, spikes: np.ndarray) -> None:
    active[0].neuron = find_events(active[1:], spikes, 0, len(spikes))


@operation(active="event[n + 1]", spikes="float32[n]", live="int64[1]", numbers="float32[n]")
def list_sifted(
    at: Cursor, active: np.ndarray, spikes: np.ndarray, live: np.ndarray, numbers: np.ndarray
) -> None:
    """`list_events` for a block whose silent columns were dropped."""
    active[0].neuron = find_events(active[1:], spikes, 0, live[0])
    columns, neurons = listed(active)[0], as_bits(numbers)
    for k in range(len(columns)):
        columns[k] = neurons[columns[k]]


@operation(Split.NEURONS, active="event[n + 1]", spikes="float32[n]", pieces="int64[parts, 8]")
def list_pieces(at: Cursor, active: np.ndarray, spikes: np.ndarray, pieces: np.ndarray) -> None:
    """`list_events` shared among threads. `join_pieces` must follow."""
    low, high = share(at, len(spikes))
    if at.parts == 1:
        pieces[1:, 1] = 0
    pieces[at.part, 0], pieces[at.part, 1] = low, find_events(active[1 + low :], spikes, low, high)


@operation(active="event[n + 1]", pieces="int64[parts, 8]")
def join_pieces(at: Cursor, active: np.ndarray, pieces: np.ndarray) -> None:
    count = 0
    for part in range(len(pieces)):
        for k in range(pieces[part, 1]):
            active[1 + count + k] = active[1 + pieces[part, 0] + k]
        count += pieces[part, 1]
    active[0].neuron = count


@operation(active="event[n + 1]", spikes="float32[n]", span="int64[2]", entries="event[all]")
def take_events(
    at: Cursor, active: np.ndarray, spikes: np.ndarray, span: np.ndarray, entries: np.ndarray
) -> None:
    """Set a layer's list and its row from given events, at a cost that follows their number."""
    for neuron in listed(active)[0]:
        spikes[neuron] = 0
    given = entries[span[0] : span[1]]
    for k in range(len(given)):
        active[k + 1] = given[k]
        spikes[given[k].neuron] = given[k].amount
    active[0].neuron = len(given)


@operation(log="int64[room]", used="int64[8]", active="event[n + 1]", drain="operation")
def log_spikes(
    at: Cursor, log: np.ndarray, used: np.ndarray, active: np.ndarray, drain: int, batch: int
) -> int:
    """Add each spike's flat index in (steps, batch, n) to a log of at least n entries."""
    neurons, first = listed(active)[0], (at.step * batch + at.sample) * (len(active) - 1)
    status = GO if used[0] + len(neurons) <= len(log) else perform(at, drain)
    if status == GO:
        for k in range(len(neurons)):
            log[used[0] + k] = first + neurons[k]
        used[0] += len(neurons)
    return status


@operation(values="float32[n]", taken="int64[1]")
def stop_at_lead(at: Cursor, values: np.ndarray, margin: float, taken: np.ndarray) -> int:
    """Stop once the highest value passes the second by `margin`, and note the steps taken."""
    best = second = np.float32(-np.inf)
    for value in values:
        second = max(second, min(best, value))
        best = max(best, value)
    taken[0] = at.step + 1
    return STOP if best - second >= margin else GO

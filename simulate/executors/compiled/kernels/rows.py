"""Operations that do the same to every value of a row."""

import numpy as np

from simulate.executors.compiled.operations import FAULT, GO, Cursor, Split, operation, share
from simulate.jit.memory import row
from simulate.jit.rows import pick
from simulate.rules.updates import surprise, traced


@operation(Split.VALUES, target="any[n]", source="any[n]")
def copy(at: Cursor, target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@operation(Split.VALUES, target="float32[n]", source="any[n]")
def add(at: Cursor, target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += np.float32(source[i])


@operation(Split.VALUES, target="float32[n]")
def fill(at: Cursor, target: np.ndarray, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@operation(Split.WORK, target="float32[n]", source="float32[m]", places="int32[n]")
def gather(at: Cursor, target: np.ndarray, source: np.ndarray, places: np.ndarray) -> None:
    """A place of -1 gives zero."""
    low, high = share(at, len(target))
    pick(target[low:high], source, places[low:high])


@operation(Split.VALUES, values="float32[n]")
def check_at_least(at: Cursor, values: np.ndarray, least: float) -> int:
    """A fault if any value is less, or is NaN or plus infinity."""
    faults = False
    for i in range(len(values)):
        faults |= not ((values[i] >= least) & (values[i] < np.float32(np.inf)))
    return FAULT if faults else GO


@operation(Split.VALUES, total="float32[n]", values="float32[n]", closed="float32[n]")
def add_unless(at: Cursor, total: np.ndarray, values: np.ndarray, closed: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += np.float32(not closed[i] > 0) * values[i]


@operation(Split.VALUES, counts="float32[n]", spikes="float32[n]")
def count(at: Cursor, counts: np.ndarray, spikes: np.ndarray) -> None:
    for i in range(len(counts)):
        counts[i] += np.float32(spikes[i] != 0)


@operation(Split.VALUES, spikes="float32[n]", chosen="bool[n]")
def force(at: Cursor, spikes: np.ndarray, chosen: np.ndarray, value: float) -> None:
    for i in range(len(spikes)):
        spikes[i] = value if chosen[i] else spikes[i]


@operation(
    Split.VALUES, x="float32[n]", spikes="float32[n]", decay="float32[n]", scale="float32[n]"
)
def trace(
    at: Cursor,
    x: np.ndarray,
    spikes: np.ndarray,
    decay: np.ndarray,
    scale: np.ndarray,
    additive: int,
) -> None:
    for i in range(len(x)):
        x[i] = traced(x[i], spikes[i], decay[i], scale[i], additive != 0)


@operation(Split.VALUES, result="float32[n]", spikes="float32[n]", chance="float32[n]")
def surprises(
    at: Cursor, result: np.ndarray, spikes: np.ndarray, chance: np.ndarray, bias: float
) -> None:
    for i in range(len(result)):
        result[i] = surprise(spikes[i], chance[i], bias)


@operation(history="float32[steps, n]", newest="float32[n]")
def remember(at: Cursor, history: np.ndarray, newest: np.ndarray) -> None:
    """Drop the oldest row of `history`, which is its first."""
    for step in range(len(history)):
        older, newer = history[step], history[step + 1] if step + 1 < len(history) else newest
        for i in range(len(older)):
            older[i] = newer[i]


@operation(total="float32[n]", history="float32[steps, n]", kernel="float32[steps]")
def add_weighed(at: Cursor, total: np.ndarray, history: np.ndarray, kernel: np.ndarray) -> None:
    for step in range(len(history)):
        for i in range(len(total)):
            total[i] += kernel[step] * history[step, i]


@operation(Split.WORK, totals="float32[n]", values="float32[members*, n]")
def sum_sizes(at: Cursor, totals: np.ndarray, values: np.ndarray) -> None:
    """Over the group. It is zero just where no sample has a spike."""
    low, high = share(at, len(totals))
    total = totals[low:high]
    total[:] = 0
    for member in range(len(values)):
        own = row(values, member)[low:high]
        for i in range(len(total)):
            total[i] += abs(own[i])


@operation(Split.WORK, values="float32[members*, n]", totals="float32[n]", scale="float32[n]")
def add_to_all(at: Cursor, values: np.ndarray, totals: np.ndarray, scale: np.ndarray) -> None:
    """Add `scale` times the first member's `totals` to every member's copy of one variable."""
    low, high = share(at, len(totals))
    total, factor = totals[low:high], scale[low:high]
    for member in range(len(values)):
        own = row(values, member)[low:high]
        for i in range(len(own)):
            own[i] += factor[i] * total[i]

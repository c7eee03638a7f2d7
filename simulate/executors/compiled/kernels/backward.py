"""The backward pass through a chain of dense layers. A history has a padded row for each step."""

import numpy as np

from simulate.executors.compiled.operations import Cursor, operation
from simulate.jit.rows import add_product, add_rows

_ONE, _PI = np.array([1, np.pi], np.float32)
_HISTORY = "float32[steps, pitch]"


@operation(errors=_HISTORY, spikes=_HISTORY, right="int64[1]", loss="float32[1]")
def cross_entropy(
    at: Cursor,
    errors: np.ndarray,
    spikes: np.ndarray,
    right: np.ndarray,
    loss: np.ndarray,
    size: int,
    scale: float,
) -> None:
    logits = scale * spikes[:, :size].sum(axis=0)
    logits -= logits.max()
    logits -= np.log(np.exp(logits).sum())
    loss[0] = -logits[right[0]]
    for i in range(size):
        error = scale * (np.exp(logits[i]) - (i == right[0]))
        # Far below float32's precision, and its products would be slow denormal numbers.
        errors[:, i] = error if abs(error) > 1e-12 else 0


@operation(errors=_HISTORY, spikes=_HISTORY, excesses=_HISTORY, carried="float32[pitch]")
def through_time(
    at: Cursor,
    errors: np.ndarray,
    spikes: np.ndarray,
    excesses: np.ndarray,
    carried: np.ndarray,
    gap: float,
    decay: float,
    subtracts: int,
) -> None:
    """Turn the gradient of each step's spikes into that of its current."""
    per_gap, carried[:] = _ONE / gap, 0
    for step in range(len(errors) - 1, -1, -1):
        error, excess, fired = errors[step], excesses[step], spikes[step]
        for i in range(len(carried)):
            slope = _ONE / (_ONE + (_PI * excess[i]) * (_PI * excess[i]))
            through_spike = slope * per_gap * error[i]
            if subtracts:
                error[i] = carried[i]
                carried[i] = (decay - slope) * carried[i] + through_spike
            else:
                error[i] = (_ONE - fired[i]) * carried[i] + through_spike
                carried[i] = decay * error[i]


@operation(
    errors=_HISTORY,
    inputs="float32[steps, source_pitch]",
    shards="float32[count, sources + 1, pitch]",
    times="uint32[steps]",
    ones="float32[steps]",
)
def weight_gradient(
    at: Cursor,
    errors: np.ndarray,
    inputs: np.ndarray,
    shards: np.ndarray,
    times: np.ndarray,
    ones: np.ndarray,
    share: int,
    sparse: int,
) -> None:
    """Add to the sample's shard, whose last row is the bias's."""
    sums, sources = shards[at.sample // share], shards.shape[1] - 1
    for step in range(len(times)):
        times[step], ones[step] = step, 1
    add_rows(sums[sources], errors, times, ones)
    if not sparse:
        add_product(sums[:sources], inputs[:, :sources].T, errors)
        return
    for i in range(sources):
        count = np.uint64(0)
        for step in range(len(times)):
            times[count] = step
            count += np.uint64(inputs[step, i] != 0)
        if count:
            add_rows(sums[i], errors, times[:count], ones)


@operation(
    errors=_HISTORY, source_errors="float32[steps, source_pitch]", transposed="float32[n, m]"
)
def to_source(
    at: Cursor,
    errors: np.ndarray,
    source_errors: np.ndarray,
    transposed: np.ndarray,
    spike_cost: float,
) -> None:
    source_errors[:] = spike_cost
    add_product(source_errors[:, : transposed.shape[1]], errors[:, : len(transposed)], transposed)

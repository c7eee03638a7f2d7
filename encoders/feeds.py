"""The two ways to feed a state to a spiking network, as (steps, *states.shape) arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from encoders.spikes import bernoulli_batch


def constant_intensity(states: ArrayLike, steps: int) -> NDArray[np.float32]:
    """Each pixel's value at every step. All steps share one copy of `states` in memory."""
    values = _finite(states).copy()
    return np.lib.stride_tricks.as_strided(values, (steps, *values.shape), (0, *values.strides))


def bernoulli_spikes(
    states: ArrayLike, steps: int, seed: int | Sequence[int] = 0
) -> NDArray[np.bool_]:
    """A spike at each step with the pixel's value as its chance.

    A grayscale state can reach 1.5, and from 1 up it always spikes. Higher values are refused.
    """
    chances = _finite(states)
    spikes = bernoulli_batch(chances.reshape(1, -1), steps, [np.atleast_1d(seed)])
    return spikes.to_dense().bool().numpy().reshape(steps, *chances.shape)


def _finite(states: ArrayLike) -> NDArray[np.float32]:
    values = np.asarray(states, np.float32)
    if not np.isfinite(values).all():
        raise ValueError("states hold NaN or infinity")
    return values

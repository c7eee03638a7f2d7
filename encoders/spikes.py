"""Values and signals to spike trains (docs/encoders.md)."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from encoders import draws
from encoders.compiling import compiled

Values = torch.Tensor | ArrayLike
Device = torch.device | str
MOST_SPIKES, MOST_DENSE = 10**9, 10**11
"""In one result: its spikes and, unless it is sparse, its steps times inputs."""
_BRIGHTEST = 1.5  # of a grayscale state


def poisson(
    rates: Values,
    time: float = 250,
    dt: float = 1.0,
    device: Device = "cpu",
    *,
    seed: int | None = None,
    sparse: bool = False,
) -> torch.Tensor:
    """Spikes at the given rates, distributed as those of `bindsnet.encoding.poisson`.

    As there, each interval is a Poisson number of steps, so the trains are more regular than a
    Poisson process. For that process itself, use `bernoulli(rates * dt / 1000)`.

    Args:
        rates: Each input's rate (Hz), in any shape.
        time: The length of the trains (ms). The default is 250.
        dt: The length of a step (ms). The default is 1.
        device: Where the result goes. The default is the CPU.
        seed: Fixes the spikes. By default each call gives new ones, following `torch.manual_seed`.
        sparse: Whether to return a sparse COO tensor. The default is False.

    Returns:
        Zeros and ones, as uint8 of shape (steps, *rates.shape).
    """
    values, steps = _not_negative(rates, "rates"), _steps(time, dt)
    lit = np.flatnonzero(values > 0)
    intervals = 1000 / dt / values.ravel()[lit].astype(float)
    _check_size(steps, values.size, sparse, 1 / np.maximum(intervals, 1))
    events = draws.poisson_events(_keys(seed, lit), intervals, steps)
    return _trains(events, lit, (steps, *values.shape), sparse).to(device)


def bernoulli(
    chances: Values,
    time: float | None = None,
    dt: float = 1.0,
    device: Device = "cpu",
    *,
    max_prob: float = 1.0,
    seed: int | None = None,
    sparse: bool = False,
) -> torch.Tensor:
    """A spike at each step with each input's chance, as `bindsnet.encoding.bernoulli` gives.

    Args:
        chances: From 0 to 1, in any shape. If the largest is above 1, all are divided by it.
        time: The length of the trains (ms). By default there is one step, and no axis for it.
        dt: The length of a step (ms). The default is 1.
        device: Where the result goes. The default is the CPU.
        max_prob: A factor from 0 to 1 on all chances. The default is 1.
        seed: Fixes the spikes. By default each call gives new ones, following `torch.manual_seed`.
        sparse: Whether to return a sparse COO tensor. The default is False.

    Returns:
        Zeros and ones, as uint8 of shape (steps, *chances.shape).
    """
    if not 0 <= max_prob <= 1:
        raise ValueError(f"max_prob must be from 0 to 1, not {max_prob!r}")
    values, steps = _not_negative(chances, "chances"), 1 if time is None else _steps(time, dt)
    lit = np.flatnonzero((values > 0) & (max_prob > 0))
    scaled = values.ravel()[lit].astype(float) * max_prob / values.max(initial=1)
    _check_size(steps, values.size, sparse, scaled)
    events = draws.bernoulli_events(_keys(seed, lit), scaled, steps)
    trains = _trains(events, lit, (steps, *values.shape), sparse).to(device)
    return trains[0] if time is None else trains


def bernoulli_batch(states: ArrayLike, steps: int, seeds: ArrayLike) -> torch.Tensor:
    """Sparse Bernoulli spikes for a batch, in which each row has a seed of its own.

    Args:
        states: Chances, as (samples, inputs). Values from 1 to 1.5 always spike.
        steps: The length of the trains.
        seeds: For each sample, a row of whole numbers that fixes its spikes.

    Returns:
        A sparse COO tensor of shape (steps, samples, inputs).
    """
    values = _not_negative(states, "states")
    if (largest := values.max(initial=0)) > _BRIGHTEST:
        raise ValueError(f"states reach {largest:g}; scale them to chances from 0 to 1")
    lit = np.flatnonzero(values > 0)
    samples, inputs = np.divmod(lit, values.shape[1])
    keys = draws.keys_of(np.vstack([np.asarray(seeds, np.int64)[samples].T, inputs]))
    chances = np.minimum(values.ravel()[lit], 1, dtype=float)
    _check_size(steps, values.size, True, chances)
    events = draws.bernoulli_events(keys, chances, steps)
    return _trains(events, lit, (steps, *values.shape), sparse=True)


def rank_order(
    values: Values, time: float, dt: float = 1.0, device: Device = "cpu", *, sparse: bool = False
) -> torch.Tensor:
    """At most one spike an input, the strongest first: `bindsnet.encoding.rank_order`'s spikes.

    A spike's time is inversely proportional to the value. The weakest value falls at the end of
    the train and, like a zero, gives no spike.

    Args:
        values: Intensities of 0 or more, in any shape.
        time: The length of the trains (ms).
        dt: The length of a step (ms). The default is 1.
        device: Where the result goes. The default is the CPU.
        sparse: Whether to return a sparse COO tensor. The default is False.

    Returns:
        Zeros and ones, as uint8 of shape (steps, *values.shape).
    """
    array, steps = _not_negative(values, "values"), _steps(time, dt)
    _check_size(steps, array.size, sparse)
    lit = np.flatnonzero(array > 0)
    # In torch and in BindsNET's order, since rounding decides on which side of a step a spike is.
    times = 1 / (torch.from_numpy(array.ravel()[lit]) / float(array.max(initial=0)))
    if len(lit):
        times = (times * (steps / times.max())).ceil()
    fires = np.flatnonzero((times > 0) & (times < steps))
    events = np.array([times.numpy()[fires].astype(int) - 1, fires])
    return _trains(events, lit, (steps, *array.shape), sparse).to(device)


def latency(
    values: Values,
    time: float,
    dt: float = 1.0,
    device: Device = "cpu",
    *,
    maximum: float = 1.0,
    sparse: bool = False,
) -> torch.Tensor:
    """One spike for each input above zero, at step `round((1 - value / maximum) * (steps - 1))`.

    Args:
        values: Intensities from 0 to `maximum`, in any shape.
        time: The length of the trains (ms).
        dt: The length of a step (ms). The default is 1.
        device: Where the result goes. The default is the CPU.
        maximum: The value that spikes in the first step. The default is 1.
        sparse: Whether to return a sparse COO tensor. The default is False.

    Returns:
        Zeros and ones, as uint8 of shape (steps, *values.shape).
    """
    array, steps = _not_negative(values, "values"), _steps(time, dt)
    _check_positive(maximum=maximum)
    _check_size(steps, array.size, sparse)
    if (largest := array.max(initial=0)) > np.float32(maximum):
        raise ValueError(f"values reach {largest:g}; give the largest that they can be as maximum")
    lit = np.flatnonzero(array > 0)
    times = np.rint((1 - array.ravel()[lit] / np.float32(maximum)).astype(float) * (steps - 1))
    events = np.array([times.astype(int), np.arange(len(lit))])
    return _trains(events, lit, (steps, *array.shape), sparse).to(device)


def delta(
    signal: Values, threshold: float, device: Device = "cpu", *, sparse: bool = False
) -> torch.Tensor:
    """A spike whenever a signal has risen or fallen by `threshold`, as a delta modulator gives.

    Each channel has a level, which starts at its first sample. If the signal is `threshold` or
    more away from it, the channel spikes and the level moves that far towards the signal. So
    `signal[0] + threshold * (rises - falls).cumsum(0)` follows the signal, by one spike a step.

    Args:
        signal: Samples, one a step, as (steps, ...).
        threshold: The change that a spike stands for, in the signal's units.
        device: Where the result goes. The default is the CPU.
        sparse: Whether to return a sparse COO tensor. The default is False.

    Returns:
        Zeros and ones, as uint8 of shape (*signal.shape, 2): the rises and the falls.
    """
    samples = _finite(signal, "signal", np.float64)
    _check_positive(threshold=threshold)
    if samples.ndim == 0 or len(samples) == 0:
        raise ValueError(f"signal must have shape (steps, ...), not {samples.shape}")
    spikes = _modulate(np.ascontiguousarray(samples).reshape(len(samples), -1), float(threshold))
    trains = torch.from_numpy(spikes.reshape(*samples.shape, 2))
    return (trains.to_sparse() if sparse else trains).to(device)


@compiled
def _modulate(samples: np.ndarray, threshold: float) -> np.ndarray:
    spikes, moves = np.empty((*samples.shape, 2), np.uint8), np.zeros(samples.shape[1])
    for step in range(len(samples)):
        for channel in range(samples.shape[1]):
            gap = samples[step, channel] - (samples[0, channel] + threshold * moves[channel])
            rises, falls = gap >= threshold, gap <= -threshold
            spikes[step, channel, 0], spikes[step, channel, 1] = rises, falls
            moves[channel] += int(rises) - int(falls)
    return spikes


def _trains(
    events: np.ndarray, lit: np.ndarray, shape: tuple[int, ...], sparse: bool
) -> torch.Tensor:
    """`events` has a column for each spike: its step, and its input's place in `lit`."""
    if not sparse:
        spikes = np.zeros((shape[0], math.prod(shape[1:])), np.uint8)
        _mark(spikes, *events, lit)
        return torch.from_numpy(spikes.reshape(shape))
    places = np.array(np.unravel_index(lit, shape[1:] or [1]))[: len(shape) - 1]
    indices = np.empty((len(shape), events.shape[1]), np.int64)
    if not _locate(indices, *events, places):
        indices = indices[:, np.lexsort(events[::-1])]
    ones = torch.from_numpy(np.ones(events.shape[1], np.uint8))
    return torch.sparse_coo_tensor(
        torch.from_numpy(indices), ones, shape, is_coalesced=True, check_invariants=False
    )


@compiled
def _mark(spikes: np.ndarray, steps: np.ndarray, inputs: np.ndarray, lit: np.ndarray) -> None:
    for k in range(len(steps)):
        spikes[steps[k], lit[inputs[k]]] = 1


@compiled
def _locate(indices: np.ndarray, steps: np.ndarray, inputs: np.ndarray, places: np.ndarray) -> bool:
    """Fill in each spike's indices, and say whether they are in order."""
    ordered = True
    for k in range(len(steps)):
        indices[0, k] = steps[k]
    for axis in range(len(places)):
        for k in range(len(steps)):
            indices[axis + 1, k] = places[axis, np.uint64(inputs[k])]
    for k in range(1, len(steps)):
        later = steps[k] > steps[k - 1]
        ordered &= later | ((steps[k] == steps[k - 1]) & (inputs[k] > inputs[k - 1]))
    return ordered


def _keys(seed: int | None, lit: np.ndarray) -> np.ndarray:
    if seed is None:
        seed = int(torch.randint(2**62, (), device="cpu"))
    elif not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise ValueError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")
    return draws.keys_of(np.array([np.full(len(lit), seed, np.int64), lit]))


def _finite(values: Values, name: str, dtype: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.to_dense().to(getattr(torch, dtype.__name__)).numpy(force=True)
    array = np.asarray(values, dtype)
    if not np.isfinite(array).all():
        raise ValueError(f"there is a NaN or an infinity in the {name}")
    return array


def _not_negative(values: Values, name: str) -> np.ndarray:
    array = _finite(values, name, np.float32)
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative, but go down to {array.min():g}")
    return array


def _check_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        if not 0 < number < math.inf:
            raise ValueError(f"{name} must be a positive number, not {number!r}")


def _steps(time: float, dt: float) -> int:
    """As `Network.run` counts them."""
    _check_positive(time=time, dt=dt)
    if not 1 <= time / dt < 2**31:
        raise ValueError(f"time must be from 1 to 2**31 steps of dt={dt:g}, not {time:g} ms")
    return int(time / dt)


def _check_size(steps: int, inputs: int, sparse: bool, chances: ArrayLike = 0) -> None:
    if (spikes := steps * np.sum(chances)) > MOST_SPIKES:
        raise ValueError(f"that would be {spikes:.2g} spikes; encode less at a time")
    if not sparse and steps * inputs > MOST_DENSE:
        raise ValueError(f"{steps:,} steps of {inputs:,} inputs are too many; give sparse=True")

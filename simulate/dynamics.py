"""How a neuron model is written once, for torch tensors and for the engine's float32 scalars.

A step function may use arithmetic, comparisons, `&`, `|`, the functions here and other
`@portable` functions. Those in this package must make their constants `numpy.float32`, or Numba
computes in float64; users' functions are rewritten to that effect.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numba.extending import overload, register_jitable

Value = Any
"""A tensor of neurons under BindsNET, or one neuron's number in the engine."""
State = tuple[Value, ...]

portable = register_jitable(error_model="numpy", forceinline=True)
"""Lets compiled code call a function that stays plain Python."""


@dataclass(frozen=True, eq=False)
class Dynamics:
    """All that the engine knows of a neuron model."""

    step: Callable[[Value, State, Any, Value], tuple[Value, State]]
    """`(current, state, parameters, draw) -> (spikes, state)`, with `draw` uniform on (0, 1]."""
    state: Mapping[str, str | None]
    """Each state variable, with the parameter that it starts from, or None for zero."""
    parameters: tuple[str, ...]
    """Attributes of the layer. A bool is a switch, which the engine compiles away."""
    silent: Callable[[Value, State, Any], Value] | None = None
    """`(current, state, parameters)` -> true only if that current, held, never causes a spike."""
    noisy: bool = False
    """Whether `step` reads `draw`."""


class Surrogate(NamedTuple):
    """What training needs to know of a layer of leaky neurons. A threshold's drift is ignored."""

    excess: Callable[[Value, State, Any], Value]
    """`(current, state, parameters)` -> how far past firing the step will be, in `gap`s."""
    gap: float
    """From the resting voltage to the threshold."""
    decay: float
    """Share of the voltage that a step keeps."""
    subtracts: bool
    """True if it fires on the last step's voltage and then loses one `gap`; False if it fires on
    the new voltage and is reset."""


def where(condition: Value, chosen: Value, otherwise: Value) -> Value:
    return torch.where(condition, chosen, otherwise)


@overload(where, jit_options={"forceinline": True})
def _scalar_where(condition: Value, chosen: Value, otherwise: Value) -> Callable[..., Value]:
    def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
        return np.float32(chosen) if condition else np.float32(otherwise)

    return select


def floor(x: Value) -> Value:
    return torch.floor(x)


@overload(floor, jit_options={"forceinline": True})
def _scalar_floor(x: Value) -> Callable[..., Value]:
    def round_down(x: Value) -> Value:
        return np.floor(x)

    return round_down


def exp(x: Value) -> Value:
    """The compiled form is rounded correctly, so it may differ from torch's in the last bit."""
    return torch.exp(x)


@overload(exp, jit_options={"forceinline": True, "error_model": "numpy"})
def _scalar_exp(x: Value) -> Callable[..., Value]:
    def by_squaring(x: Value) -> Value:
        # Sums and products vectorise, where a call to the C library would not.
        small = np.float64(where(x > 128, 128, where(x < -128, -128, x))) / 1024
        y = 1.0
        for order in range(8, 0, -1):
            y = 1 + y * small * (1 / order)
        for _ in range(10):
            y = y * y
        return np.float32(y)

    return by_squaring


_SERIES = tuple(np.array([1 / 128, 1 / 24, 1 / 6, 1 / 2, 1], np.float32))


@portable
def bounded_exp(x: Value) -> Value:
    """min(exp(x), 1), within 0.005% down to exp(-20).

    Made of sums and products, so that it vectorises and torch and Numba agree to the bit.
    """
    shrink, c4, c3, c2, one = _SERIES
    x = where(x > 0, 0, where(x < -20, -20, x)) * shrink
    y = (((x * c4 + c3) * x + c2) * x + one) * x + one
    for _ in range(7):
        y = y * y
    return y


_HALF, _ROUNDING = np.array([0.5, 1e-5], np.float32)


@portable
def stays_below(ceiling: Value, v: Value, rest: Value, leak: Value, current: Value) -> Value:
    """Whether a leaky voltage never reaches `ceiling`, with room for float32 rounding."""
    # A refractory neuron ignores its input, so an inhibiting current cannot be counted on.
    rise = where(current < 0, 0, current) + (abs(ceiling) + abs(rest)) * _ROUNDING
    return (v < ceiling) & (rise < leak * (ceiling - rest)) & (leak >= 0) & (leak <= _HALF)

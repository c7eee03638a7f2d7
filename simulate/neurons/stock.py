"""BindsNET's own neurons as `Dynamics`, in the order of its float32 operations."""

from typing import Any, NamedTuple

import numpy as np

from simulate.dynamics import Dynamics, State, Value, exp, portable, stays_below, where

_ONE, _HALF, _SQUARE, _SLOPE, _OFFSET = np.array([1, 0.5, 0.04, 5, 140], np.float32)
Step = tuple[Value, State]


class Model(NamedTuple):
    """A neuron model, with the quirks of its class that lie outside the step function."""

    dynamics: Dynamics
    rebinds: tuple[str, ...] = ()
    """State variables that `forward` replaces. It changes the others in place."""
    masks_input: bool = False
    """Whether `summed` leaves out what arrives in the refractory period."""
    takes_negative: bool = True
    """Whether its input may be negative."""
    draws_from_torch: bool = False
    """Whether its `draw` is from torch's generator, and uniform on [0, 1)."""


@portable
def _bounded(v: Value, p: Any) -> Value:
    return where(v < p.lbound, p.lbound, v)


@portable
def _leaked(v: Value, p: Any) -> Value:
    return (v - p.rest) * p.decay + p.rest


@portable
def _fire(v: Value, threshold: Value, wait: Value, p: Any) -> Step:
    spike = v >= threshold
    return spike, (_bounded(where(spike, p.reset, v), p), where(spike, p.refrac, wait - p.dt))


@portable
def _if_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, wait = state
    return _fire(v + where(wait > 0, 0, current), p.thresh, wait, p)


@portable
def _lif_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    return _if_step(current, (_leaked(state[0], p), state[1]), p, draw)


@portable
def _boosted_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, wait = state
    v = v * p.decay + where(wait > 0, 0, current)
    spike = v >= p.thresh
    return spike, (where(spike, 0, v), where(spike, p.refrac, wait - p.dt))


@portable
def _current_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, wait, i = state
    i = i * p.i_decay + current
    spike, (v, wait) = _fire(_leaked(v, p) + where(wait - p.dt > 0, 0, i), p.thresh, wait, p)
    return spike, (v, wait, i)


@portable
def _adaptive_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, wait, theta = state
    if p.learning:
        theta = theta * p.theta_decay
    v = _leaked(v, p) + where(wait > 0, 0, current)
    spike, (v, wait) = _fire(v, p.thresh + theta, wait, p)
    return spike, (v, wait, theta)


@portable
def _izhikevich_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, u, spiked = state
    v, u = where(spiked > 0, p.c, v), where(spiked > 0, u + p.d, u)
    for _ in range(2):
        v = v + p.dt * _HALF * (_SQUARE * (v * v) + _SLOPE * v + _OFFSET - u + current)
    u = u + p.dt * p.a * (p.b * v - u)
    v = _bounded(v, p)
    return v >= p.thresh, (v, u, spiked)


@portable
def _threshold_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    return current >= p.thresh, (current,)


@portable
def _subtractive_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, wait = state
    v = v + where(wait == 0, current, 0)
    spike = v >= p.thresh
    wait = where(spike, p.refrac, where(wait > 0, wait - p.dt, 0))
    return spike, (_bounded(where(spike, v - p.thresh, v), p), wait)


@portable
def _srm0_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    wait = state[1]
    v = _leaked(state[0], p) + where(wait > 0, 0, p.eps_0 * current)
    rho = p.rho_0 * exp((v - p.thresh) / p.d_thresh)
    chance = _ONE - exp(-rho * p.dt)
    spike = draw < chance
    v, wait = _bounded(where(spike, p.reset, v), p), where(spike, p.refrac, wait - p.dt)
    return spike, (v, wait, rho, chance)


@portable
def _csrm_step(current: Value, state: State, p: Any, draw: Value) -> Step:
    v, theta = state[0] * p.decay + current, state[1]
    if p.learning:
        theta = theta * p.theta_decay
    return v >= p.thresh + theta, (_bounded(v, p), theta)


@portable
def _if_is_silent(current: Value, state: State, p: Any) -> Value:
    return (current <= 0) & (state[0] < p.thresh) & (p.lbound < p.thresh)


@portable
def _lif_is_silent(current: Value, state: State, p: Any) -> Value:
    below = stays_below(p.thresh, state[0], p.rest, _ONE - p.decay, current)
    return below & (p.lbound < p.thresh)


_IF = ("dt", "thresh", "reset", "refrac", "lbound")  # an `lbound` of None is minus infinity
_LIF = (*_IF, "rest", "decay")
_FROM_RESET: dict[str, str | None] = {"v": "reset", "refrac_count": None}
_FROM_REST = _FROM_RESET | {"v": "rest"}
_FROM_ZERO = _FROM_RESET | {"v": None}
_THETA = ("theta_decay", "learning")
IF = Model(Dynamics(_if_step, _FROM_RESET, _IF, _if_is_silent))
LIF = Model(Dynamics(_lif_step, _FROM_REST, _LIF, _lif_is_silent), masks_input=True)
BOOSTED = Model(
    Dynamics(_boosted_step, _FROM_ZERO, ("dt", "thresh", "refrac", "decay")), masks_input=True
)
CURRENT = Model(Dynamics(_current_step, _FROM_REST | {"i": None}, (*_LIF, "i_decay")))
ADAPTIVE = Model(Dynamics(_adaptive_step, _FROM_REST | {"theta": "theta"}, (*_LIF, *_THETA)))
IZHIKEVICH = Model(
    Dynamics(
        _izhikevich_step,
        {"v": "rest", "u": "u", "s": None},
        ("dt", "thresh", "lbound", "a", "b", "c", "d"),
    ),
    rebinds=("v", "u"),
)
THRESHOLD = Model(Dynamics(_threshold_step, {"v": None}, ("thresh",)), rebinds=("v",))
SUBTRACTIVE = Model(
    Dynamics(_subtractive_step, _FROM_RESET, _IF, _if_is_silent), rebinds=("refrac_count",)
)
SRM0 = Model(
    Dynamics(
        _srm0_step,
        _FROM_REST | {"rho": None, "s_prob": None},
        (*_LIF, "eps_0", "rho_0", "d_thresh"),
    ),
    draws_from_torch=True,
)
CSRM = Model(
    Dynamics(_csrm_step, {"v": "rest", "theta": "theta"}, ("thresh", "decay", "lbound", *_THETA))
)

"""What each learning rule does to one synapse in one step.

Like a neuron's step function, an update function works on tensors and on single numbers.
It is `(w, pre, post, state, parameters) -> (w, state)`, where

- `pre` is the source's spike times the target's trace, and
- `post` is the source's trace times the target's spike,

each summed over the batch and, in a convolution, over the places that share the weight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulate.dynamics import State, Value, portable, where

Change = tuple[Value, State]


@dataclass(frozen=True, eq=False)
class Rule:
    """All that the engine knows of a learning rule."""

    update: Callable[[Value, Value, Value, State, Any], Change]
    """`(w, pre, post, state, parameters) -> (w, state)`."""
    parameters: tuple[str, ...]
    """The names that `update` reads. A bool is a switch, and "reward" is the run's own."""
    state: tuple[str, ...] = ()
    """Variables that each synapse keeps beside its weight. They start at zero."""
    lingers: int | None = None
    """For how many steps after a spike of either neuron a synapse can still change. The engine
    skips it from then on. None, which is always safe, updates every synapse at every step."""


@portable
def _post_pre(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    return w - p.nu_pre * pre + p.nu_post * post, state


@portable
def _hebbian(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    return w + p.nu_pre * pre + p.nu_post * post, state


@portable
def _weight_dependent(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    return w + (p.nu_post * post * (p.wmax - w) - p.nu_pre * pre * (w - p.wmin)), state


@portable
def _diehl_and_cook(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    room = p.wmax - w
    if p.curved:
        room = where(room < 0, 0, room) ** p.mu
    return w + p.nu_post * post * room, state


@portable
def _rewarded(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    return w + p.nu_pre * p.reward * (post + pre), state


@portable
def _mstdp(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    eligibility = post + pre if p.zero_lag else state[0]
    return w + p.nu_pre * (p.reward * eligibility), (post + pre,)


@portable
def _mstdpet(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    eligibility = post + pre if p.zero_lag else state[0]
    trace = state[1] * p.trace_decay + eligibility / p.tc_e_trace
    return w + p.nu_pre * p.dt * p.reward * trace, (post + pre, trace)


@portable
def _r_max(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    trace = state[0] * p.trace_decay + post
    return w + p.nu_pre * p.reward * trace, (trace,)


@portable
def _unchanged(w: Value, pre: Value, post: Value, state: State, p: Any) -> Change:
    return w, state


_RATES = ("nu_pre", "nu_post")
POST_PRE = Rule(_post_pre, _RATES, lingers=0)
HEBBIAN = Rule(_hebbian, _RATES, lingers=0)
WEIGHT_DEPENDENT = Rule(_weight_dependent, (*_RATES, "wmin", "wmax"), lingers=0)
DIEHL_AND_COOK = Rule(_diehl_and_cook, ("nu_post", "wmax", "curved", "mu"), lingers=0)
REWARDED = Rule(_rewarded, ("nu_pre", "reward"), lingers=0)
MSTDP = Rule(_mstdp, ("nu_pre", "reward", "zero_lag"), ("eligibility",), lingers=1)
MSTDPET = Rule(
    _mstdpet,
    ("nu_pre", "reward", "zero_lag", "dt", "trace_decay", "tc_e_trace"),
    ("eligibility", "eligibility_trace"),
)
R_MAX = Rule(_r_max, ("nu_pre", "reward", "trace_decay"), ("eligibility_trace",))
UNCHANGED = Rule(_unchanged, (), lingers=0)

LIMITS = ("weight_decay", "least", "most", "mask", "has_dale", "dale")
"""The names that `limit` reads."""


@portable
def limit(w: Value, p: Any) -> Value:
    """What follows every rule's update, in BindsNET's order."""
    w = w * p.weight_decay
    w = where(w < p.least, p.least, w)
    w = where(w > p.most, p.most, w)
    w = where(p.mask > 0, 0, w)
    if p.has_dale:
        w = where(w < 0, 0, w)
        w = where(w > -p.dale, 0, w)
    return w


@portable
def traced(trace: Value, spikes: Value, decay: Value, scale: Value, additive: bool) -> Value:
    """A trace, one step on."""
    return trace * decay + scale * spikes if additive else where(spikes != 0, scale, trace * decay)


_ONE = np.float32(1)


@portable
def surprise(spikes: Value, chance: Value, bias: Value) -> Value:
    """What `R_MAX` takes for the target's spikes: how far they pass what was to be expected."""
    return spikes - chance / (_ONE + bias * chance)

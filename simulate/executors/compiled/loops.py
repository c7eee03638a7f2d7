"""Makes operations from step and update functions, as loops that vectorise.

A layer's block is a float32 matrix with a column for each neuron. Its rows are the three named
here, then the state variables, then the parameters that differ between neurons.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from simulate.dynamics import Dynamics
from simulate.executors.compiled.operations import Operation, Split, share
from simulate.jit import stamp
from simulate.jit.fingerprints import fingerprint
from simulate.jit.memory import as_bits
from simulate.jit.noise import draw, step_key
from simulate.jit.portable import frozen, is_ours
from simulate.rules.updates import LIMITS, Rule, limit

SPIKES, CURRENT, NEURON, FIRST_STATE = range(4)
SHARED, EACH = "shared", "each"
Forms = tuple[str | bool, ...]
"""How each parameter reaches a loop: one `SHARED` number, one for `EACH`, or a switch's value."""

_BLOCK = {"block": "float32[rows, width]", "live": "int64[1]", "constants": "float32[numbers]"}
_STEP = """
def step_neurons(at, block, live, constants, {more}):
    {shared}
    low, high = share(at, live[0])
    {prepare}
    for i in range(np.uint64(low), np.uint64(high)):
        spike, {state} = function(block[CURRENT, i], {state}, {parameters}, {draw})
        block[SPIKES, i] = np.float32(spike)
"""
_KEYED = {
    "more": "seed, sample, clock",
    "prepare": "key, who = step_key(seed, sample[0], clock[0] + at.step), as_bits(block[NEURON])",
    "draw": "draw(key, who[i])",
}
_DRAWN = {"more": "draws", "prepare": "", "draw": "draws[i]"}
_NOT_NOISY = {"more": "", "prepare": "", "draw": "np.float32(1)"}
_MEASURE = """
def measure_neurons(at, block, live, constants, result):
    {shared}
    for i in range(min(live[0], len(result))):
        result[i] = function(block[CURRENT, i], {state}, {parameters})
"""
_UPDATE = """
def update_synapses(at, requests, synapses, pres, posts, weights, constants, {more}):
    {shared}
    request, listed = requests[at.part], synapses[at.part]
    pre, post = pres[at.part], posts[at.part]
    start, sample, limited = np.uint64(request.start), np.uint64(request.sample), request.limited
    by_pre, by_post, changed = request.pre, request.post, False
    if request.start < 0:
        for k in range(request.count):
            i = listed[k]{body}
    else:
        for k in range(request.count):
            i = start + np.uint64(k){body}
    request.changed = changed
"""
_UPDATE_ONE = """
            p, before, state = {parameters}, weights[i], {state}
            w, after = function(before, by_pre * pre[k], by_post * post[k], state, p)
            w = limit(w, p) if limited else w
            weights[i], {state} = w, after
            changed |= (w != before){differs}"""


def step_loop(dynamics: Dynamics, forms: Forms, given_draws: bool) -> Operation:
    """Steps every neuron of a block. A noisy one takes keys or, if `given_draws`, a row."""
    return _step_loop(dynamics, forms, given_draws, edition(dynamics.step))


def measure_loop(function: Callable[..., Any], dynamics: Dynamics, forms: Forms) -> Operation:
    """Writes `function(current, state, parameters)` of every neuron to a row."""
    return _measure_loop(function, dynamics, forms, edition(function))


def update_loop(rule: Rule, forms: Forms) -> Operation:
    """Updates the synapses of a request. `forms` are of `parameter_names(rule)`.

    After the constants it takes each state variable, and then each parameter that is for `EACH`.
    """
    return _update_loop(rule, forms, edition(rule.update))


def edition(function: Callable[..., Any]) -> str:
    """Changes whenever a user's function, or anything that it uses, is edited."""
    return "" if is_ours(function) else fingerprint(function)


def parameter_names(rule: Rule) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*rule.parameters, *LIMITS)))


@lru_cache(256)
def _step_loop(dynamics: Dynamics, forms: Forms, given_draws: bool, _: str) -> Operation:
    noise, arrays = _NOT_NOISY, {}
    if given_draws:
        noise, arrays = _DRAWN, {"draws": "float32[width]"}
    elif dynamics.noisy:
        noise, arrays = _KEYED, {"sample": "int64[1]", "clock": "int64[1]"}
    source = _STEP.format(**_block_terms(dynamics, forms), **noise)
    return Operation(
        _define(source, dynamics.step, dynamics.parameters), Split.NEURONS, **_BLOCK, **arrays
    )


@lru_cache(256)
def _measure_loop(
    function: Callable[..., Any], dynamics: Dynamics, forms: Forms, _: str
) -> Operation:
    source = _MEASURE.format(**_block_terms(dynamics, forms))
    return Operation(_define(source, function, dynamics.parameters), **_BLOCK, result="float32[n]")


@lru_cache(256)
def _update_loop(rule: Rule, forms: Forms, _: str) -> Operation:
    more = {f"state{k}": "float32[samples, size]" for k in range(len(rule.state))}
    state = _tuple(f"{name}[sample, i]" for name in more)
    each = [f"each{k}" for k in range(forms.count(EACH))]
    more |= dict.fromkeys(each, "float32[size]")
    terms = _parameter_terms(forms, [f"{name}[i]" for name in each])
    differs = "".join(f" | (after[{k}] != state[{k}])" for k in range(len(rule.state)))
    body = _UPDATE_ONE.format(state=state, parameters=terms["parameters"], differs=differs)
    source = _UPDATE.format(more=", ".join(more), shared=terms["shared"], body=body)
    return Operation(
        _define(source, rule.update, parameter_names(rule)),
        requests="request[parts]",
        synapses="uint32[parts, room]",
        pres="float32[parts, room]",
        posts="float32[parts, room]",
        weights="float32[size]",
        constants="float32[numbers]",
        **more,
    )


def _block_terms(dynamics: Dynamics, forms: Forms) -> dict[str, str]:
    rows = iter(range(FIRST_STATE, FIRST_STATE + len(dynamics.state) + len(forms)))
    state = [f"block[{SPIKES if name == 's' else next(rows)}, i]" for name in dynamics.state]
    return {"state": _tuple(state), **_parameter_terms(forms, [f"block[{row}, i]" for row in rows])}


def _parameter_terms(forms: Forms, each: list[str]) -> dict[str, str]:
    """Code that reads the shared parameters before a loop, and that gathers all of them in it."""
    remaining = iter(each)
    values = [
        next(remaining) if form == EACH else f"p{k}" if form == SHARED else form
        for k, form in enumerate(forms)
    ]
    shared = [f"p{k} = constants[{k}]" for k, form in enumerate(forms) if form == SHARED]
    return {"parameters": f"Parameters{_tuple(values)}", "shared": "; ".join(shared)}


def _define(
    source: str, function: Callable[..., Any], names: tuple[str, ...]
) -> Callable[..., Any]:
    helpers = {helper.__name__: helper for helper in (share, as_bits, draw, step_key, limit)}
    scope = (
        globals()
        | helpers
        | {"np": np, "function": frozen(function), "Parameters": _parameters(names)}
    )
    defined: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), scope, defined)
    return stamp(*defined.values())


@cache
def _parameters(names: tuple[str, ...]) -> type:
    return namedtuple("Parameters", names)


def _tuple(items: Iterable[Any]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"

"""Reads a layer."""

from functools import cache, partial
from math import inf
from types import SimpleNamespace
from typing import Any

import torch
from bindsnet.conversion.nodes import PassThroughNodes, SubtractiveResetIFNodes
from bindsnet.network import nodes

from simulate.dynamics import Dynamics
from simulate.graph.attributes import Attributes, is_exact, number, zeros_at_first
from simulate.graph.code import author
from simulate.graph.parts import Filter, Layer, Number, Run, Trace, Unknown
from simulate.graph.watch import Watch
from simulate.neurons import stock
from simulate.neurons.base import StepNodes
from simulate.neurons.conductance import ConductanceLIFNodes

_MODELS = {
    nodes.IFNodes: stock.IF,
    nodes.LIFNodes: stock.LIF,
    nodes.BoostedLIFNodes: stock.BOOSTED,
    nodes.CurrentLIFNodes: stock.CURRENT,
    nodes.AdaptiveLIFNodes: stock.ADAPTIVE,
    nodes.DiehlAndCookNodes: stock.ADAPTIVE,
    nodes.IzhikevichNodes: stock.IZHIKEVICH,
    nodes.McCullochPitts: stock.THRESHOLD,
    nodes.SRM0Nodes: stock.SRM0,
    nodes.CSRMNodes: stock.CSRM,
    SubtractiveResetIFNodes: stock.SUBTRACTIVE,
}
"""By the class that wrote `forward`, so that a subclass is known unless it has its own."""
_MADE_BY_FORWARD = "rho", "s_prob"


def outline(watch: Watch, part: nodes.Nodes) -> Layer:
    """What other parts need to know of a layer, whether or not its own code is known."""
    own = Attributes(watch, part)
    shape = tuple(map(int, own.get("shape")))
    return Layer(part, shape, own.variable("s", shape))


def read_layer(watch: Watch, layer: Layer, name: str, connected: bool, run: Run | None) -> None:
    """Fill in an `outline`. Without a run, all that only learning and monitors need is left out."""
    own, kind = Attributes(watch, layer.part), author(watch, layer.part, "forward")
    if layer.size == 0:
        raise Unknown("it has no neurons")
    if kind in (nodes.Input, PassThroughNodes):
        fed = run is not None and name in run.inputs
        layer.spike_type = None if fed and not connected else torch.float32
        layer.takes_clamps = kind is nodes.Input
    elif kind in (StepNodes, ConductanceLIFNodes):
        _read_step_nodes(own, layer, kind)
    elif kind in _MODELS:
        _read_stock_nodes(own, layer, kind, learns=run is not None and bool(own.get("learning")))
    else:
        raise Unknown(f"the forward of {kind.__name__} is not known")
    if run is not None:
        _check_feeds(layer, name, run)
        if kind is not PassThroughNodes:
            _read_records(own, layer)


def _read_step_nodes(own: Attributes, layer: Layer, kind: type) -> None:
    author(own.watch, layer.part, "_draw")
    dynamics = own.watch.attribute(layer.part, "dynamics")
    layer.model = stock.Model(dynamics, takes_negative=kind is not ConductanceLIFNodes)
    layer.parameters = {name: _parameter(own, name, layer) for name in dynamics.parameters}
    for name, start in dynamics.state.items():
        rest = _parameter(own, start, layer) if start else 0.0
        layer.state[name] = (
            layer.spikes if name == "s" else own.variable(name, layer.shape, rest=rest)
        )
    switches = [(name, x if type(x) is bool else None) for name, x in layer.parameters.items()]
    layer.spike_type = _spike_type(dynamics, tuple(switches))
    if dynamics.noisy:
        layer.seed = int(own.scalar("seed"))
        layer.keys = own.variable("sample", ()), own.variable("clock", ())


def _parameter(own: Attributes, name: str, layer: Layer) -> Number | bool:
    computed = getattr(type(layer.part), name, None)
    if isinstance(computed, property) and computed.fget.__module__.startswith("simulate."):
        own.watch.result(partial(_listed, name), layer.part)  # ours depend on parameters alone
        value = getattr(layer.part, name)
    else:
        value = own.get(name)
    if type(value) is bool:
        return value
    return number(
        own.watch, -inf if value is None and name == "lbound" else value, name, layer.shape
    )


def _listed(name: str, part: nodes.Nodes) -> Any:
    value = getattr(part, name)
    return value.tolist() if torch.is_tensor(value) else value


@cache
def _spike_type(dynamics: Dynamics, switches: tuple[tuple[str, bool | None], ...]) -> torch.dtype:
    """Found by trying the step function on one neuron."""
    one = torch.ones(1, 1)
    parameters = SimpleNamespace(**{name: one if x is None else x for name, x in switches})
    try:
        with torch.random.fork_rng(devices=[]):
            spikes, _ = dynamics.step(one, (one,) * len(dynamics.state), parameters, one)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise Unknown(f"its step needs more than its state and parameters: {error}") from None
    if spikes.dtype not in (torch.bool, torch.float32):
        raise Unknown(f"its step gives spikes of {spikes.dtype}")
    return spikes.dtype


def _read_stock_nodes(own: Attributes, layer: Layer, kind: type, learns: bool) -> None:
    layer.model = model = _MODELS[kind]
    layer.spike_type = torch.bool
    for name in model.dynamics.parameters:
        layer.parameters[name] = learns if name == "learning" else _parameter(own, name, layer)
    for name, start in model.dynamics.state.items():
        layer.state[name] = own.variable(
            name,
            layer.shape,
            batched=name != "theta",
            in_place=name not in (*model.rebinds, *_MADE_BY_FORWARD),
            rest=_rest(own, layer, start),
            mend=zeros_at_first if name in _MADE_BY_FORWARD else None,
        )
    if "theta" in layer.state and learns:
        layer.theta_plus = own.number("theta_plus", layer.shape)
    if kind is nodes.DiehlAndCookNodes:
        layer.one_spike = bool(own.get("one_spike"))
    if kind is nodes.IzhikevichNodes:
        layer.state["s"] = layer.spikes
        layer.lateral = own.floats("S", (layer.size, layer.size)).T
    if kind is nodes.CSRMNodes:
        kernel = own.floats("refKernel", (int(own.scalar("ref_window_size")),))
        history = own.variable("last_spikes", (len(kernel), layer.size))
        layer.afterpotential = Filter(history, kernel)


def _rest(own: Attributes, layer: Layer, start: str | None) -> Number:
    if start == "u":
        b, rest = (own.watch.content(own.floats(name)) for name in ("b", "rest"))
        return number(own.watch, b * rest, "b", layer.shape)
    return own.number(start, layer.shape) if start else 0.0


def _read_records(own: Attributes, layer: Layer) -> None:
    """What `Nodes.forward` adds to every model."""
    if own.get("_clamp") is not None or own.get("_unclamp") is not None:
        raise Unknown("it holds a clamp of its own")
    if own.get("traces"):
        decay, scale = (own.number(name, layer.shape) for name in ("trace_decay", "trace_scale"))
        trace = own.variable("x", layer.shape, in_place=True)
        layer.trace = Trace(trace, decay, scale, bool(own.get("traces_additive")))
    if own.get("sum_input"):
        layer.summed = own.variable("summed", layer.shape, in_place=True)


def _check_feeds(layer: Layer, name: str, run: Run) -> None:
    given, injected = run.inputs.get(name), run.options.get("injects_v", {}).get(name)
    clamped = any(run.options.get(kind, {}).get(name) is not None for kind in ("clamp", "unclamp"))
    if given is not None and not is_exact(given):
        passed_on = layer.spike_type is None and given.dtype is torch.float64
        if not passed_on or clamped:
            raise Unknown(f"its input is {given.dtype}; give it as float32")
    if given is not None and layer.afterpotential:
        raise Unknown("it is given an input of its own")
    if injected is not None and not ("v" in layer.state and is_exact(injected)):
        raise Unknown("injects_v names it, and is not float32 or finds no voltage")

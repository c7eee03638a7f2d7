"""Layers to NIR neurons and back. `dt` is the step in seconds."""

from functools import partial
from typing import Any, NamedTuple

import nir
import numpy as np
import torch
from bindsnet.conversion.nodes import SubtractiveResetIFNodes
from bindsnet.network import nodes

import simulate

SPIKING = (nir.IF, nir.LIF, nir.CubaLIF)
READOUTS = (nir.I, nir.LI, nir.CubaLI)
"""Their output is their voltage, which a BindsNET connection cannot carry."""

_NEVER = np.finfo(np.float32).max
_CURE = "use LIFNodes or VoltageLIFNodes, or save_network"
_INEXPRESSIBLE = {
    SubtractiveResetIFNodes | simulate.SubtractiveIFNodes: "a subtractive reset",
    simulate.SimplifiedLIFNodes | simulate.FixedPointLIFNodes: "a subtractive reset",
    simulate.LinearEscapeNodes | simulate.ExponentialEscapeNodes: "escape noise",
    nodes.IzhikevichNodes: "a quadratic voltage with a recovery variable",
}


class _Leaky(NamedTuple):
    """Each step, `v += input - loss * (v - rest)`; at `v >= thresh`, a spike and `v = reset`."""

    loss: Any
    thresh: Any
    rest: Any = 0.0
    reset: Any = 0.0


def to_node(layer: nodes.Nodes, dt: float) -> nir.NIRNode:
    """Voltages count from rest, since readers start a neuron at zero."""

    def each(value: Any) -> np.ndarray:
        tensor = torch.as_tensor(value, dtype=torch.float32)
        return np.broadcast_to(tensor.numpy(force=True), layer.shape).copy()

    loss, thresh, rest, reset = map(each, _leaky(layer))
    # NIR fires on >, and in float32 `v >= t` is `v > the number below t`.
    firing = {"v_threshold": np.nextafter(thresh - rest, -_NEVER), "v_reset": reset - rest}
    fires = bool((thresh < _NEVER).any())
    if isinstance(layer, nodes.CurrentLIFNodes):
        tau_syn, w_in = _time_constant(each(1 - layer.i_decay), dt)
        tau_mem, r = _time_constant(loss, dt)
        kind = partial(nir.CubaLIF, **firing) if fires else nir.CubaLI
        return kind(tau_syn, tau_mem, r, v_leak=each(0), w_in=w_in)
    if loss.any():
        values = *_time_constant(loss, dt), each(0)
        return nir.LIF(*values, **firing) if fires else nir.LI(*values)
    return nir.IF(each(1 / dt), **firing) if fires else nir.I(each(1 / dt))


def _time_constant(loss: np.ndarray, dt: float) -> tuple[np.ndarray, ...]:
    """With the resistance at which an input of 1 for one step adds 1."""
    if not ((loss > 0) & (loss <= 1)).all():
        raise ValueError(
            "NIR cannot express this leak; make every neuron lose between 0 and 100% a step"
        )
    return np.float32(dt) / loss, 1 / loss


def _leaky(layer: Any) -> _Leaky:
    for kinds, what in _INEXPRESSIBLE.items():
        if isinstance(layer, kinds):
            raise ValueError(f"NIR cannot express {what}; {_CURE}")
    adapts = isinstance(layer, nodes.AdaptiveLIFNodes | nodes.DiehlAndCookNodes)
    for present, what, cure in [
        (torch.as_tensor(getattr(layer, "refrac", 0)).any(), "a refractory period", "set refrac=0"),
        (getattr(layer, "lbound", None) is not None, "a lowest voltage", "set lbound=None"),
        (getattr(layer, "one_spike", False), "one winner a step", "set one_spike=False"),
        (adapts and layer.learning, "an adaptive threshold", "freeze it with network.train(False)"),
        (getattr(layer, "adaptive", False), "an adaptive threshold", _CURE),
    ]:
        if present:
            raise ValueError(f"NIR cannot express {what}; {cure}")
    match layer:
        case nodes.LIFNodes() | nodes.CurrentLIFNodes():
            return _Leaky(1 - layer.decay, layer.thresh, layer.rest, layer.reset)
        case nodes.AdaptiveLIFNodes() | nodes.DiehlAndCookNodes():
            return _Leaky(1 - layer.decay, layer.thresh + layer.theta, layer.rest, layer.reset)
        case nodes.BoostedLIFNodes():
            return _Leaky(1 - layer.decay, layer.thresh)
        case nodes.IFNodes():
            return _Leaky(0, layer.thresh, layer.reset, layer.reset)
        case nodes.McCullochPitts():
            return _Leaky(1, layer.thresh)
    dynamics = getattr(layer, "dynamics", None)
    if dynamics is simulate.VoltageLIFNodes.dynamics:
        return _Leaky(layer.dt * layer.leak, layer.thresh, layer.rest, layer.reset)
    if dynamics is simulate.IntegratorNodes.dynamics:
        return _Leaky(0, _NEVER)
    raise ValueError(f"NIR cannot express {type(layer).__name__}; {_CURE}")


def to_layer(node: Any, dt: float) -> tuple[nodes.Nodes, np.ndarray]:
    """The layer, and each neuron's gain, by which its incoming weights must be multiplied."""
    shape, step_ms = list(node.r.shape), dt * 1000
    gain = np.asarray(node.r, float)
    if isinstance(node, nir.I):
        return simulate.IntegratorNodes(shape=shape), gain * dt
    voltages = {"thresh": _NEVER, "rest": getattr(node, "v_leak", 0), "reset": 0}
    if isinstance(node, SPIKING):
        above = np.nextafter(np.asarray(node.v_threshold, np.float32), _NEVER)
        voltages |= {"thresh": above, "reset": node.v_reset}
    options: dict[str, Any] = {name: _parameter(value) for name, value in voltages.items()}
    if isinstance(node, nir.IF):
        return simulate.VoltageLIFNodes(shape=shape, leak=0.0, **options), gain * dt
    if isinstance(node, nir.LIF | nir.LI):
        loss = _loss(node.tau, dt)
        leak = _parameter(loss / step_ms)
        return simulate.VoltageLIFNodes(shape=shape, leak=leak, **options), gain * loss
    if torch.is_tensor(options["rest"]) or torch.is_tensor(options["reset"]):
        raise ValueError("CurrentLIFNodes has one v_leak and one v_reset; make each uniform")
    loss, i_loss = _loss(node.tau_mem, dt), _loss(node.tau_syn, dt)
    with np.errstate(divide="ignore"):  # BindsNET keeps exp(-dt / tc) a step, which may be 0
        options["tc_decay"] = _parameter(-step_ms / np.log1p(-loss))
        options["tc_i_decay"] = _parameter(-step_ms / np.log1p(-i_loss))
    plain = {name: torch.as_tensor(value).tolist() for name, value in options.items()}
    return nodes.CurrentLIFNodes(shape=shape, refrac=0, **plain), gain * loss * node.w_in * i_loss


def _loss(tau: np.ndarray, dt: float) -> np.ndarray:
    """The share that decays in one step."""
    if not (tau >= dt * (1 - 1e-6)).all() or not np.isfinite(tau).all():
        raise ValueError(
            f"its time constants ({tau.min():g} to {tau.max():g} s) must be finite and no shorter"
            f" than dt={dt:g} s; give the dt that the graph was made for"
        )
    return np.minimum(dt / np.asarray(tau, float), 1)


def _parameter(values: Any) -> float | torch.Tensor:
    """One number if all neurons agree."""
    values = np.array(values, np.float32)
    if not np.isfinite(values).all():
        raise ValueError("a parameter is NaN or infinite; repair the graph")
    return float(values.flat[0]) if (values == values.flat[0]).all() else torch.from_numpy(values)

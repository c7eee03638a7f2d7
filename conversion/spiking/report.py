"""How faithful and how busy a converted network is."""

import copy
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import torch
from bindsnet.network.topology import Conv2dConnection, MaxPool2dConnection
from numpy.typing import ArrayLike
from torch import nn
from torch.nn.grad import conv2d_input

import conversion
from conversion.models import model_choices
from conversion.spiking.policy import Policy
from simulate.display import Parts, Shown, Table
from simulate.pictures import Picture

_SATURATED_SHARE = 0.05


@dataclass
class LayerReport:
    neurons: int
    dead: int
    """Neurons that spiked on no state."""
    saturated: int
    """Neurons that spiked at every step on more than 5% of the states."""
    spikes: float
    """For one decision, on average."""


@dataclass(repr=False)
class ConversionReport(Shown):
    """Means are over the states that it was made from."""

    states: int
    agreement: float
    """The share of states on which the policy makes the model's choice."""
    steps: float
    layers: dict[str, LayerReport]
    """The spiking ones."""
    synaptic_operations: float
    """Additions for one decision: each spike times the synapses that it reaches."""
    multiplications: float
    """For one decision, by values that are not spikes and by fading gains. A held input counts
    once."""
    model_multiplications: int
    """For one decision of the model, with no zero skipped."""

    def _parts(self) -> Parts:
        yield f"Agreement with the model: {self.agreement:.1%} of {self.states:,} states"
        yield (
            f"A decision takes {self.steps:.1f} steps, {self.synaptic_operations:,.0f} synaptic"
            f" operations and {self.multiplications:,.0f} multiplications"
            f" (the dense model: {self.model_multiplications:,})"
        )
        rows = [
            (k, x.neurons, x.dead, x.saturated, f"{x.spikes:.1f}") for k, x in self.layers.items()
        ]
        yield Table(("Layer", "Neurons", "Dead", "Saturated", "Spikes"), rows)

    def plot(self) -> Picture:
        return conversion.plots.conversion_report(self)


def conversion_report(model: nn.Module, policy: Policy, states: ArrayLike) -> ConversionReport:
    """Compare a policy with its model on `states`, best ones that the conversion has not seen.

    Each state meets fresh adaptive thresholds.
    """
    policy, rows = copy.copy(policy), policy.rows(states)
    if not len(rows):
        raise ValueError("give at least one state")
    layers = policy.network.layers
    names = list(layers)
    spiking = [name for name in names if hasattr(layers[name], "thresh")]
    totals: dict[str, Any] = dict.fromkeys(names, 0.0)
    full: dict[str, Any] = dict.fromkeys(spiking, 0)
    actions, steps = [], 0
    for part in np.array_split(rows, -(-len(rows) // 256)):
        decided = policy.decide(part, read=[(name, "count") for name in names])
        actions.append(decided.actions)
        steps += decided.steps.sum()
        for name, counts in zip(names, decided.extra, strict=True):
            if name in spiking:
                full[name] += (counts == decided.steps[:, None]).sum(axis=0)
            if not _carries_spikes(policy, name):
                counts = (counts != 0) * (1 if name == "input" else decided.steps[:, None])
            totals[name] += counts.sum(axis=0, dtype=np.float64) / len(rows)

    operations, dense = {True: 0.0, False: 0.0}, 0
    for (source, _), connection in policy.network.connections.items():
        if not isinstance(connection, MaxPool2dConnection):
            reach = _fan_out(connection)
            operations[_carries_spikes(policy, source)] += float(totals[source] @ reach)
            dense += int(reach.sum())
    for layer in layers.values():  # its gain multiplies the input, and any threshold
        if hasattr(layer, "fade"):
            operations[False] += layer.n * (1 + hasattr(layer, "thresh")) * steps / len(rows)
    by_layer = {
        name: LayerReport(
            layers[name].n,
            dead=int(np.sum(totals[name] == 0)),
            saturated=int(np.sum(full[name] > _SATURATED_SHARE * len(rows))),
            spikes=float(totals[name].sum()),
        )
        for name in spiking
    }
    agreement = float(np.mean(np.concatenate(actions) == model_choices(model, states)))
    work = operations[True], operations[False], dense
    return ConversionReport(len(rows), agreement, float(steps / len(rows)), by_layer, *work)


def _carries_spikes(policy: Policy, name: str) -> bool:
    for (source, target), connection in policy.network.connections.items():
        if target == name and isinstance(connection, MaxPool2dConnection):
            return _carries_spikes(policy, source)
    if name == "input":
        return policy.options.feed == "bernoulli"
    return hasattr(policy.network.layers[name], "thresh")


def _fan_out(connection: Any) -> np.ndarray:
    """How many synapses leave each source neuron."""
    weights, source = connection.w, connection.source
    if isinstance(connection, Conv2dConnection):
        arguments = (
            (1, *source.shape),
            torch.ones_like(weights),
            torch.ones(1, *connection.target.shape),
        )
        return conv2d_input(*arguments, connection.stride, connection.padding).numpy().ravel()
    if weights.is_sparse:
        return np.bincount(weights.coalesce().indices()[0], minlength=source.n)
    return np.full(source.n, prod(connection.target.shape))

"""How faithful and how busy a converted network is."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

import conversion
from conversion.models import AnyModel, Model
from conversion.spiking import work
from conversion.spiking.converter import as_given
from conversion.spiking.fidelity import relative_error
from conversion.spiking.graph import Graph, Layer, side_by_side
from conversion.spiking.policy import Policy
from conversion.spiking.reading import read
from conversion.spiking.silence import random_decisions
from conversion.states import batches, gather
from simulate.display import Parts, Shown, Table
from simulate.pictures import Picture

_SATURATED_SHARE = 0.05
_VALUES_AT_ONCE, _MOST_AT_ONCE = 2**25, 256


@dataclass
class LayerReport:
    neurons: int
    dead: int
    """Neurons that spiked on no state."""
    saturated: int
    """Neurons that spiked at every step on more than 5% of the states."""
    spikes: float
    """For one decision, on average."""
    error: float = np.nan
    """The root mean square of how far its spikes are from the model's activations, over that of
    the activations. It includes the errors of earlier layers."""


@dataclass(repr=False)
class ConversionReport(Shown):
    """Means are over the states that it was made from. Counts are for one decision."""

    states: int
    agreement: float | None
    """The share of states on which the policy makes the model's choice. A regressor has none."""
    steps: float
    layers: dict[str, LayerReport]
    """The spiking ones."""
    synaptic_operations: float
    """Additions: each spike times the synapses that it reaches."""
    multiplications: float
    """By values that are not spikes, and inside fading neurons. A held input counts once."""
    model_multiplications: int
    """Of the model, with no zero skipped. It makes as many additions."""
    error: float | None = None
    """The root mean square of `predict`'s errors, each as a share of that output's standard
    deviation, and before a final softmax. A readout that only chooses has none."""
    error_enters: str | None = None
    """The layer whose error most exceeds that of its sources."""
    random_decisions: int = 0
    """Those in which no output spiked."""
    spikes: float = 0.0

    @property
    def headline(self) -> str:
        if self.agreement is None:
            return f"Error: {self.error:.2%} of the outputs' spread, on {self.states:,} states"
        return f"Agreement with the model: {self.agreement:.1%} of {self.states:,} states"

    def _parts(self) -> Parts:
        yield self.headline
        if self.agreement is not None and self.error is not None:
            yield f"Error: {self.error:.2%} of the outputs' spread"
        yield from random_decisions(self.random_decisions, self.states)
        yield (
            f"A decision takes {self.steps:.1f} steps, {self.spikes:,.0f} spikes,"
            f" {self.synaptic_operations:,.0f} additions and {self.multiplications:,.0f}"
            f" multiplications (the model: {self.model_multiplications:,} of each)"
        )
        rows = [
            (name, x.neurons, x.dead, x.saturated, f"{x.spikes:,.1f}", _percent(x.error))
            for name, x in self.layers.items()
        ]
        yield Table(("Layer", "Neurons", "Dead", "Saturated", "Spikes", "Error"), rows)
        if self.error_enters:
            yield f"The error rises most at {self.error_enters}"

    def plot(self) -> Picture:
        return conversion.plots.conversion_report(self)


def _percent(share: float) -> str:
    return "" if np.isnan(share) else f"{share:.2%}"


@torch.no_grad()
def conversion_report(model: AnyModel, policy: Policy, states: Any) -> ConversionReport:
    """Compare a policy with its model. Each state meets fresh adaptive thresholds.

    Args:
        model: The one that was converted.
        policy: From `convert`, `tune` or a file.
        states: In any form that `convert` takes. Best are ones that the conversion has not seen.
    """
    source, tally = Model(model, states), None
    neurons = sum(layer.n for layer in policy.network.layers.values())
    size = int(np.clip(_VALUES_AT_ONCE // neurons, 1, _MOST_AT_ONCE))
    for batch in batches(states, source.names):
        inputs = gather(dict(zip(source.names, batch, strict=True)), source.names)
        policy.rows(as_given(inputs))  # refuses states of another shape
        tally = tally or _Tally(source, read(source, inputs), copy.copy(policy))
        for part in zip(*(x.split(size) for x in inputs), strict=True):
            tally.add(list(part))
    if tally is None:
        raise ValueError("give at least one state")
    return tally.report()


class _Tally:
    def __init__(self, model: Model, graph: Graph, policy: Policy) -> None:
        self.model, self.graph, self.policy = model, graph, policy
        self.layers = policy.network.layers
        self.spiking = [name for name, layer in self.layers.items() if hasattr(layer, "thresh")]
        self.compared = [
            layer.name
            for layer in graph.hidden
            if layer.name in policy.units and layer.size == self.layers[layer.name].n
        ]
        self.events: dict[str, Any] = dict.fromkeys(self.layers, 0.0)
        self.full: dict[str, Any] = dict.fromkeys(self.spiking, 0)
        self.squares = {name: np.zeros(2) for name in self.compared}
        self.found: list[Tensor] = []
        self.wanted: list[Tensor] = []
        self.count = self.agreed = self.guessed = self.steps = 0

    def add(self, states: list[Tensor]) -> None:
        policy, inputs = self.policy, [port.layer for port in self.policy.inputs]
        read = [(name, "count") for name in self.layers]
        read += [(name, "sent") for name in self.compared if hasattr(self.layers[name], "sent")]
        decided = policy.decide(as_given(states), read=read)
        values, steps = dict(zip(read, decided.extra, strict=True)), decided.steps[:, None]
        for name in self.layers:
            counts = values[name, "count"]
            if name in self.full:
                most = np.minimum(steps, work.live_steps(self.layers[name]))
                self.full[name] += (counts == most).sum(axis=0)
            if not work.carries_spikes(policy, name):
                counts = (counts != 0) * (1 if name in inputs else steps)
            self.events[name] += counts.sum(axis=0, dtype=np.float64)

        def compare(layer: Layer, activations: dict[str, Tensor]) -> Tensor:
            true = layer.activation(layer.drive(activations))
            if (name := layer.name) in self.squares:
                sent = torch.from_numpy(values.get((name, "sent"), values[name, "count"]))
                stood_for = sent.view(-1, *self.layers[name].shape) * policy.units[name]
                errors = stood_for.view(true.shape) - true
                self.squares[name] += float(errors.square().sum()), float(true.square().sum())
            return true

        before_heads = self.graph.walk(states, compare)
        outputs = self.model(states)
        choices = outputs[0].reshape(len(steps), -1).argmax(dim=1).numpy()
        found = policy.in_model_units(decided.values)
        raw = (torch.from_numpy(decided.values) / policy.steps).split(
            [x[0].numel() for x in before_heads], dim=1
        )
        for k, port in enumerate(policy.outputs):
            if port.head.endswith("softmax"):  # which would hide all but the likeliest outputs
                found[k], outputs[k] = raw[k], before_heads[k]
        self.found.append(side_by_side(found))
        self.wanted.append(side_by_side(outputs))
        self.count += len(steps)
        self.agreed += int(np.sum(decided.actions == choices))
        self.guessed += int(decided.guessed.sum())
        self.steps += int(steps.sum())

    def report(self) -> ConversionReport:
        policy, count, steps = self.policy, self.count, self.steps / self.count
        events = {name: total / count for name, total in self.events.items()}
        errors = {name: np.sqrt(x[0] / x[1]) for name, x in self.squares.items() if x[1]}
        layers = {
            name: LayerReport(
                self.layers[name].n,
                dead=int(np.sum(events[name] == 0)),
                saturated=int(np.sum(self.full[name] > _SATURATED_SHARE * count)),
                spikes=float(events[name].sum()),
                error=float(errors.get(name, np.nan)),
            )
            for name in self.spiking
        }
        additions, products = work.synapse_work(policy, events)
        found, wanted = torch.cat(self.found), torch.cat(self.wanted)
        chooses = policy.options.task != "regression" and found.shape[1] > 1
        return ConversionReport(
            count,
            self.agreed / count if chooses else None,
            steps,
            layers,
            additions,
            products + work.neuron_products(policy, steps),
            self.graph.multiplications,
            error=relative_error(found, wanted) if policy.options.readout == "voltage" else None,
            error_enters=self._error_enters(errors),
            random_decisions=self.guessed,
            spikes=sum(layer.spikes for layer in layers.values()),
        )

    def _error_enters(self, errors: dict[str, float]) -> str | None:
        levels, rises = {port.layer: 0.0 for port in self.graph.inputs}, {}
        for layer in self.graph.hidden:
            inherited = max((levels[link.source] for link in layer.links), default=0.0)
            levels[layer.name] = errors.get(layer.name, inherited)
            rises[layer.name] = levels[layer.name] - inherited
        return max(rises, key=rises.__getitem__) if errors else None

"""A short training of the rounded network to do what the model does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from conversion.spiking import fading, rates
from conversion.spiking.blueprint import Blueprint
from conversion.spiking.fidelity import spreads
from conversion.spiking.graph import Graph, Layer, side_by_side
from conversion.spiking.links import Convolution, Dense, Link
from conversion.spiking.options import Options
from conversion.spiking.wiring import as_wired

_UPDATES, _FEWEST_UPDATES, _BATCH, _SMALLEST_BATCH, _RATE = 800, 50, 256, 32, 3e-3
_MULTIPLICATIONS = 1.5e11  # in all forward passes; a large model gets fewer and smaller updates
_NEURON_COST = 300  # the multiplications that take as long as one neuron's step
_LARGE_LAYER = 500_000


class _Computed(Link):
    """Stands for a large first layer's product, which is then needed only once."""

    def __call__(self, x: Tensor) -> Tensor:
        return x


def affordable(blueprint: Blueprint) -> bool:
    """Whether the model is small enough for a short training to be of use."""
    return _affordable_states(blueprint) >= _FEWEST_UPDATES * _SMALLEST_BATCH


def _affordable_states(blueprint: Blueprint) -> float:
    graph, code = blueprint.graph, blueprint.code
    cost = sum(graph.cost(layer) for layer in graph.driven if layer is not _fixed_layer(graph))
    cost += _NEURON_COST * sum(layer.size for layer in graph.driven)
    return _MULTIPLICATIONS / (cost * (1 + min(code.steps, 16) / 3 if code.fades else 1))


def _fixed_layer(graph: Graph) -> Layer | None:
    """A large first layer that alone reads the input. It keeps its weights."""
    first, *later = graph.driven
    if len(graph.inputs) > 1 or any(x.source == "input" for layer in later for x in layer.links):
        return None
    large = any(type(x) is Dense and x.weight.numel() > _LARGE_LAYER for x in first.links)
    return first if large else None


def fine_tune(
    blueprint: Blueprint, states: Sequence[Tensor], wanted: Tensor, options: Options
) -> Blueprint:
    """Adjust weights and biases, and the ceilings of rates, to give the `wanted` outputs.

    A weight of zero stays zero, so a pruned model stays pruned.
    """
    changes, budget = _Changes(blueprint, options), _affordable_states(blueprint)
    batch = int(np.clip(budget / _UPDATES, _SMALLEST_BATCH, _BATCH))
    updates = int(min(_UPDATES, budget / batch, _FEWEST_UPDATES + 40 * len(wanted) / batch))
    states, loss = changes.inputs(states), _loss(wanted, options.task)
    optimiser = torch.optim.Adam(changes.groups(wanted), fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    rng = np.random.default_rng(options.seed)
    with torch.enable_grad():
        for chosen in torch.from_numpy(rng.integers(len(wanted), size=(updates, batch))):
            optimiser.zero_grad()
            outputs = _outputs(changes.for_training(), [x[chosen] for x in states], options)
            loss(outputs, wanted[chosen]).backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        return changes.applied()


def _loss(wanted: Tensor, task: str) -> Callable[[Tensor, Tensor], Tensor]:
    if task != "classification":
        spread = spreads(wanted)
        return lambda found, wanted: ((found - wanted) / spread).square().mean()
    soft = _temperature(wanted)
    return lambda found, wanted: cross_entropy(found / soft, (wanted / soft).softmax(dim=1))


def _temperature(wanted: Tensor) -> float:
    """A quarter of the typical lead of the best output."""
    best_two = wanted.topk(min(2, wanted.shape[1])).values
    return max(float((best_two[:, 0] - best_two[:, -1]).median()) / 4, 1e-9)


def _outputs(blueprint: Blueprint, states: list[Tensor], options: Options) -> Tensor:
    """As the spikes give them, with gradients as if nothing were rounded."""
    sent: dict[str, Tensor] = {}
    if blueprint.code.fades:
        fading.follow(blueprint, states, after=lambda x, train: sent.update({x.name: train.sent}))

    def visit(layer: Layer, values: dict[str, Tensor]) -> Tensor:
        output = layer.activation(layer.drive(values))
        if layer.name in sent:
            return output + (sent[layer.name] - output).detach()
        if layer.activation.rectifies:
            return rates.rounded(output, blueprint.ceilings[layer.name], options)
        return output

    return side_by_side(blueprint.graph.walk(states, visit))


class _Changes:
    """What training adds to a blueprint."""

    def __init__(self, blueprint: Blueprint, options: Options) -> None:
        self.blueprint, self.options = blueprint, options
        graph = blueprint.graph
        self.fixed = _fixed_layer(graph)
        trained = [layer for layer in graph.driven if not layer.pools]
        self.weights = {
            link: torch.zeros_like(link.weight)
            for layer in trained
            for link in layer.links
            if type(link) in (Dense, Convolution) and layer is not self.fixed
        }
        self.biases = {
            layer: layer.spread(torch.zeros(len(layer.by_channel(layer.bias[None]))))
            for layer in (trained if options.biases else ())
        }
        self.log_ceilings = {
            layer.name: torch.zeros_like(blueprint.ceilings[layer.name])
            for layer in graph.hidden
            if layer.activation.name == "relu" and not blueprint.code.fades
        }

    def groups(self, wanted: Tensor) -> list[dict]:
        """For the optimiser: each change, at a rate that suits its size."""
        code = self.blueprint.code

        def size_of_input(layer: Layer) -> float:
            if (ceiling := self.blueprint.ceilings.get(layer.name)) is not None:
                return float(ceiling.median()) * (
                    code.fade**code.steps * 2 if code.fades else 1 / 4
                )
            chooses = self.options.task == "classification"
            return _temperature(wanted) if chooses else float(spreads(wanted).min()) / 10

        sizes = [(x, float(link.weight.square().mean().sqrt())) for link, x in self.weights.items()]
        sizes += [(x, size_of_input(layer) / 2) for layer, x in self.biases.items()]
        sizes += [(x, 5.0) for x in self.log_ceilings.values()]
        return [{"params": [x.requires_grad_()], "lr": _RATE * size} for x, size in sizes]

    def inputs(self, states: Sequence[Tensor]) -> Sequence[Tensor]:
        """What the blueprint `for_training` takes."""
        if not self.fixed:
            return states
        links = self.fixed.links
        (link,) = as_wired(self.blueprint, self.fixed, self.options) if self.options.bits else links
        return [torch.cat([link(part.float()) for part in states[0].split(1024)])]

    def applied(self) -> Blueprint:
        def changed(link: Link) -> Link:
            if link not in self.weights:
                return link
            return link.mapped(lambda weight: weight + self.weights[link] * (weight != 0))

        layers, ceilings = {}, dict(self.blueprint.ceilings)
        for name, layer in self.blueprint.graph.layers.items():
            layers[name] = replace(layer, links=list(map(changed, layer.links)))
            if layer in self.biases:
                layers[name].bias = (layer.bias.view(layer.shape) + self.biases[layer]).flatten()
        for name, change in self.log_ceilings.items():
            ceilings[name] = ceilings[name] * change.exp()
        graph = replace(self.blueprint.graph, layers=layers)
        return replace(self.blueprint, graph=graph, ceilings=ceilings)

    def for_training(self) -> Blueprint:
        blueprint = self.applied()
        layers, fixed = blueprint.graph.layers, self.fixed and self.fixed.name
        for layer in blueprint.graph.driven if self.options.bits else ():
            if layer.name != fixed and not layer.pools:
                with torch.no_grad():
                    wired = as_wired(blueprint, layer, self.options)
                layer.links = list(map(_straight_through, layer.links, wired))
        if fixed:
            layers["input"] = Layer("input", layers[fixed].shape)
            layers[fixed].links = [_Computed("input", torch.empty(0))]
        return blueprint


def _straight_through(link: Link, rounded: Link) -> Link:
    return link.mapped(lambda weight: weight + (rounded.values - weight).detach())

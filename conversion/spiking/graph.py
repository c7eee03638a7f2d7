"""A model as layers of neurons and the links between them, with no trace of how it was written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from conversion.spiking.links import Convolution, Link, MaxPool
from conversion.spiking.ports import Port


@dataclass(frozen=True)
class Activation:
    """The arguments of `SignedFadingNodes` that say what a layer computes."""

    name: str = "linear"
    slope: Any = 1.0
    """One number, or a flat tensor with one for each neuron."""
    low: float = 0.0
    high: float = 0.0

    def __call__(self, x: Tensor) -> Tensor:
        match self.name:
            case "linear":
                return x
            case "clamp":
                return x.clamp(self.low, self.high)
            case "leaky_relu":
                slope = self.slope.view(x.shape[1:]) if torch.is_tensor(self.slope) else self.slope
                return x.relu() + slope * x.clamp(max=0)
            case "elu":
                return functional.elu(x, self.slope)
        return getattr(functional, self.name)(x)

    @property
    def rectifies(self) -> bool:
        return self.name == "relu" or (self.name == "clamp" and self.low == 0)

    @property
    def straight(self) -> bool:
        """Whether it is made of straight lines, and so works in any units."""
        return self.name in ("linear", "relu", "leaky_relu", "clamp")


@dataclass(eq=False)
class Layer:
    name: str
    shape: tuple[int, ...]
    """(channels, height, width) if a convolution or pooling meets it, and otherwise any."""
    links: list[Link] = field(default_factory=list)
    """At most one from each earlier layer. An input has none."""
    bias: Tensor = field(default_factory=lambda: torch.zeros(1))
    """Flat: one for each neuron."""
    activation: Activation = Activation()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def pools(self) -> bool:
        return any(isinstance(link, MaxPool) for link in self.links)

    def drive(self, values: Mapping[str, Tensor]) -> Tensor:
        """What its activation gets when its sources have these values."""
        total = self.bias.view(self.shape)
        for link in self.links:
            total = total + link(values[link.source]).reshape(-1, *self.shape)
        return total

    def by_channel(self, values: Tensor) -> Tensor:
        """(states, *shape) as (channels, the rest). Outside an image each neuron is a channel."""
        channels = self.shape[0] if len(self.shape) == 3 else self.size
        return values.reshape(len(values), channels, -1).transpose(0, 1).flatten(1)

    def spread(self, by_channel: Tensor) -> Tensor:
        """One value for each channel, or for each neuron, in a shape that fits the layer's."""
        per_neuron = by_channel.numel() == self.size
        return by_channel.view(self.shape if per_neuron else (-1, 1, 1))


@dataclass
class Graph:
    layers: dict[str, Layer]
    """Each after its sources."""
    inputs: list[Port]
    outputs: list[Port]
    multiplications: int = 0
    """That the model's own linear and convolutional layers make for one state."""

    @property
    def hidden(self) -> list[Layer]:
        ends = {port.layer for port in (*self.inputs, *self.outputs)}
        return [layer for name, layer in self.layers.items() if name not in ends]

    @property
    def driven(self) -> list[Layer]:
        """All but the inputs."""
        return list(self.layers.values())[len(self.inputs) :]

    @property
    def depth(self) -> int:
        """The hidden layers on the longest path from an input to an output."""
        depths = {port.layer: 0 for port in self.inputs}
        for layer in self.driven:
            depths[layer.name] = 1 + max((depths[x.source] for x in layer.links), default=0)
        return max(depths.values()) - 1

    @property
    def widest(self) -> int:
        return max(layer.size for layer in self.layers.values())

    def cost(self, layer: Layer) -> int:
        """The multiplications that `layer.drive` takes for one state."""
        places = prod(layer.shape[1:])
        return sum(
            link.values.numel() * (places if isinstance(link, Convolution) else 1)
            for link in layer.links
        )

    def walk(self, states: Sequence[Tensor], visit: Callable[[Layer, dict], Any]) -> list[Any]:
        """Call `visit(layer, results so far)` for each layer, and give the outputs' results.

        An input's result is its states. A result is dropped once no later layer needs it.
        """
        results = {
            port.layer: x.float().reshape(-1, *self.layers[port.layer].shape)
            for port, x in zip(self.inputs, states, strict=True)
        }
        last_use = {link.source: layer for layer in self.driven for link in layer.links}
        for layer in self.driven:
            results[layer.name] = visit(layer, results)
            for link in layer.links:
                if last_use[link.source] is layer:
                    del results[link.source]
        return [results[port.layer] for port in self.outputs]

    def __call__(self, states: Sequence[Tensor]) -> Tensor:
        """All outputs side by side, as (states, values), before any final softmax or the like."""
        parts = [
            side_by_side(self.walk(batch, lambda layer, x: layer.activation(layer.drive(x))))
            for batch in self.batches(states)
        ]
        return torch.cat(parts)

    def batches(self, states: Sequence[Tensor]) -> Iterator[tuple[Tensor, ...]]:
        """Few enough states at a time that any layer's values take some megabytes."""
        size = max(1, 2**22 // self.widest)
        return zip(*(x.split(size) for x in states), strict=True)


def side_by_side(outputs: Sequence[Tensor]) -> Tensor:
    return torch.cat([x.reshape(len(x), -1) for x in outputs], dim=1)

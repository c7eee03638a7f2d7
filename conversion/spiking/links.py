"""What joins two layers of a model. Each link becomes one BindsNET connection."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from bindsnet.network import topology
from bindsnet.network.nodes import Nodes
from torch import Tensor
from torch.nn import functional

import simulate


@dataclass(eq=False)
class Link:
    """Its methods take and give values of shape (states, ...)."""

    source: str
    weight: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def scaled(self, before: Tensor, after: Tensor) -> Self:
        """With each source times `before`, and each target times `after`.

        Both have their layer's shape, and are the same throughout each channel.
        """
        raise NotImplementedError

    def peaks(self) -> Tensor:
        """The size of the largest weight into each target, or into each channel of targets."""
        raise NotImplementedError

    def connect(self, source: Nodes, target: Nodes, bias: Tensor | None) -> Any:
        raise NotImplementedError

    @property
    def values(self) -> Tensor:
        return self.weight

    def mapped(self, function: Callable[[Tensor], Tensor]) -> Self:
        """With `function` applied to its weights."""
        return replace(self, weight=function(self.weight))


class Dense(Link):
    """Its weights are (sources, targets)."""

    def __call__(self, x: Tensor) -> Tensor:
        return x.flatten(1) @ self.weight

    def scaled(self, before: Tensor, after: Tensor) -> Self:
        weight = self.weight if (after == 1).all() else self.weight * after.flatten()
        weight = weight if (before == 1).all() else weight * before.reshape(-1, 1)
        return replace(self, weight=weight)

    def peaks(self) -> Tensor:
        return self.weight.abs().amax(dim=0)

    def connect(self, source: Nodes, target: Nodes, bias: Tensor | None) -> Any:
        return topology.Connection(source, target, w=self.weight.contiguous(), b=bias)


class Sparse(Dense):
    """A fixed linear map, such as a mean or a change of order."""

    @property
    def values(self) -> Tensor:
        return self.weight.values()

    def mapped(self, function: Callable[[Tensor], Tensor]) -> Self:
        places, shape = self.weight.indices(), self.weight.shape
        return replace(self, weight=sparse_matrix(places, function(self.values), shape))

    def scaled(self, before: Tensor, after: Tensor) -> Self:
        sources, targets = self.weight.indices()
        return self.mapped(lambda x: x * before.flatten()[sources] * after.flatten()[targets])

    def peaks(self) -> Tensor:
        blank, targets = torch.zeros(self.weight.shape[1]), self.weight.indices()[1]
        return blank.scatter_reduce(0, targets, self.values.abs(), "amax")

    def connect(self, source: Nodes, target: Nodes, bias: Tensor | None) -> Any:
        return topology.SparseConnection(source, target, w=self.weight, b=bias)


@dataclass(eq=False)
class Convolution(Link):
    """Its weights are (targets, sources / groups, height, width). A 1-d one has a height of 1."""

    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (0, 0)
    dilation: tuple[int, int] = (1, 1)
    groups: int = 1

    def __call__(self, x: Tensor) -> Tensor:
        geometry = self.stride, self.padding, self.dilation, self.groups
        return functional.conv2d(x, self.weight, None, *geometry)

    def scaled(self, before: Tensor, after: Tensor) -> Self:
        each = len(self.weight) // self.groups
        by_source = before[:, 0, 0].reshape(self.groups, -1).repeat_interleave(each, dim=0)
        return self.mapped(lambda x: x * (by_source * after[:, :1, 0])[..., None, None])

    def peaks(self) -> Tensor:
        return self.weight.abs().flatten(1).amax(dim=1)

    def connect(self, source: Nodes, target: Nodes, bias: Tensor | None) -> Any:
        weight = self.weight.contiguous()
        by_channel = None if bias is None else bias.view(len(weight), -1)[:, 0].clone()
        geometry: dict[str, Any] = {"stride": self.stride, "padding": self.padding}
        if self.groups > 1 or self.dilation != (1, 1) or source.shape[1] == 1:
            geometry |= {"dilation": self.dilation, "groups": self.groups}
            return simulate.ConvConnection(source, target, weight, by_channel, **geometry)
        geometry["b"] = torch.zeros(len(weight)) if by_channel is None else by_channel
        size = tuple(weight.shape[2:])
        return topology.Conv2dConnection(source, target, size, w=weight, **geometry)


@dataclass(eq=False)
class MaxPool(Link):
    """The only link into its layer. It has no weights."""

    weight: Tensor = field(default_factory=lambda: torch.empty(0))
    geometry: dict[str, Any] = field(default_factory=dict)

    def __call__(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, **self.geometry)

    def connect(self, source: Nodes, target: Nodes, bias: Tensor | None) -> Any:
        # Earlier spikes are worth more than the present one, so their count grows.
        decay = 1 - 1 / float(getattr(target, "fade", 1))
        return simulate.CountMaxPool2dConnection(source, target, decay=decay, **self.geometry)


def sparse_matrix(places: Tensor, values: Tensor, shape: Any) -> Tensor:
    return torch.sparse_coo_tensor(places, values, shape, check_invariants=False).coalesce()

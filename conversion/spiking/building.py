"""Stages, and how hard to drive each, to a BindsNET network."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.network import Network
from bindsnet.network.nodes import Input, Nodes
from torch import Tensor

import simulate
from conversion.spiking.coding import Code
from conversion.spiking.options import Options
from conversion.spiking.stages import Stage

GAP = 13.0
"""From rest to the threshold of the report's neurons, in mV."""


class Blueprint(NamedTuple):
    input_shape: tuple[int, ...]
    stages: list[Stage]
    ceilings: list[Tensor | None]
    """For each spiking stage, the activation at which a neuron fires at every step: one number,
    one for each neuron, or one for each channel as (channels, 1, 1). None for the others."""

    @property
    def names(self) -> list[str]:
        """Of each stage's layer."""
        return [*(f"hidden{k}" for k in range(1, len(self.stages))), "output"]


def wiring(blueprint: Blueprint, options: Options) -> Iterator[tuple[Tensor, Tensor]]:
    """Each connection's weights and bias."""
    worth = torch.ones(blueprint.input_shape)  # the activation that a spike at every step means
    code = Code.of(options)
    for stage, ceiling in zip(blueprint.stages, blueprint.ceilings, strict=True):
        if stage.kind == "max":
            worth = worth[:, :1, :1].expand(stage.shape)
            yield stage.weight, stage.bias
            continue
        # IF neurons take the ceiling as their threshold. The report's have theirs fixed.
        gain = torch.ones(()) if ceiling is None or options.subtracts else GAP / ceiling
        if stage is blueprint.stages[-1]:  # its voltage ends at steps x the model's output
            gain = gain * (code.steps / code.total)
        yield stage.scaled(worth, gain.expand(stage.shape), options.biases)
        worth = (torch.ones(()) if ceiling is None else ceiling).expand(stage.shape)


def build(blueprint: Blueprint, options: Options) -> Network:
    network, names = Network(learning=False), blueprint.names
    network.add_layer(Input(shape=blueprint.input_shape), "input")
    seeds = np.random.default_rng(options.seed).integers(2**62, size=len(names)).tolist()
    for name, stage, ceiling, seed in zip(names, *blueprint[1:], seeds, strict=True):
        network.add_layer(_layer(stage.shape, ceiling, name == "output", options, seed), name)
    ends = pairwise(network.layers)
    for stage, (source, target), values in zip(
        blueprint.stages, ends, wiring(blueprint, options), strict=True
    ):
        connection = stage.connect(network.layers[source], network.layers[target], *values)
        network.add_connection(connection, source, target)
    return network


def _layer(
    shape: tuple[int, ...], ceiling: Tensor | None, last: bool, options: Options, seed: int
) -> Nodes:
    code = Code.of(options)
    if ceiling is None:
        if last and code.fade < 1:
            return simulate.FadingIntegratorNodes(shape=shape, fade=code.fade)
        return simulate.IntegratorNodes(shape=shape) if last else PassThroughNodes(shape=shape)
    if options.subtracts:
        thresholds = ceiling.expand(shape) if ceiling.ndim else ceiling
        if code.fade < 1:
            start = thresholds * code.start
            return simulate.FadingIFNodes(
                shape=shape, thresh=thresholds, fade=code.fade, start=start
            )
        return simulate.SubtractiveIFNodes(shape=shape, thresh=thresholds)
    adaptive = options.neuron.startswith("adaptive") and not last
    common: dict[str, Any] = {"shape": shape, "adaptive": adaptive}
    if options.has_beta:
        return simulate.ExponentialEscapeNodes(beta=options.beta, seed=seed, **common)
    if options.neuron.endswith("linear-escape"):
        return simulate.LinearEscapeNodes(seed=seed, **common)
    return simulate.VoltageLIFNodes(**common)

"""A blueprint to a BindsNET network."""

from typing import Any

import numpy as np
import torch
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.network import Network
from bindsnet.network.nodes import Input, Nodes
from torch import Tensor

import simulate
from conversion.spiking.blueprint import Blueprint
from conversion.spiking.graph import Layer
from conversion.spiking.links import Convolution, Dense
from conversion.spiking.options import Options
from conversion.spiking.wiring import GAP, wire

BIAS_LAYER = "bias"
_NIR_LEAK = 2**-12  # next to none, but snnTorch misreads a neuron that has none


def build(blueprint: Blueprint, options: Options) -> tuple[Network, dict[str, Tensor]]:
    """With, for each hidden layer, the activation that a unit of `sent` or a spike stands for."""
    graph, code = blueprint.graph, blueprint.code
    if options.method == "report" and options.counts_spikes:
        network = Network(learning=False)  # its neurons leak, and it may run on and on
    else:
        network = simulate.DecisionNetwork(options.steps, learning=False)
    for port in graph.inputs:
        network.add_layer(Input(shape=graph.layers[port.layer].shape), port.layer)
    seeds = np.random.default_rng(options.seed).integers(2**62, size=len(graph.driven)).tolist()
    units, hidden = {}, set(graph.hidden)
    for layer, seed in zip(graph.driven, seeds, strict=True):
        gain, links = wire(blueprint, layer, options)
        bias = layer.bias.view(layer.shape) * gain
        if code.fades:
            nodes = _fading_nodes(blueprint, layer, gain, bias)
            carrier = None
        else:
            nodes = _rate_nodes(blueprint, layer, gain, options, seed)
            carrier = _carrier(network, layer, links, bias)
        network.add_layer(nodes, layer.name)
        for link in links:
            carried = bias.flatten() if link is carrier else None
            connection = link.connect(network.layers[link.source], nodes, carried)
            network.add_connection(connection, link.source, layer.name)
        if layer in hidden and layer.name in blueprint.ceilings:
            unit = 1 / gain if code.fades else blueprint.worth(layer) / code.steps
            units[layer.name] = layer.spread(layer.by_channel(unit[None])[:, 0].clone())
    return network, units


def _fading_nodes(blueprint: Blueprint, layer: Layer, gain: Tensor, bias: Tensor) -> Nodes:
    code, activation = blueprint.code, layer.activation
    common: dict[str, Any] = {"shape": layer.shape, "fade": code.fade, "start": _compact(bias)}
    if layer.name not in blueprint.ceilings:
        return simulate.FadingIntegratorNodes(**common)
    slope = activation.slope
    return simulate.SignedFadingNodes(
        thresh=_compact(blueprint.ceilings[layer.name] * gain),
        steps=blueprint.stops[layer.name],
        margin=code.margin,
        held=blueprint.is_held(layer),
        activation=activation.name,
        slope=_compact(slope.view(layer.shape)) if torch.is_tensor(slope) else slope,
        low=_compact(activation.low * gain),
        high=_compact(activation.high * gain),
        **common,
    )


def _rate_nodes(
    blueprint: Blueprint, layer: Layer, gain: Tensor, options: Options, seed: int
) -> Nodes:
    shape, last = layer.shape, layer not in blueprint.graph.hidden
    if layer.name not in blueprint.ceilings:
        return simulate.IntegratorNodes(shape=shape) if last else PassThroughNodes(shape=shape)
    if options.neuron == "if":
        thresh = _compact(blueprint.ceilings[layer.name] * gain)
        return simulate.SubtractiveIFNodes(shape=shape, thresh=thresh)
    if options.neuron == "nir":
        return simulate.VoltageLIFNodes(
            shape=shape, thresh=GAP, leak=_NIR_LEAK, rest=0.0, reset=0.0
        )
    adaptive = options.neuron.startswith("adaptive") and not last
    common: dict[str, Any] = {"shape": shape, "adaptive": adaptive}
    if options.has_beta:
        return simulate.ExponentialEscapeNodes(beta=options.beta, seed=seed, **common)
    if options.neuron.endswith("linear-escape"):
        return simulate.LinearEscapeNodes(seed=seed, **common)
    return simulate.VoltageLIFNodes(**common)


def _carrier(network: Network, layer: Layer, links: list, bias: Tensor) -> Any:
    """The link that adds the bias at every step. If none can, one is added to `links`."""
    if not bias.any():
        return None
    even = len(layer.shape) == 3 and torch.allclose(bias, bias[:, :1, :1], atol=1e-7)
    for link in links:
        if isinstance(link, Dense) or (isinstance(link, Convolution) and even):
            return link
    if BIAS_LAYER not in network.layers:  # one neuron that spikes at every step
        network.add_layer(simulate.SubtractiveIFNodes(1, thresh=0.0), BIAS_LAYER)
    links.append(Dense(BIAS_LAYER, bias.reshape(1, -1)))
    return None


def _compact(values: Tensor) -> Tensor:
    """One number if all neurons agree."""
    first = values.flatten()[0]
    return first if (values == first).all() else values.contiguous()

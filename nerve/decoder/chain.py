"""The decoder's network: an input and a chain of dense spiking layers."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from bindsnet.network import Network
from bindsnet.network.nodes import Input, Nodes
from bindsnet.network.topology import Connection

import simulate
from simulate.display import Parts

NEURONS: dict[str, Callable[..., Nodes]] = {
    "algorithm1": simulate.SimplifiedLIFNodes,
    "lif": simulate.VoltageLIFNodes,
    "adaptive": simulate.AdaptiveThresholdNodes,
    "linear-escape": simulate.LinearEscapeNodes,
    "exponential-escape": simulate.ExponentialEscapeNodes,
}


def chain(layers: Sequence[Nodes], parameters: Sequence[np.ndarray]) -> Network:
    """Layers "input", "hidden1"... and "output", joined by each pair of weights and biases."""
    network = Network(learning=False)
    names = ["input", *(f"hidden{k}" for k in range(1, len(layers))), "output"]
    for name, layer in zip(names, [Input(len(parameters[0])), *layers], strict=True):
        network.add_layer(layer, name)
    for k, ends in enumerate(pairwise(names)):
        w, b = (
            torch.tensor(values, dtype=torch.float32) for values in parameters[2 * k : 2 * k + 2]
        )
        source, target = (network.layers[name] for name in ends)
        network.add_connection(Connection(source, target, w=w.contiguous(), b=b), *ends)
    return network


def outline(network: Network, classes: np.ndarray, preprocessing: dict[str, Any] | None) -> Parts:
    """What a decoder and a chip both show of themselves."""
    sizes = "-".join(str(layer.n) for layer in network.layers.values())
    total = sum(w.numel() for w in parameters_of(network)[::2])
    yield f"Layers {sizes}; {nonzero_weights(network):,} of {total:,} weights are not zero"
    yield "Classes: " + textwrap.shorten(", ".join(map(str, classes)), 200)
    if (preprocessing or {}).get("simulated"):
        yield "Trained on simulated data"


def parameters_of(network: Network) -> list[torch.Tensor]:
    """Each connection's `w`, as (sources, targets), and then its `b`: the tensors themselves."""
    return [values for link in network.connections.values() for values in (link.w, link.b)]


def nonzero_weights(network: Network) -> int:
    return sum(int(w.count_nonzero()) for w in parameters_of(network)[::2])


def spike_counts(network: Network, windows: np.ndarray) -> np.ndarray:
    """The output layer's spikes for each window of (windows, time, channels)."""
    # Every window meets the same noise, so its label does not depend on the windows beside it.
    steps, is_held = windows.shape[1], windows.strides[1] == 0
    inputs = (windows[:, :1] if is_held else windows).transpose(1, 0, 2)
    return simulate.respond(network, inputs, steps, [("output", "count")], keys=(0, 0)).values[0]

"""The arithmetic that a converted network does."""

from typing import Any

import numpy as np
import torch
from bindsnet.network.nodes import Nodes
from bindsnet.network.topology import Connection, MaxPool2dConnection
from torch.nn.grad import conv2d_input

from conversion.spiking.policy import Policy

_CURVE_PRODUCTS = {"leaky_relu": 1, "hardswish": 2, "elu": 13, "silu": 14, "tanh": 15, "gelu": 17}


def synapse_work(policy: Policy, events: dict[str, np.ndarray]) -> tuple[float, float]:
    """The additions that spikes cause, and the products that other values do.

    `events` has how often each neuron's output is not zero. A weight of zero is no synapse.
    """
    work = {True: 0.0, False: 0.0}
    for (source, _), connection in policy.network.connections.items():
        if not isinstance(connection, MaxPool2dConnection):
            work[carries_spikes(policy, source)] += float(events[source] @ _fan_out(connection))
    return work[True], work[False]


def neuron_products(policy: Policy, steps: float) -> float:
    """Those of fading: each step's gain, and any curve in an activation."""
    total = 0.0
    for layer in policy.network.layers.values():
        if hasattr(layer, "sent"):  # its gain scales its threshold, its spike and its input
            curve = sum(count for name, count in _CURVE_PRODUCTS.items() if getattr(layer, name))
            live = min(steps, live_steps(layer))
            total += layer.n * (2 * live + (curve if layer.held else (1 + curve) * live))
        elif hasattr(layer, "fade"):
            total += layer.n * steps * (2 if hasattr(layer, "thresh") else 1)
    for connection in policy.network.connections.values():
        if isinstance(connection, MaxPool2dConnection) and connection.decay:
            total += connection.source.n * steps
    return total


def live_steps(layer: Nodes) -> float:
    """The most steps at which it can spike."""
    return int(layer.least.log() / layer.fade.log()) + 1 if hasattr(layer, "least") else np.inf


def carries_spikes(policy: Policy, name: str) -> bool:
    if hasattr(policy.network.layers[name], "thresh"):
        return True
    for (source, target), connection in policy.network.connections.items():
        if target == name and isinstance(connection, MaxPool2dConnection):
            return carries_spikes(policy, source)
    return name == "input" and policy.options.feed == "bernoulli"


def _fan_out(connection: Any) -> np.ndarray:
    """How many synapses leave each source neuron."""
    weights, source = connection.w, connection.source
    if weights.is_sparse:
        entries = weights.coalesce()
        return np.bincount(entries.indices()[0, entries.values() != 0], minlength=source.n)
    if isinstance(connection, Connection):
        return weights.count_nonzero(dim=1).numpy()
    geometry = connection.stride, connection.padding, connection.dilation
    targets, groups = torch.ones(1, *connection.target.shape), getattr(connection, "groups", 1)
    reach = conv2d_input((1, *source.shape), (weights != 0).float(), targets, *geometry, groups)
    return reach.numpy().ravel()

"""The check that the tensors of a network's parts fit its layers and one another."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from bindsnet.network import Network, nodes, topology

from simulate.connections import ConvConnection, DelayedConnection
from simulate.exchange.attributes import state_of
from simulate.exchange.parts import naming

_CONVOLUTIONS = (
    *(topology.Conv1dConnection, topology.Conv2dConnection, topology.Conv3dConnection),
    ConvConnection,
)
_LOCAL = (topology.LocalConnection1D, topology.LocalConnection2D, topology.LocalConnection3D)
_POOLINGS = (
    topology.MaxPool1dConnection,
    topology.MaxPool2dConnection,
    topology.MaxPoo3dConnection,
)


def check_shapes(network: Network) -> None:
    for name, layer in network.layers.items():
        with naming(f"layer {name!r}"):
            _check_layer(layer)
    for key, connection in network.connections.items():
        with naming(f"connection {key!r}"):
            _check_connection(connection)


def _check_layer(layer: nodes.Nodes) -> None:
    if layer.n != math.prod(layer.shape):
        raise ValueError(f"it has {layer.n} neurons, but the shape {tuple(layer.shape)}")
    whole = (layer.batch_size, *layer.shape)
    others = {"S": (layer.n, layer.n), "sample": whole[:1], "clock": whole[:1]}
    if isinstance(layer, nodes.CSRMNodes):
        window = (layer.batch_size, int(layer.ref_window_size), *layer.shape)
        others |= {"last_spikes": window, "resKernel": (None,), "refKernel": (None,)}
    is_known = type(layer).__module__.startswith(("bindsnet.", "simulate."))
    for name, tensor in layer.named_buffers(recurse=False):
        if name in others:
            _check_equal(name, tensor, others[name])
        elif name in ("s", "v") and tensor.numel() == math.prod(whole):
            continue  # a layer that passes its input on keeps that input's shape
        elif name in state_of(layer) and tensor.ndim == len(whole):
            _check_equal(name, tensor, whole)
        elif is_known or name in state_of(layer):
            _check_spreads(name, tensor, whole)


def _check_connection(connection: Any) -> None:
    source, target = connection.source, connection.target
    for feature in getattr(connection, "pipeline", ()):
        value = feature.value
        batch = value.shape[:-2] if torch.is_tensor(value) else ()
        _check_spreads(feature.name, value, (*batch, source.n, target.n))
        _check_rule(feature.learning_rule, value)
    if isinstance(connection, topology.Connection | topology.LocalConnection):
        _check_equal("w", connection.w, (source.n, target.n))
        _check_spreads("b", connection.b, (source.batch_size, target.n))
    elif isinstance(connection, _CONVOLUTIONS):
        kernel = getattr(connection, "kernel_size", connection.w.shape[2:])
        channels = target.shape[0], source.shape[0] // getattr(connection, "groups", 1)
        _check_equal("w", connection.w, (*channels, *np.atleast_1d(kernel).tolist()))
        _check_equal("b", connection.b, channels[:1])
        _check_windows(connection, kernel, target.shape[0])
    elif isinstance(connection, _LOCAL):
        _check_equal(
            "w", connection.w, (source.shape[0], target.n, np.prod(connection.kernel_size))
        )
        _check_windows(connection, connection.kernel_size, connection.n_filters)
    elif isinstance(connection, _POOLINGS):
        _check_windows(connection, connection.kernel_size, source.shape[0])
        if connection.firing_rates.numel():
            _check_equal("firing_rates", connection.firing_rates, (None, *source.shape))
    elif isinstance(connection, topology.MeanFieldConnection):
        _check_spreads("w", connection.w, (target.batch_size, *target.shape))
    if torch.is_tensor(w := getattr(connection, "w", None)):
        for name in ("wmin", "wmax", "Dales_rule", "mask"):
            _check_spreads(name, getattr(connection, name, None), w.shape)
        _check_rule(connection.update_rule, w)
    if isinstance(connection, DelayedConnection):
        _check_delays(connection)


def _check_delays(connection: DelayedConnection) -> None:
    w = connection.w
    _check_spreads("delay", connection.delay, w._values().shape if w.is_sparse else w.shape)
    if connection.pending.numel():
        _check_equal("pending", connection.pending, (None, None, None, connection.target.n))


def _check_windows(connection: Any, kernel: Any, channels: int) -> None:
    kernel, stride = np.array(kernel), np.array(connection.stride)
    padding = np.array(getattr(connection, "padding", 0))
    reach = np.array(getattr(connection, "dilation", 1)) * (kernel - 1) + 1
    if (stride < 1).any():
        raise ValueError(f"its stride is {connection.stride}")
    sides = (np.array(connection.source.shape[1:]) + 2 * padding - reach) // stride + 1
    if channels * sides.prod() != connection.target.n:
        made = (channels, *sides.tolist())
        raise ValueError(f"it gives the shape {made}, not {tuple(connection.target.shape)}")


def _check_rule(rule: Any, weights: Any) -> None:
    """Its state for each synapse may also have an axis for the batch or for an average."""
    if torch.is_tensor(nu := getattr(rule, "nu", None)):
        _check_equal("nu", nu, (2, *nu.shape[1:]))
        _check_spreads("nu", nu[0], np.shape(weights))
    for name, state in vars(rule).items():
        if name.startswith(("eligibility", "average_buffer")) and torch.is_tensor(state):
            sizes = weights.numel(), weights._nnz() if weights.is_sparse else weights.numel()
            if all(size and state.numel() % size for size in sizes):
                raise ValueError(f"its {name!r} has shape {tuple(state.shape)}, unlike its weights")


def _check_equal(name: str, tensor: torch.Tensor | None, shape: Sequence[Any]) -> None:
    """An extent of None stands for any."""
    if tensor is None:
        return
    pairs = zip(tensor.shape, shape, strict=False)
    if tensor.ndim != len(shape) or any(wanted not in (None, n) for n, wanted in pairs):
        expected = ", ".join("n" if n is None else str(n) for n in shape)
        raise ValueError(f"its {name!r} has shape {tuple(tensor.shape)}, not ({expected})")


def _check_spreads(name: str, value: Any, shape: Sequence[int]) -> None:
    found = np.shape(value)
    pairs = zip(found[::-1], shape[::-1], strict=False)
    if len(found) > len(shape) or any(n not in (1, wanted) for n, wanted in pairs):
        raise ValueError(
            f"its {name!r} has shape {tuple(found)}, which does not fit {tuple(shape)}"
        )

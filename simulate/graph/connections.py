"""Reads a connection, but for a pipeline of features."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import torch
from bindsnet.network import topology
from bindsnet.network.nodes import CSRMNodes

from simulate.connections import ConvConnection, CountMaxPool2dConnection, DelayedConnection
from simulate.graph.attributes import Attributes, broadcasts, zeros_at_first
from simulate.graph.code import author
from simulate.graph.learning import read_learning
from simulate.graph.parts import (
    Connection,
    Convolution,
    Dense,
    Filter,
    Key,
    Local,
    MeanField,
    Pooling,
    Run,
    Sparse,
    Unknown,
)
from simulate.graph.pipelines import read_pipeline
from simulate.graph.watch import Watch
from simulate.graph.windows import Window
from simulate.neurons.conductance import ConductanceLIFNodes

_MOST_PENDING = 2**31


def read_connection(watch: Watch, connection: Connection, key: Key, run: Run | None) -> None:
    """Fill in a connection whose source and target are set. Without a run it does not learn."""
    own, kind = Attributes(watch, connection.part), author(watch, connection.part, "compute")
    if 0 in (connection.source.size, connection.target.size):
        raise Unknown("one of its layers has no neurons")
    if isinstance(connection.target.part, CSRMNodes):
        _read_filter(own, connection, kind)
    if kind is topology.MulticompartmentConnection:
        return read_pipeline(own, connection, key, run)
    if kind not in _READERS:
        raise Unknown(f"the compute of {kind.__name__} is not known")
    _READERS[kind](own, connection)
    if run is not None:
        read_learning(own, connection, key, run)
        connection.normalize = _normalizer(own)
    return None


def _dense(own: Attributes, connection: Connection) -> None:
    weights = own.floats("w", (connection.source.size, connection.target.size))
    connection.synapses = (
        Sparse(_in_range(own.watch, weights)) if weights.is_sparse else Dense(weights)
    )
    if own.get("b") is not None:
        connection.bias = own.floats("b")
        if not broadcasts(connection.bias.shape, (connection.target.size,)):
            raise Unknown(f"its bias has shape {tuple(connection.bias.shape)}")


def _in_range(watch: Watch, weights: torch.Tensor) -> torch.Tensor:
    """torch does not check a sparse tensor's indices, and neither would a kernel."""
    if weights.sparse_dim() != 2:
        raise Unknown("its weights are sparse along one axis only")
    indices = watch.content(weights._indices())
    for row, size, end in zip(indices, weights.shape, ("source", "target"), strict=True):
        for index in row.aminmax() if len(row) else ():
            if not 0 <= index < size:
                raise IndexError(f"its sparse weights name {end} {int(index)}, of {size} neurons")
    return weights


def _delayed(own: Attributes, connection: Connection) -> None:
    part, target = own.owner, connection.target
    for method in ("most_delay_steps", "fit_pending"):
        author(own.watch, part, method)
    weights = own.floats("w", (connection.source.size, target.size))
    if weights.is_sparse:
        _in_range(own.watch, weights)
    delays, dt = own.watch.content(own.floats("delay")), own.scalar("dt")
    if delays.shape not in ((), (weights._nnz(),) if weights.is_sparse else weights.shape):
        raise Unknown(f"its delay has shape {tuple(delays.shape)}")
    slots = max(part.most_delay_steps() + 1, own.owner.pending.shape[1])
    splits = isinstance(target.part, ConductanceLIFNodes)
    shape = slots, 1 + splits, target.size
    if prod(shape) >= _MOST_PENDING:
        raise Unknown("its delays are too long for so many targets")
    inhibition = None
    if splits:
        inhibition = target.state.get("inhibition")
        inhibition = inhibition or Attributes(own.watch, target.part).variable(
            "inhibition", target.shape
        )
    pending = own.variable("pending", shape, mend=lambda _, shape: part.fit_pending(*shape[:2]))
    connection.synapses = Sparse(weights, delays, dt, pending, inhibition)


def _window(own: Attributes, connection: Connection, kernel: Any, dimensions: int) -> Window:
    plane = connection.source.shape[1:]
    if len(plane) != dimensions or len(kernel) != dimensions:
        raise Unknown(f"its source or its kernel does not have {dimensions} dimensions")
    if isinstance(own.owner, _LOCAL):
        padding, dilation = (0,) * dimensions, (1,) * dimensions
    else:
        padding, dilation = own.sizes("padding", dimensions), own.sizes("dilation", dimensions)
    window = Window(plane, tuple(kernel), own.sizes("stride", dimensions), padding, dilation)
    if min(*kernel, *window.stride, *dilation) < 1 or min(padding) < 0 or min(window.output) < 1:
        raise Unknown(f"its window does not fit its source: {window}")
    return window


def _check_output(connection: Connection, shape: tuple[int, ...]) -> None:
    if shape != connection.target.shape:
        raise Unknown(f"its output has shape {shape}, not its target's {connection.target.shape}")


def _convolution(own: Attributes, connection: Connection, dimensions: int | None = None) -> None:
    weights = own.floats("w")
    window = _window(own, connection, weights.shape[2:], dimensions or max(1, weights.ndim - 2))
    groups = 1 if dimensions else own.sizes("groups", 1)[0]
    filters, channels = weights.shape[:2]
    if weights.is_sparse or channels * groups != connection.source.shape[0] or filters % groups:
        raise Unknown(f"its weights of shape {tuple(weights.shape)} do not fit its source")
    _check_output(connection, (filters, *window.output))
    connection.synapses = Convolution(weights, window, groups)
    if own.get("b") is not None:
        bias = own.floats("b")
        if bias.shape != (filters,):
            raise Unknown(f"its bias has shape {tuple(bias.shape)}")
        connection.bias = bias.reshape(filters, *[1] * len(window.plane))


def _local(own: Attributes, connection: Connection, dimensions: int) -> None:
    window = _window(own, connection, own.sizes("kernel_size", dimensions), dimensions)
    shape = connection.source.shape[0], connection.target.size, prod(window.kernel)
    weights = own.floats("w", shape)
    if weights.is_sparse or own.sizes("n_filters", 1)[0] * prod(window.output) != shape[1]:
        raise Unknown("its filters do not fit its target")
    connection.synapses = Local(weights, window)


def _pooling(
    own: Attributes, connection: Connection, dimensions: int, by_count: bool = False
) -> None:
    window = _window(own, connection, own.sizes("kernel_size", dimensions), dimensions)
    _check_output(connection, (connection.source.shape[0], *window.output))
    if any(2 * pad > size for pad, size in zip(window.padding, window.kernel, strict=True)):
        raise Unknown("its padding is more than half of its kernel")
    mend = partial(_rates, by_count)
    rates = own.variable("firing_rates", connection.source.shape, mend=mend)
    connection.synapses = Pooling(window, rates, own.scalar("decay"), by_count)


def _rates(by_count: bool, held: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """BindsNET does not resize them with the batch."""
    return torch.zeros(shape) if held.shape != shape and (by_count or not held.any()) else held


def _mean_field(own: Attributes, connection: Connection) -> None:
    weights = own.floats("w")
    if weights.is_sparse or not broadcasts(weights.shape, connection.target.shape):
        raise Unknown(f"its weights have shape {tuple(weights.shape)}")
    connection.synapses = MeanField(weights)


def _read_filter(own: Attributes, connection: Connection, kind: type) -> None:
    """`CSRMNodes` weigh a window of inputs, which is the input from a weighed window of spikes."""
    if {kind, author(own.watch, own.owner, "compute_window")} != {topology.Connection}:
        raise Unknown("its target is a CSRMNodes layer, and it is not a plain Connection")
    target = Attributes(own.watch, connection.target.part)
    kernel = own.watch.content(target.floats("resKernel", (int(target.scalar("res_window_size")),)))
    history = own.variable("s_w", (len(kernel), connection.source.size), mend=zeros_at_first)
    connection.filter, connection.bias_gain = Filter(history, kernel), float(kernel.sum())


def _normalizer(own: Attributes) -> Callable[[], None] | None:
    try:
        kind = author(own.watch, own.owner, "normalize")
    except Unknown:
        return lambda: own.owner.normalize()
    if own.get("norm") is None:
        return None
    if kind in _NORMALIZED_BY_KERNEL and own.get("w").is_contiguous():
        return partial(_normalize_kernels, own.owner)
    return own.owner.normalize


def _normalize_kernels(part: Any) -> None:
    """As BindsNET does in a Python loop, which can take longer than the run."""
    kernels = part.w.view(part.w.shape[0] * part.w.shape[1], -1)
    kernels *= part.norm / kernels.sum(dim=1, keepdim=True)


_LOCAL = topology.LocalConnection1D, topology.LocalConnection2D, topology.LocalConnection3D
_CONVOLUTIONS = topology.Conv1dConnection, topology.Conv2dConnection, topology.Conv3dConnection
_POOLS = topology.MaxPool1dConnection, topology.MaxPool2dConnection, topology.MaxPoo3dConnection
_NORMALIZED_BY_KERNEL = _LOCAL + _CONVOLUTIONS
_READERS: dict[type, Any] = {
    topology.Connection: _dense,
    topology.LocalConnection: _dense,
    topology.MeanFieldConnection: _mean_field,
    DelayedConnection: _delayed,
    ConvConnection: _convolution,
    CountMaxPool2dConnection: partial(_pooling, dimensions=2, by_count=True),
} | {
    kind: partial(reader, dimensions=dimensions)
    for reader, kinds in [(_local, _LOCAL), (_convolution, _CONVOLUTIONS), (_pooling, _POOLS)]
    for dimensions, kind in enumerate(kinds, start=1)
}
"""By the class that wrote `compute`."""

"""A NIR graph as a network."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import nir
import numpy as np
import torch
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.network import Network
from bindsnet.network.nodes import Input, Nodes
from bindsnet.network.topology import Connection, Conv2dConnection, SparseConnection
from scipy import sparse

from simulate.connections import ConvConnection
from simulate.exchange.nir.linear import affine_map
from simulate.exchange.nir.neurons import READOUTS, SPIKING, to_layer
from simulate.exchange.nir.timing import check_step, signal_order
from simulate.exchange.nir.windows import CONVOLUTIONS, geometry, settle_shapes
from simulate.exchange.one_step import OneStepNetwork
from simulate.exchange.parts import naming

_SPARSE_BELOW, _SPARSE_FROM = 0.1, 2**16
"""The share of weights that are not zero, and their count with the zeros."""


def from_nir(graph: nir.NIRGraph | str | Path, *, dt: float | None = None) -> Network:
    """A network with a layer for each input and neuron node of a graph or file.

    Args:
        graph: A `nir.NIRGraph`, or the path of any simulator's NIR file.
        dt: The step that the graph was made for (s); snnTorch's is 1e-4. It may be left out only
            for a graph from `to_nir`, which knows its own.

    Raises:
        ValueError: If a node has no counterpart here. Nothing is approximated.
    """
    graph = _checked(graph)
    dt = graph.metadata.get("dt") if dt is None else dt
    if dt is None:
        raise ValueError("the graph does not state its step; give dt in seconds (snnTorch: 1e-4)")
    check_step(dt)
    wiring = _Wiring(graph)
    layers, gains = {}, {}
    for name in wiring.layers:
        with naming(f"node {name!r}"):
            layers[name], gains[name] = _layer(wiring.nodes[name], float(dt))
    connections = {
        (source, target): connection
        for target in layers
        if target not in graph.inputs
        for source, connection in _connections(wiring, target, layers, gains[target]).items()
    }
    order = signal_order(graph.inputs, connections)
    if cut_off := [name for name in layers if name not in order]:
        raise ValueError(f"no Input node reaches node {cut_off[0]!r}; connect or remove it")
    network, names = OneStepNetwork(dt=round(float(dt) * 1000, 12), learning=False), {}
    for name in order:
        names[name] = name.replace(".", "_")
        while hasattr(network, names[name]):  # layers are attributes of a torch module
            names[name] += "_"
        network.add_layer(layers[name], names[name])
    for (source, target), connection in connections.items():
        network.add_connection(connection, names[source], names[target])
    return network


def _checked(graph: Any) -> nir.NIRGraph:
    """A copy, with the shapes of all nodes inferred."""
    if isinstance(graph, str | Path):
        with Path(graph).expanduser().open("rb") as stream:
            try:
                graph = nir.read(stream, type_check=False)
            except (OSError, LookupError, TypeError, ValueError, AssertionError) as error:
                raise ValueError(
                    f"{graph} is damaged or is not a NIR file ({error!r}); export it again"
                ) from error
    if not isinstance(graph, nir.NIRGraph):
        raise ValueError(f"expected a nir.NIRGraph or a path, not a {type(graph).__name__}")
    with naming("the graph is not valid NIR"):
        graph = deepcopy(graph)
        graph.validate_structure()
        settle_shapes(graph)
        return nir.NIRGraph(graph.nodes, list(graph.edges), graph.metadata)


class _Wiring:
    """A graph with its subgraphs opened, as layers and the affine maps between them."""

    def __init__(self, graph: nir.NIRGraph) -> None:
        self.nodes: dict[str, Any] = {}
        self.feeders: dict[str, list[str]] = {}
        self._open(graph, "")
        neurons = [name for name, x in self.nodes.items() if isinstance(x, SPIKING + READOUTS)]
        self.layers = [*graph.inputs, *neurons]
        self.layers += [name for name in graph.outputs if not self._only_relays(name)]

    def _open(self, graph: nir.NIRGraph, prefix: str) -> None:
        for name, node in graph.nodes.items():
            if isinstance(node, nir.NIRGraph):
                self._open(node, f"{prefix}{name}.")
            elif prefix + name in self.nodes:
                raise ValueError(f"two nodes are both called {prefix + name!r}; rename one")
            else:
                self.nodes[prefix + name] = node

        def end(name: str, side: str) -> str:
            node = graph.nodes[name]
            inner = [*getattr(node, side)] if isinstance(node, nir.NIRGraph) else []
            return prefix + ".".join([name, *inner])

        for source, target in graph.edges:
            self.feeders.setdefault(end(target, "inputs"), []).append(end(source, "outputs"))

    def _only_relays(self, output: str) -> bool:
        first, *others = self.feeders[output]
        if isinstance(self.nodes[first], nir.Output):
            return not others and self._only_relays(first)
        return not others and first in self.layers

    def arriving(self, name: str, path: tuple[str, ...] = ()) -> tuple[dict[str, Any], np.ndarray]:
        """The node's input, as a matrix for each layer that adds to it, and a bias."""
        size = int(np.prod(self.nodes[name].input_type["input"]))
        matrices: dict[str, Any] = {}
        bias = np.zeros(size)
        for feeder in self.feeders.get(name, ()):
            if isinstance(self.nodes[feeder], READOUTS):
                raise ValueError(f"node {feeder!r} passes on a voltage; end the graph there")
            if feeder in path:
                raise ValueError(f"node {feeder!r} is in a loop with no neuron; remove the loop")
            if feeder in self.layers:
                terms = {feeder: sparse.eye_array(size, format="csr")}
            else:
                with naming(f"node {feeder!r}"):
                    matrix, offset = affine_map(self.nodes[feeder])
                earlier, earlier_bias = self.arriving(feeder, (*path, feeder))
                terms = {layer: term @ matrix for layer, term in earlier.items()}
                bias += earlier_bias @ matrix + offset
            for layer, term in terms.items():
                matrices[layer] = matrices[layer] + term if layer in matrices else term
        return matrices, bias


def _layer(node: Any, dt: float) -> tuple[Nodes, np.ndarray]:
    if isinstance(node, SPIKING + READOUTS):
        return to_layer(node, dt)
    shape = [int(n) for n in node.input_type["input"]]
    return (Input if isinstance(node, nir.Input) else PassThroughNodes)(shape=shape), np.ones(shape)


def _connections(
    wiring: _Wiring, target: str, layers: dict[str, Nodes], gain: np.ndarray
) -> dict[str, Any]:
    """Those into one layer, by source."""
    # A gain that is 1 but for the rounding of r and tau must not move a tie with the threshold.
    gain = np.where(abs(gain - 1) < 1e-6, 1, gain)
    if convolution := _convolution(wiring, target, layers, gain):
        return convolution
    matrices, bias = wiring.arriving(target)
    connections: dict[str, Any] = {}
    for source, matrix in matrices.items():
        entries = sparse.coo_array(matrix * gain.ravel())
        size, kind = np.prod(entries.shape), Connection
        if size >= _SPARSE_FROM and entries.nnz < _SPARSE_BELOW * size:
            indices, values = torch.tensor(np.array(entries.coords)), _tensor(entries.data, target)
            w = torch.sparse_coo_tensor(indices, values, entries.shape, check_invariants=True)
            w, kind = w.coalesce(), SparseConnection
        else:
            w = _tensor(entries.toarray(), target)
        b = _tensor(bias * gain.ravel(), target) if bias.any() and not connections else None
        connections[source] = kind(layers[source], layers[target], w=w, b=b)
    return connections


def _convolution(
    wiring: _Wiring, target: str, layers: dict[str, Nodes], gain: np.ndarray
) -> dict[str, Any]:
    """The layer's only input as a convolution, if it is one."""
    name, *others = wiring.feeders[target]
    node, sources = wiring.nodes[name], wiring.feeders.get(name, [])
    if others or not isinstance(node, CONVOLUTIONS) or len(sources) != 1:
        return {}
    options, (source,) = geometry(node, "stride", "padding", "dilation"), sources
    direct = source in layers and not isinstance(wiring.nodes[source], READOUTS)
    gain = gain.reshape(len(gain), -1)
    if isinstance(options["padding"], str) or not direct or (gain != gain[:, :1]).any():
        return {}
    w = _tensor((np.asarray(node.weight).T * gain[:, 0]).T, target)
    b = _tensor(np.asarray(node.bias) * gain[:, 0], target)
    ends = layers[source], layers[target]
    if node.groups == 1 and options["dilation"] == (1, 1):
        return {source: Conv2dConnection(*ends, tuple(w.shape[2:]), w=w, b=b, **options)}
    return {source: ConvConnection(*ends, w, b, groups=int(node.groups), **options)}


def _tensor(values: np.ndarray, target: str) -> torch.Tensor:
    if not np.isfinite(values).all():
        raise ValueError(f"the weights into node {target!r} hold NaN or infinity; repair the graph")
    return torch.from_numpy(np.ascontiguousarray(values, np.float32))

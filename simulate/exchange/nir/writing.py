"""A network as a NIR graph."""

import io
from pathlib import Path

import nir
import numpy as np
from bindsnet.network import Network
from bindsnet.network.nodes import Input

from simulate.exchange.nir.neurons import READOUTS, to_node
from simulate.exchange.nir.timing import check_step, only_lags, signal_order
from simulate.exchange.nir.windows import convolution_node, settle_shapes
from simulate.exchange.one_step import OneStepNetwork
from simulate.exchange.parts import check_joins, naming
from simulate.graph import Run, read
from simulate.graph.parts import Connection, Convolution, Dense, Layer, Sparse
from simulate.writing import write


def to_nir(
    network: Network,
    path: str | Path | None = None,
    *,
    dt: float | None = None,
    one_step: bool = False,
    overwrite: bool = False,
) -> nir.NIRGraph:
    """The network as a NIR graph, for another simulator or a chip.

    In a graph, a spike crosses all layers within a step, as in `run(..., one_step=True)`.

    Args:
        network: Any BindsNET network whose parts NIR can express.
        path: A file to write the graph to. By default none is written.
        dt: The reader's step (s). By default it is the network's; snnTorch needs 1e-4.
        one_step: Confirms that you run the network with `one_step=True`. It is needed only where
            BindsNET's default timing computes something else: for a loop through several layers,
            or paths of unequal length. The default is False.
        overwrite: Whether to replace a file at `path`. The default is False.

    Raises:
        ValueError: If NIR cannot express a part. Nothing is approximated.
    """
    if not isinstance(network, Network):
        raise ValueError(f"expected a bindsnet Network, not a {type(network).__name__}")
    if (known := read(network, Run({}, {}))).unknown:
        raise ValueError(f"NIR cannot express the network, because {known.unknown}")
    dt = network.dt / 1000 if dt is None else dt
    check_step(dt)
    nodes, edges = [], []
    forward = _forward_connections(network)
    if not (one_step or isinstance(network, OneStepNetwork) or only_lags(network.connections)):
        raise ValueError(
            "NIR has the timing of run(..., one_step=True), under which this network's loops or"
            " unequal paths give other spikes; if you run it that way, pass one_step=True"
        )
    for name, layer in known.layers.items():
        with naming(f"layer {name!r}"):
            nodes.append((name, node := _layer_node(layer, dt)))
            sends = any(source == name for source, _ in network.connections)
            if sends and isinstance(node, (nir.Output, *READOUTS)):
                raise ValueError(
                    "in NIR it can only end the network; remove the connections from it"
                )
        if not isinstance(node, nir.Output) and all(source != name for source, _ in forward):
            nodes.append((f"{name}_output", nir.Output(np.array(layer.shape))))
            edges.append((name, f"{name}_output"))
    for (source, target), connection in known.connections.items():
        with naming(f"connection {(source, target)!r}"):
            chain = _connection_nodes(connection, f"{source}_to_{target}")
        nodes += chain.items()
        edges += zip([source, *chain], [*chain, target], strict=True)
    names = [name for name, _ in nodes]
    if bad := [
        name for name in names if "/" in name or name == "metadata" or names.count(name) > 1
    ]:
        raise ValueError(f"{bad[0]!r} cannot name a node of a NIR file; rename the layer")
    graph = nir.NIRGraph(dict(nodes), edges, metadata={"dt": float(dt)}, type_check=False)
    settle_shapes(graph)
    with naming("the network's shapes do not fit together"):
        graph.check_types()
    if path is not None:
        nir.write(image := io.BytesIO(), graph)
        write(path, image.getbuffer(), overwrite=overwrite)
    return graph


def _forward_connections(network: Network) -> list[tuple[str, str]]:
    """Those that a spike crosses within a step, which must be the same here and in NIR."""
    ours = list(network.layers)
    inputs = [name for name in ours if isinstance(network.layers[name], Input)]
    theirs = signal_order(inputs, network.connections)
    if not inputs or set(ours) - set(theirs):
        cut_off = [name for name in ours if name not in theirs]
        raise ValueError(f"no Input layer reaches the layers {cut_off}; connect one")
    forward = []
    for key in network.connections:
        with naming(f"connection {key!r}"):
            check_joins(network, *key)
            if key[1] in inputs:
                raise ValueError("NIR cannot express a connection into an Input; remove it")
            here, there = (order.index(key[0]) < order.index(key[1]) for order in (ours, theirs))
            if here != there:
                raise ValueError(f"NIR would time it differently; add the layers as {theirs}")
        forward += [key] * here
    return forward


def _layer_node(layer: Layer, dt: float) -> nir.NIRNode:
    if layer.unknown:
        raise ValueError(f"NIR cannot express it, because {layer.unknown}")
    if layer.model is None:
        return (nir.Input if isinstance(layer.part, Input) else nir.Output)(np.array(layer.shape))
    return to_node(layer.part, dt)


def _connection_nodes(connection: Connection, name: str) -> dict[str, nir.NIRNode]:
    _check_fixed(connection)
    synapses, source, target = connection.synapses, connection.source, connection.target
    bias = None if connection.bias is None else connection.bias.numpy(force=True).flatten()
    if isinstance(synapses, Convolution):
        weights, window = synapses.weights.numpy(force=True), synapses.window
        bias = np.zeros(len(weights), np.float32) if bias is None else bias
        options = {x: getattr(window, x) for x in ("stride", "padding", "dilation")}
        return {name: convolution_node(window.plane, weights, bias, synapses.groups, **options)}
    if not isinstance(synapses, Dense | Sparse) or getattr(synapses, "pending", None):
        kind = type(connection.part).__name__
        raise ValueError(f"NIR cannot express this {kind}; use a plain Connection, or save_network")
    if len(target.shape) > 1:
        raise ValueError(f"NIR cannot reshape its output to {target.shape}; make the target flat")
    chain, weights = {}, synapses.weights.to_dense().numpy(force=True).copy().T
    if len(source.shape) > 1:
        chain[f"{name}_flatten"] = nir.Flatten(np.array(source.shape), start_dim=0)
    if bias is None:
        return chain | {name: nir.Linear(weights)}
    return chain | {name: nir.Affine(weights, np.broadcast_to(bias, target.size).copy())}


def _check_fixed(connection: Connection) -> None:
    """That a run leaves its weights as they are."""
    if hasattr(connection.part, "firing_rates"):
        raise ValueError("NIR cannot express max pooling; use a strided Conv2dConnection")
    if connection.unknown:
        raise ValueError(f"NIR cannot express it, because {connection.unknown}")
    if connection.learning:
        raise ValueError(
            "NIR cannot express learning, a mask or Dale's rule; freeze the network with"
            " train(False), and keep only its weights"
        )
    if connection.normalize:
        raise ValueError("NIR cannot express a norm; call normalize(), then set norm to None")

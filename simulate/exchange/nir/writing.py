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
from simulate.graph import read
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
    if (known := read(network)).unknown:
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
            chain = _connection_nodes(connection, f"{source}_to_{target}", network.learning)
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


def _connection_nodes(connection: Connection, name: str, learning: bool) -> dict[str, nir.NIRNode]:
    features = getattr(connection.part, "pipeline", [connection.part])
    rules = [getattr(x, "update_rule", None) or x.learning_rule for x in features]
    if learning and any(
        type(rule).__name__ != "NoOp" or getattr(rule, "weight_decay", 1) != 1 for rule in rules
    ):
        raise ValueError("NIR cannot express learning; freeze it with network.train(False)")
    if any(feature.norm is not None for feature in features):
        raise ValueError("NIR cannot express a norm; call normalize(), then set norm to None")
    if hasattr(connection.part, "firing_rates"):
        raise ValueError("NIR cannot express max pooling; use a strided Conv2dConnection")
    if connection.unknown:
        raise ValueError(f"NIR cannot express it, because {connection.unknown}")
    synapses, b, source, target = (
        connection.synapses,
        connection.bias,
        connection.source,
        connection.target,
    )
    is_plane = isinstance(synapses, Convolution) and len(synapses.window.plane) == 2
    is_matrix = isinstance(synapses, Dense | Sparse) and not getattr(synapses, "pending", None)
    if not (is_plane or is_matrix):
        raise ValueError(f"NIR export does not cover a {type(connection.part).__name__}")
    assert isinstance(synapses, Convolution | Dense | Sparse)
    weights = synapses.weights.to_dense().numpy(force=True).copy()
    if isinstance(synapses, Convolution):
        options = {x: getattr(synapses.window, x) for x in ("stride", "padding", "dilation")}
        bias = np.zeros(len(weights), np.float32) if b is None else b.numpy(force=True).flatten()
        return {
            name: convolution_node(synapses.window.plane, weights, bias, synapses.groups, **options)
        }
    if len(target.shape) > 1:
        raise ValueError(f"NIR cannot reshape its output to {target.shape}; make the target flat")
    chain = {}
    if len(source.shape) > 1:
        chain[f"{name}_flatten"] = nir.Flatten(np.array(source.shape), start_dim=0)
    if b is None:
        return chain | {name: nir.Linear(weights.T)}
    return chain | {name: nir.Affine(weights.T, b.flatten().expand(target.size).numpy().copy())}

"""`read`: a whole network, and what its parts must not share."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from math import prod
from typing import Any

import torch
from bindsnet.network import Network
from bindsnet.network.nodes import CSRMNodes

from simulate.graph.attributes import Attributes, is_exact, tensor
from simulate.graph.code import author, check_method
from simulate.graph.connections import read_connection
from simulate.graph.layers import outline, read_layer
from simulate.graph.monitors import read_monitor
from simulate.graph.parts import (
    Connection,
    Graph,
    Key,
    Layer,
    Monitor,
    Pooling,
    Product,
    Run,
    Sparse,
    Unknown,
    Variable,
)
from simulate.graph.watch import Watch


def read(network: Network, run: Run | None = None) -> Graph:
    """Read and check a network. A part that is not known exactly says why in its `unknown`.

    Args:
        network: Any BindsNET network.
        run: The arguments of a run, for which the network already has its batch size. Without
            it the graph is of the network at rest: it has no traces, learning or monitors.

    Raises:
        ValueError: If a sparse weight names a neuron that does not exist.
    """
    watch = Watch()
    graph, own = Graph({}, {}, {}, watch), Attributes(watch, network)
    layers, connections = (dict(watch.members(own.get(x))) for x in ("layers", "connections"))
    with _noting(graph):
        check_loop(watch, network)
        if run is not None:
            learning, batch = bool(own.get("learning")), own.get("batch_size")
            run = run._replace(options={**run.options, "learning": learning, "batch": batch})
        outlines = {id(part): outline(watch, part) for part in layers.values()}
        graph.layers = {name: outlines[id(part)] for name, part in layers.items()}
    if graph.unknown:
        return graph

    monitors = dict(watch.members(own.get("monitors"))) if run else {}
    uses = Counter(map(id, (*layers.values(), *connections.values(), *monitors.values())))
    for name, layer in graph.layers.items():
        with _reading(watch, layer, uses) as tensors:
            read_layer(watch, layer, name, any(name == key[1] for key in connections), run)
            _check_state(watch, layer.variables, run)
        layer.tensors = tensors
    for key, part in connections.items():
        graph.connections[key] = connection = Connection(part)
        try:
            with _reading(watch, connection, uses) as tensors:
                _find_ends(graph, connection, key)
                read_connection(watch, connection, key, run)
                _check_state(watch, connection_variables(connection), run)
        except IndexError as error:
            raise ValueError(f"connection {key!r}: {error}") from None
        connection.tensors = tensors
    if run is not None:
        _separate(graph)
    _join_filtered(graph)
    graph.monitors = {name: Monitor(part) for name, part in monitors.items()}
    for monitor in () if graph.reasons() else graph.monitors.values():
        with _reading(watch, monitor, uses):
            read_monitor(graph, monitor, network)
    return graph


def check_loop(watch: Watch, network: Network) -> None:
    """That the loop around the parts is BindsNET's, and computes in float32."""
    author(watch, network, "_get_inputs")
    check_method(watch, Network, "run")
    if watch.result(torch.is_autocast_enabled, "cpu"):
        raise Unknown("torch.autocast is on")
    if watch.setting(torch.get_default_dtype) is not torch.float32:
        raise Unknown("torch's default dtype is not float32")


@contextmanager
def _noting(part: Any) -> Iterator[None]:
    try:
        yield
    except Unknown as reason:
        part.unknown = str(reason)


@contextmanager
def _reading(watch: Watch, part: Any, uses: Counter[int]) -> Iterator[Any]:
    """Yields a list, which in the end holds the tensors that were read of the part."""
    tensors: list[torch.Tensor] = []
    first = len(watch.tensors)
    with _noting(part):
        yield tensors
        if uses[id(part.part)] > 1:
            raise Unknown("it is in the network under two names")
    tensors += watch.tensors[first:]


def _find_ends(graph: Graph, connection: Connection, key: Key) -> None:
    own = Attributes(graph.watch, connection.part)
    source, target = own.get("source"), graph.layers.get(key[1])
    connection.source = next((x for x in graph.layers.values() if x.part is source), None)
    connection.target = target
    if not (connection.source and target and target.part is own.get("target")):
        raise Unknown("its source or target is not the network's layer of that name")


def connection_variables(connection: Connection) -> list[Variable]:
    """Its own state, and that of its rules."""
    found: list[Any] = [connection.output, connection.filter and connection.filter.history]
    if isinstance(connection.synapses, Pooling):
        found.append(connection.synapses.rates)
    if isinstance(connection.synapses, Sparse):
        found.append(connection.synapses.pending)
    for learning in connection.learning:
        found += learning.state
        for end in learning.source, learning.target:
            found += [end.own and end.own.variable, end.earlier]
    return list(filter(None, found))


def _check_state(watch: Watch, variables: list[Variable], run: Run | None) -> None:
    for variable in variables if run else ():
        assert run
        name, shape = variable.name, variable.shape_for(run.options["batch"])
        values = variable.value(run.options["batch"])
        if name == "s":  # any type will do, and an input may come in any shape
            fits = torch.is_tensor(values) and values.numel() in (variable.size, prod(shape))
        elif variable.in_place:
            watch.live(tensor(watch, watch.entry(variable.home, name), name))
            fits = values.shape == shape and not values.is_sparse and values.is_contiguous()
        else:
            fits = torch.is_tensor(values) and values.shape == shape and is_exact(values)
        if name != "s" and torch.is_tensor(values) and values.dtype is not torch.float32:
            raise Unknown(f"its {name} is {values.dtype}, not float32")
        if not fits:
            raise Unknown(f"its {name} is not a contiguous tensor of shape {shape}")


def _separate(graph: Graph) -> None:
    """Executors may copy a part's tensors, so none may be memory that another name writes to."""
    parts: list[Any] = [*dict.fromkeys(graph.layers.values()), *graph.connections.values()]
    known = [part for part in parts if not part.unknown]
    written = {part: list(map(_extent, _written(part))) for part in known}
    owners: dict[int, list[tuple[Any, tuple[int, int, int]]]] = {}
    for part in known:
        for extent in map(_extent, part.tensors):
            owners.setdefault(extent[0], []).append((part, extent))
    for part, extents in written.items():
        if any(_overlap(*pair) for pair in combinations(extents, 2)):
            part.unknown = "two of its variables share their memory"
        for extent in extents:
            for other, theirs in owners.get(extent[0], ()):
                if other is not part and _overlap(extent, theirs):
                    part.unknown = other.unknown = "it shares memory with another part"


def _written(part: Layer | Connection) -> list[torch.Tensor]:
    if isinstance(part, Layer):
        changed = [x for x in part.variables if x.batched or part.theta_plus is not None]
        return [x.home[x.name] for x in changed if x.in_place]
    written = [learning.weights for learning in part.learning]
    for factor in part.synapses.factors if isinstance(part.synapses, Product) else ():
        if factor.norm is not None and not any(map(factor.values.is_set_to, written)):
            written.append(factor.values)
    return written


def _extent(values: torch.Tensor) -> tuple[int, int, int]:
    """The address of a tensor's storage, and of its first byte and the one after its last."""
    values = values._values() if values.is_sparse else values
    reach = sum((size - 1) * step for size, step in zip(values.shape, values.stride(), strict=True))
    start = values.data_ptr()
    return values.untyped_storage().data_ptr(), start, start + (reach + 1) * values.element_size()


def _overlap(one: tuple[int, int, int], other: tuple[int, int, int]) -> bool:
    return one[1] < other[2] and other[1] < one[2]


def _join_filtered(graph: Graph) -> None:
    """A `CSRMNodes` layer and its connections pass whole windows, so all are known or none."""
    for name, layer in graph.layers.items():
        if isinstance(layer.part, CSRMNodes):
            group: list[Any] = [
                layer,
                *(x for key, x in graph.connections.items() if key[1] == name),
            ]
            if any(part.unknown for part in group):
                for part in group:
                    part.unknown = (
                        part.unknown or f"the CSRMNodes layer {name!r} is not compiled whole"
                    )

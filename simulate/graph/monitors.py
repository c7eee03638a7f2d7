"""Reads a monitor, and adds a run's recordings to it as its own `record` would have."""

from functools import partial
from typing import Any

import torch
from bindsnet.network import monitors

from simulate.graph.attributes import Attributes, tensor
from simulate.graph.code import author
from simulate.graph.parts import Graph, Monitor, Probe, Unknown, Variable
from simulate.monitors import SpikeMonitor

_WEIGHTS = "w", "b", "value"


def read_monitor(graph: Graph, monitor: Monitor, network: Any) -> None:
    watch, part = graph.watch, monitor.part
    own, kind = Attributes(watch, part), author(watch, part, "record")
    if kind is SpikeMonitor:
        author(watch, part, "extend")
        spikes = _subject(graph, own.get("obj"), "s")
        monitor.probes = (Probe(spikes, part.extend, as_indices=True),)
        return
    names, window = watch.members(own.get("state_vars")), own.get("time")
    if len(set(names)) < len(names):
        raise Unknown("it lists a variable twice")
    if kind is monitors.Monitor:
        monitor.probes = tuple(
            Probe(_subject(graph, own.get("obj"), name), partial(_extend, part, name), window)
            for name in names
        )
    elif kind is monitors.NetworkMonitor and vars(own.get("network")) is vars(network):
        watched = {name: network.layers[name] for name in watch.members(own.get("layers"))}
        watched |= {key: network.connections[key] for key in watch.members(own.get("connections"))}
        found = [(key, x) for x in names for key, owner in watched.items() if hasattr(owner, x)]
        monitor.probes = tuple(
            Probe(_subject(graph, watched[key], x), partial(_join, part, key, x, k == 0), window)
            for k, (key, x) in enumerate(found)
        )
    else:
        raise Unknown(f"the record of {kind.__name__} is not known, or is of another network")


def _subject(graph: Graph, owner: Any, name: str) -> Variable | torch.Tensor:
    """A layer's variable, weights, or a tensor that no step changes."""
    own = Attributes(graph.watch, owner)
    layer = next((layer for layer in graph.layers.values() if layer.part is owner), None)
    if layer and name != "clock":
        for variable in layer.variables:
            if variable.name == name:
                return variable
    elif name not in _WEIGHTS or not any(owner is part for part in _weight_owners(graph)):
        raise Unknown(f"it records {name!r}, which is neither a layer's nor weights")
    values = graph.watch.live(tensor(graph.watch, own.get(name), name))
    if any(each.weights is values and each.weights.is_sparse for each in _learning(graph)):
        raise Unknown("it records sparse weights that learn")
    return values


def _weight_owners(graph: Graph) -> list[Any]:
    parts = [each.part for each in graph.connections.values()]
    return parts + [feature for part in parts for feature in getattr(part, "pipeline", ())]


def _learning(graph: Graph) -> list[Any]:
    return [each for connection in graph.connections.values() for each in connection.learning]


def _extend(monitor: monitors.Monitor, name: str, values: torch.Tensor, steps: int) -> None:
    kept, monitor.clean = monitor.recording[name], False
    if monitor.device != "cpu":
        values = values.to(monitor.device)
    # Without a window, `Monitor.get` joins whatever pieces there are.
    pieces: Any = [values] if monitor.time is None or steps == 1 else values.unsafe_split(1)
    kept += [piece.to_sparse() for piece in pieces] if monitor.sparse else pieces
    if monitor.time is not None:
        del kept[: len(pieces)]


def _join(
    monitor: Any, key: Any, name: str, counts_steps: bool, values: torch.Tensor, steps: int
) -> None:
    kept, values = monitor.recording[key][name], values.float()
    if monitor.time is not None:
        kept = kept[len(values) :]
        monitor.i += steps if counts_steps else 0
    monitor.recording[key][name] = torch.cat([kept, values])

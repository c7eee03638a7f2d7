"""`respond`: what a network at rest makes of each input. Policies and decoders are built on it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from bindsnet.network import Network
from numpy.typing import ArrayLike

from simulate.engine.arguments import check_finite_weights
from simulate.engine.kept import kept
from simulate.executors.compiled.kernels import rows, spikes
from simulate.executors.compiled.plan import Uncompilable
from simulate.executors.compiled.program import BEGIN, END, STEP, Fault
from simulate.executors.compiled.rest import Events, FromRest, Given, laid_out, layout
from simulate.executors.compiled.state import of_sample
from simulate.executors.schedule import mark_limits
from simulate.graph import Graph, read

Variable = tuple[str, str]
"""A layer's name, and a state variable or "count" for its spikes over the whole run."""


class Response(NamedTuple):
    values: list[np.ndarray]
    """Of each variable asked for, at the end: (samples, neurons)."""
    steps: np.ndarray
    """How many steps each sample took."""


def respond(
    network: Network,
    inputs: ArrayLike | Mapping[str, ArrayLike],
    steps: int,
    read: Sequence[Variable],
    *,
    lead: float | None = None,
    carried: Mapping[Variable, np.ndarray] | None = None,
    keys: tuple[ArrayLike, ArrayLike] | None = None,
) -> Response:
    """Run each sample from rest, as `run(one_step=True)` does after a reset, without learning.

    The network is left as it was, which lets the engine skip the neurons that cannot fire.

    Args:
        network: One whose layers and connections all compile.
        inputs: For the first layer, or a dict of them by layer. Each is (steps, samples, neurons),
            or has one step that is held. Spikes may be a sparse COO tensor.
        steps: How many to run.
        read: The variables to return, each as (layer, name). "count" counts spikes.
        lead: End a sample once one value of `read[0]` passes all others by this much.
        carried: Start values, (samples, neurons), in place of those at rest.
        keys: Each sample's number and clock, for noise. By default 0, 1, 2... and 0.
    """
    named = inputs if isinstance(inputs, Mapping) else {next(iter(network.layers)): inputs}
    given = {name: laid_out(values) for name, values in named.items()}
    starts = {name: np.ascontiguousarray(x, np.float32) for name, x in (carried or {}).items()}
    key = (
        *(steps, list(read), lead),
        [(name, layout(values)) for name, values in given.items()],
        [(name, layout(values)) for name, values in starts.items()],
    )
    programs = kept(network)
    try:
        responder = programs.take("respond", key)
        responder = responder or _Responder(
            graph_at_rest(network), given, steps, read, lead, starts
        )
        response = responder.respond(given, starts, keys)
    except (Fault, Uncompilable) as fault:
        check_finite_weights(network)
        raise ValueError(str(fault)) from None
    programs.put("respond", key, responder.graph.watch, responder)
    return response


def graph_at_rest(network: Network) -> Graph:
    """Raises a `ValueError` unless all of it compiles."""
    mark_limits(graph := read(network))
    if reasons := graph.reasons():
        raise ValueError(f"the network must compile whole, but {'; '.join(reasons)}")
    return graph


def checked_batch(graph: Graph, inputs: Mapping[str, Given], steps: int) -> int:
    if steps < 1:
        raise ValueError(f"steps must be 1 or more, not {steps}")
    if not inputs or inputs.keys() - graph.layers.keys():
        raise ValueError(f"give inputs for layers among {list(graph.layers)}, not {list(inputs)}")
    for name, given in inputs.items():
        size, samples = graph.layers[name].size, next(iter(inputs.values())).shape[1:2]
        if given.shape[1:] != (*samples, size) or given.shape[0] not in (1, steps):
            shape = steps, "samples", size
            raise ValueError(f"inputs must have shape {shape}, or one step, not {given.shape}")
        is_plain = not graph.layers[name].model and all(name != key[1] for key in graph.connections)
        if isinstance(given, Events) and not is_plain:
            raise ValueError(f"only an Input layer takes a sparse tensor, and {name!r} is not one")
    return samples[0]


class _Responder(FromRest):
    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[str, Given],
        steps: int,
        wanted: Sequence[Variable],
        lead: float | None,
        starts: Mapping[Variable, np.ndarray],
    ) -> None:
        super().__init__(graph, inputs, checked_batch(graph, inputs, steps), steps)
        program, space, batch = self.program, self.plan.space, self.program.batch
        self.plan.add_step(may_sift=graph.layers.keys() - {name for name, _ in wanted})
        results, self._results = [], []
        for name, variable in wanted:
            row = space.read(self._variable(name, "s" if variable == "count" else variable))
            if variable == "count":
                row, fired = program.scratch(len(row)), row
                program.add(BEGIN, rows.fill, row, 0)
                program.add(STEP, rows.count, row, fired)
            self._results.append(port := program.port(torch.empty(batch, len(row))))
            program.add(END, rows.copy, program.each_sample(port.array), row)
            results.append(row)
        self._taken, self._numbers = np.full((batch, 1), steps), np.arange(batch)
        if lead is not None:
            if program.coupled:
                raise ValueError("lead needs samples that step apart, and this network ties them")
            program.group = 1
            taken = program.each_sample(program.hold(self._taken))
            program.add(STEP, spikes.stop_at_lead, results[0], lead, taken)
        self._starts, carried = {name: program.port(values) for name, values in starts.items()}, {}
        for key, port in self._starts.items():
            started = self._variable(*key)
            carried[started] = of_sample(program, port.array, started.size)
        self.start(carried)

    def _variable(self, layer: str, name: str) -> Any:
        known = {x.name: x for x in self.graph.layers[layer].variables}
        if name not in known:
            raise ValueError(f"layer {layer!r} has the variables {list(known)}, not {name!r}")
        return known[name]

    def respond(self, inputs: Any, starts: Any, keys: Any) -> Response:
        for name, port in self._starts.items():
            port.bind(starts[name])
        values = [port.fresh().numpy() for port in self._results]
        self.run(inputs, *(keys or (self._numbers, 0)))
        return Response(values, self._taken[:, 0].copy())

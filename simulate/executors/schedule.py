"""Shares a step's actions between compiled code and the parts' own Python, and runs them."""

from itertools import groupby
from typing import Any, NamedTuple

import torch
from bindsnet.network import Network

from simulate.executors.compiled.generator import draws_as_torch_does
from simulate.executors.compiled.plan import Uncompilable
from simulate.executors.compiled.session import Session
from simulate.executors.python import Currents, Performer
from simulate.executors.request import SERIES, Request
from simulate.graph.actions import Action, Verb, actions
from simulate.graph.parts import Graph, Product

_WORTH_A_CALL = 45.0  # microseconds of BindsNET's time that a compiled stretch must save


class Stage(NamedTuple):
    actions: list[Action]
    session: Session | None
    """None if they run in Python."""


class Schedule:
    """How to run requests like this one, for as long as the graph's watch holds.

    If every part is known, one session does all the steps. If not, each stretch of known actions
    is a session of one step, which starts from the network's tensors and writes back to them.
    Making one marks as unknown the parts that cannot be compiled after all.
    """

    def __init__(self, network: Network, graph: Graph, request: Request) -> None:
        self.graph, self._order = graph, actions(network, request.one_step)
        self.whole: Session | None = None
        self.stages: list[Stage] = []
        self.in_python: set[Any] = set()
        """The parts that run their own code, unknown or not."""
        mark_limits(graph, request)
        while not (self.whole or self.stages or graph.unknown):
            try:
                self._plan(network.batch_size, request)
            except Uncompilable as error:
                error.part.unknown = str(error)

    def _plan(self, batch: int, request: Request) -> None:
        graph = self.graph
        if not graph.reasons():
            self.whole = Session(graph, self._order, [], request, batch, request.steps)
            return
        self.in_python = {part for part in graph.parts().values() if part.unknown}
        self.in_python |= set(graph.monitors.values())
        while cheap := {
            self._part(action)
            for compiles, stretch in self._stretches()
            if compiles and sum(self._stock_cost(x, batch) for x in stretch) < _WORTH_A_CALL
            for action in stretch
        }:
            self.in_python |= cheap
        stages: list[Stage] = []
        for compiles, stretch in self._stretches():
            earlier = [action for stage in stages for action in stage.actions]
            session = Session(graph, stretch, earlier, request, batch, 1) if compiles else None
            stages.append(Stage(stretch, session))
        self.stages = stages

    def _stretches(self) -> list[tuple[bool, list[Action]]]:
        def matters(action: Action) -> bool:
            part = self._part(action)
            return action.verb is not Verb.LEARN or part in self.in_python or bool(part.learning)

        grouped = groupby(
            filter(matters, self._order), lambda x: self._part(x) not in self.in_python
        )
        return [(compiles, list(stretch)) for compiles, stretch in grouped]

    def _part(self, action: Action) -> Any:
        if action.verb is Verb.FIRE:
            return self.graph.layers[action.name]
        return (self.graph.monitors if action.verb is Verb.RECORD else self.graph.connections)[
            action.name
        ]

    def _stock_cost(self, action: Action, batch: int) -> float:
        """A rough figure, in microseconds."""
        part = self._part(action)
        if action.verb is Verb.FIRE:
            return (22 if part.model else 3) + 2e-3 * batch * part.size * bool(part.model)
        if action.verb is Verb.TRANSMIT:
            return 12 + 5e-5 * part.source.size * part.target.size * batch**0.5
        return _WORTH_A_CALL

    def run(self, network: Network, request: Request) -> bool:
        """False, with nothing done, if the network's state no longer fits."""
        if self.whole:
            if not self.whole.bind(request, {}):
                return False
            self.whole.run(request, {})
            for connection in self.graph.connections.values():
                if connection.normalize:
                    connection.normalize()
        else:
            run_stages(network, request, self.stages or [Stage(self._order, None)], self.graph)
        return True


def run_stages(
    network: Network, request: Request, stages: list[Stage], graph: Graph | None
) -> None:
    """Once a part's own code has changed what the sessions rely on, all runs in Python."""
    performer = Performer(network, request)
    holds = graph is not None
    for step in range(request.steps):
        currents: Currents = {}
        if not holds:
            stages = [Stage(actions(network, request.one_step), None)]
        for stretch, session in stages:
            if session and graph:
                holds = holds and graph.watch.holds() and session.bind(request, currents)
            if session and holds:
                session.run(request, currents, step)
            else:
                for action in stretch:
                    performer.perform(action, step, currents)
    for connection in network.connections.values():
        connection.normalize()


def mark_limits(graph: Graph, request: Request | None = None) -> None:
    """Mark as unknown what the graph describes, and compiled code yet cannot do."""
    given = [x for kind in SERIES for x in request.series(kind).values()] if request else []
    spikes = [layer.spikes.value(1) for layer in graph.layers.values()]
    for tensor in filter(torch.is_tensor, (*graph.watch.tensors, *given, *spikes)):
        if not tensor.is_cpu:
            graph.unknown = graph.unknown or f"it is on {tensor.device}"
        elif request and tensor.requires_grad and graph.watch.setting(torch.is_grad_enabled):
            graph.unknown = graph.unknown or "a tensor of it, or an input, requires gradients"
    drawing: list[Any] = [
        layer
        for layer in graph.layers.values()
        if layer.one_spike or (layer.model and layer.model.draws_from_torch)
    ]
    drawing += [
        connection
        for connection in graph.connections.values()
        if isinstance(connection.synapses, Product)
        and any(x.drawn for x in connection.synapses.factors)
    ]
    for part in drawing if drawing and not graph.unknown and not draws_as_torch_does() else ():
        part.unknown = "this version of torch draws its random numbers in another way"

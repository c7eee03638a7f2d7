"""Some or all of a step's actions as a program that starts from the network's state."""

from collections.abc import Sequence

import torch

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.feeds import Feed
from simulate.executors.compiled.kernels import rows
from simulate.executors.compiled.plan import Plan
from simulate.executors.compiled.program import END, Port, Program
from simulate.executors.compiled.recordings import Recording, Repetition, SpikeLog
from simulate.executors.compiled.state import State, of_sample
from simulate.executors.python import Currents
from simulate.executors.request import CLAMP, INJECTED, INPUT, SERIES, Request, in_time
from simulate.graph.actions import Action, Verb
from simulate.graph.parts import Graph, Probe, Variable


class Session:
    """Does `actions` for `steps` steps of a request. `earlier` are the step's actions before them.

    Making one changes nothing. It can be bound to, and run for, any request of the same layout.
    """

    def __init__(
        self,
        graph: Graph,
        actions: Sequence[Action],
        earlier: Sequence[Action],
        request: Request,
        batch: int,
        steps: int,
    ) -> None:
        threads = graph.watch.setting(torch.get_num_threads)
        self._program = program = Program(batch, steps, threads, horizon=request.steps)
        self._plan = plan = Plan(graph, actions, program, request.one_step)
        self._feeds: list[Feed] = []
        self._kinds: dict[Variable, torch.Tensor] = {}
        self._verbatim: dict[Variable, Array] = {}
        fired = [name for verb, name in actions if verb is Verb.FIRE]
        for name in fired:
            self._add_feeds(name, request)
        touched = {*fired, *(key[1] for key in plan.links)}
        sent = {key[1] for verb, key in earlier if verb is Verb.TRANSMIT}
        self._taken = {name: self._current_port(name) for name in touched & sent}
        self._handed = {name: self._current_port(name) for name in touched - set(fired)}
        for name, port in self._taken.items():
            plan.feeds[name].current = of_sample(program, port.array, graph.layers[name].size)

        # A noisy layer's keys are not rows of floats, so their ports are made ahead of the step.
        self._keys: list[tuple[Variable, Port]] = []
        for name in fired:
            for variable in graph.layers[name].keys or ():
                self._keys.append(
                    (variable, port := program.port(torch.empty(batch, dtype=torch.int64)))
                )
                plan.blocks[name].keys.append(of_sample(program, port.array, 1))
        plan.add_step()
        for name, port in self._handed.items():
            block = plan.blocks[name]
            program.add(END, rows.copy, of_sample(program, port.array, block.size), block.current)
        monitors = [graph.monitors[name] for verb, name in actions if verb is Verb.RECORD]
        self._recordings = [self._record(probe) for monitor in monitors for probe in monitor.probes]
        self._state = State(plan.space, self._kinds, self._verbatim)
        self._undoable = [] if program.is_one_group else self._state.in_place

    def _add_feeds(self, name: str, request: Request) -> None:
        program, layer, feeds = self._program, self._plan.graph.layers[name], self._plan.feeds[name]
        for kind in SERIES:
            if request.series(kind).get(name) is not None:
                self._feeds.append(feed := Feed(program, request, kind, name, layer))
                if kind == INPUT:
                    feeds.given = feed.array
                elif kind == INJECTED:
                    feeds.injected = feed.array
                else:
                    feeds.clamps.append((feed.array, float(kind == CLAMP)))
        if layer.spike_type or name not in request.inputs:
            shape = layer.spikes.shape_for(program.batch)
            if not layer.model and all(name != key[1] for key in self._plan.graph.connections):
                shape = self._plan.graph.watch.result(
                    _held_shape, layer.spikes
                )  # of its last input
            like = torch.empty(shape, dtype=layer.spike_type)
        else:
            given = in_time(request.inputs[name])
            like = torch.empty(given.shape[1:], dtype=given.dtype)
            if feeds.given and not feeds.clamps:
                self._verbatim[layer.spikes] = program.each_step(feeds.given)
        self._kinds[layer.spikes] = like

    def _current_port(self, name: str) -> Port:
        return self._program.port(
            torch.empty(self._program.batch, *self._plan.graph.layers[name].shape)
        )

    def _record(self, probe: Probe) -> Recording | Repetition | SpikeLog:
        program, space, subject = self._program, self._plan.space, probe.subject
        if isinstance(subject, torch.Tensor):
            if changing := space.if_changing(subject):
                return Recording(program, probe, changing, subject.detach())
            return Repetition(program, probe)
        if probe.as_indices:
            block = next(x for x in self._plan.blocks.values() if x.layer.spikes is subject)
            return SpikeLog(program, probe, block.events())
        like = (
            self._kinds[subject]
            if subject in self._kinds
            else torch.empty(subject.shape_for(program.batch))
        )
        return Recording(program, probe, self._verbatim.get(subject) or space.read(subject), like)

    def bind(self, request: Request, currents: Currents) -> bool:
        """Must come just before each `run`. False if something does not fit the program."""
        for feed in self._feeds:
            if not feed.bind(request):
                return False
        for name, port in self._taken.items():
            if currents[name].requires_grad or not port.bind(currents[name]):
                return False
        for variable, port in self._keys:
            if not port.bind(variable.home[variable.name]):
                return False
        return self._state.bind()

    def run(self, request: Request, currents: Currents, first_step: int = 0) -> None:
        """If it fails or is interrupted, layers and monitors are as they were."""
        space = self._plan.space
        for recording in self._recordings:
            recording.bind()
        for name in self._taken:
            del currents[name]
        for name, port in self._handed.items():
            currents[name] = port.fresh()
        for reward in space.rewards:
            reward[0] = float(request.options["reward"])
        for hook in space.before:
            hook()
        backups = [values.clone() for values in self._undoable]
        try:
            self._program.run(first_step)
        except BaseException:
            for values, backup in zip(self._undoable, backups, strict=True):
                values.copy_(backup)
            raise
        finally:
            for hook in space.after:
                hook()
        self._state.hand_back()
        for variable, _ in self._keys[1::2]:
            variable.home[variable.name] = variable.home[variable.name] + self._program.steps
        for recording in self._recordings:
            recording.hand_back()


def _held_shape(variable: Variable) -> tuple[int, ...]:
    return tuple(variable.home[variable.name].shape)

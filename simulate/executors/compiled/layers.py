"""A layer's place in a program: its block of scratch memory and the operations that step it."""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from simulate.executors.compiled import loops
from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import draws, rows, spikes
from simulate.executors.compiled.program import BEGIN, END, NEVER, STEP
from simulate.executors.compiled.workspace import Workspace
from simulate.graph.parts import Layer, Trace
from simulate.jit.events import EVENT
from simulate.jit.lanes import padded
from simulate.neurons.conductance import NEGATIVE_INPUT

NOT_FINITE = "a voltage became NaN or infinite; check the layers' parameters"
_UNBOUNDED = "s", "refrac_count", "rho"  # an endless refractory period is no fault


class Block:
    """`fires` says whether the program steps the layer, or only reads from it or adds to it."""

    def __init__(self, space: Workspace, layer: Layer, fires: bool) -> None:
        self.space, self.program, self.layer, self.size = space, space.program, layer, layer.size
        self.model = layer.model if fires else None
        self.steady = NEVER
        """The step from which the layer's output stays the same."""
        self.known: Array | None = None
        """The layer's output, as (steps, neurons), if that is simply its input."""
        self.known_events: tuple[Array, Array] | None = None
        """The same, if it comes as each step's span of a list of events."""
        self.keys: list[Array] = []
        """If it is noisy, its sample's number and its clock, which the plan must supply."""
        self.sifted = False
        self._is_listed = False
        if not self.model:
            return
        values = [layer.parameters[name] for name in self.model.dynamics.parameters]
        self._forms, shared, each = space.parameters(values)
        state = [variable for variable in layer.state.values() if variable is not layer.spikes]
        height = loops.FIRST_STATE + len(state) + len(each)
        self._block = self.program.scratch(height, padded(self.size))
        self._loop = self._block, self.live, self.program.hold(shared)
        own = [self._block[k][: self.size] for k in range(height)]
        self.current, self.numbers = own[loops.CURRENT], own[loops.NEURON]
        space.rows[layer.spikes] = own[loops.SPIKES]
        space.rows |= zip(state, own[loops.FIRST_STATE :], strict=False)
        self.program.add(BEGIN, spikes.number_neurons, self._block, self.live, self.size, cost=0)
        for row, value in zip(own[height - len(each) :], each, strict=True):
            space.start(row, value, layer.shape)
        space.watch.result(loops.edition, self.model.dynamics.step)

    @cached_property
    def current(self) -> Array:
        return self.program.scratch(self.size)

    @cached_property
    def live(self) -> Array:
        """How many of the block's columns are in use."""
        if self.model:
            return self.program.scratch(1, dtype=np.int64)
        return self.program.hold(np.array([self.size], np.int64))

    @property
    def spikes(self) -> Array:
        return self.space.read(self.layer.spikes)

    @cached_property
    def _active(self) -> Array:
        return self.program.scratch(self.size + 1, dtype=EVENT)

    def events(self) -> Array:
        """The list of active neurons, brought up to date."""
        if self.sifted and not self._is_listed:
            self.program.add(
                STEP, spikes.list_sifted, self._active, self.spikes, self.live, self.numbers
            )
        elif not self._is_listed:
            self.space.list_events(self.spikes, self._active, last=self.steady + 1)
        self._is_listed = True
        return self._active

    def take_events(self, spans: Array, entries: Array) -> None:
        """Make the layer's spikes those of a list."""
        row, span = self.space.overwrite(self.layer.spikes), self.program.each_step(spans)
        self.known_events = (spans, entries) if len(spans) > 1 else None
        self.program.add(STEP, spikes.take_events, self._active, row, span, entries, cost=100)
        self._is_listed = True

    def measure(self, function: Callable[..., Any], row: Array, last: int = NEVER) -> None:
        """Write `function(current, state, parameters)` to `row`."""
        assert self.model
        self.space.watch.result(loops.edition, function)
        loop = loops.measure_loop(function, self.model.dynamics, self._forms)
        self.program.add(STEP, loop, *self._loop, row, last=last)

    def sift(self) -> None:
        """At the first step, drop the neurons that its current can never make fire."""
        assert self.model and self.model.dynamics.silent
        self.measure(self.model.dynamics.silent, self.space.rows[self.layer.spikes], last=0)
        self.program.add(STEP, spikes.drop_silent, self._block, self.live, last=0)
        self.sifted = True

    def relay(self, source: Array | None) -> None:
        """The step of a layer with no model, whose spikes are `source` or none."""
        row, self._is_listed = self.space.overwrite(self.layer.spikes), False
        if source is None:
            self.program.add(STEP, rows.fill, row, 0, last=self.steady)
        else:
            self.program.add(STEP, rows.copy, row, source, last=self.steady)

    def step(self) -> None:
        """The step of a layer with a model, once its current is in place."""
        assert self.model
        program, space, layer, dynamics = self.program, self.space, self.layer, self.model.dynamics
        if layer.afterpotential:
            history = space.update(layer.afterpotential.history).reshape(
                *layer.afterpotential.history.shape
            )
            kernel = space.constant(layer.afterpotential.kernel, (len(history),))
            program.add(STEP, rows.add_weighed, self.current, history, kernel)
        if not self.model.takes_negative:
            program.add(STEP, rows.check_at_least, self.current, 0, complaint=NEGATIVE_INPUT)
        if layer.summed and self.model.masks_input:
            waiting = space.read(layer.state["refrac_count"])
            program.add(STEP, rows.add_unless, space.update(layer.summed), self.current, waiting)
        elif layer.summed:
            program.add(STEP, rows.add, space.update(layer.summed), self.current)
        for name, variable in layer.state.items():
            row = (
                space.update(variable)
                if variable.batched or layer.theta_plus is not None
                else space.read(variable)
            )
            if name not in _UNBOUNDED:
                program.add(END, rows.check_at_least, row, -inf, complaint=NOT_FINITE)

        noise: list[Any] = [layer.seed, *self.keys] if dynamics.noisy else []
        if self.model.draws_from_torch:
            noise = [program.scratch(padded(self.size))]
            program.add(STEP, draws.uniform, space.generator, noise[0][: self.size], cost=self.size)
        loop = loops.step_loop(dynamics, self._forms, self.model.draws_from_torch)
        cost = 20 + self.size * (0.5 if noise else 0.2) / (8 if self.sifted else 1)
        program.add(STEP, loop, *self._loop, *noise, cost=cost)
        fired, self._is_listed = space.overwrite(layer.spikes), False

        if layer.theta_plus is not None:
            program.coupled = True
            rises = space.group_totals(fired), space.constant(layer.theta_plus, layer.shape)
            program.add(STEP, rows.add_to_all, space.update(layer.state["theta"]), *rises)
        if layer.one_spike:
            program.add(STEP, draws.keep_one_spike, space.generator, fired, self.events())
            self._is_listed = False
        if layer.afterpotential:
            program.add(STEP, rows.remember, history, fired)

    def finish(self, clamps: list[tuple[Array, float]]) -> None:
        """What `Nodes.forward` does after every model. Each clamp is a mask and its spike."""
        for mask, value in clamps:
            self.program.add(STEP, rows.force, self.spikes, mask, value)
            self._is_listed = False
        if trace := self.layer.trace:
            keep_trace(
                self.space, trace, self.space.update(trace.variable), self.spikes, self.layer.shape
            )
        if self.layer.summed and not self.model:
            self.program.add(STEP, rows.add, self.space.update(self.layer.summed), self.spikes)


def keep_trace(
    space: Workspace, trace: Trace, row: Array, fired: Array, shape: tuple[int, ...]
) -> None:
    decay, scale = (space.constant(value, shape) for value in (trace.decay, trace.scale))
    space.program.add(STEP, rows.trace, row, fired, decay, scale, trace.additive)

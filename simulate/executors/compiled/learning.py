"""A learning rule's place in a program. Its updates sum over the whole batch."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch

from simulate.executors.compiled import loops
from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import plasticity, rows, sparse
from simulate.executors.compiled.layers import Block, keep_trace
from simulate.executors.compiled.operations import REQUEST
from simulate.executors.compiled.program import END, NEVER, STEP
from simulate.graph.parts import (
    AllPairs,
    End,
    Learning,
    ListedPairs,
    LocalPairs,
    SharedPairs,
    Unknown,
)
from simulate.jit.events import EVENT

_FEW_SAMPLES = 8
_ROOM = 1024  # synapses that are handed to a rule's loop at a time, at least


class _Signals(NamedTuple):
    """What one end gives to the rule at each step."""

    spikes: Array
    traces: Array
    events: Array


class Learner:
    """`restless` says that something else changes the weights at every step."""

    def __init__(self, learning: Learning, source: Block, target: Block, restless: bool) -> None:
        self.learning, self.blocks = learning, (source, target)
        self.space, self.program = source.space, source.program
        self.weights = self.space.changing(learning.weights, learning.fills_in)
        decays = learning.parameters["weight_decay"] != 1
        self.drifts = restless or decays or learning.rule.lingers is None
        """Whether weights may change without spikes."""
        self.restless = restless
        self.one_by_one = self.program.batch > 1 and any(x.batched for x in learning.state)

    def add(self) -> None:
        learning, ends = self.learning, (self.learning.source, self.learning.target)
        if learning.pairs is None:
            return self._add_unpaired(self._work(0), last=NEVER if self.drifts else 0)
        traces = [self._trace(end, block) for end, block in zip(ends, self.blocks, strict=True)]
        late = learning.source.earlier is not None
        if not late:
            self._keep_traces(traces)
        source, target = (
            self._signals(ends[k], self.blocks[k], traces[k], ends[1 - k].trace is not None)
            for k in (0, 1)
        )
        match learning.pairs:
            case AllPairs():
                self._add_dense(source, target)
            case ListedPairs() as pairs:
                self._add_listed(source, target, pairs)
            case LocalPairs(windows):
                self._add_local(source, target, windows)
            case SharedPairs(windows):
                self._add_shared(source, target, windows)
        if late:
            self._keep_traces(traces)
        return None

    def _trace(self, end: End, block: Block) -> Array:
        program, space = self.program, self.space
        if end.trace is None:
            return program.scratch(block.size)
        if end.copies is None:
            return space.update(end.trace) if end.own else space.read(end.trace)
        stored, row = space.update(end.trace), program.scratch(block.size)
        one_copy = torch.full((block.size,), -1, dtype=torch.int32)
        one_copy[end.copies] = torch.arange(len(stored), dtype=torch.int32)
        program.add(STEP, rows.gather, row, stored, program.hold(one_copy), last=0)
        program.add(END, rows.gather, stored, row, program.hold(end.copies.int()))
        return row

    def _keep_traces(self, traces: list[Array]) -> None:
        ends = self.learning.source, self.learning.target
        for end, block, row in zip(ends, self.blocks, traces, strict=True):
            if end.own:
                keep_trace(self.space, end.own, row, block.spikes, (block.size,))
            if end.earlier:
                self.program.add(STEP, rows.copy, self.space.update(end.earlier), block.spikes)

    def _signals(self, end: End, block: Block, traces: Array, spikes_count: bool) -> _Signals:
        program, space = self.program, self.space
        if end.offset:
            program.add(STEP, rows.fill, shifted := program.scratch(block.size), -end.offset)
            program.add(STEP, rows.add, shifted, traces)
            traces = shifted
        if not spikes_count:
            fired = program.scratch(block.size)
        elif end.earlier:
            fired = space.read(end.earlier)
        elif end.chance:
            fired, (chance, bias) = program.scratch(block.size), end.chance
            program.add(STEP, rows.surprises, fired, block.spikes, space.read(chance), bias)
        else:
            return _Signals(block.spikes, traces, block.events())
        return _Signals(fired, traces, space.list_events(fired, last=NEVER if spikes_count else 0))

    def _work(self, room: int) -> tuple[Array, ...]:
        """The rule's loop, and each thread's request and buffers for it."""
        program, space, learning = self.program, self.space, self.learning
        shape = program.threads, -(-max(room, _ROOM) // 16) * 16
        requests = program.hold(np.zeros(program.threads, REQUEST))
        kinds = torch.uint32, torch.float32, torch.float32  # torch aligns them, and NumPy does not
        held = requests, *(program.hold(torch.zeros(shape, dtype=kind)) for kind in kinds)

        names = loops.parameter_names(learning.rule)
        values: list[Any] = [learning.parameters[name] for name in names]
        forms, shared, each = space.parameters(
            [0.0 if value is None else value for value in values]
        )
        space.rewards += [shared[k : k + 1] for k, value in enumerate(values) if value is None]
        shape_of_weights = (
            learning.weights.shape
            if not learning.weights.is_sparse or learning.fills_in
            else self.weights.shape
        )
        arrays = []
        for variable in learning.state:
            space.ports[variable] = port = program.port(
                torch.empty(variable.shape_for(program.batch))
            )
            arrays.append(
                port.array.reshape(program.batch if variable.batched else 1, len(self.weights))
            )
        arrays += [space.constant(value, shape_of_weights) for value in each]
        space.watch.result(loops.edition, learning.rule.update)
        loop = loops.update_loop(learning.rule, forms)
        return program.subroutine(loop, *held, self.weights, program.hold(shared), *arrays), *held

    def _cost(self, share: float) -> float:
        """For one sample, if so much of the weights is touched."""
        each = (0.2 + 0.2 * len(self.learning.state)) * len(self.weights) * share
        return each if self.one_by_one or share < 1 else each / self.program.batch

    def _add_unpaired(self, work: tuple[Array, ...], last: int) -> None:
        size, cost = len(self.weights), self._cost(1)
        self.program.add(
            STEP, plasticity.learn_unpaired, *work, size, last=last, once=True, cost=cost
        )

    def _add_dense(self, source: _Signals, target: _Signals) -> None:
        program, space = self.program, self.space
        (by_source, source_totals), (by_target, target_totals) = map(
            self._members, (source, target)
        )
        marked_rows, marked_columns = self._recent(source_totals), self._recent(target_totals)
        is_small = program.batch <= _FEW_SAMPLES  # in a large batch nearly every source has a trace
        traced = (
            space.group_totals(source.traces)
            if is_small
            else space.constant(1.0, source.traces.shape)
        )
        is_plain = marked_columns is target.spikes
        columns = target.events if is_plain else space.list_events(marked_columns, once=True)
        if self.restless:
            marked_rows = space.constant(1.0, marked_rows.shape)
        program.add(
            STEP,
            plasticity.learn_dense,
            *self._work(max(2 * len(source.spikes), len(target.spikes))),
            *(source.spikes, source.traces, target.spikes, target.traces),
            *(by_source, by_target, marked_rows, traced, columns),
            *(program.scratch(len(marked_rows), dtype=np.bool_), self.drifts, self.one_by_one),
            cost=self._cost(1 if self.drifts or program.steps == 1 else 0.05),
        )

    def _add_local(self, source: _Signals, target: _Signals, windows: torch.Tensor) -> None:
        program, size = self.program, windows.shape[1]
        program.add(
            STEP,
            plasticity.learn_local,
            *self._work(size),
            *(source.spikes, source.traces, target.spikes, target.traces),
            *(
                program.hold(windows.int().contiguous()),
                program.scratch(2 * program.threads * size),
            ),
            *(self._recent(self.space.group_totals(end.spikes)) for end in (target, source)),
            *(self.drifts, self.one_by_one),
            cost=self._cost(0.5),
        )

    def _members(self, end: _Signals) -> tuple[Array, Array]:
        """For each neuron, the samples in which it spikes, and a row that is zero if none."""
        program, size = self.program, len(end.spikes)
        lists = program.hold(np.zeros((size, program.batch + 1), EVENT))
        if program.batch == 1:
            return lists, end.spikes
        program.add(
            STEP, plasticity.list_members, lists, totals := program.scratch(size), end.events
        )
        return lists, totals

    def _recent(self, totals: Array) -> Array:
        """A row that is not zero for the neurons whose synapses may change."""
        if not self.learning.rule.lingers:
            return totals
        recent, steps = self.program.scratch(len(totals)), self.learning.rule.lingers + 1
        self.program.add(STEP, plasticity.mark_recent, recent, totals, steps, once=True)
        return recent

    def _add_listed(self, source: _Signals, target: _Signals, pairs: ListedPairs) -> None:
        program, space, shape = self.program, self.space, (len(source.spikes), len(target.spikes))
        by_target = space.derived(_by_neuron, pairs.indices, 1, shape[1])
        if self.drifts or self.learning.state or self.learning.rule.lingers:
            by_source = space.derived(_by_neuron, pairs.indices, 0, shape[0])
            (pre, post), cost = self._sums(), 0.1 * len(self.weights)
            program.add(
                STEP,
                plasticity.pair_listed,
                pre,
                source.events,
                target.traces,
                *by_source,
                cost=cost,
            )
            program.add(
                STEP,
                plasticity.pair_listed,
                post,
                target.events,
                source.traces,
                *by_target,
                cost=cost,
            )
            return self._add_all(pre, post)
        totals = [space.group_totals(end.spikes) for end in (source, target)]
        firing = [
            end.events if total is end.spikes else space.list_events(total, once=True)
            for end, total in zip((source, target), totals, strict=True)
        ]
        work = self._work(max(shape))
        program.add(
            STEP,
            plasticity.learn_listed,
            *(*work, source.spikes, source.traces, target.spikes, target.traces),
            *(*space.derived(_in_order, pairs.indices, shape), *by_target),
            *(firing[0], totals[0], firing[1], self.weights.reshape(1, len(self.weights))),
            cost=self._cost(0.2),
        )
        return self._add_unpaired(work, last=0)  # any weight may start out of bounds

    def _add_all(self, pre: Array, post: Array) -> None:
        self.program.add(
            STEP, plasticity.learn_all, *self._work(0), pre, post, once=True, cost=self._cost(1)
        )

    def _add_shared(self, source: _Signals, target: _Signals, windows: torch.Tensor) -> None:
        program, (places, size) = self.program, windows.shape
        filters, (pre, post) = len(self.weights) // size, self._sums()
        starts, taps = sparse.list_by(
            windows.numpy().ravel(), np.arange(places * size) // size, len(source.spikes)
        )
        taps[:, 0] %= size
        tables = program.hold(starts), program.hold(taps)
        turned = (
            program.hold(torch.empty(places, filters)),
            program.hold(torch.empty(size, filters)),
        )
        cost = 0.01 * prod((filters, places, size))
        program.add(
            STEP,
            plasticity.pair_shared_pre,
            pre.reshape(filters, size),
            source.events,
            target.traces,
            *tables,
            *turned,
            cost=cost,
        )
        cuts = (
            windows.int().contiguous(),
            torch.empty(places, size),
            torch.empty(places, dtype=torch.bool),
        )
        program.add(
            STEP,
            plasticity.pair_shared_post,
            post.reshape(filters, size),
            target.events,
            source.traces,
            *map(program.hold, cuts),
            cost=cost,
        )
        self._add_all(pre, post)

    def _sums(self) -> tuple[Array, Array]:
        """Room for every synapse's `pre` and `post`."""
        shape = self.program.batch if self.one_by_one else 1, len(self.weights)
        return self.program.hold(torch.zeros(shape)), self.program.hold(torch.zeros(shape))


def _by_neuron(indices: torch.Tensor, end: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    return sparse.list_by(indices[end].numpy(), indices[1 - end].numpy(), size)


def _in_order(indices: torch.Tensor, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Where each source's synapses start and end, and their targets."""
    sources, targets = indices.numpy()
    if len(starts := sparse.find_starts(sources, targets, shape, 1)) == 0:
        raise Unknown("its sparse weights learn, and are not coalesced")
    return starts, targets.astype(np.uint32)

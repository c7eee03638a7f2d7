"""A connection's place in a program: the quickest operations that compute its output."""

from math import prod
from typing import Any

import numpy as np
import torch

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import dense, draws, rows, sparse, windows
from simulate.executors.compiled.layers import Block
from simulate.executors.compiled.operations import Operation
from simulate.executors.compiled.program import BEGIN, NEVER, STEP
from simulate.executors.compiled.tiling import tiling
from simulate.graph.parts import (
    Connection,
    Convolution,
    Dense,
    Local,
    MeanField,
    Pooling,
    Product,
    Sparse,
    Unknown,
)
from simulate.graph.windows import Window
from simulate.jit.events import EVENT
from simulate.jit.lanes import NARROW, padded

_FEW_TARGETS, _FEW_GROUPS = 8, 16
_CACHED_WEIGHTS = 2**18  # about as many as a core's own cache holds
_GROUP, _AHEAD = 64, 50  # samples, and steps of one sample, that share weights in cache
# Products after which a copy of the weights in another layout has paid off.
_REPAYS_TRANSPOSING, _REPAYS_PACKING, _REPAYS_COMPRESSION = 6, 16, 400
_MOSTLY_ZERO = 0.06
_ACTIVE = 0.05  # a guess at the share of a layer that spikes in a step


class Link:
    def __init__(self, connection: Connection, source: Block, target: Block) -> None:
        self.space, self.program, self.watch = source.space, source.program, source.space.watch
        self.connection, self.source, self.target = connection, source, target
        self.steady = NEVER
        """The step from which the connection's output stays the same."""
        self.delay = 1
        """0 if the source has already made this step's spikes."""

    @property
    def is_memoryless(self) -> bool:
        """Whether the same spikes always give the same output."""
        connection, synapses = self.connection, self.connection.synapses
        stateful = isinstance(synapses, Pooling | Product) or getattr(synapses, "pending", None)
        return not (stateful or connection.learning or connection.filter)

    @property
    def takes_events(self) -> bool:
        """Whether it needs only the list of the source's spikes, and not their row."""
        return isinstance(self.connection.synapses, Dense | Sparse) and not self.connection.filter

    def add_to(self, current: Array) -> None:
        """Add the connection's output to a row."""
        connection, program, size = self.connection, self.program, self.target.size
        self._current = self.space.overwrite(connection.output) if connection.output else current
        self._steps = min(program.steps, self.steady + 1)
        if connection.output:
            self._add(rows.fill, 0)
        match connection.synapses:
            case Dense(weights) if connection.filter:
                self._filtered(weights)
            case Dense(weights):
                self._dense(weights)
            case Product() as product:
                self._product(product)
            case Sparse() as synapses:
                self._sparse(synapses)
            case Convolution() as convolution:
                self._convolution(convolution)
            case Local(weights, window):
                self._local(weights, window)
            case Pooling() as pooling:
                self._pooling(pooling)
            case MeanField(weights):
                program.coupled = True
                self._add(dense.mean_field, self.source.spikes, self._broadcast(weights))
        if (bias := connection.bias) is not None:
            bias = (
                bias
                if connection.bias_gain == 1
                else self.watch.content(bias) * connection.bias_gain
            )
            shape = (size,) if bias.numel() == size else self.target.layer.shape
            if bias.numel() == size or self.watch.content(bias).any():
                self._add(
                    rows.add,
                    self.space.constant(
                        bias.reshape(shape) if bias.numel() == size else bias, shape
                    ),
                )
        if connection.output:
            program.add(STEP, rows.add, current, self._current, last=self.steady)

    def _add(self, operation: Operation, *arguments: Any, cost: float | None = None) -> None:
        self.program.add(STEP, operation, self._current, *arguments, last=self.steady, cost=cost)

    def _weights(self, weights: torch.Tensor, *shape: int) -> Array:
        array = self.space.if_changing(weights) or self.space.constant(weights, weights.shape)
        return array.reshape(*(shape or weights.shape))

    def _broadcast(self, weights: torch.Tensor) -> Array:
        shape = self.target.layer.shape
        if changing := self.space.if_changing(weights):
            return self._gathered(
                changing, torch.arange(len(changing)).view(weights.shape).expand(1, *shape)
            )
        return self.space.constant(weights, shape)

    def _gathered(self, values: Array, places: torch.Tensor) -> Array:
        """Changing values in another layout, which is made again at each step."""
        laid, order = (
            self.program.hold(torch.empty(places.numel())),
            places.flatten().int().contiguous(),
        )
        self.program.add(
            STEP,
            rows.gather,
            laid,
            values,
            self.program.hold(order),
            once=True,
            cost=0.5 * len(laid),
        )
        return laid

    def _dense(self, weights: torch.Tensor) -> None:
        program, source = self.program, self.source
        uses, fixed = self._steps * program.batch, not self.space.if_changing(weights)
        many_steps = fixed and self._steps >= _REPAYS_PACKING
        large = weights.numel() > _CACHED_WEIGHTS and self.steady == NEVER
        by_target = fixed and not weights.is_contiguous() and weights.stride(0) == 1
        if by_target and uses < _REPAYS_TRANSPOSING and not source.sifted:
            self._dot(program.hold(weights.T))
        elif many_steps and self.target.size <= _FEW_TARGETS:
            self._packed(self._weights(weights))
        elif fixed and uses >= _REPAYS_COMPRESSION and _is_mostly_zero(weights):
            self._compressed(weights)
        elif (many_steps and large and program.batch < _GROUP // 2 and source.known) or (
            many_steps and large and source.known_events and self.delay == 0
        ):
            self._ahead(self._weights(weights))
        else:
            self._rows(self._weights(weights), source.events())

    def _rows(self, weights: Array, active: Array) -> None:
        program, count = self.program, prod(weights.shape)
        cost = 0.2 * _ACTIVE * count
        if count > _CACHED_WEIGHTS and self.steady == NEVER and program.batch > 1:
            program.group = _GROUP
            spans = program.scratch(program.threads * dense.SPAN, dtype=np.int64)
            self._add(dense.dense_together, active, weights, spans, self._marks(), cost=cost)
        else:
            self._add(dense.dense, active, weights, cost=cost)

    def _marks(self) -> Array:
        return self.program.scratch(self.program.threads, self.source.size, dtype=np.bool_)

    def _packed(self, weights: Array) -> None:
        program, source = self.program, self.source
        columns = _padded_rows(program, self.target.size, source.size)
        numbers = source.numbers if source.sifted else source.spikes
        arguments = columns, weights, source.live, numbers, source.sifted
        program.add(STEP if source.sifted else BEGIN, dense.pack_columns, *arguments, last=0)
        self._dot(columns)

    def _dot(self, columns: Array) -> None:
        cost = 0.05 * prod(columns.shape) / (8 if self.source.sifted else 1)
        self._add(dense.dot, self.source.spikes, self.source.live, columns, cost=cost)

    def _ahead(self, weights: Array) -> None:
        """A known input lets one sample's coming steps share the weights."""
        program, source, size = self.program, self.source, self.source.size
        lists = program.scratch(_AHEAD, size + 1, dtype=EVENT)
        if source.known_events:
            program.add(STEP, dense.take_ahead, lists, *source.known_events, cost=50)
        else:
            given = source.spikes, source.known, program.scratch(size), self.delay
            program.add(STEP, dense.list_ahead, lists, *given, cost=0.1 * size)
        sums = _padded_rows(program, _AHEAD, self.target.size)
        spans = program.scratch(_AHEAD, program.threads * dense.SPAN, dtype=np.int64)
        cost = 0.1 * _ACTIVE * prod(weights.shape)
        self._add(
            dense.dense_ahead, sums, lists, weights, spans, self._marks(), program.steps, cost=cost
        )

    def _filtered(self, weights: torch.Tensor) -> None:
        assert self.connection.filter
        program, space, (variable, kernel) = self.program, self.space, self.connection.filter
        history, filtered = (
            space.update(variable).reshape(*variable.shape),
            program.scratch(self.source.size),
        )
        program.add(STEP, rows.remember, history, self.source.spikes)
        program.add(STEP, rows.fill, filtered, 0)
        program.add(STEP, rows.add_weighed, filtered, history, space.constant(kernel, kernel.shape))
        self._rows(self._weights(weights), space.list_events(filtered))

    def _product(self, product: Product) -> None:
        """Only the rows of sources that spike are multiplied out."""
        program, space, shape = self.program, self.space, (self.source.size, self.target.size)
        program.coupled = True
        weights, used = program.hold(torch.empty(shape)), space.group_totals(self.source.spikes)
        for k, factor in enumerate(product.factors):
            arguments = weights, self._weights(factor.values), used
            if factor.drawn:
                work = *arguments, program.scratch(shape[1]), k == 0
                program.add(
                    STEP,
                    draws.multiply_by_draws,
                    space.generator,
                    *work,
                    once=True,
                    cost=0.3 * prod(shape),
                )
            else:
                program.add(
                    STEP,
                    dense.multiply_rows,
                    *arguments,
                    k == 0,
                    once=True,
                    cost=0.3 * _ACTIVE * prod(shape),
                )
        self._rows(weights, self.source.events())
        for factor in product.factors:
            if factor.norm is not None:
                norms = space.constant(factor.norm, shape[1:]), program.scratch(shape[1])
                program.add(
                    STEP, dense.normalize_columns, self._weights(factor.values), *norms, once=True
                )

    def _sparse(self, synapses: Sparse) -> None:
        program, space, weights, pending = (
            self.program,
            self.space,
            synapses.weights,
            synapses.pending,
        )
        shape, slot = (
            (self.source.size, self.target.size),
            prod(pending.shape[1:]) if pending else 0,
        )
        indices = weights._indices() if weights.is_sparse else None
        starts, places = space.derived(
            _index, indices, shape, program.threads, synapses.delays, synapses.dt, slot
        )
        if len(starts) == 0:
            if pending or self.connection.learning:
                raise Unknown("its sparse weights learn or have delays, and are not coalesced")
            return self._compressed(weights)
        values = weights._values() if weights.is_sparse else weights
        array = space.if_changing(weights) or space.constant(values, values.shape)
        lists = starts, places, array.reshape(*places.shape)
        cost = 100 + 0.1 * _ACTIVE * len(array)
        if not pending:
            return self._add(sparse.spread, self.source.events(), *lists, 0, 0, cost=cost)
        ring, further = self.space.update(pending), self.target.size if synapses.inhibition else 0
        self.space.turned[pending] = program.steps * slot % len(ring)
        program.add(
            STEP, sparse.spread, ring, self.source.events(), *lists, slot, further, cost=cost
        )
        ring, cost = ring.reshape(*pending.shape), 0.15 * self.target.size
        self._add(sparse.arrive, ring, 0, 1, cost=cost)
        if synapses.inhibition:
            program.add(
                STEP, sparse.arrive, self.space.update(synapses.inhibition), ring, 1, -1, cost=cost
            )
        return None

    def _compressed(self, weights: torch.Tensor) -> None:
        """From a copy of the weights that are not zero, in order."""
        lists = self.space.derived(_compress, weights, self.program.threads)
        cost = 100 + _ACTIVE * prod(lists[1].shape)
        self._add(sparse.spread, self.source.events(), *lists, 0, 0, cost=cost)

    def _convolution(self, convolution: Convolution) -> None:
        program, (weights, window, groups) = self.program, convolution
        filters, channels, places = len(weights), self.source.layer.shape[0], prod(window.plane)
        if groups > _FEW_GROUPS:
            by_channel = weights.flatten(2).unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
            self.watch.content(weights)
            return self._scatter(
                program.hold(by_channel.detach().contiguous()), window, groups, shared=True
            )
        tiles = tiling(window, filters)
        if changing := self.space.if_changing(weights):
            numbers = tiles.lay_out(
                torch.arange(1, weights.numel() + 1).view(weights.shape), groups
            )
            laid = self._gathered(changing, numbers - 1).reshape(*numbers.shape)
        else:
            laid = self.space.derived(_tiled, weights, window, groups)[0]
        lists = program.scratch(places, channels + 1, dtype=EVENT)
        by_channel = self.source.spikes.reshape(channels, places)
        program.add(
            STEP,
            windows.list_by_place,
            lists,
            by_channel,
            last=self.steady,
            cost=0.3 * self.source.size,
        )
        tables = lists, program.hold(tiles.phases), program.hold(tiles.starts), laid
        sums = program.scratch(program.threads, tiles.room, tiles.depth)
        cost = prod(laid.shape) / len(tiles.taps) / NARROW * places * (0.05 + 0.5 / channels)
        current = self._current.reshape(filters, prod(window.output))
        return program.add(
            STEP, windows.convolve, current, *tables, sums, last=self.steady, cost=cost
        )

    def _local(self, weights: torch.Tensor, window: Window) -> None:
        size = prod(window.output) * prod(window.kernel)
        filters = weights[0].numel() // size
        self._scatter(self._weights(weights, len(weights), filters, size), window, 1, shared=False)

    def _scatter(self, weights: Array, window: Window, groups: int, shared: bool) -> None:
        program, seen = self.program, window.places()
        area, size = seen.shape
        starts, taps = sparse.list_by(
            seen.ravel(), np.arange(seen.size) // size, prod(window.plane)
        )
        if shared:
            taps[:, 0] %= size
        current = self._current.reshape(self.target.size // area, area)
        arguments = (
            current,
            self.source.events(),
            program.hold(starts),
            program.hold(taps),
            weights,
            groups,
        )
        cost = _ACTIVE * len(taps) * prod(weights.shape[:2])
        program.add(STEP, windows.scatter, *arguments, last=self.steady, cost=cost)

    def _pooling(self, pooling: Pooling) -> None:
        program, seen = self.program, pooling.window.places()
        # Padding never wins, so a window's first real place can stand in for it.
        first = np.take_along_axis(seen, (seen >= 0).argmax(axis=1)[:, None], axis=1)
        seen = np.where(seen >= 0, seen, np.maximum(first, 0)).astype(np.uint32)
        shape = self.source.layer.shape[0], prod(pooling.window.plane)
        program.add(
            STEP,
            windows.max_pool,
            self._current.reshape(shape[0], len(seen)),
            self.source.spikes.reshape(*shape),
            self.space.update(pooling.rates).reshape(*shape),
            program.scratch(program.threads, shape[1]),
            *(program.hold(seen), pooling.decay, pooling.by_count),
            cost=shape[0] * seen.size,
        )


def _index(
    indices: torch.Tensor | None,
    shape: tuple[int, int],
    bands: int,
    delays: torch.Tensor | None,
    dt: float,
    slot: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The `starts` and `places` of `sparse.spread`. Without indices, every pair has a synapse."""
    sources, targets = np.indices(shape).reshape(2, -1) if indices is None else indices.numpy()
    each = np.zeros(1, np.float32) if delays is None else delays.numpy().ravel()
    return sparse.find_starts(sources, targets, shape, bands), sparse.find_places(
        targets, each, dt, slot
    )[None]


def _compress(weights: torch.Tensor, bands: int) -> tuple[Any, ...]:
    listed, shape = weights.detach().to_sparse(), (len(weights), weights.shape[1])
    if weights.is_sparse:
        listed = torch.sparse_coo_tensor(
            listed._indices(), listed._values(), shape, check_invariants=False
        ).coalesce()
    return *_index(listed._indices(), shape, bands, None, 1.0, 0), listed._values()[None]


def _tiled(weights: torch.Tensor, window: Window, groups: int) -> list[torch.Tensor]:
    return [tiling(window, len(weights)).lay_out(weights.detach(), groups)]


def _padded_rows(program: Any, count: int, size: int) -> Array:
    """A scratch matrix whose rows start on cache lines, an odd number of them apart."""
    whole = program.scratch(count, padded(size) + NARROW)
    return whole.restrided((count, size), whole.strides)


def _is_mostly_zero(weights: torch.Tensor) -> bool:
    """Judged from a sample: a wrong guess costs time alone."""
    flat = weights.numpy(force=True).ravel(order="K")
    sample = flat[:: flat.size // 1009 | 1][:2048]
    return weights.shape[1] >= 4 * NARROW and int(np.count_nonzero(sample)) < _MOSTLY_ZERO * len(
        sample
    )

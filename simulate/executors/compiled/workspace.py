"""Where a graph's variables and tensors lie in a program."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.generator import Generator
from simulate.executors.compiled.kernels import rows, spikes
from simulate.executors.compiled.loops import EACH, SHARED, Forms
from simulate.executors.compiled.program import BEGIN, NEVER, STEP, Port, Program
from simulate.graph.parts import Number, Variable
from simulate.graph.watch import Watch
from simulate.jit.events import EVENT


class _Derived(list[Any]):
    """Arrays that were costly to make, which a program keeps alive for others to find."""


_derived: WeakValueDictionary[Any, _Derived] = WeakValueDictionary()
_LARGE_LAYER = 2**14  # neurons, whose spikes threads list together


class Workspace:
    """Whoever runs the program must start and store the variables, and call the hooks."""

    def __init__(self, program: Program, watch: Watch) -> None:
        self.program, self.watch = program, watch
        self.rows: dict[Variable, Array] = {}
        """Each variable's row of scratch memory."""
        self.needed: dict[Variable, None] = {}
        """The rows that a step reads before it sets them, as an ordered set."""
        self.changed: dict[Variable, None] = {}
        self.turned: dict[Variable, int] = {}
        """Rows that end as a ring, with the place that is then their first."""
        self.ports: dict[Variable, Port] = {}
        """Variables of synapses, which are too large to copy to scratch."""
        self.rewards: list[np.ndarray] = []
        """Arrays of one number, each to be set to the run's reward."""
        self.before: list[Callable[[], Any]] = []
        self.after: list[Callable[[], Any]] = []
        """To call around each run."""
        self._derived: list[_Derived] = []
        self._changing: list[tuple[torch.Tensor, Array]] = []

    def read(self, variable: Variable) -> Array:
        if variable not in self.changed:
            self.needed[variable] = None
        if variable not in self.rows:
            self.rows[variable] = self.program.scratch(variable.size)
        return self.rows[variable]

    def update(self, variable: Variable) -> Array:
        row = self.read(variable)
        self.changed[variable] = None
        return row

    def overwrite(self, variable: Variable) -> Array:
        self.changed[variable] = None
        return self.read(variable)

    def start(self, row: Array, value: Number, shape: Sequence[int]) -> Array:
        """Set a row before each sample's first step, to a value that broadcasts to `shape`."""
        if is_single(value):
            self.program.add(BEGIN, rows.fill, row, self.watch.number(value))
        else:
            self.program.add(BEGIN, rows.copy, row, self.constant(value, shape))
        return row

    def constant(self, value: Number, shape: Sequence[int]) -> Array:
        """A value that no step changes, spread over `shape` and flattened."""
        size = prod(shape)
        if is_single(value):
            return self.program.hold(np.full(size, self.watch.number(value), np.float32))
        assert isinstance(value, torch.Tensor)
        if value.dtype is torch.float32 and value.numel() == size and value.is_contiguous():
            return self.program.hold(self.watch.live(value)).reshape(size)
        spread = self.watch.content(value).detach().expand(*[1] * (value.ndim - len(shape)), *shape)
        return self.program.hold(spread.float().contiguous()).reshape(size)

    def derived(self, make: Callable[..., Sequence[Any]], *arguments: Any) -> list[Array]:
        """The arrays of `make(*arguments)`. Programs share them if their arguments are equal."""
        key = make, *(self.watch.identify(x) if torch.is_tensor(x) else x for x in arguments)
        if (arrays := _derived.get(key)) is None:
            arrays = _derived[key] = _Derived(make(*arguments))
        self._derived.append(arrays)
        return [self.program.hold(array) for array in arrays]

    def parameters(self, values: Sequence[Number | bool]) -> tuple[Forms, np.ndarray, list[Any]]:
        """For a loop: their forms, the shared ones in their places, and those that are for each."""
        forms = tuple(x if type(x) is bool else SHARED if is_single(x) else EACH for x in values)
        shared = [self.watch.number(x) if is_single(x) else 0 for x in values]
        return forms, np.array(shared, np.float32), [x for x in values if not is_single(x)]

    def changing(self, weights: torch.Tensor, fills_in: bool = False) -> Array:
        """Weights that steps change, flattened. Those that are not contiguous are staged."""
        if found := self.if_changing(weights):
            return found
        values = weights._values() if weights.is_sparse and not fills_in else weights
        if values.is_sparse or not values.is_contiguous():
            staged = torch.empty(values.shape)
            self.before.append(lambda: staged.copy_(values.detach().to_dense()))
            self.after.append(
                lambda: (
                    values.detach().copy_(staged)
                    if not values.is_sparse
                    else _refill(values, staged)
                )
            )
            array = self.program.hold(staged)
        else:
            array = self.program.hold(values)
        self.program.coupled = True
        self._changing.append((weights, array.reshape(values.numel())))
        return self._changing[-1][1]

    def if_changing(self, weights: torch.Tensor) -> Array | None:
        for known, array in self._changing:
            if known is weights or (
                not (known.is_sparse or weights.is_sparse) and known.is_set_to(weights)
            ):
                return array
        return None

    @cached_property
    def generator(self) -> Array:
        """The state of torch's generator."""
        generator = Generator(self.program)
        self.before.append(generator.borrow)
        self.after.append(generator.hand_back)
        return generator.array

    def list_events(
        self, row: Array, active: Array | None = None, last: int = NEVER, once: bool = False
    ) -> Array:
        """List the values of a row that are not zero, at each step up to `last`."""
        program = self.program
        active = active or program.scratch(len(row) + 1, dtype=EVENT)
        when: dict[str, Any] = {"last": last, "once": once}
        if len(row) >= _LARGE_LAYER and program.batch == 1 and program.threads > 1:
            pieces = program.scratch(program.threads, 8, dtype=np.int64)
            program.add(STEP, spikes.list_pieces, active, row, pieces, cost=0.2 * len(row), **when)
            program.add(STEP, spikes.join_pieces, active, pieces, cost=0, **when)
        else:
            program.add(STEP, spikes.list_events, active, row, **when)
        return active

    def group_totals(self, row: Array) -> Array:
        """The sum over the group of a row's sizes, for operations that run once."""
        if self.program.batch == 1:
            return row
        self.program.add(STEP, rows.sum_sizes, totals := self.program.scratch(len(row)), row)
        return totals


def is_single(value: Any) -> bool:
    return not torch.is_tensor(value) or value.numel() == 1


def _refill(sparse: torch.Tensor, dense: torch.Tensor) -> None:
    with torch.no_grad():
        sparse.copy_(dense.to_sparse())

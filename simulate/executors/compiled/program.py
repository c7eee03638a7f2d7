"""A list of operations and the memory that they work on.

A sample runs from start to end in scratch memory of its own, so its state stays in cache. A
program is written once and can run many times, on other tensors at its ports.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import numpy as np
import torch

from simulate.executors.compiled.arrays import CODE, SCRATCH, Array
from simulate.executors.compiled.interpreter import BEGIN, END, SETTLED, STEP, SUBROUTINES
from simulate.executors.compiled.launch import CACHE_LINE, NEVER, Entry, Fault, Launch, Work
from simulate.executors.compiled.operations import FAULT, GO, HEADER, Operation

__all__ = ["BEGIN", "END", "NEVER", "STEP", "Fault", "Port", "Program"]

_FOR_EACH_ITEM = 0.04  # nanoseconds, of an operation that gives no cost
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(ctypes.c_int64), ctypes.c_int64)
Values = np.ndarray | torch.Tensor


class Port:
    """An array that each run supplies anew, of one type, shape and layout."""

    def __init__(self, program: "Program", like: Values) -> None:
        self._layout = _layout(like)
        self._addresses, self._bound = program._addresses, program._bound
        self.array = program._outside(like)
        self._addresses[self.array.region] = 0

    def bind(self, values: Values) -> bool:
        """Use `values` in the next run, if they fit."""
        if _layout(values) != self._layout:
            return False
        self._bound[self] = values
        self._addresses[self.array.region] = _address(values)
        return True

    def fresh(self) -> torch.Tensor:
        """Bind a new tensor, for the run to fill. The port must be contiguous."""
        self._bound[self] = values = torch.from_numpy(np.empty(self.array.shape, self.array.dtype))
        self._addresses[self.array.region] = values.data_ptr()
        return values


def _layout(values: Any) -> tuple[Any, ...]:
    if isinstance(values, np.ndarray):
        return values.dtype, values.shape, values.strides
    return values.dtype, values.shape, values.is_contiguous() or values.stride(), values.is_cpu


def _address(values: Values) -> int:
    return values.ctypes.data if isinstance(values, np.ndarray) else values.data_ptr()


class Program:
    """What to do for each of `batch` samples over `steps` steps, on up to `threads` threads.

    A run may start later than step 0 of its arrays, but must end by their `horizon`.
    """

    def __init__(self, batch: int, steps: int, threads: int, horizon: int | None = None) -> None:
        self.batch, self.steps, self.threads = batch, steps, threads
        self.horizon = horizon or steps
        self.group = 1
        """How many samples would best step together, to share weights in cache."""
        self.coupled = False
        """Whether the whole batch must step together, as when it learns."""
        self.share: int | None = None
        """How many samples a thread takes at a time, in order. By default, an equal part."""
        self._phases: list[list[Entry]] = [[] for _ in range(SUBROUTINES + 1)]
        self._addresses: list[int] = [0, 0]  # of each region
        self._held: list[Any] = []
        self._ports: list[Port] = []
        self._bound: dict[Port, Values] = {}
        self._pitch = 0
        self._launch: Launch | None = None

    def scratch(self, *shape: int, dtype: Any = np.float32) -> Array:
        """Memory of which each sample in flight has its own. It is zero before the first run."""
        array = Array(SCRATCH, dtype, shape)
        array.offset = self._pitch
        self._pitch += -(-prod(shape) * array.dtype.itemsize // CACHE_LINE) * CACHE_LINE
        return array

    def hold(self, values: Values) -> Array:
        """An array that all samples and runs share. The program keeps its memory alive."""
        self._held.append(values if isinstance(values, np.ndarray) else values.detach())
        return self._outside(values)

    def port(self, like: Values) -> Port:
        self._ports.append(port := Port(self, like))
        return port

    def _outside(self, values: Values) -> Array:
        if isinstance(values, np.ndarray):
            dtype, strides = values.dtype, values.strides if values.size else None
        elif values.is_cpu and values.layout is torch.strided:
            dtype = _numpy_type(values.dtype)
            strides = tuple(stride * dtype.itemsize for stride in values.stride())
        else:
            raise ValueError("compiled code takes only dense tensors on the CPU")
        self._addresses.append(_address(values))
        return Array(len(self._addresses) - 1, dtype, tuple(values.shape), strides)

    def each_sample(self, array: Array, axis: int = 0) -> Array:
        """The sample's own row of an array that has one for each, or one for all."""
        if array.shape[axis] not in (1, self.batch):
            raise ValueError(f"{array.shape[axis]} samples do not fit a batch of {self.batch}")
        return array.along("by_sample", self.batch, axis=axis)

    def each_step(self, array: Array, first: int = 0) -> Array:
        """The step's own row. An operation on it must not run before the step `first`."""
        return array.along("by_step", self.horizon, first)

    def add(
        self,
        phase: int,
        operation: Operation,
        *arguments: Any,
        first: int = 0,
        last: int = NEVER,
        once: bool = False,
        cost: float | None = None,
        complaint: str = "",
    ) -> None:
        """Run `operation` from step `first` to `last`, for each sample or `once` for its group.

        `cost` is a guess at the nanoseconds that it takes for one sample, which decides how
        threads are used. `complaint` is the message if it gives a fault.
        """
        function, words = operation.encode(arguments)
        if cost is None:
            cost = _FOR_EACH_ITEM * sum(prod(x.shape) for x in words if isinstance(x, Array))
        together = once or operation.together
        entry = Entry(operation, function, words, first, last, together, cost, complaint)
        self._phases[phase].append(entry)
        if phase == STEP and last >= NEVER:
            self._phases[SETTLED].append(entry)

    def subroutine(self, operation: Operation, *arguments: Any) -> Array:
        """An operation with its arguments, which another operation can `perform`."""
        return self._subroutine(operation, *operation.encode(arguments))

    def callback(self, function: Callable[[int], None]) -> Array:
        """A subroutine that calls Python with the sample's number."""

        def call(cursor: Any, _: int) -> int:
            try:
                function(cursor[0])
            except BaseException:  # nothing can be raised through compiled code
                return FAULT
            return GO

        self._held.append(wrapped := _CALLBACK(call))
        return self._subroutine(None, ctypes.cast(wrapped, ctypes.c_void_p).value or 0, [])

    def _subroutine(self, operation: Operation | None, function: int, words: list[Any]) -> Array:
        entries, handle = self._phases[SUBROUTINES], Array(CODE, np.int64, ())
        handle.offset = 8 * sum(HEADER + len(entry.words) for entry in entries)
        entries.append(Entry(operation, function, words, 0, NEVER, False, 0, ""))
        return handle

    @property
    def is_one_group(self) -> bool:
        """If so, a run that fails or is interrupted has done nothing of its `END`."""
        return self._build().group >= self.batch

    def _build(self) -> Launch:
        if self._launch is None:
            ported = {port.array.region for port in self._ports}
            work = Work(self.batch, self.steps, self.threads, self.group, self.coupled, self.share)
            self._launch = Launch(self._phases, self._addresses, ported, self._pitch, work)
        return self._launch

    def run(self, first_step: int = 0) -> None:
        """Run every sample. Each port must have been bound since the last run.

        Raises:
            Fault: With the complaint of the operation that gave it.
        """
        if len(self._bound) < len(self._ports) or first_step + self.steps > self.horizon:
            raise RuntimeError("a program was run without all of its arrays")
        try:
            self._build().run(np.array(self._addresses), first_step)
        finally:
            self._bound.clear()


@cache
def _numpy_type(dtype: torch.dtype) -> np.dtype:
    return torch.empty(0, dtype=dtype, device="cpu").numpy().dtype

"""Lays a program out for the interpreter, and runs it on threads."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from simulate.executors.compiled import interpreter
from simulate.executors.compiled.arrays import CODE, SCRATCH, Array
from simulate.executors.compiled.interpreter import BEGIN, END, STEP
from simulate.executors.compiled.operations import HEADER, Operation

NEVER = 2**60
CACHE_LINE = 64  # bytes
_WORTH_SHARING, _WORTH_THREADS, _WORTH_INTERRUPTING = 1500, 4e5, 5e7  # nanoseconds


class Fault(ValueError):
    """An operation found a value that the run cannot go on with."""


class Entry(NamedTuple):
    operation: Operation | None
    function: int
    words: list[int | Array]
    first: int
    last: int
    together: bool
    cost: float
    complaint: str


class Work(NamedTuple):
    """The attributes of `Program` that say how its samples may be shared out."""

    batch: int
    steps: int
    threads: int
    group: int
    coupled: bool
    share: int | None


class Launch:
    """A program as the interpreter reads it, with the plan for its threads."""

    def __init__(
        self,
        phases: list[list[Entry]],
        addresses: list[int],
        ported: set[int],
        pitch: int,
        work: Work,
    ) -> None:
        """`addresses` are those of the regions, of which the `ported` ones change with each run."""
        self._batch = work.batch
        cost = work.batch * sum(
            entry.cost * (min(work.steps, entry.last + 1) - entry.first if phase == STEP else 1)
            for phase in (BEGIN, STEP, END)
            for entry in phases[phase]
        )
        self._threads = work.threads if cost >= _WORTH_THREADS else 1
        self._is_long = cost >= _WORTH_INTERRUPTING
        self._share = work.share or max(1, -(-work.batch // self._threads))
        self._share = max(1, work.batch) if work.coupled else self._share
        self.group = self._share if work.coupled else min(work.group, self._share)
        self._parts = self._threads if self.group >= work.batch else 1

        self._complaints: dict[int, str] = {}
        code: list[Any] = []
        ends = []
        for entries in phases:
            for entry in entries:
                self._complaints[len(code)] = entry.complaint
                code += entry.function, HEADER + len(entry.words), entry.first, entry.last
                code += entry.together, self._is_shared(entry), *entry.words
            ends.append(len(code))
        moves, self._in_scratch, self._in_code = [], [], []
        for position, array in enumerate(code):
            if isinstance(array, Array):
                code[position] = array.offset + addresses[array.region]
                if array.region == CODE:
                    code[position] += 8 * ends[END]
                    self._in_code.append(position)
                elif array.region == SCRATCH:
                    self._in_scratch.append(position)
                if array.by_step or array.by_sample or array.region in ported:
                    moves.append(
                        (position, array.region, array.offset, array.by_sample, array.by_step)
                    )
        self._in_scratch.append(len(code))  # a table ends with the address of its scratch
        code.append(0)
        moves.sort(key=lambda move: move[-1] == 0)
        self._code, self._moves = np.array(code, np.int64), np.array(moves, np.int64).reshape(-1, 5)
        # An odd number of cache lines, so that a group's rows fall into different cache sets.
        self._pitch = pitch | CACHE_LINE
        settling = max((entry.last for entry in phases[STEP] if entry.last < NEVER), default=-1)
        stepping = sum(move[-1] != 0 for move in moves)
        self._layout = np.array([*ends, settling, work.steps, self._pitch, self._parts, stepping])
        self._idle: list[tuple[np.ndarray, np.ndarray]] = []
        self._quiet_board = interpreter.new_board(1)

    def _is_shared(self, entry: Entry) -> bool:
        divides = entry.operation is not None and bool(entry.operation.divides)
        can = divides or (self.group > 1 and not entry.together)
        return self._parts > 1 and can and entry.cost * self.group >= _WORTH_SHARING

    def _new_memory(self) -> tuple[np.ndarray, np.ndarray]:
        """Scratch for a group, and each member's table."""
        memory, tables = (
            np.zeros(self.group * self._pitch + CACHE_LINE, np.uint8),
            np.tile(self._code, (self.group, 1)),
        )
        members = np.arange(self.group)[:, None]
        tables[:, self._in_scratch] += (
            -(-memory.ctypes.data // CACHE_LINE) * CACHE_LINE + members * self._pitch
        )
        tables[:, self._in_code] += tables.ctypes.data + members * tables.strides[0]
        return memory, tables

    def _run_share(
        self, first: int, addresses: np.ndarray, board: np.ndarray, first_step: int
    ) -> None:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._new_memory()
        samples = first, min(first + self._share, self._batch)
        fault = interpreter.execute(
            memory[1], self._moves, addresses, self._layout, board, samples, first_step
        )
        if fault != interpreter.NO_FAULT:
            raise Fault(self._complaints.get(fault) or "compiled code failed")
        self._idle.append(memory)

    def run(self, addresses: np.ndarray, first_step: int) -> None:
        firsts = range(0, self._batch, self._share)
        if self._threads == 1 and not self._is_long:
            for first in firsts:
                self._run_share(first, addresses, self._quiet_board, first_step)
            return
        # A long run leaves this thread free for Ctrl-C. In a short one it takes the first share.
        board, pool = interpreter.new_board(self._parts), _pool(self._threads)
        here = firsts[: 0 if self._is_long or len(firsts) > self._threads else 1]
        jobs = [
            pool.submit(self._run_share, x, addresses, board, first_step)
            for x in firsts[len(here) :]
        ]
        for part in range(1, self._parts):
            pool.submit(interpreter.assist, board, self._layout, part)
        try:
            for first in here:
                self._run_share(first, addresses, board, first_step)
            for job in jobs:
                job.result()
        finally:  # on Ctrl-C too: no thread may outlive the memory that it writes to
            board[interpreter.HALT] = 1
            wait(jobs)


_pool = cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)

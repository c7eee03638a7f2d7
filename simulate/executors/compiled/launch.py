"""Lays a program out for the interpreter, and runs it on threads."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from simulate.executors.compiled import interpreter
from simulate.executors.compiled.arrays import CODE, SCRATCH, Array
from simulate.executors.compiled.interpreter import BEGIN, END, STEP
from simulate.executors.compiled.operations import HEADER, Operation, Split
from simulate.executors.compiled.pace import Pace

NEVER = 2**60
CACHE_LINE = 64  # bytes
_WORTH_SHARING, _WORTH_THREADS, _WORTH_INTERRUPTING = 4000, 4e5, 5e7  # nanoseconds
_SPELL = 0.01  # seconds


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
        self._batch, self._steps = work.batch, work.steps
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
        ends, has_stretch = [], False
        for entries in phases:
            for entry, shared in zip(entries, self._stretches(entries), strict=True):
                has_stretch |= shared > 0
                self._complaints[len(code)] = entry.complaint
                code += entry.function, HEADER + len(entry.words), entry.first, entry.last
                code += entry.together, shared, *entry.words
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
        self._quiet_board = interpreter.new_board(1, alone=True)
        self._pace = Pace() if has_stretch else None

    def _stretches(self, entries: list[Entry]) -> list[int]:
        """For each entry that starts a stretch which threads should share, its length. Else 0."""
        lengths: list[int] = []
        for kind, same in groupby(entries, self._independence):
            stretch = list(same)
            is_worth = sum(entry.cost for entry in stretch) * self.group >= _WORTH_SHARING
            words = sum(HEADER + len(entry.words) for entry in stretch)
            lengths += [words if kind and is_worth and self._parts > 1 else 0] + [0] * len(
                stretch[1:]
            )
        return lengths

    def _independence(self, entry: Entry) -> Any:
        """Equal for entries between which threads need not meet. None if one thread must do it."""
        split = entry.operation.split if entry.operation else Split.NOT
        if self.group > 1 and not entry.together:
            return "members"
        if self.group == 1 and split in (Split.NEURONS, Split.VALUES):
            return "neurons"
        return None if split is Split.NOT else object()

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
        firsts, pace = range(0, self._batch, self._share), self._pace
        alone = pace.choose() if pace else self._threads == 1 or len(firsts) < 2
        if alone and not self._is_long:
            started = time.perf_counter()
            for first in firsts:
                self._run_share(first, addresses, self._quiet_board, first_step)
            if pace:
                pace.note(alone, self._steps, time.perf_counter() - started)
            return
        # A long run leaves this thread free for Ctrl-C. In a short one it takes the first share.
        board, pool = interpreter.new_board(self._parts, alone), _pool(self._threads)
        here = firsts[: 0 if self._is_long or len(firsts) > self._threads else 1]
        jobs = [
            pool.submit(self._run_share, x, addresses, board, first_step)
            for x in firsts[len(here) :]
        ]
        try:
            if pace and jobs:
                self._oversee(jobs[0], board, pace)
            for first in here:
                started = time.perf_counter()
                self._call_helpers(board)
                self._run_share(first, addresses, board, first_step)
                if pace:
                    pace.note(alone, self._steps, time.perf_counter() - started)
            for job in jobs:
                job.result()
        finally:  # on Ctrl-C too: no thread may outlive the memory that it writes to
            board[interpreter.HALT] = 1
            wait(jobs)

    def _call_helpers(self, board: np.ndarray) -> None:
        for part in range(1, 1 if board[interpreter.ALONE] else self._parts):
            _pool(self._threads).submit(interpreter.assist, board, self._layout, part)

    def _oversee(self, leader: Future[None], board: np.ndarray, pace: Pace) -> None:
        """Time a long run a spell at a time, and have helpers come and go as the pace decides."""
        self._call_helpers(board)
        while not leader.done():
            alone, before = bool(board[interpreter.ALONE]), int(board[interpreter.PROGRESS])
            started = time.perf_counter()
            while not wait([leader], _SPELL).done and board[interpreter.PROGRESS] < before + 4:
                pass
            pace.note(
                alone, int(board[interpreter.PROGRESS]) - before, time.perf_counter() - started
            )
            if not leader.done() and pace.choose() != alone:
                board[interpreter.ALONE] = not alone
                self._call_helpers(board)


_pool = cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)

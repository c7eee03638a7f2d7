"""The one kernel, which runs a program for a range of samples, alone or with helping threads.

A group of samples steps together. Each of its members has a table: a copy of the program's code
with that member's addresses filled in.

Helpers never hold the leader up by being late. It posts a stretch of work on a board, does its own
part, and then does any part that no helper has claimed.
"""

import numpy as np
import torch

from simulate.executors.compiled.arrays import SCRATCH
from simulate.executors.compiled.operations import (
    CURSOR,
    FAULT,
    FIRST,
    GO,
    HEADER,
    LAST,
    LENGTH,
    SHARED,
    TOGETHER,
    Cursor,
    perform,
)
from simulate.jit import compiled, inlined
from simulate.jit.memory import acquire, address_of, advance, release, view

BEGIN, STEP, SETTLED, END, SUBROUTINES = range(5)
"""When an operation runs: before a sample's first step, at each, or after its last. `SETTLED`
repeats `STEP` without all that is done only at first."""
SETTLING, STEPS, PITCH, PARTS, STEPPING = range(5, 10)
"""A layout is the end of each phase's code, and then these. `STEPPING` counts the moves that
go on at each step, which come first."""
WORD, REGION, OFFSET, BY_SAMPLE, BY_STEP = range(5)
"""A move says how to find an address that is not the same in every run, sample or step."""

LINE = 8
"""Words in a cache line. A board has one line for the thread that watches over the run, one for
the leader's count of steps, one for its post, and one for each part."""
HALT, ALONE, PROGRESS = 0, 1, LINE
_TICKET, _ENTRY, _TABLE, _SAMPLE, _STEP, _MEMBERS = range(2 * LINE, 2 * LINE + 6)
_CLAIMED, _DONE, _FAULT = range(3 * LINE, 3 * LINE + 3)
NO_FAULT = -1


@compiled
def execute(
    tables: np.ndarray,
    moves: np.ndarray,
    addresses: np.ndarray,
    layout: np.ndarray,
    board: np.ndarray,
    samples: tuple[int, int],
    first_step: int,
) -> int:
    """Returns where in the code the operation is that gave a fault, or `NO_FAULT`."""
    cursor = np.zeros(1, CURSOR)
    at, fault = cursor[0], NO_FAULT
    # By address, since slices of an array that Numba owns would count references.
    code, notices = (
        view(address_of(tables), tables.shape, np.int64),
        view(address_of(board), len(board), np.int64),
    )
    at.pitch, parts = layout[PITCH], layout[PARTS]
    for sample in range(samples[0], samples[1], len(code)):
        at.members, at.step = min(len(code), samples[1] - sample), 0
        for k in range(len(moves)):
            start = addresses[moves[k, REGION]] + moves[k, OFFSET] + first_step * moves[k, BY_STEP]
            for member in range(at.members):
                own = code[member, -1] if moves[k, REGION] == SCRATCH else 0
                code[member, moves[k, WORD]] = own + start + (sample + member) * moves[k, BY_SAMPLE]
        status, fault = _run_phase(code, 0, layout[BEGIN], at, sample, notices, parts)
        for step in range(layout[STEPS]):
            if status != GO:
                break
            for k in range(layout[STEPPING] if step else 0):
                for member in range(at.members):
                    code[member, moves[k, WORD]] += moves[k, BY_STEP]
            at.step, phase = step, STEP if step <= layout[SETTLING] else SETTLED
            status, fault = _run_phase(
                code, layout[phase - 1], layout[phase], at, sample, notices, parts
            )
            if parts > 1:
                release(notices, PROGRESS, step + 1)
            if acquire(notices, HALT):
                status = FAULT
        if status != FAULT:
            status, fault = _run_phase(
                code, layout[SETTLED], layout[END], at, sample, notices, parts
            )
        if status == FAULT:
            break
        fault = NO_FAULT
    cursor[0].step = 0  # keeps it alive while it is used by address
    return fault


@inlined
def _run_phase(
    code: np.ndarray, start: int, end: int, at: Cursor, sample: int, board: np.ndarray, parts: int
) -> tuple[int, int]:
    """The status, and where in the code it arose."""
    first, table = address_of(code), code.strides[0]
    while start < end:
        if code[0, start + SHARED] and not acquire(board, ALONE):
            fault = _lead(board, first + 8 * start, table, at, sample, parts)
            if fault:
                return FAULT, (fault - first) // 8
            start += code[0, start + SHARED]
            continue
        status = _do_part(first + 8 * start, table, at, sample, 0, 1)
        if status != GO:
            return status, start
        start += code[0, start + LENGTH]
    return GO, start


@inlined
def _do_part(entry: int, table: int, at: Cursor, sample: int, part: int, parts: int) -> int:
    """Threads split the members if each has work of its own, and the work itself if not."""
    header = view(entry, HEADER, np.int64)
    if at.step < header[FIRST] or at.step > header[LAST]:
        return GO
    if at.members == 1 or header[TOGETHER]:
        at.sample, at.part, at.parts = sample, part, parts
        return perform(at, entry)
    at.part, at.parts, low, high = 0, 1, 0, at.members
    if parts > 1:
        low, high = at.members * part // parts, at.members * (part + 1) // parts
    for member in range(low, high):
        at.sample = sample + member
        status = perform(at, entry + member * table)
        if status != GO:
            return status
    return GO


@compiled
def _do_stretch(entry: int, table: int, at: Cursor, sample: int, part: int, parts: int) -> int:
    """Returns the address of the entry that gave a fault, or 0."""
    end = entry + 8 * view(entry, HEADER, np.int64)[SHARED]
    while entry < end:
        if _do_part(entry, table, at, sample, part, parts) != GO:
            return entry
        entry += 8 * view(entry, HEADER, np.int64)[LENGTH]
    return 0


@compiled
def _lead(board: np.ndarray, entry: int, table: int, at: Cursor, sample: int, parts: int) -> int:
    board[_ENTRY], board[_TABLE], board[_SAMPLE] = entry, table, sample
    board[_STEP], board[_MEMBERS] = at.step, at.members
    ticket = board[_TICKET] + 1
    release(board, _TICKET, ticket)
    fault = _do_stretch(entry, table, at, sample, 0, parts)
    for part in range(1, parts):
        if advance(board, _CLAIMED + LINE * part, ticket):
            board[_FAULT + LINE * part] = _do_stretch(entry, table, at, sample, part, parts)
            board[_DONE + LINE * part] = ticket
    for part in range(1, parts):
        while acquire(board, _DONE + LINE * part) != ticket:
            pass
        fault = max(fault, board[_FAULT + LINE * part])
    return fault


@compiled
def assist(board: np.ndarray, layout: np.ndarray, part: int) -> None:
    """Do one part of each posted stretch, until the board says to halt or to leave it alone."""
    cursor, seen = np.zeros(1, CURSOR), 0
    at = cursor[0]
    at.pitch = layout[PITCH]
    while not (acquire(board, HALT) or acquire(board, ALONE)):
        ticket = acquire(board, _TICKET)
        if ticket != seen and advance(board, _CLAIMED + LINE * part, ticket):
            at.step, at.members = board[_STEP], board[_MEMBERS]
            board[_FAULT + LINE * part] = _do_stretch(
                board[_ENTRY], board[_TABLE], at, board[_SAMPLE], part, layout[PARTS]
            )
            release(board, _DONE + LINE * part, ticket)
        seen = ticket
    cursor[0].step = 0


def new_board(parts: int, alone: bool) -> np.ndarray:
    board = torch.zeros(LINE * (3 + parts), dtype=torch.int64).numpy()  # torch aligns it to a line
    board[ALONE] = alone
    return board

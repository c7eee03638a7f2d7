"""Measurements that follow a stream, and do not depend on how it is cut into chunks."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")


class Running(Generic[T]):
    """Pairs a stream's samples with what `measure` made of the block of `period` before them.

    Where there is no `usable` measurement, as at the start, a block is held back and paired with
    its own.
    """

    def __init__(
        self, period: int, measure: Callable[[np.ndarray], T], usable: Callable[[T], bool]
    ) -> None:
        self._period, self._measure, self._usable = period, measure, usable
        self._block = np.empty(0)
        self._filled = 0
        self._value: T | None = None

    def push(self, chunk: np.ndarray, last: bool) -> Iterator[tuple[np.ndarray, T]]:
        if not len(self._block):
            self._block = np.empty((self._period, *chunk.shape[1:]), chunk.dtype)
        while len(chunk):
            room = self._period - self._filled
            piece, chunk = chunk[:room], chunk[room:]
            self._block[self._filled : self._filled + len(piece)] = piece
            self._filled += len(piece)
            if self._value is not None:
                yield piece, self._value
            if self._filled == self._period:
                yield from self._close_block()
        if last and self._filled and self._value is None:
            yield from self._close_block()

    def _close_block(self) -> Iterator[tuple[np.ndarray, T]]:
        block = self._block[: self._filled]
        value = self._measure(block)
        if self._value is None:
            yield block.copy(), value
        self._filled, self._value = 0, value if self._usable(value) else None

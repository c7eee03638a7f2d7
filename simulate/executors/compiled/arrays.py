"""Typed arrays that a program's operations work on, before they have addresses."""

from math import prod
from typing import Any

import numpy as np

SCRATCH, CODE = range(2)
"""The regions that each sample in flight has its own copy of. The others are outside arrays."""


class Array:
    """Lies `offset` bytes into a region, and moves on by so many bytes each step and each sample.

    Every way to make one from another stays inside the first, so checking an operation's extents
    is enough to keep it within its memory.
    """

    __slots__ = ("by_sample", "by_step", "dtype", "offset", "region", "shape", "strides")

    def __init__(
        self,
        region: int,
        dtype: Any,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self.region, self.dtype, self.shape = region, np.dtype(dtype), shape
        self.strides = packed_strides(shape, self.dtype.itemsize) if strides is None else strides
        self.offset = self.by_step = self.by_sample = 0

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int | slice) -> "Array":
        """Along the first axis."""
        chosen = range(self.shape[0])[index]
        if isinstance(chosen, int):
            return self._part(self.shape[1:], self.strides[1:], chosen * self.strides[0])
        assert chosen.step == 1
        return self._part(
            (len(chosen), *self.shape[1:]), self.strides, chosen.start * self.strides[0]
        )

    def is_packed(self, first_axis: int = 0) -> bool:
        expected = self.dtype.itemsize
        for axis in range(len(self.shape) - 1, first_axis - 1, -1):
            if self.shape[axis] > 1 and self.strides[axis] != expected:
                return 0 in self.shape
            expected *= self.shape[axis]
        return True

    def reshape(self, *shape: int) -> "Array":
        if not self.is_packed() or prod(shape) != prod(self.shape):
            raise ValueError(f"an array of shape {self.shape} cannot be seen as {shape}")
        return self._part(shape, packed_strides(shape, self.dtype.itemsize), 0)

    def restrided(self, shape: tuple[int, ...], strides: tuple[int, ...]) -> "Array":
        """Another view from the same first byte."""
        if min(strides) < 0 or _reach(shape, strides) > _reach(self.shape, self.strides):
            raise ValueError(f"a view of shape {shape} reaches past its array")
        return self._part(shape, strides, 0)

    def along(self, motion: str, count: int, first: int = 0, axis: int = 0) -> "Array":
        """Drop an axis, and move along it `by_step` or `by_sample` for indices up to `count`.

        It starts at the index `first`. An axis of length 1 stays where it is.
        """
        if self.shape[axis] != 1 and first + self.shape[axis] < count:
            raise ValueError(f"{self.shape[axis]} rows do not fit the {count - first} of the run")
        stride = 0 if self.shape[axis] == 1 else self.strides[axis]
        shape, strides = ((*x[:axis], *x[axis + 1 :]) for x in (self.shape, self.strides))
        moving = self._part(shape, strides, -first * stride)
        setattr(moving, motion, stride)
        return moving

    def _part(self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> "Array":
        part = Array(self.region, self.dtype, shape, strides)
        part.offset, part.by_step, part.by_sample = (
            self.offset + offset,
            self.by_step,
            self.by_sample,
        )
        return part


def packed_strides(shape: tuple[int, ...], item: int) -> tuple[int, ...]:
    return tuple(item * prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _reach(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    return sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))

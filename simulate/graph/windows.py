"""Which places of a plane a sliding window sees, in any number of dimensions."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

Sizes = tuple[int, ...]


class Window(NamedTuple):
    """Each field has one number for each dimension, as in torch's convolutions."""

    plane: Sizes
    kernel: Sizes
    stride: Sizes
    padding: Sizes
    dilation: Sizes

    @property
    def output(self) -> Sizes:
        """How many times it fits along each dimension."""
        return tuple(
            (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
            for size, kernel, stride, padding, dilation in self.axes()
        )

    def axes(self) -> Iterator[Sizes]:
        return zip(*self, strict=True)

    def places(self) -> np.ndarray:
        """For each output place and place of the kernel, the place in the plane. Padding is -1."""
        seen = [
            np.arange(count)[:, None] * stride - padding + np.arange(kernel) * dilation
            for count, (_, kernel, stride, padding, dilation) in zip(
                self.output, self.axes(), strict=True
            )
        ]
        return flat_places(seen, self.plane)


def flat_places(coordinates: list[np.ndarray], plane: Sizes) -> np.ndarray:
    """Combine a table of coordinates for each dimension into one of flat places in `plane`.

    The rows of the tables combine in every way, and so do their columns. Outside is -1.
    """
    places = np.zeros((1, 1), np.int64)
    for table, size in zip(coordinates, plane, strict=True):
        before, added = places[:, None, :, None], table[None, :, None, :]
        inside = (before >= 0) & (added >= 0) & (added < size)
        places = np.where(inside, before * size + added, -1)
        places = places.reshape(prod(places.shape[:2]), -1)
    return places

"""Lays out a convolution for `kernels.windows.convolve`."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import pad

from simulate.executors.compiled.kernels.windows import TILES
from simulate.graph.windows import Window, flat_places
from simulate.jit.lanes import NARROW


class Tiling(NamedTuple):
    phases: np.ndarray
    starts: np.ndarray
    """As `convolve` takes them."""
    taps: np.ndarray
    """For each phase, the places of the kernel that can meet it, and then -1."""
    depth: int
    """How many filters a band has."""
    room: int
    """Rows of sums: one for each output place, and some for what falls outside the plane."""

    def lay_out(self, weights: torch.Tensor, groups: int) -> torch.Tensor:
        """Weights in the order of the tiles, with zeros in the gaps."""
        weights = weights.flatten(2)
        if groups > 1:
            blocks = torch.einsum(
                "gh,gfck->gfhck",
                torch.eye(groups, dtype=weights.dtype),
                weights.unflatten(0, (groups, -1)),
            )
            weights = blocks.flatten(0, 1).flatten(1, 2)
        filters = len(weights)
        _, passes, vectors = self.starts.shape
        by_tap = pad(weights, (0, 1, 0, 0, 0, -filters % self.depth))[:, :, self.taps]
        # As (bands, phases, channels, taps, filters of the band).
        by_band = by_tap.unflatten(0, (-1, self.depth)).permute(0, 3, 2, 4, 1).flatten(3)
        tiles = pad(by_band, (0, passes * vectors * NARROW - by_band.shape[3]))
        return tiles.unflatten(3, (passes, -1)).transpose(2, 3).contiguous()


@lru_cache(64)
def tiling(window: Window, filters: int) -> Tiling:
    phases, meetings, outputs = [], [], []
    for size, kernel, stride, padding, dilation in window.axes():
        offsets = np.arange(kernel) * dilation
        phases.append((np.arange(size)[:, None] + padding) % stride)
        meetings.append(
            np.where(offsets % stride == np.arange(stride)[:, None], np.arange(kernel), -1)
        )
        outputs.append((np.arange(size)[:, None] + padding - offsets) // stride)
    phase = flat_places(phases, window.stride)[:, 0]
    meets = flat_places(meetings, window.kernel)
    taps = -np.sort(-meets, axis=1)[:, : max(1, (meets >= 0).sum(axis=1).max())]
    reached = np.take_along_axis(flat_places(outputs, window.output), taps[phase], axis=1)
    reached[taps[phase] < 0] = -1

    chunks = min(-(-filters // NARROW), max(1, TILES[-1] // taps.shape[1]))
    needed = taps.shape[1] * chunks
    passes = -(-needed // TILES[-1])
    vectors = min(size for size in TILES if size * passes >= needed)
    area, depth = prod(window.output), chunks * NARROW
    # Each vector has its own place outside, so that one's sum does not wait for another's.
    starts = np.tile(area * depth + np.arange(passes * vectors) % vectors * NARROW, (len(phase), 1))
    inside = (reached[:, :, None] * depth + np.arange(0, depth, NARROW)).reshape(len(phase), needed)
    starts[:, :needed] = np.where(inside >= 0, inside, starts[:, :needed])
    starts = starts.reshape(-1, passes, vectors).astype(np.uint32)
    return Tiling(phase.astype(np.uint32), starts, taps, depth, area + vectors)

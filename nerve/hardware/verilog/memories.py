"""How a chip's weights lie in memory.

Neuron `j` belongs to lane `j % lanes`, where it has slot `j // lanes`. A word of the weight memory
has an entry for each lane, lowest first, and each source has a row of such words. A dense row lists
every slot in order. A sparse row lists only the weights that are not zero, each under its slot.
"""

from typing import NamedTuple

import numpy as np

from nerve.hardware.chip import Chip
from nerve.hardware.layers import Layer
from nerve.hardware.widths import Widths, signed_bits

LANES = 8


class Rom(NamedTuple):
    width: int
    words: list[int]
    """As bit patterns, so none is negative."""

    @classmethod
    def of(cls, width: int, fields: np.ndarray) -> "Rom":
        """A word from each row of `fields`, with the first field lowest."""
        rows = (fields.astype(np.int64) % 2**width).reshape(len(fields), -1)
        words = [sum(x << width * k for k, x in enumerate(row)) for row in rows.tolist()]
        return cls(width * rows.shape[1], words)

    @property
    def bits(self) -> int:
        return self.width * len(self.words)

    def hexadecimal(self) -> str:
        """As `$readmemh` reads it."""
        return "".join(f"{word:0{-(-self.width // 4)}x}\n" for word in self.words)


class Layout(NamedTuple):
    """The memories of one layer."""

    weights: Rom
    row_ends: Rom
    """The address after each source's row."""
    biases: Rom
    lanes: int
    slots: int
    slot_bits: int
    """Of an entry, above its code. Zero if rows are dense."""
    sum_bits: int

    @property
    def roms(self) -> dict[str, Rom]:
        return {"weights": self.weights, "row_ends": self.row_ends, "biases": self.biases}


def check_lanes(lanes: int) -> None:
    if not isinstance(lanes, int | np.integer) or not 1 <= lanes <= 256 or lanes & (lanes - 1):
        raise ValueError(f"lanes must be a power of two from 1 to 256, not {lanes!r}")


def layouts(chip: Chip, lanes: int = LANES) -> list[Layout]:
    check_lanes(lanes)
    first = chip.converter.lowest, chip.converter.highest
    return [
        _layout(layer, k, chip.widths, int(lanes), (0, 1) if k else first)
        for k, layer in enumerate(chip.layers)
    ]


def memory_bits(chip: Chip, lanes: int = LANES) -> dict[str, int]:
    """All the memory of the exported design: "rom" for parameters, "ram" for voltages and sums."""
    every = layouts(chip, lanes)
    return {
        "rom": sum(rom.bits for layout in every for rom in layout.roms.values()),
        "ram": sum(
            len(x.biases.words) * chip.widths.word_bits + x.lanes * x.slots * x.sum_bits
            for x in every
        ),
    }


def weight_codes(layer: Layer, k: int, widths: Widths) -> np.ndarray:
    """The bits that stand for each weight of layer `k`."""
    code_bits = widths.code_bits(k)
    if not widths.shifts(k):
        return layer.weights % 2**code_bits
    places = np.searchsorted(widths.levels(k), abs(layer.weights))
    return places + (layer.weights < 0) * 2 ** (code_bits - 1)  # a sign above the place


def _layout(layer: Layer, k: int, widths: Widths, lanes: int, inputs: tuple[int, int]) -> Layout:
    (sources, neurons), code_bits = layer.weights.shape, widths.code_bits(k)
    lanes = min(lanes, 2 ** (neurons - 1).bit_length())
    slots = -(-neurons // lanes)
    codes = weight_codes(layer, k, widths)
    codes = np.pad(codes, [(0, 0), (0, slots * lanes - neurons)]).reshape(sources, slots, lanes)

    order = np.argsort(codes == 0, axis=1, kind="stable")
    entries = np.take_along_axis(codes, order, axis=1) + (order << code_bits)
    lengths, slot_bits = (codes != 0).sum(axis=1).max(axis=1), (slots - 1).bit_length()
    if not 0 < lengths.sum() * (code_bits + slot_bits) < sources * slots * code_bits or slots == 1:
        entries, lengths, slot_bits = codes, np.full(sources, slots), 0
    return Layout(
        Rom.of(code_bits + slot_bits, entries[np.arange(slots) < lengths[:, None]]),
        Rom.of(int(lengths.sum()).bit_length(), lengths.cumsum()),
        Rom.of(signed_bits(layer.biases), layer.biases),
        *(lanes, slots, slot_bits, signed_bits(layer.sum_range(*inputs))),
    )

"""How the chain picks windows, and reads them back from its memory of recent samples."""

from typing import Any

from amaranth.hdl import Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.chain.bandpass import SAMPLE_BITS


class Picker(wiring.Component):
    """It sees each sample as it is `taken`. A frame is one sample of every channel."""

    age: int
    """When it has `picked`, the window began this many whole frames ago."""
    cycles: int
    """The most that a frame takes."""

    def __init__(self) -> None:
        super().__init__(
            {
                "sample": In(signed(SAMPLE_BITS)),
                "taken": In(1),
                "ends_frame": In(1),
                "ready": Out(1, init=1),
                "picked": Out(1),
                "peak": Out(SAMPLE_BITS - 1),
            }
        )


class Grid(Picker):
    """Evenly spaced windows."""

    def __init__(self, length: int, stride: int) -> None:
        self.age, self.cycles, self._stride = length, 1, stride
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m, left = Module(), Signal(range(max(self.age, self._stride)), init=self.age - 1)
        m.d.sync += self.picked.eq(0)
        with m.If(self.taken & self.ends_frame):
            m.d.sync += left.eq(left - 1)
            with m.If(left == 0):
                m.d.sync += left.eq(self._stride - 1), self.picked.eq(1)
        return m


class Reader(wiring.Component):
    """After `begin`, it turns the window at `start` into the network's inputs.

    Where a cycle's `address` is `granted`, its `data` come in the next.
    """

    cycles: int
    """The most that a window takes, if every read is granted."""
    reads: int

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {
                "begin": In(1),
                "start": In(address_bits),
                "peak": In(SAMPLE_BITS - 1),
                "address": Out(address_bits),
                "granted": In(1),
                "data": In(signed(SAMPLE_BITS)),
                "hungry": In(1),
                "sample": Out(signed(8)),
                "sample_valid": Out(1),
            }
        )

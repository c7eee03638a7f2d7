"""`board.v`: the chain behind the serial port of an iCEBreaker."""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Instance, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.verilog.chain import CLOCK_HZ
from nerve.hardware.verilog.parts import chosen, counter, delayed, named

BAUD = 1_000_000
BIT_CYCLES = CLOCK_HZ // BAUD
SAMPLES_A_SECOND = BAUD // 20  # two bytes, each with a start and a stop bit
MOST_CLASSES = 128
PINS = """\
# The iCEBreaker: its 12 MHz oscillator, user button, red LED and USB serial port.
set_io clk 35
set_io button_n 10
set_io red_n 11
set_io rx 6
set_io tx 9
"""


class Board(wiring.Component):
    """A sample comes as two bytes, low first. The button or a serial break resets the chain.

    Each label goes out as four bytes: 128, or 129 once a sample has been lost; the label; the
    vote; and the windows dropped, modulo 128.
    """

    def __init__(self, classes: int) -> None:
        self._classes = classes
        super().__init__(
            {"clk": In(1), "button_n": In(1), "rx": In(1), "tx": Out(1, init=1), "red_n": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain(reset_less=True)
        m.d.comb += domain.clk.eq(self.clk)
        byte, arrived, broken = self._receive(m)
        # An iCE40's block RAM is not ready for its first few microseconds.
        awake = Signal(8)
        m.d.sync += awake.eq(awake + ~awake[-1])
        pressed = delayed(m, "pressed", ~self.button_n)
        reset = delayed(m, "reset", ~awake[-1] | pressed | broken)

        sample, is_high, valid, ready, lost = Signal(16), Signal(), Signal(), Signal(), Signal()
        with m.If(ready):
            m.d.sync += valid.eq(0)
        with m.If(arrived):
            m.d.sync += sample.eq(Cat(sample[8:], byte)), is_high.eq(~is_high), valid.eq(is_high)
            m.d.sync += lost.eq(lost | (valid & ~ready))
        with m.If(reset):
            m.d.sync += is_high.eq(0), valid.eq(0), lost.eq(0)

        label, vote = (Signal(range(self._classes), name=name) for name in ("label", "vote"))
        label_valid, dropped = Signal(), Signal(32)
        m.submodules.chain = Instance(
            "chain",
            i_clk=self.clk,
            i_rst=reset,
            i_sample=sample,
            i_sample_valid=valid,
            o_sample_ready=ready,
            o_label=label,
            o_vote=vote,
            o_label_valid=label_valid,
            o_dropped=dropped,
        )
        m.d.comb += self.red_n.eq(~lost)
        self._send(m, [lost | 128, label, vote, dropped[:7]], label_valid)
        return m

    def _receive(self, m: Module) -> tuple[Value, Value, Value]:
        """The latest byte, whether it has just arrived, and whether its stop bit was missing."""
        low = delayed(m, "low", delayed(m, "unsettled", ~self.rx))
        byte, listening, was_low = Signal(8), Signal(), delayed(m, "was_low", low)
        tick = counter(m, "rx_tick", BIT_CYCLES, listening)
        middle = named(m, "middle", listening & (tick.now == BIT_CYCLES // 2 - 1))
        bit = counter(m, "rx_bit", 10, middle)
        with m.If(middle):
            m.d.sync += byte.eq(Cat(byte[1:], ~low))
        with m.If(bit.wraps | (middle & (bit.now == 0) & ~low)):
            m.d.sync += listening.eq(0), tick.now.eq(0), bit.now.eq(0)
        with m.Elif(low & ~was_low):
            m.d.sync += listening.eq(1)
        return byte, bit.wraps & ~low, bit.wraps & low

    def _send(self, m: Module, reply: list[Value], begin: Value) -> None:
        sending, frame = Signal(), Signal(9, init=2**9 - 1)
        tick = counter(m, "tx_tick", BIT_CYCLES, sending)
        bit = counter(m, "tx_bit", 10, tick.wraps)
        place = counter(m, "tx_byte", len(reply), bit.wraps)
        byte = chosen(m, "reply", place.now, reply)
        m.d.sync += sending.eq(begin | (sending & ~place.wraps))
        with m.If(tick.wraps & (bit.now == 0)):
            m.d.sync += frame.eq(byte.shift_left(1))
        with m.Elif(tick.wraps):
            m.d.sync += frame.eq(Cat(frame[1:], 1))
        m.d.comb += self.tx.eq(frame[0])

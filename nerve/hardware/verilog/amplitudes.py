"""The circuit of `nerve.signals.amplitudes`: one accumulator, for one feature after another."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import data

from nerve.hardware.chain.bandpass import SAMPLE_BITS
from nerve.hardware.verilog.parts import block_ram, clipped, counter, delayed, named
from nerve.hardware.verilog.windows import Reader
from nerve.hardware.widths import signed_bits
from nerve.signals.amplitudes import FLOOR, FRACTION_BITS, FRACTIONS, GAIN_BITS
from nerve.signals.front_ends import Amplitudes

_OVERHEAD = 7  # a feature's cycles, beside those of its reads and shifts


class AmplitudeReader(Reader):
    def __init__(self, front_end: Amplitudes, address_bits: int) -> None:
        self._front_end, (length, channels) = front_end, front_end.window_shape
        features = len(front_end.centres)
        self.order = np.arange(features).reshape(-1, channels).T.ravel()
        """Features come channel by channel, so that only one first log need be kept."""
        self._sum_bits = (FLOOR * length + (length - 1) * 2**SAMPLE_BITS).bit_length()
        self.reads = 2 * (length - 1) * features
        self.cycles = self.reads + features * (self._sum_bits + _OVERHEAD) + sum(front_end.shifts)
        super().__init__(address_bits)

    def elaborate(self, platform: Any) -> Module:
        m, (length, channels) = Module(), self._front_end.window_shape
        feature = counter(m, "feature", len(self.order), self.sample_valid)
        kind = counter(m, "kind", len(self.order) // channels, self.sample_valid)
        channel = counter(m, "channel", channels, kind.wraps)
        constants = self._constants(m, feature.now)

        # Each term takes two reads: a sample, and then the one before it or beside it.
        at, reading, second = Signal.like(self.start, name="at"), Signal(), Signal()
        read = named(m, "read", reading & self.granted)
        time = counter(m, "time", length - 1, read & second)
        beside = Mux(channel.now == 0, channels - 1, -1)
        m.d.comb += self.address.eq(at + Mux(second, Mux(kind.now < 3, -channels, beside), 0))
        with m.If(read):
            m.d.sync += second.eq(~second), at.eq(at + Mux(second, channels, 0))
        has_first = delayed(m, "has_first", read & ~second)
        has_second = delayed(m, "has_second", read & second)
        has_term = delayed(m, "has_term", has_second)
        term, total = Signal(signed(SAMPLE_BITS + 1)), Signal(self._sum_bits)
        subtracts = kind.now[0]
        with m.If(has_first):
            m.d.sync += term.eq(self.data)
        with m.Elif(has_second & (kind.now != 0)):
            m.d.sync += term.eq(term + Mux(subtracts, ~self.data, self.data) + subtracts)
        with m.If(has_term):
            m.d.sync += total.eq(total + Mux(term[-1], ~term, term) + term[-1])

        leading, shifts = Signal(range(self._sum_bits)), Signal.like(constants.shift)
        table = block_ram(m, "fractions", FRACTION_BITS + 1, len(FRACTIONS), FRACTIONS.tolist())
        fraction = table.read_port()
        m.d.comb += fraction.addr.eq(total[-1 - FRACTION_BITS : -1])
        log = named(m, "log", leading.shift_left(FRACTION_BITS) + fraction.data)
        first_log = Signal(len(leading) + FRACTION_BITS + 1)
        value = Signal(signed(len(first_log) + 2 + GAIN_BITS))
        m.d.comb += self.sample.eq(clipped(m, "feature_value", value, len(self.sample)))

        with m.FSM():
            with m.State("idle"), m.If(self.begin):
                m.next = "begin"
            with m.State("begin"):
                m.d.sync += at.eq(self.start + channels + channel.now), total.eq(FLOOR * length)
                m.d.sync += leading.eq(self._sum_bits - 1)
                m.next = "read"
            with m.State("read"):
                m.d.comb += reading.eq(1)
                with m.If(time.wraps):
                    m.next = "settle"
            with m.State("settle"), m.If(~has_second):
                m.next = "align"
            with m.State("align"):
                with m.If(total[-1]):
                    m.next = "centre"
                with m.Else():
                    m.d.sync += total.eq(Cat(0, total)), leading.eq(leading - 1)
            with m.State("centre"):
                m.d.sync += value.eq((log - first_log - constants.centre).shift_left(GAIN_BITS))
                m.d.sync += shifts.eq(constants.shift)
                with m.If(kind.now == 0):
                    m.d.sync += first_log.eq(log)
                m.next = "narrow"
            with m.State("narrow"):
                m.d.sync += value.eq(value.shift_right(1)), shifts.eq(shifts - 1)
                m.d.comb += self.sample_valid.eq(shifts == 0)
                with m.If(feature.wraps):
                    m.next = "idle"
                with m.Elif(self.sample_valid):
                    m.next = "begin"
        with m.If(kind.wraps):
            m.d.sync += first_log.eq(0)
        return m

    def _constants(self, m: Module, feature: Signal) -> Any:
        centres, shifts = self._front_end.centres, self._front_end.shifts
        fields = {"centre": signed(signed_bits(*centres)), "shift": range(max(*shifts, 1) + 1)}
        words = [{"centre": centres[k], "shift": shifts[k]} for k in self.order]
        port = block_ram(m, "constants", data.StructLayout(fields), len(words), words).read_port()
        m.d.comb += port.addr.eq(feature)
        return port.data

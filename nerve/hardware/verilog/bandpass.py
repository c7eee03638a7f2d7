"""The circuit of `chain.bandpass`: one set of adders for every section of every channel."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.chain.bandpass import GAIN_BITS, SAMPLE_BITS, ShiftBandpass
from nerve.hardware.verilog.parts import added, block_ram, chosen, clipped, counter, named

SAMPLES = stream.Signature(signed(SAMPLE_BITS))


class Bandpass(wiring.Component):
    """It has the fewest adders with which a sample takes at most `allowed` cycles, if any do."""

    raw: In(SAMPLES)  # type: ignore[valid-type]
    clean: Out(SAMPLES)  # type: ignore[valid-type]

    def __init__(self, design: ShiftBandpass, channels: int, allowed: float) -> None:
        self._design, self._channels = design, channels
        sections, most = len(design.sections), max(map(len, design.sections))
        self._adders = -(-most // max(1, int(allowed // sections)))
        self._phases = -(-most // self._adders)
        self.cycles = sections * self._phases
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m, design, bits = Module(), self._design, self._design.word_bits
        x, partial, result = (Signal(signed(bits), name=n) for n in ("x", "partial", "result"))
        running, primed = Signal(), Signal()
        advance = named(m, "advance", running & (~self.clean.valid | self.clean.ready))
        phase = counter(m, "phase", self._phases, advance)
        turn = counter(m, "turn", self.cycles, advance)
        place = counter(m, "place", self._channels * len(design.sections), phase.wraps)
        states = block_ram(m, "states", 2 * bits, self._channels * len(design.sections))
        old, new = states.read_port(), states.write_port()
        state = named(m, "state", Mux(primed, old.data, 0))  # a reset does not clear RAM
        sources = x, state[:bits].as_signed(), state[bits:].as_signed()

        columns: list[list[Any]] = [[] for _ in range(self._adders)]
        for taps in design.sections:
            copies = [sources[tap.source].shift_left(tap.power) for tap in taps]
            terms = [y if tap.sign > 0 else ~y for y, tap in zip(copies, taps, strict=True)]
            for k in range(self._adders * self._phases):
                columns[k % self._adders].append(terms[k] if k < len(terms) else 0)
        operands = [chosen(m, f"tap{k}", turn.now, column) for k, column in enumerate(columns)]
        w = Signal(signed(bits))
        m.d.comb += w.eq(added([*operands, partial] if self._phases > 1 else operands))
        y = named(m, "y", w - sources[2])
        m.d.comb += old.addr.eq(place.next), new.addr.eq(place.now), new.en.eq(phase.wraps)
        m.d.comb += new.data.eq(Cat(w, sources[1])), self.raw.ready.eq(~running | turn.wraps)
        output = result.shift_right(design.fraction_bits - GAIN_BITS)
        m.d.comb += self.clean.payload.eq(clipped(m, "output", output, SAMPLE_BITS))

        with m.If(advance):
            m.d.sync += partial.eq(Mux(phase.wraps, 0, w))
        with m.If(self.raw.ready):
            m.d.sync += x.eq(self.raw.payload.shift_left(design.fraction_bits))
            m.d.sync += running.eq(self.raw.valid)
        with m.Elif(phase.wraps):
            m.d.sync += x.eq(y)
        with m.If(turn.wraps):
            m.d.sync += result.eq(y), self.clean.valid.eq(1), primed.eq(primed | place.wraps)
        with m.Elif(self.clean.ready):
            m.d.sync += self.clean.valid.eq(0)
        return m

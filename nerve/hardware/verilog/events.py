"""The circuits of `chain.events`."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.chain import events
from nerve.hardware.chain.bandpass import SAMPLE_BITS
from nerve.hardware.chain.events import GUARD_BITS, MANTISSA_BITS, PEAK_BITS, Detector
from nerve.hardware.chain.terms import scaled
from nerve.hardware.verilog.bandpass import SAMPLES
from nerve.hardware.verilog.parts import added, block_ram, chosen, clipped, counter, delayed, named
from nerve.hardware.verilog.windows import Picker, Reader

_FRAME = data.StructLayout({"summed": signed(SAMPLE_BITS), "peak": PEAK_BITS, "is_large": 1})


class Reference(wiring.Component):
    """Each sample pushes out its contact's last one, whose frame's reference is known by then."""

    raw: In(SAMPLES)  # type: ignore[valid-type]
    clean: Out(SAMPLES)  # type: ignore[valid-type]
    cycles = 2

    def __init__(self, contacts: int, rings: int) -> None:
        self._contacts, self._size = contacts, contacts // rings
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m, size, primed = Module(), self._size, Signal()
        taken = named(m, "taken", self.raw.valid & self.raw.ready)
        contact = counter(m, "contact", self._contacts, taken)
        frame = block_ram(m, "frame", signed(SAMPLE_BITS), self._contacts)
        old, new = frame.read_port(), frame.write_port()
        outer = Signal(signed(SAMPLE_BITS + (2 * size - 1).bit_length()))
        reference = Signal(signed(SAMPLE_BITS + 1))
        total = named(m, "total", outer + self.raw.payload)
        m.d.comb += old.addr.eq(contact.next), new.addr.eq(contact.now), new.en.eq(taken)
        m.d.comb += new.data.eq(self.raw.payload), self.raw.ready.eq(~self.clean.valid)
        with m.If(contact.wraps):
            m.d.sync += reference.eq(scaled(total, 1 / (2 * size), events.REFERENCE_ERROR))
            m.d.sync += outer.eq(0), primed.eq(1)
        with m.Elif(taken & ((contact.now < size) | (contact.now >= self._contacts - size))):
            m.d.sync += outer.eq(total)
        with m.If(taken):
            m.d.sync += self.clean.valid.eq(primed)
            m.d.sync += self.clean.payload.eq(clipped(m, "less", old.data - reference, SAMPLE_BITS))
        with m.Elif(self.clean.ready):
            m.d.sync += self.clean.valid.eq(0)
        return m


class EventPicker(Picker):
    """After each frame it judges an earlier one, and scans its history if that is high enough."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.age, self.cycles = detector.window_age + 1, detector.history + 7
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m, detector = Module(), self._detector
        (first_change, first_gear), (second_change, second_gear) = events.GEARS
        last_frame = max(second_change, detector.settling, *detector.lags) + 1
        frames, latest = Signal(range(last_frame + 1)), Signal(_FRAME)
        total, running_middle, running_peak = self._add_rings(m)
        summed = named(m, "summed", Mux(frames < max(detector.lags), 0, total))
        median = Signal(SAMPLE_BITS + events.MEDIAN_FRACTION_BITS)
        level: Any = median[events.MEDIAN_FRACTION_BITS - events.LEVEL_FRACTION_BITS :]
        middle, centre = Signal(SAMPLE_BITS), Signal(signed(SAMPLE_BITS))

        address_bits = max(1, (detector.history - 1).bit_length())
        history = block_ram(m, "history", _FRAME, 2**address_bits)
        old, new = history.read_port(), history.write_port()
        newest, scanning, beaten = Signal(address_bits), Signal(), Signal()
        age = counter(m, "age", detector.history, scanning)
        m.d.comb += new.addr.eq(newest + 1), new.data.eq(latest)
        m.d.comb += new.data.is_large.eq(detector.is_large(level, middle, latest.peak))
        m.d.comb += old.addr.eq(newest - Mux(scanning, age.now, detector.wait))

        def among(name: str, youngest: int, oldest: int) -> Value:
            return delayed(m, name, scanning & (age.now >= youngest) & (age.now <= oldest))

        wait, reach, first = detector.wait, detector.spacing - 1, detector.window_age
        later, earlier = (
            among("later", wait - reach, wait),
            among("earlier", wait + 1, wait + reach),
        )
        inside = among("inside", first - detector.settings.length + 1, first)
        higher = (later | earlier) & (old.data.summed > centre)
        with m.If(higher | (earlier & (old.data.summed == centre)) | (inside & old.data.is_large)):
            m.d.sync += beaten.eq(1)
        with m.If(inside & (old.data.peak > self.peak)):
            m.d.sync += self.peak.eq(old.data.peak)

        m.d.comb += self.ready.eq(~self.ends_frame)
        with m.FSM():
            with m.State("listen"):
                m.d.comb += self.ready.eq(1)
                with m.If(self.taken & self.ends_frame):
                    m.next = "keep"
            with m.State("keep"):
                m.d.sync += latest.summed.eq(summed), latest.peak.eq(running_peak)
                m.d.sync += middle.eq(abs(running_middle))
                m.next = "measure"
            with m.State("measure"):
                slower = Mux(
                    frames < second_change, median[second_gear:], median[events.LAST_GEAR :]
                )
                move = named(m, "move", Mux(frames < first_change, median[first_gear:], slower))
                move = Cat(move, 0).as_signed()  # so that its inverse is one under its negative
                rises = named(
                    m, "rises", abs(latest.summed) > median[events.MEDIAN_FRACTION_BITS :]
                )
                with m.If(latest.summed != 0):
                    m.d.sync += median.eq(median + Mux(rises, move, ~move) + rises)
                m.d.sync += frames.eq(frames + (frames != last_frame))
                m.next = "write"
            with m.State("write"):
                m.d.comb += new.en.eq(1)
                m.d.sync += newest.eq(newest + 1)
                m.next = "fetch"
            with m.State("fetch"):
                m.next = "judge"
            with m.State("judge"):
                m.d.sync += centre.eq(old.data.summed), beaten.eq(0), self.peak.eq(0)
                m.next = "listen"
                is_over = old.data.summed > detector.threshold(level)
                with m.If(is_over & (frames > detector.settling)):
                    m.next = "scan"
            with m.State("scan"):
                m.d.comb += scanning.eq(1)
                with m.If(age.wraps):
                    m.next = "settle"
            with m.State("settle"):
                m.next = "decide"
            with m.State("decide"):
                m.d.comb += self.picked.eq(~beaten)
                m.next = "listen"
        return m

    def _add_rings(self, m: Module) -> tuple[Value, Value, Value]:
        """For a cycle after a frame: the delayed sum, the middle ring's mean, and the peak."""
        detector, rings = self._detector, self._detector.settings.rings
        contact = counter(m, "contact", detector.settings.contacts // rings, self.taken)
        ring = counter(m, "ring", rings, contact.wraps)
        frame = counter(m, "frame", 2 ** max(detector.lags).bit_length(), ring.wraps)
        means = block_ram(m, "means", signed(SAMPLE_BITS), 2 ** (len(ring.now) + len(frame.now)))
        old, new = means.read_port(), means.write_port()
        partial = Signal(signed(SAMPLE_BITS + detector.ring_bits))
        total = Signal(signed(SAMPLE_BITS + len(ring.now)))
        middle, peak = Signal(signed(SAMPLE_BITS)), Signal(PEAK_BITS)
        ring_sum, size = (
            named(m, "ring_sum", partial + self.sample),
            named(m, "size", abs(self.sample)),
        )
        lag = chosen(m, "lag", ring.next, detector.lags)
        m.d.comb += old.addr.eq(Cat(ring.next, frame.next - lag)), new.en.eq(contact.wraps)
        m.d.comb += new.addr.eq(Cat(ring.now, frame.now))
        m.d.comb += new.data.eq(ring_sum.shift_right(detector.ring_bits))
        with m.If(self.taken):
            m.d.sync += partial.eq(Mux(contact.wraps, 0, ring_sum))
            with m.If((size > peak) | ((contact.now == 0) & (ring.now == 0))):
                m.d.sync += peak.eq(size)
        with m.If(contact.wraps):
            m.d.sync += total.eq(Mux(ring.now == 0, 0, total) + old.data)
            with m.If(ring.now == rings // 2):
                m.d.sync += middle.eq(new.data)
        return clipped(m, "delayed_sum", total, SAMPLE_BITS), middle, peak


class EventReader(Reader):
    """Gives a frame whenever the network is hungry, divided by the window's peak."""

    def __init__(self, length: int, powers: np.ndarray, address_bits: int) -> None:
        self._length, self._powers, self.order = length, powers, np.arange(len(powers))
        self.reads = length * len(powers)
        self.cycles = self.reads + 4 * length + PEAK_BITS + 1
        super().__init__(address_bits)

    def elaborate(self, platform: Any) -> Module:
        m, powers, least = Module(), self._powers, int(self._powers.min())
        reading, peak, zeros = Signal(), Signal(PEAK_BITS), Signal(range(PEAK_BITS))
        read = named(m, "read", reading & self.granted)
        contact = counter(m, "contact", len(powers), read)
        time = counter(m, "time", self._length, contact.wraps)
        m.d.sync += self.address.eq(self.address + read)

        wide = named(m, "wide", self.data.shift_left(GUARD_BITS))
        mantissa, operands = peak[-1 - MANTISSA_BITS : -1], []
        copies = [
            [wide.shift_left(power) if sign > 0 else ~wide.shift_left(power) for sign, power in row]
            for row in events.RECIPROCALS
        ]
        for k in range(events.RECIPROCAL_TERMS):
            options = [row[k] if k < len(row) else 0 for row in copies]
            operands.append(chosen(m, f"term{k}", mantissa, options))
        value = delayed(m, "value", added(operands)[: len(wide) + 1].as_signed())
        extra = chosen(m, "extra", contact.now, (powers - least).tolist())
        places = delayed(m, "places", zeros + delayed(m, "fetched_extra", extra))
        halves = (value << places).shift_right(GUARD_BITS + PEAK_BITS - 2 - least)
        rounded = (halves[: int(powers.max()) + 3].as_signed() + 1).shift_right(1)
        m.d.sync += self.sample.eq(clipped(m, "scaled", rounded, len(self.sample)))
        m.d.sync += self.sample_valid.eq(delayed(m, "has_value", delayed(m, "has_data", read)))

        with m.FSM():
            with m.State("idle"):
                m.d.sync += peak.eq(self.peak | 1), zeros.eq(0)
                with m.If(self.begin):
                    m.next = "align"
            with m.State("align"):
                m.d.sync += self.address.eq(self.start)
                with m.If(peak[-1]):
                    m.next = "wait"
                with m.Else():
                    m.d.sync += peak.eq(Cat(0, peak)), zeros.eq(zeros + 1)
            with m.State("wait"), m.If(self.hungry):
                m.next = "read"
            with m.State("read"):
                m.d.comb += reading.eq(1)
                with m.If(contact.wraps):
                    m.next = "rest"
            with m.State("rest"), m.If(~self.hungry):
                m.next = "wait"
                with m.If(time.now == 0):
                    m.next = "idle"
        return m

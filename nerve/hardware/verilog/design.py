"""The circuit, in Amaranth: a pipeline with one stage for each layer."""

from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, Shape, Signal, Value, signed, unsigned
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.chip import Chip
from nerve.hardware.layers import Layer
from nerve.hardware.verilog.memories import Layout, layouts
from nerve.hardware.verilog.parts import (
    Counter,
    counter,
    memory,
    neuron_step,
    shift_weigh,
    verilog_of,
)
from nerve.hardware.widths import Widths

SATURATION_BITS = 32


def to_verilog(chip: Chip, lanes: int) -> str:
    return verilog_of(Core(chip, lanes), "decoder")


class Core(wiring.Component):
    """Takes samples a channel at a time, and gives each step's spikes and each window's label."""

    def __init__(self, chip: Chip, lanes: int) -> None:
        self._steps, self._classes = chip.input_shape[0], len(chip.classes_)
        parts = zip(list(chip.network.layers)[1:], chip.layers, layouts(chip, lanes), strict=True)
        self._stages = {
            name: _Stage(layer, k, layout, chip.widths, self._steps)
            for k, (name, layer, layout) in enumerate(parts)
        }
        super().__init__(
            {
                "sample": In(signed(chip.widths.sample_bits)),
                "sample_valid": In(1),
                "sample_ready": Out(1),
                "spikes": Out(self._classes),
                "spikes_valid": Out(1),
                "label": Out(range(self._classes)),
                "label_valid": Out(1),
                "saturations": Out(SATURATION_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, stages = Module(), list(self._stages.values())
        for name, stage in self._stages.items():
            m.submodules[name] = stage
        for k in range(1, len(stages)):
            wiring.connect(m, stages[k - 1].spikes, stages[k].inputs)
        inputs, outputs = stages[0].inputs, stages[-1].spikes
        m.d.comb += inputs.payload.eq(self.sample), inputs.valid.eq(self.sample_valid)
        m.d.comb += self.sample_ready.eq(inputs.ready), outputs.ready.eq(1)
        m.d.sync += self.saturations.eq(self.saturations + sum(x.saturated for x in stages))

        output = counter(m, "output_neuron", self._classes, outputs.valid)
        step = counter(m, "step", self._steps, output.wraps)
        m.d.sync += self.spikes_valid.eq(output.wraps), self.label_valid.eq(step.wraps)
        counts = Array(
            Signal(range(self._steps + 1), name=f"count{k}") for k in range(self._classes)
        )
        count, most = Signal.like(counts[0], name="count"), Signal.like(counts[0], name="most")
        m.d.comb += count.eq(Mux(step.now == 0, 0, counts[output.now]) + outputs.payload)
        with m.If(outputs.valid):
            m.d.sync += counts[output.now].eq(count)
            m.d.sync += self.spikes.eq(Cat(self.spikes[1:], outputs.payload))
            with m.If((output.now == 0) | (count > most)):
                m.d.sync += most.eq(count), self.label.eq(output.now)
        return m


class _Stage(wiring.Component):
    """Each step, it adds up the rows of the inputs that are not zero, and then steps each neuron.

    An input takes a cycle, a word of its row takes a cycle, and a neuron takes a cycle.
    """

    def __init__(self, layer: Layer, k: int, layout: Layout, widths: Widths, steps: int) -> None:
        self._layer, self._k, self._layout = layer, k, layout
        self._widths, self._steps = widths, steps
        super().__init__(
            {
                "inputs": In(stream.Signature(unsigned(1) if k else signed(widths.sample_bits))),
                "spikes": Out(stream.Signature(1)),
                "saturated": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, layout, (sources, neurons) = Module(), self._layout, self._layer.weights.shape
        weights, row_ends, biases = (
            memory(m, name, rom.width, len(rom.words), rom.words).read_port()
            for name, rom in layout.roms.items()
        )
        clearing, adding, fired = Signal(), Signal(), Signal()
        m.d.comb += fired.eq(self.spikes.valid & self.spikes.ready)
        source = counter(m, "source", sources, self.inputs.valid & self.inputs.ready)
        neuron = counter(m, "neuron", neurons, fired | clearing)
        step = counter(m, "step", self._steps, fired & neuron.wraps)
        start, stop, address = (
            Signal(layout.row_ends.width, name=n) for n in ("start", "stop", "address")
        )
        value, dense_slot = (
            Signal.like(self.inputs.payload, name="value"),
            Signal(range(layout.slots + 1)),
        )
        m.d.comb += row_ends.addr.eq(source.next), biases.addr.eq(neuron.next)
        m.d.comb += weights.addr.eq(address), weights.en.eq(0)
        m.d.sync += adding.eq(weights.en), dense_slot.eq(dense_slot + adding)

        with m.FSM():
            with m.State("clear"):  # RAM wakes up holding anything
                m.d.comb += clearing.eq(1)
                with m.If(neuron.wraps):
                    m.next = "listen"
            with m.State("listen"):
                m.d.comb += self.inputs.ready.eq(1)
                with m.If(self.inputs.valid):
                    m.d.sync += value.eq(self.inputs.payload), dense_slot.eq(0)
                    m.d.sync += address.eq(start), stop.eq(row_ends.data)
                    m.d.sync += start.eq(Mux(source.wraps, 0, row_ends.data))
                    with m.If((self.inputs.payload != 0) & (start != row_ends.data)):
                        m.next = "read"
                    with m.Elif(source.wraps):
                        m.next = "fire"
            with m.State("read"):
                m.d.comb += weights.en.eq(1)
                m.d.sync += address.eq(address + 1)
                with m.If((address + 1 == stop) & (source.now == 0)):
                    m.next = "fire"
                with m.Elif(address + 1 == stop):
                    m.next = "listen"
            with m.State("fire"):
                m.d.comb += self.spikes.valid.eq(~adding)  # the last word is added a cycle late
                with m.If(neuron.wraps):
                    m.next = "listen"

        lane_bits, code_bits = (layout.lanes - 1).bit_length(), self._widths.code_bits(self._k)
        lane, entry_bits, sums = neuron.now[:lane_bits], code_bits + layout.slot_bits, Array()
        for n in range(layout.lanes):
            entry = weights.data[n * entry_bits : (n + 1) * entry_bits]
            ram = memory(m, f"sums{n}", signed(layout.sum_bits), layout.slots)
            old, new = ram.read_port(domain="comb"), ram.write_port()
            slot = entry[code_bits:] if layout.slot_bits else dense_slot
            m.d.comb += [
                old.addr.eq(Mux(adding, slot, neuron.now[lane_bits:])),
                new.addr.eq(old.addr),
                new.data.eq(Mux(adding, old.data + self._weigh(value, entry[:code_bits]), 0)),
                new.en.eq(adding | (fired | clearing) & (lane == n)),
            ]
            sums.append(old.data)

        current = sums[lane].shift_left(self._layer.up) + biases.data.as_signed()
        self._step_neuron(m, current.shift_right(self._layer.down), neuron, step.now == 0, fired)
        return m

    def _weigh(self, value: Value, code: Value) -> Value:
        """What an input that is not zero adds through one weight."""
        if self._k:
            return code.as_signed()
        if self._widths.first_layer == "spikes":
            return Mux(value[-1], -code.as_signed(), code.as_signed())
        if self._widths.first_layer == "shift":
            return shift_weigh(value, code)
        return value * code.as_signed()

    def _step_neuron(
        self, m: Module, current: Value, neuron: Counter, at_rest: Value, fired: Value
    ) -> None:
        word = Shape(self._widths.word_bits, self._widths.signed)
        voltages = memory(m, "voltages", word, len(self._layer.biases))
        old, new, v = voltages.read_port(), voltages.write_port(), Signal(word)
        spike, after, saturated = neuron_step(m, v, current, self._widths)
        m.d.comb += [
            old.addr.eq(neuron.next),
            v.eq(Mux(at_rest, 0, old.data)),
            self.spikes.payload.eq(spike),
            new.addr.eq(neuron.now),
            new.data.eq(after),
            new.en.eq(fired),
            self.saturated.eq(fired & saturated),
        ]

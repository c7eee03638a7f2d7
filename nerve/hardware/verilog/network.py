"""The chain's network: one neuron circuit that every layer takes in turn.

It is several times smaller than `decoder.v`'s stage for each layer, and takes the same number of
cycles for every window. Each cycle it adds `lanes` of one neuron's synapses.
"""

from typing import Any, NamedTuple

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.chip import Chip
from nerve.hardware.verilog.memories import Rom, weight_codes
from nerve.hardware.verilog.parts import (
    added,
    block_ram,
    chosen,
    counter,
    delayed,
    named,
    neuron_step,
    shift_weigh,
)
from nerve.hardware.widths import signed_bits

_DRAIN = 5  # cycles from a layer's last synapse until its last spike can be read


class Plan(NamedTuple):
    """Hidden layers are filled up to whole words with neurons that never fire."""

    codes: list[np.ndarray]
    """Of each layer: (neurons, words, lanes)."""
    biases: np.ndarray

    @classmethod
    def of(cls, chip: Chip, lanes: int, order: np.ndarray) -> "Plan":
        codes, biases, layers = [], [], chip.layers
        for k, layer in enumerate(layers):
            own = weight_codes(layer, k, chip.widths)[order if k == 0 else slice(None)]
            spare = -len(layer.biases) % lanes if k < len(layers) - 1 else 0
            own = np.pad(own.T, [(0, spare), (0, -len(own) % lanes)])
            codes.append(own.reshape(len(own), -1, lanes))
            biases.append(np.pad(layer.biases, (0, spare)))
        return cls(codes, np.concatenate(biases))

    @property
    def words(self) -> list[int]:
        return [x.shape[0] * x.shape[1] for x in self.codes]


class Network(wiring.Component):
    """While it is `hungry`, give it a step's inputs, in `order`. If `held`, they last a window."""

    def __init__(self, chip: Chip, lanes: int, order: np.ndarray, held: bool) -> None:
        self._chip, self._lanes, self._held = chip, lanes, held
        self._plan, classes = Plan.of(chip, lanes, order), len(chip.classes_)
        self.cycles = chip.input_shape[0] * sum(words + _DRAIN for words in self._plan.words)
        """For one window, beside those that its inputs take."""
        super().__init__(
            {
                "sample": In(signed(chip.widths.sample_bits)),
                "sample_valid": In(1),
                "hungry": Out(1),
                "spikes": Out(classes),
                "spikes_valid": Out(1),
                "label": Out(range(classes)),
                "label_valid": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan, (steps, inputs) = Module(), self._plan, self._chip.input_shape
        reading, drained, words = Signal(), Signal(), plan.words
        source = counter(m, "source", inputs, self.sample_valid)
        layer = counter(m, "layer", len(words), drained)
        step = counter(m, "step", steps, layer.wraps)

        # The first layer has a memory of inputs and one of weights. The others share two more.
        lengths = [x.shape[1] for x in plan.codes]
        firsts = [0, *np.cumsum([0, *lengths[1:-1]]).tolist()][: len(words)]
        ends = [words[0], *np.cumsum(words[1:], dtype=int).tolist()]
        word, address = Signal(range(max(sum(lengths), 2))), Signal(range(max(*ends, 2)))
        last_words = [first + length - 1 for first, length in zip(firsts, lengths, strict=True)]
        last = named(m, "last", reading & (word == chosen(m, "last_word", layer.now, last_words)))
        with m.If(reading & ~last):
            m.d.sync += word.eq(word + 1)
        with m.Else():
            m.d.sync += word.eq(chosen(m, "first_word", layer.next, firsts))
        m.d.sync += address.eq(Mux(drained & (layer.next <= 1), 0, address + reading))

        updating = self._neurons(m, word, address, reading, last, layer.now, step.now, source.now)
        m.d.sync += self.spikes_valid.eq(layer.wraps), self.label_valid.eq(step.wraps)
        with m.FSM():
            with m.State("load"):
                m.d.comb += self.hungry.eq(1)
                with m.If(source.wraps):
                    m.next = "read"
            with m.State("read"):
                m.d.comb += reading.eq(1)
                with m.If(address == chosen(m, "end", layer.now, [end - 1 for end in ends])):
                    m.next = "drain"
            with m.State("drain"):
                m.d.comb += drained.eq(~updating)
                with m.If(step.wraps if self._held else layer.wraps):
                    m.next = "load"
                with m.Elif(drained):
                    m.next = "read"
        return m

    def _neurons(
        self,
        m: Module,
        word: Value,
        address: Value,
        reading: Value,
        last: Value,
        layer: Value,
        step: Value,
        source: Value,
    ) -> Value:
        """A pipeline: weigh, add up, add the bias, update. Returns whether a neuron is in it."""
        chip, plan, widths, layers = self._chip, self._plan, self._chip.widths, self._chip.layers
        weighed = delayed(m, "weighed", last)
        summed = delayed(m, "summed", weighed)
        complete = delayed(m, "complete", summed)
        updating = delayed(m, "updating", complete)
        neuron = counter(m, "neuron", len(plan.biases), summed).now
        fetched = delayed(m, "fetched", neuron)
        updated, spike = delayed(m, "updated", fetched), Signal()

        samples = self._lane_ram(m, "samples", self.sample, self.sample_valid, source, word, 0)
        codes = self._weights(m, "first_weights", plan.codes[:1], widths.code_bits(0), address)
        terms = [shift_weigh(x.as_signed(), code) for x, code in zip(samples, codes, strict=True)]
        if len(layers) > 1:
            hidden = updating & (layer != len(layers) - 1)
            spikes = self._lane_ram(m, "spikes", spike, hidden, updated, word, 1)
            codes = self._weights(m, "later_weights", plan.codes[1:], widths.bits, address)
            terms = [
                Mux(layer == 0, term, Mux(fired, code.as_signed(), 0))
                for term, fired, code in zip(terms, spikes, codes, strict=True)
            ]
        rails = [(chip.converter.lowest, chip.converter.highest)] + [(0, 1)] * len(layers)
        sum_bits = signed_bits(
            *(x.sum_range(*ends) for x, ends in zip(layers, rails, strict=False))
        )
        part, total = Signal(signed(sum_bits)), Signal(signed(sum_bits))
        m.d.sync += part.eq(Mux(delayed(m, "weighing", reading), added(terms), 0))
        m.d.sync += total.eq(Mux(complete, 0, total) + part)

        shape = signed(signed_bits(plan.biases))
        bias = block_ram(m, "biases", shape, len(plan.biases), plan.biases.tolist()).read_port()
        raised = chosen(m, "raised", layer, [total.shift_left(x.up) for x in layers])
        biased = named(m, "biased", raised + bias.data)
        lowered = chosen(m, "lowered", layer, [biased.shift_right(x.down) for x in layers])
        current = delayed(m, "current", lowered)

        fields = {"v": Shape(widths.word_bits, widths.signed), "count": range(chip.input_shape[0])}
        states = block_ram(m, "states", data.StructLayout(fields), len(plan.biases))
        old, new = states.read_port(), states.write_port()
        v = named(m, "v", Mux(step == 0, 0, old.data.v))
        fired, after, _ = neuron_step(m, v, current, widths)
        count = named(m, "count", Mux(step == 0, 0, old.data.count) + fired)
        m.d.comb += bias.addr.eq(neuron), old.addr.eq(fetched), spike.eq(fired)
        m.d.comb += new.addr.eq(updated), new.en.eq(updating)
        m.d.comb += new.data.v.eq(after), new.data.count.eq(count)

        is_output = named(m, "is_output", updating & (layer == len(layers) - 1))
        output, most = counter(m, "output", len(chip.classes_), is_output), Signal.like(count)
        with m.If(is_output):
            m.d.sync += self.spikes.eq(Cat(self.spikes[1:], spike))
            with m.If((output.now == 0) | (count > most)):
                m.d.sync += most.eq(count), self.label.eq(output.now)
        return weighed | summed | complete | updating

    def _lane_ram(
        self, m: Module, name: str, value: Value, valid: Value, place: Value, word: Value, k: int
    ) -> list[Value]:
        """The sources of layer 0, or of those from 1 on: written singly, read a word at a time."""
        lanes, bits, lane_bits = self._lanes, len(value), (self._lanes - 1).bit_length()
        depth = sum(x.shape[1] for x in (self._plan.codes[1:] if k else self._plan.codes[:1]))
        ram = block_ram(m, name, lanes * bits, depth)
        old, new = ram.read_port(), ram.write_port(granularity=bits)
        m.d.comb += new.addr.eq(place[lane_bits:]), new.data.eq(value.replicate(lanes))
        m.d.comb += new.en.eq(Cat(valid & (place[:lane_bits] == n) for n in range(lanes)))
        m.d.comb += old.addr.eq(word)
        return [old.data.word_select(n, bits) for n in range(lanes)]

    def _weights(
        self, m: Module, name: str, codes: list[np.ndarray], bits: int, address: Value
    ) -> list[Value]:
        rom = Rom.of(bits, np.concatenate([x.reshape(-1, self._lanes) for x in codes]))
        port = block_ram(m, name, rom.width, len(rom.words), rom.words).read_port()
        m.d.comb += port.addr.eq(address)
        return [port.data.word_select(n, bits) for n in range(self._lanes)]

# amaranth: UnusedElaboratable=no
"""`chain.v`: filter, memory of recent samples, front end, network and vote."""

from typing import Any

from amaranth.hdl import ClockSignal, Instance, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from nerve.hardware.chain.bandpass import SAMPLE_BITS
from nerve.hardware.chain.model import Chain
from nerve.hardware.verilog.amplitudes import AmplitudeReader
from nerve.hardware.verilog.bandpass import SAMPLES, Bandpass
from nerve.hardware.verilog.events import EventPicker, EventReader, Reference
from nerve.hardware.verilog.memories import check_lanes
from nerve.hardware.verilog.network import Network
from nerve.hardware.verilog.parts import block_ram, counter, delayed, named, verilog_of
from nerve.hardware.verilog.windows import Grid
from nerve.signals.steps import window_lead

CLOCK_HZ = 12_000_000
"""The iCEBreaker's oscillator, for which the filter's adders and the default lanes are chosen."""
_LANES = 1, 2, 4, 8  # more take too many of its block RAMs, which are 16 bits wide
_HANDOVERS = 4  # cycles of a window, between one part and the next
# Amaranth gives every memory first values, and an iCE40's large RAMs cannot have any.
_SAMPLE_RAM = """
module chain_ram #(parameter ADDRESS_BITS = 1) (
    input clk, input write, input [ADDRESS_BITS-1:0] address,
    input [15:0] data_in, output reg [15:0] data_out
);
  (* ram_style = "huge" *) reg [15:0] words[0:(1<<ADDRESS_BITS)-1];
  always @(posedge clk) if (write) words[address] <= data_in; else data_out <= words[address];
endmodule
"""


class Circuit(wiring.Component):
    """It works on one window at a time, and counts those that come meanwhile as `dropped`."""

    def __init__(self, chain: Chain, lanes: int) -> None:
        self.chain, self.lanes, classes = chain, lanes, len(chain.chip.classes_)
        self._stages: dict[str, Any] = {}
        if chain.bandpass and chain.rate:
            allowed = CLOCK_HZ / (chain.rate * chain.channels)
            self._stages["bandpass"] = Bandpass(chain.bandpass, chain.channels, allowed)
        if chain.rings >= 3:
            self._stages["reference"] = Reference(chain.channels, chain.rings)
        detector = chain.detector
        self._picker: Any = EventPicker(detector) if detector else Grid(chain.length, chain.spacing)
        kept = (self._picker.age + chain.spacing + 2) * chain.channels
        self.address_bits = kept.bit_length()
        front_end: Any = chain.chip.front_end_
        self._reader: Any = (
            EventReader(chain.length, chain.powers, self.address_bits)
            if detector
            else AmplitudeReader(front_end, self.address_bits)
        )
        self._network = Network(chain.chip, lanes, self._reader.order, held=not detector)
        self._vote = _Vote(classes, chain.voters)
        super().__init__(
            {
                "sample": In(signed(SAMPLE_BITS)),
                "sample_valid": In(1),
                "sample_ready": Out(1),
                "spikes": Out(classes),
                "spikes_valid": Out(1),
                "centre": Out(32),
                "label": Out(range(classes)),
                "vote": Out(range(classes)),
                "label_valid": Out(1),
                "dropped": Out(32),
            }
        )

    @classmethod
    def of(cls, chain: Chain, lanes: int | None = None) -> "Circuit":
        """By default with the fewest lanes that keep up at `CLOCK_HZ`, or else the most."""
        for tried in _LANES if lanes is None else [lanes]:
            check_lanes(tried)
            if ((circuit := cls(chain, int(tried))).needed_hz or 0) <= CLOCK_HZ:
                break
        return circuit

    @property
    def sample_cycles(self) -> int:
        """The fewest from one sample to the next that it can always take."""
        for_picker = -(-self._picker.cycles // self.chain.channels)
        return max(2, for_picker, *(stage.cycles for stage in self._stages.values()))

    @property
    def window_cycles(self) -> int:
        """The most from picking a window to its label. Each new sample can delay one read."""
        arrivals = self.chain.spacing * self.chain.channels
        delays = min(arrivals, -(-self._reader.reads // (self.sample_cycles - 1)))
        parts = self._reader, self._network, self._vote
        return sum(part.cycles for part in parts) + delays + _HANDOVERS

    @property
    def least_period(self) -> int:
        """The cycles from one sample to the next with which no window is ever dropped."""
        arrivals = self.chain.spacing * self.chain.channels
        return max(self.sample_cycles, -(-self.window_cycles // arrivals))

    @property
    def needed_hz(self) -> float | None:
        """The slowest clock that drops no window, if the sampling rate is known."""
        chain = self.chain
        frame = max(self.sample_cycles * chain.channels, self.window_cycles / chain.spacing)
        return chain.rate and chain.rate * frame

    @property
    def latency_seconds(self) -> float:
        """The most from a window's last sample to its label, at `CLOCK_HZ`."""
        chain, stages = self.chain, self._stages.values()
        frames = self._picker.age - chain.length + ("reference" in self._stages)
        cycles = self.window_cycles + self._picker.cycles + sum(x.cycles + 1 for x in stages)
        return cycles / CLOCK_HZ + (frames / chain.rate if chain.rate else 0)

    def verilog(self) -> str:
        return verilog_of(self, "chain") + _SAMPLE_RAM

    def summary(self) -> dict[str, Any]:
        chain, needed = self.chain, self.needed_hz
        return {
            "lanes": self.lanes,
            "needed_mhz": needed and needed / 1e6,
            "latency_ms": 1000 * self.latency_seconds,
            "window_cycles": self.window_cycles,
            "sample_cycles": self.sample_cycles,
            "voters": chain.voters,
            "converter": {"offset": chain.offset.tolist(), "step": chain.step.tolist()},
        }

    def elaborate(self, platform: Any) -> Module:
        m, chain, samples = Module(), self.chain, SAMPLES.create()
        picker, reader, network, vote = self._picker, self._reader, self._network, self._vote
        m.submodules.picker, m.submodules.reader = picker, reader
        m.submodules.network, m.submodules.vote = network, vote
        m.d.comb += samples.payload.eq(self.sample), samples.valid.eq(self.sample_valid)
        m.d.comb += self.sample_ready.eq(samples.ready)
        for name, stage in self._stages.items():
            m.submodules[name] = stage
            wiring.connect(m, samples, stage.raw)
            samples = stage.clean

        busy, address, frames = Signal(), Signal(self.address_bits), Signal(32)
        would_overwrite = busy & (address == reader.start)
        m.d.comb += samples.ready.eq(picker.ready & ~would_overwrite)
        taken = named(m, "taken", samples.valid & samples.ready)
        channel = counter(m, "channel", chain.channels, taken)
        m.d.sync += address.eq(address + taken), frames.eq(frames + channel.wraps)
        m.submodules.recent = Instance(
            "chain_ram",
            p_ADDRESS_BITS=self.address_bits,
            i_clk=ClockSignal(),
            i_write=taken,
            i_address=Mux(taken, address, reader.address),
            i_data_in=samples.payload,
            o_data_out=reader.data,
        )
        m.d.comb += [
            picker.sample.eq(samples.payload),
            picker.taken.eq(taken),
            picker.ends_frame.eq(channel.now == chain.channels - 1),
            reader.begin.eq(picker.picked & ~busy),
            reader.peak.eq(picker.peak),
            reader.granted.eq(~taken),
            reader.hungry.eq(network.hungry),
            network.sample.eq(reader.sample),
            network.sample_valid.eq(reader.sample_valid),
            self.spikes.eq(network.spikes),
            self.spikes_valid.eq(network.spikes_valid),
            vote.label.eq(network.label),
            vote.label_valid.eq(network.label_valid),
            self.vote.eq(vote.winner),
            self.label_valid.eq(vote.done),
        ]
        with m.If(network.label_valid):
            m.d.sync += self.label.eq(network.label)
        with m.If(vote.done):
            m.d.sync += busy.eq(0)
        with m.If(reader.begin):
            m.d.sync += reader.start.eq(address - channel.now - picker.age * chain.channels)
            m.d.sync += busy.eq(1), self.centre.eq(frames - picker.age + window_lead(chain.length))
        with m.Elif(picker.picked):
            m.d.sync += self.dropped.eq(self.dropped + 1)
        return m


class _Vote(wiring.Component):
    """After each label, it goes through the latest ones once for each class."""

    def __init__(self, classes: int, voters: int) -> None:
        self._classes, self._voters, self.cycles = classes, voters, classes * (voters + 2) + 1
        super().__init__(
            {
                "label": In(range(classes)),
                "label_valid": In(1),
                "winner": Out(range(classes)),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, reading, judging, full = Module(), Signal(), Signal(), Signal()
        latest = block_ram(m, "latest", len(self.label), self._voters)
        old, new = latest.read_port(), latest.write_port()
        newest = counter(m, "newest", self._voters, self.label_valid)
        voter = counter(m, "voter", self._voters, reading)
        candidate = counter(m, "candidate", self._classes, judging)
        count, most = (Signal(range(self._voters + 1), name=name) for name in ("count", "most"))
        m.d.comb += new.addr.eq(newest.now), new.data.eq(self.label), new.en.eq(self.label_valid)
        m.d.comb += old.addr.eq(voter.now)
        has_voted = delayed(m, "has_voted", reading & (full | (voter.now < newest.now)))
        m.d.sync += count.eq(Mux(judging, 0, count + (has_voted & (old.data == candidate.now))))
        m.d.sync += full.eq(full | newest.wraps), self.done.eq(candidate.wraps)
        m.d.sync += judging.eq(delayed(m, "counted", voter.wraps))
        with m.If(self.label_valid | (judging & ~candidate.wraps)):
            m.d.sync += reading.eq(1)
        with m.Elif(voter.wraps):
            m.d.sync += reading.eq(0)
        with m.If(judging & ((candidate.now == 0) | (count > most))):
            m.d.sync += most.eq(count), self.winner.eq(candidate.now)
        return m

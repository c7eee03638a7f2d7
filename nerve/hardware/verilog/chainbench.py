"""A test bench for `chain.v`, with what Python says that it must print."""

import numpy as np

from nerve.hardware.chain.bandpass import LOUDEST
from nerve.hardware.chain.model import Chain
from nerve.hardware.verilog.chain import Circuit
from nerve.hardware.verilog.testbench import respond

_NOISE = 100  # counts
_SPARSEST = 4  # events are looked for in this many times the time that they could take
_BENCH = """\
// Feeds chain_samples.mem to the chain, and prints what chain_expected.txt holds: for each window,
// its middle, its label, the vote and each step's output spikes.
//   $ verilator --binary -Wno-lint chain_testbench.v chain.v && obj_dir/Vchain_testbench
// +period=N offers a sample every N cycles. With under {period}, windows may be dropped.
module chain_testbench;
  localparam SAMPLES = {samples}, STEPS = {steps}, CLASSES = {classes}, PATIENCE = {patience};
  reg [15:0] samples[0:SAMPLES-1];
  reg [CLASSES-1:0] seen[0:STEPS-1];
  reg clk = 0, rst = 1;
  integer period, pause = 0, sent = 0, step = 0, quiet = 0, late = 0, k;

  wire sample_valid = !rst && sent < SAMPLES && pause == 0;
  wire sample_ready, spikes_valid, label_valid;
  wire [CLASSES-1:0] spikes;
  wire [{label_bits}-1:0] label, vote;
  wire [31:0] centre, dropped;
  chain dut (
      .clk(clk), .rst(rst),
      .sample(samples[sent % SAMPLES]), .sample_valid(sample_valid), .sample_ready(sample_ready),
      .spikes(spikes), .spikes_valid(spikes_valid), .centre(centre), .label(label), .vote(vote),
      .label_valid(label_valid), .dropped(dropped)
  );

  initial begin
    $readmemh("chain_samples.mem", samples);
    if (!$value$plusargs("period=%d", period)) period = {period};
    #8 rst = 0;
  end
  always #1 clk = !clk;

  always @(posedge clk) if (!rst) begin
    if (pause > 0) pause <= pause - 1;
    if (sample_valid && !sample_ready) late = late + 1;
    quiet = quiet + 1;
    if (sample_valid && sample_ready) begin
      sent <= sent + 1;
      pause <= period - 1;
      quiet = 0;
    end
    if (spikes_valid) begin
      seen[step] = spikes;
      step = step + 1;
    end
    if (label_valid) begin
      $write("window %0d %0d %0d", centre, label, vote);
      for (k = 0; k < step; k = k + 1) $write(" %0h", seen[k]);
      $write("\\n");
      step = 0;
    end
    if (quiet > PATIENCE + period) begin
      $display("end dropped=%0d late=%0d", dropped, late);
      $finish;
    end
  end
endmodule
"""


def chain_bench_files(circuit: Circuit, counts: np.ndarray) -> dict[str, str]:
    chain, chip = circuit.chain, circuit.chain.chip
    spikes = [each for _, x in chain.inputs(counts) for each in respond(chip, np.array(x))[0]]
    lines = [
        f"window {time} {label} {vote} " + " ".join(map(_hexadecimal, fired.tolist())) + "\n"
        for time, label, vote, fired in zip(*chain.run(counts), spikes, strict=True)
    ]
    bench = _BENCH.format(
        samples=counts.size,
        steps=chip.input_shape[0],
        classes=len(chip.classes_),
        label_bits=(len(chip.classes_) - 1).bit_length(),
        period=circuit.least_period,
        patience=_patience(circuit),
    )
    words = counts.astype(">i2").tobytes().hex("\n", 2) + "\n"
    expected = "".join(lines)
    return {"chain_testbench.v": bench, "chain_samples.mem": words, "chain_expected.txt": expected}


def vectors(chain: Chain, counts: np.ndarray | None, windows: int, seed: int) -> np.ndarray:
    """The signal, or else noise, for about that many windows, and then at the converter's rails."""
    rng, reach = np.random.default_rng(seed), chain.length + 2 * chain.spacing
    most = (chain.detector.settling if chain.detector else 0) + chain.length
    most += (windows - 1) * chain.spacing * (_SPARSEST if chain.detector else 1)
    if counts is None:
        counts = rng.normal(0, _NOISE, (most, chain.channels)).astype(np.int16)
    rails = np.array([-LOUDEST - 1, LOUDEST], np.int16)
    loud = rng.choice(rails, (reach, chain.channels))
    loud[reach // 2 :, ::2] = rails[0]
    return np.concatenate([counts[:most], loud])


def _patience(circuit: Circuit) -> int:
    return 2 * circuit.window_cycles + circuit.sample_cycles * circuit.chain.channels + 1000


def _hexadecimal(bits: list[int]) -> str:
    return f"{sum(bit << k for k, bit in enumerate(bits)):x}"

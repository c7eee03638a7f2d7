"""A self-checking test bench for Icarus Verilog or Verilator, and its vectors."""

import numpy as np
import torch
from bindsnet.network.monitors import Monitor

import simulate
from nerve.decoder.chain import parameters_of
from nerve.hardware.chip import Chip
from nerve.hardware.layers import network_of
from nerve.hardware.verilog.memories import Rom

_TESTBENCH = """\
// Feeds samples.mem to the decoder and compares its outputs with spikes.mem and labels.mem.
//   $ iverilog -g2012 -o bench testbench.v decoder.v && vvp -n bench
//   $ verilator --binary -Wno-lint testbench.v decoder.v && obj_dir/Vtestbench
// +stalls leaves gaps between samples. Cycles run from one label to the next.
module testbench;
  localparam WINDOWS = {windows}, STEPS = {steps}, CHANNELS = {channels}, CLASSES = {classes};
  localparam SAMPLE_BITS = {sample_bits}, LABEL_BITS = {label_bits};
  localparam TIMED = {timed};  // the windows after these are made to saturate
  localparam SATURATIONS = 32'd{saturations}, PATIENCE = {patience};

  reg [SAMPLE_BITS-1:0] samples[0:WINDOWS*STEPS*CHANNELS-1];
  reg [CLASSES-1:0] right_spikes[0:WINDOWS*STEPS-1];
  reg [LABEL_BITS-1:0] right_labels[0:WINDOWS-1];
  reg clk = 0, rst = 1, stalls = 0;
  reg [6:0] dice = 1;
  integer sent = 0, step = 0, window = 0, errors = 0, quiet = 0;
  reg [63:0] cycles = 0, total = 0, most = 0, most_of_all = 0;

  wire sample_valid = !rst && sent < WINDOWS * STEPS * CHANNELS && !(stalls && dice[0]);
  wire [SAMPLE_BITS-1:0] sample = sample_valid ? samples[sent] : 0;
  wire sample_ready, spikes_valid, label_valid;
  wire [CLASSES-1:0] spikes;
  wire [LABEL_BITS-1:0] label;
  wire [31:0] saturations;
  decoder dut (
      .clk(clk), .rst(rst),
      .sample(sample), .sample_valid(sample_valid), .sample_ready(sample_ready),
      .spikes(spikes), .spikes_valid(spikes_valid), .label(label), .label_valid(label_valid),
      .saturations(saturations)
  );

  initial begin
    $readmemh("samples.mem", samples);
    $readmemh("spikes.mem", right_spikes);
    $readmemh("labels.mem", right_labels);
    stalls = $test$plusargs("stalls") != 0;
    #8 rst = 0;
  end
  always #1 clk = !clk;

  always @(posedge clk) if (!rst) begin
    dice <= {{dice[5:0], dice[6] ^ dice[5]}};
    if (sample_valid && sample_ready) sent <= sent + 1;
    cycles = cycles + 1;
    quiet = spikes_valid ? 0 : quiet + 1;
    if (quiet > PATIENCE) $fatal(1, "FAIL: no output after step %0d", step);
    if (spikes_valid) begin
      if (spikes !== right_spikes[step]) begin
        if (errors == 0) $display("step %0d gave %b, not %b", step, spikes, right_spikes[step]);
        errors = errors + 1;
      end
      step = step + 1;
    end
    if (label_valid) begin
      if (label !== right_labels[window]) errors = errors + 1;
      if (window < TIMED) total = total + cycles;
      if (window < TIMED && cycles > most) most = cycles;
      if (cycles > most_of_all) most_of_all = cycles;
      cycles = 0;
      window = window + 1;
    end
    if (window == WINDOWS) begin
      if (errors != 0 || step != WINDOWS * STEPS) $fatal(1, "FAIL: %0d outputs differ", errors);
      if (saturations !== SATURATIONS)
        $fatal(1, "FAIL: %0d saturations, not %0d", saturations, SATURATIONS);
      $write("PASS windows=%0d saturating_windows=%0d ", TIMED, WINDOWS - TIMED);
      $write("saturations=%0d mean_cycles=%0d ", saturations, total / TIMED);
      $display("most_cycles=%0d most_cycles_saturating=%0d", most, most_of_all);
      $finish;
    end
  end
endmodule
"""
_NOISE_WINDOWS = 4


def testbench_files(chip: Chip, windows: np.ndarray | None, seed: int) -> dict[str, str]:
    """The vectors are the windows, or else noise, and then four that are made to saturate."""
    (steps, channels), converter = chip.input_shape, chip.converter
    rails, rng = (converter.lowest, converter.highest), np.random.default_rng(seed)
    if windows is None:
        samples = rng.integers(*rails, (_NOISE_WINDOWS, steps, channels), endpoint=True)
    else:
        samples = chip.samples(windows)
    if not (timed := len(samples)):
        raise ValueError("give at least one window for the test vectors")
    weights = chip.layers[0].weights
    strongest = weights[:, abs(weights).sum(axis=0).argmax()] > 0
    pushes = np.where(strongest, *rails), np.where(strongest, *rails[::-1])
    held = [np.tile(push, (steps, 1)) for push in pushes]
    swings = [np.concatenate([a[: steps // 2], b[steps // 2 :]]) for a, b in (held, held[::-1])]
    samples = np.concatenate([samples, held, swings], dtype=np.float32)

    spikes, saturations = respond(chip, samples)
    classes = spikes.shape[2]
    sizes = {"sample_bits": chip.widths.sample_bits, "label_bits": (classes - 1).bit_length()}
    bench = _TESTBENCH.format(
        **sizes,
        **{"windows": len(samples), "steps": steps, "channels": channels, "classes": classes},
        timed=timed,
        saturations=saturations % 2**32,
        patience=1000 + 10 * sum(layer.weights.size for layer in chip.layers),
    )
    return {
        "testbench.v": bench,
        "samples.mem": Rom.of(sizes["sample_bits"], samples.ravel()).hexadecimal(),
        "spikes.mem": Rom.of(1, spikes.reshape(-1, classes)).hexadecimal(),
        "labels.mem": Rom.of(sizes["label_bits"], spikes.sum(axis=1).argmax(axis=1)).hexadecimal(),
    }


def respond(chip: Chip, samples: np.ndarray) -> tuple[np.ndarray, int]:
    """Output spikes as (windows, time, classes), and all saturations, from a network at rest."""
    parameters = [values.numpy() for values in parameters_of(chip.network)]
    network = simulate.accelerate(network_of(parameters, chip.shifts, chip.widths))
    network.add_monitor(monitor := Monitor(network.layers["output"], ["s"]), "output")
    inputs = torch.from_numpy(samples).transpose(0, 1)
    network.run({"input": inputs}, len(inputs), one_step=True)
    _, *layers = network.layers.values()
    saturations = sum(int(layer.saturations.long().sum()) for layer in layers)
    return monitor.get("s").transpose(0, 1).numpy().astype(np.int64), saturations

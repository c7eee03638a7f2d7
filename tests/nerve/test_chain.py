import re

import numpy as np
import pytest

import nerve
from nerve import hardware
from nerve.hardware import budget
from nerve.hardware.chain import events
from nerve.hardware.chain.bandpass import ShiftBandpass
from nerve.hardware.fpga import Build, DoesNotFit
from nerve.hardware.verilog import tools
from nerve.hardware.verilog.board import Board
from nerve.hardware.verilog.parts import verilog_of
from nerve.signals.filtering import bandpass
from nerve.signals.preprocessing import Preprocessing

BOARD_BENCH = """\
// Sends chain_samples.mem to the board's serial port, and prints each byte of its replies.
module board_testbench;
  localparam SAMPLES = {samples}, BIT = 2 * 12;
  reg [15:0] samples[0:SAMPLES-1];
  reg clk = 0, rx = 1;
  reg [7:0] reply;
  reg [19:0] frames;
  wire tx;
  integer sent, k, j;
  board dut (.clk(clk), .button_n(1'b1), .rx(rx), .tx(tx), .red_n());
  always #1 clk = !clk;

  initial begin
    $readmemh("chain_samples.mem", samples);
    #1000;
    for (sent = 0; sent < SAMPLES; sent = sent + 1) begin
      frames = {{1'b1, samples[sent][15:8], 2'b01, samples[sent][7:0], 1'b0}};
      for (k = 0; k < 20; k = k + 1) begin
        rx = frames[k];
        #BIT;
      end
      #{pause};
    end
    #{patience} $finish;
  end

  always begin
    @(negedge tx) #(BIT / 2);
    for (j = 0; j < 8; j = j + 1) #BIT reply[j] = tx;
    #BIT if ($time > 1000) $display("byte %0d", reply);
  end
endmodule
"""


def muscles(frames, channels, seed=0):
    """Noise, with another channel loud in each 40 frames."""
    active = np.arange(frames) // 40 % 3
    signal = np.random.default_rng(seed).normal(size=(frames, channels))
    signal[np.arange(frames), active % channels] *= 3 + 3 * active
    return signal.astype(np.float32), active


def emg_windows(channels=3, band=None, rate=200, rings=1):
    settings = Preprocessing(rate, channels, rings, "uV", "fixed", band, 10 / rate, stride=4 / rate)
    signal, active = muscles(1200, channels)
    values = (bandpass(signal, rate, band) if band else signal).reshape(-1, 10, channels)
    return nerve.Windows.from_arrays(values, active[::10], preprocessing=settings)


def emg_decoder(windows, hidden=(5,)):
    return nerve.fit_decoder(
        windows, front_end="amplitudes", hidden=hidden, epochs=30, learning_rate=0.03
    )


@pytest.fixture(scope="module")
def chip():
    return emg_decoder(emg_windows()).quantize(first_layer="shift")


def printed(text):
    rows = [line.split()[1:] for line in text.splitlines() if line.startswith("window")]
    return {int(centre): (int(label), spikes) for centre, label, _, *spikes in rows}


def check_overload(folder, simulator, period):
    """With samples too fast, every window is either right or counted as dropped."""
    runs = [], [f"+period={period}"]
    calm, rushed = tools.simulate(folder, "chain_testbench", ["chain.v"], simulator, *runs)
    expected = (folder / "chain_expected.txt").read_text()
    assert calm.startswith(expected + "end dropped=0 late=0")
    dropped = int(re.search(r"dropped=(\d+)", rushed)[1])
    assert 0 < dropped == len(printed(expected)) - len(printed(rushed))
    assert printed(rushed) and printed(rushed).items() <= printed(expected).items()
    return printed(expected)


@pytest.mark.parametrize(("rate", "band"), [(30_000, (1000, 3000)), (2000, (20, 450))])
def test_the_integer_filter_is_near_the_float_one_and_never_overflows(rate, band):
    counts = np.random.default_rng(0).normal(0, 300, (8000, 2)).astype(np.int16)
    counts[0] = 0
    integer = ShiftBandpass.design(rate, band)
    exact = 16 * bandpass(counts, rate, band)
    assert (integer(counts) - exact).std() < 0.08 * exact.std()
    rails = np.sign(counts) * np.int16(32767)
    loud = 16 * bandpass(rails, rate, band)
    assert np.corrcoef(integer(rails).ravel(), loud.clip(-32767, 32767).ravel())[0, 1] > 0.98


def test_the_integer_scaling_is_near_a_division():
    rng = np.random.default_rng(0)
    windows = (rng.uniform(-1, 1, (200, 9, 2)) * rng.uniform(50, 32767, (200, 1, 1))).astype("i2")
    exact = (windows / abs(windows).max(axis=(1, 2), keepdims=True) * [128, 256]).clip(-127, 127)
    assert (abs(events.normalised(windows, np.array([7, 8])) - exact) < 0.08 * abs(exact) + 1).all()


def test_a_chain_labels_as_its_chip_does_and_votes_as_counted(chip):
    chain, (signal, _) = hardware.Chain(chip), muscles(400, 3, seed=1)
    stream = nerve.StreamingDecoder(chip)
    decoded, outputs = stream.push(signal), chain.run(chain.counts(signal))
    assert np.allclose(outputs.times / 200, decoded.times) and len(set(outputs.labels)) == 3
    assert np.array_equal(chip.classes_[outputs.labels], decoded.labels)
    latest = [outputs.labels[max(0, k - 24) : k + 1] for k in range(len(outputs.labels))]
    assert outputs.votes.tolist() == [np.bincount(each).argmax() for each in latest]
    parts = hardware.count_chain_operations(chain, chain.counts(signal))
    windows = signal[outputs.times[:, None] + np.arange(-4, 6)]
    assert parts["network"] == pytest.approx(hardware.count_operations(chip, windows))
    assert parts["total"].adds > parts["network"].adds + 9 * 15


def test_the_verilog_equals_python_and_counts_what_it_drops(chip, tmp_path):
    hardware.export(chip, tmp_path, signal=muscles(60, 3, seed=1)[0][20:], lanes=4)
    assert len({label for label, _ in check_overload(tmp_path, "iverilog", 30).values()}) > 1
    assert not re.search(r" [*/%] ", (tmp_path / "chain.v").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal", "hidden", "lanes", "widths"),
    [
        ({"channels": 1, "band": (20, 450), "rate": 2000}, (), 1, {}),
        ({"band": (10, 80), "rings": 3}, (3, 6), 8, {"bits": 4, "signed": False}),
    ],
)
def test_other_shapes_and_filters(tmp_path, signal, hidden, lanes, widths):
    windows = emg_windows(**signal)
    chip = emg_decoder(windows, hidden).quantize(first_layer="shift", **widths)
    hardware.export(chip, tmp_path, windows.values[:2], lanes=lanes)
    assert hardware.run_chain(tmp_path, "iverilog")["windows"] >= 6


@pytest.mark.slow
def test_seconds_of_a_cuff_in_verilator(tmp_path):
    recordings = nerve.simulate_cuff(trials=3)
    decoder = nerve.fit_decoder(nerve.extract(recordings), hidden=(16,), epochs=4)
    chip = decoder.quantize(first_layer="shift")
    signal = recordings[0].signal[:60_000].copy()
    signal[30_000:30_200, 20:30] = 1e5
    hardware.export(chip, tmp_path, np.zeros((200, 100, 56)), signal=signal, lanes=8)
    assert hardware.run_chain(tmp_path, "verilator")["windows"] > 30
    found = np.array(list(printed((tmp_path / "chain_expected.txt").read_text())))
    floats = np.rint(nerve.decode(chip, recordings[0]).between(0.2, 0.99).times * 30_000)
    assert len(floats) > 10 and np.mean(abs(floats[:, None] - found).min(axis=1) <= 1) > 0.85
    assert not ((found > 30_000) & (found < 30_200)).any()


@pytest.mark.slow
def test_the_serial_port_carries_samples_and_labels(chip, tmp_path):
    hardware.export(chip, tmp_path, np.zeros((1, 10, 3)), lanes=8)
    (tmp_path / "board.v").write_text(verilog_of(Board(3), "board"))
    bench = BOARD_BENCH.format(samples=14 * 3, pause=1, patience=6000)
    (tmp_path / "board_testbench.v").write_text(bench)
    [output] = tools.simulate(tmp_path, "board_testbench", ["board.v", "chain.v"], "iverilog", [])
    rows = [line.split() for line in (tmp_path / "chain_expected.txt").read_text().splitlines()]
    replies = [byte for row in rows[:2] for byte in ("128", row[2], row[3], "0")]
    assert re.findall(r"byte (\w+)", output) == replies


@pytest.mark.slow
def test_a_budget_takes_the_best_that_fits_or_names_what_is_short(monkeypatch):
    def place(chip, *, lanes, cells, seed):
        if (needed := 10 * len(chip.layers[0].biases) + chip.widths.bits) > cells:
            raise DoesNotFit(f"it needs {needed} logic cells")
        return Build(chip, 1, {}, {})

    monkeypatch.setattr(budget, "place_and_route", place)
    decoder = emg_decoder(windows := emg_windows(), hidden=(20,))
    assert hardware.fit_to_fpga(decoder, windows, cells=300).shortage is None
    fitted = hardware.fit_to_fpga(decoder, windows, cells=170)
    best = next(each for each in fitted.candidates if each.hidden != (20,))
    assert "208" in fitted.shortage and len(fitted.build.chip.layers[0].biases) == best.hidden[0]
    with pytest.raises(DoesNotFit, match="84 logic cells"):
        hardware.fit_to_fpga(decoder, windows, cells=50)


def test_what_has_no_chain_says_why_and_leaves_no_old_one(chip, tmp_path):
    hardware.export(chip, tmp_path)
    with pytest.raises(ValueError, match="int16"):
        hardware.Chain(chip).run(np.zeros((50, 3)))
    multiplying = emg_decoder(emg_windows()).quantize()
    assert "'shift'" in hardware.export(multiplying, tmp_path, overwrite=True)["no_chain"]
    assert not list(tmp_path.glob("chain*"))

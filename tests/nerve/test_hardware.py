import re
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from sklearn.exceptions import NotFittedError

import nerve
import simulate
from experiments.bench.integer import float_and_integer
from experiments.nerve_real import forearm
from nerve.decoder.chain import parameters_of
from nerve.hardware import count_operations, nonzero_weights
from tests.nerve.test_decoder import QUICK, bumps
from tests.simulate.test_fixed_point import plain_step

EMG = Path(__file__).parents[3] / "shared" / "data" / "myo-emg" / "Male0"
TRAINING, (WINDOWS, LABELS) = bumps(150), bumps(120, seed=1)
FORMS = [
    {},
    {"first_layer": "shift"},
    {"first_layer": "spikes", "bits": 4},
    {"signed": False, "word_bits": 12, "fraction_bits": 8},
    {"bits": 14, "input_bits": 6, "word_bits": 13},
]


@pytest.fixture(scope="module")
def decoder():
    options = QUICK | {"hidden": (70, 17), "preprocessing": {"band": [1e3, 3e3], "delay": None}}
    return nerve.Decoder(**options).fit(*TRAINING)


def accuracy(model):
    return np.mean(model.predict(WINDOWS) == LABELS)


def in_plain_integers(chip, samples):
    """One window: each layer's spikes as (time, neurons), and its count of saturations."""
    signal, spikes, saturations = samples.astype(int), [], []
    word = chip.widths.word_bits, chip.widths.fraction_bits, chip.widths.signed
    for layer in chip.layers:
        currents = ((signal @ layer.weights) << layer.up) + layer.biases
        signal, voltages, count = np.zeros_like(currents), [0] * currents.shape[1], 0
        for t, j in np.ndindex(currents.shape):
            step = plain_step(voltages[j], int(currents[t, j]), *word, layer.down)
            signal[t, j], voltages[j], count = step[0], step[1], count + step[2]
        spikes.append(signal)
        saturations.append(count)
    return spikes, saturations


@pytest.mark.parametrize("widths", FORMS)
def test_every_way_to_run_a_chip_gives_the_same_integers(decoder, widths):
    chip, windows = decoder.quantize(**widths), WINDOWS[:4].copy()
    windows[2], windows[3] = 1e9, -1e9
    samples = chip.samples(windows)
    spikes, saturations = zip(*(in_plain_integers(chip, each) for each in samples), strict=True)
    expected = np.array([layers[-1] for layers in spikes])
    assert expected.any() and type(chip.network) is Network
    assert np.array_equal(chip.spike_counts(windows), expected.sum(axis=1))
    assert list(chip.saturations(windows).values()) == np.sum(saturations, axis=0).tolist()
    for network in (deepcopy(chip.network), simulate.accelerate(deepcopy(chip.network))):
        network.add_monitor(monitor := Monitor(network.layers["output"], ["s"]), "output")
        network.run({"input": torch.tensor(samples).transpose(0, 1)}, 30, one_step=True)
        assert np.array_equal(monitor.get("s").transpose(0, 1), expected)


def test_eight_bits_need_no_data_and_change_nothing_else(decoder):
    before, windows = deepcopy(parameters_of(decoder.network)), WINDOWS.copy()
    chip = decoder.quantize(bits=8)
    assert abs(chip.spike_counts(windows) - decoder.spike_counts(windows)).mean() < 0.5
    assert np.mean(chip.predict(windows) == decoder.predict(windows)) > 0.98
    assert all(64 <= abs(layer.weights).max() <= 127 for layer in chip.layers)
    assert chip.predict(windows[:0]).shape == (0,)
    decoder.prune(windows, LABELS, epochs=1).quantize(windows, LABELS, epochs=1)
    assert all(map(torch.equal, before, parameters_of(decoder.network)))
    assert np.array_equal(windows, WINDOWS)


def test_the_number_of_threads_changes_nothing(decoder):
    chip, threads, counts = decoder.quantize(), torch.get_num_threads(), []
    for count in (1, 3):
        torch.set_num_threads(count)
        counts.append(chip.spike_counts(WINDOWS))
    torch.set_num_threads(threads)
    assert np.array_equal(*counts)


def test_channels_of_any_scale_and_dead_ones():
    gains = np.array([1e-3, 1, 100, 0, 1])
    decoder = nerve.Decoder(**QUICK).fit(TRAINING[0] * gains, TRAINING[1])
    for model in (decoder.quantize(), decoder.prune(TRAINING[0] * gains, TRAINING[1])):
        assert np.mean(model.predict(WINDOWS * gains) == LABELS) > 0.95


def test_fine_tuning_lowers_the_loss_and_keeps_to_the_grid():
    def loss(chip):
        right = np.searchsorted(chip.classes_, LABELS)
        return -np.log(chip.predict_proba(WINDOWS)[np.arange(len(right)), right]).mean()

    widths = {"bits": 3, "first_layer": "shift", "signed": False}
    decoder = nerve.Decoder(**QUICK | {"epochs": 1}).fit(*TRAINING)  # with much left to learn
    tuned = decoder.quantize(*TRAINING, epochs=6, **widths)
    assert loss(tuned) < loss(decoder.quantize(**widths))
    assert set(abs(tuned.layers[0].weights).flat) == {0, 1, 2, 4}
    assert set(abs(tuned.layers[1].weights).flat) == {0, 1, 2, 3}
    again = decoder.quantize(*TRAINING, epochs=6, **widths)
    assert all(map(torch.equal, parameters_of(tuned.network), parameters_of(again.network)))


@pytest.mark.parametrize(
    ("widths", "cause"),
    [
        ({"bits": 16, "input_bits": 16}, "could pass 2"),
        ({"word_bits": 24, "fraction_bits": 22}, "could pass 2"),
        ({"word_bits": 10}, "cannot hold the threshold"),
        ({"word_bits": 12}, "cannot hold the largest weight"),
    ],
)
def test_a_refusal_names_widths_that_work(decoder, widths, cause):
    strong = deepcopy(decoder)
    parameters_of(strong.network)[2][0, 0] = 5
    parameters_of(strong.network)[4][:, 0] = 0.5
    with pytest.raises(ValueError, match=cause) as refusal:
        strong.quantize(**widths)
    cure = re.findall(r"(\w+)=(\d+)", str(refusal.value).split(" or ")[0])
    assert cure
    if "threshold" in cause:
        strong = decoder
    strong.quantize(**widths | {name: int(width) for name, width in cure})


def test_pruning_removes_the_share_asked_for_and_it_stays_removed(decoder):
    total = 5 * 70 + 70 * 17 + 17 * 3
    pruned = decoder.prune(*TRAINING, amount=0.9)
    assert nonzero_weights(pruned.network) == total - round(0.9 * total)
    assert accuracy(pruned) > 0.95
    for later in (pruned.quantize(*TRAINING), pruned.prune(*TRAINING, amount=0.5, epochs=1)):
        pairs = zip(*(parameters_of(each.network)[::2] for each in (pruned, later)), strict=True)
        assert not any(after[before == 0].any() for before, after in pairs)


def test_pruning_takes_the_smallest(decoder):
    pruned = decoder.prune(*TRAINING, amount=0.5, epochs=0)
    before, after = (parameters_of(each.network)[2] for each in (decoder, pruned))
    assert before[after == 0].abs().max() <= before[after != 0].abs().min()
    assert torch.equal(before[after != 0], after[after != 0])


def test_one_file_holds_a_chip_or_a_pruned_decoder(decoder, tmp_path):
    pruned = decoder.prune(*TRAINING, epochs=2)
    for k, model in enumerate([pruned, *(pruned.quantize(**widths) for widths in FORMS)]):
        model.save(tmp_path / f"{k}.h5")
        loaded = nerve.load_decoder(tmp_path / f"{k}.h5")
        assert type(loaded) is type(model) and loaded.preprocessing == decoder.preprocessing
        assert np.array_equal(loaded.predict(WINDOWS), model.predict(WINDOWS))
        assert np.array_equal(loaded.predict_proba(WINDOWS), model.predict_proba(WINDOWS))
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "0.h5")


def test_bad_input(decoder):
    chip, broken = decoder.quantize(), WINDOWS.copy()
    broken[100, 3, 4] = np.nan
    edited = decoder.quantize()
    parameters_of(edited.network)[0][0, 0] += 0.5
    for message, call in {
        "NaN": lambda: chip.predict(broken),
        "NaN or": lambda: decoder.prune(broken, LABELS),
        r"\(n, 30, 5\)": lambda: chip.predict(WINDOWS[:, :9]),
        "no longer integers": lambda: edited.predict(WINDOWS),
        "bits must": lambda: decoder.quantize(bits=1),
        "first_layer must": lambda: decoder.quantize(first_layer="log"),
        "both windows and labels": lambda: decoder.quantize(WINDOWS),
        "one label for each": lambda: decoder.quantize(WINDOWS, LABELS[:3]),
        "without .'other'.": lambda: decoder.prune(WINDOWS, ["other"] * 120),
        "such as 0.8": lambda: decoder.prune(*TRAINING, amount=80),
        "no weights": lambda: decoder.prune(*TRAINING, amount=0.999, epochs=0),
        "algorithm1": lambda: deepcopy(decoder).set_params(neuron="lif").quantize(),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    for call in (nerve.Decoder().quantize, lambda: nerve.Decoder().prune(*TRAINING)):
        with pytest.raises(NotFittedError):
            call()


@pytest.mark.parametrize("first_layer", ["multiply", "shift", "spikes"])
def test_operations_equal_a_count_synapse_by_synapse(decoder, first_layer):
    chip = decoder.prune(*TRAINING, amount=0.5, epochs=0).quantize(first_layer=first_layer)
    samples = chip.samples(WINDOWS[:1])[0]
    spikes, _ = in_plain_integers(chip, samples)
    first, *later = (
        sum(np.count_nonzero(layer.weights[source]) for _, source in np.argwhere(inputs))
        for inputs, layer in zip([samples, *spikes], chip.layers, strict=False)
    )
    updates, fired = 30 * (70 + 17 + 3), sum(layer.sum() for layer in spikes)
    found = count_operations(chip, WINDOWS[[0, 0]])
    assert found.multiplies == first * (first_layer == "multiply")
    assert found.adds == first * (1 + (first_layer == "shift")) + sum(later) + 4 * updates + fired
    assert found.arithmetic_nj == pytest.approx((0.1 * found.adds + 3.1 * found.multiplies) / 1e3)


def test_the_papers_first_layer_multiplies_1_12_million_times():
    windows = np.random.default_rng(0).normal(size=(3, 100, 56))
    decoder = nerve.Decoder(epochs=1).fit(windows, [1, 2, 3])
    assert count_operations(decoder, windows).multiplies == 1_120_000 + 100 * 403  # and the leaks


def test_a_convolutions_operations():
    module = torch.nn.Sequential(torch.nn.Conv1d(2, 3, 2), torch.nn.ReLU())
    torch.nn.init.ones_(module[0].weight)[0].detach().zero_()
    # The ends meet one tap of the two live filters, and the middle meets both taps.
    found = count_operations(module, [[[1, 0, 0, 0], [0, 5, 0, 2]]])
    assert found == ("float", 8 + 9 + 9, 8, 32 * (8 + 9 + 8))
    assert found.with_memory_nj == pytest.approx((26 * 0.9 + 8 * 3.7 + 25 * 5) / 1e3)


def test_the_benchmark_gives_two_calls_that_agree(decoder):
    floats, integers = float_and_integer(decoder, WINDOWS)
    assert np.mean(floats() == integers()) > 0.98


@pytest.mark.skipif(not EMG.is_dir(), reason="the forearm EMG is not in ../shared/data")
def test_real_emg_keeps_its_score():
    train, test = forearm(EMG)
    decoder = nerve.fit_decoder(train, hidden=(48, 48), epochs=20, learning_rate=3e-3)
    models = decoder, decoder.quantize(), decoder.quantize(first_layer="shift")
    floats, eight, shifts = (
        nerve.score(test.labels, model.predict(test.values)).macro_f1 for model in models
    )
    assert floats > 0.9 and eight > floats - 0.01 and shifts > floats - 0.02

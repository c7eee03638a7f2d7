import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune

import conversion
from conversion.models import model_choices
from conversion.spiking.options import NEURONS
from experiments.bench.conversion import digits_cnn
from experiments.breakout_results import stock_values


def test_calibrated_conversion_keeps_the_choices_on_unseen_states(dqn, states):
    policy = conversion.convert(dqn, states[:1200])
    report = conversion.conversion_report(dqn, policy, states[1200:])
    assert report.agreement > 0.98
    assert report.synaptic_operations == pytest.approx(4 * report.layers["hidden1"].spikes)
    products = 1000 * np.count_nonzero(states[1200:]) / 800 + 8 * (2 * 1000 + 4)
    assert report.multiplications == pytest.approx(products, rel=0.01)
    assert report.model_multiplications == 6_404_000
    assert (
        np.mean(stock_values(policy, states[:400]).argmax(1) == policy.act(states[:400])) >= 0.995
    )

    early = conversion.convert(dqn, states[:1200], steps=16, readout="early-exit", fine_tune=False)
    report = conversion.conversion_report(dqn, early, states[1200:])
    assert report.agreement > 0.96
    assert report.steps < 15


@pytest.mark.parametrize(("steps", "error"), [(1, 0.5), (4, 0.02), (32, 2e-4), (900, 2e-4)])
def test_fading_spikes_are_the_digits_of_an_activation(steps, error):
    model = nn.Sequential(nn.ReLU(), nn.Linear(1, 1, bias=False)).insert(0, nn.Linear(1, 1))
    for values, value in zip(model.parameters(), (1, 0, 1), strict=True):
        values.data.fill_(value)
    inputs = torch.linspace(-0.2, 1, 500)[:, None]
    policy = conversion.convert(model, inputs, steps=steps, fine_tune=False)
    assert policy.options.neuron == "fading"
    found = policy.decide(inputs).values
    assert np.abs(found / steps - inputs.relu().numpy()).max() <= 1.5 * error
    assert np.array_equal(found[::50], stock_values(policy, inputs[::50]))


def test_fading_neurons_are_only_for_a_constant_input():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 2), nn.ReLU())
    assert conversion.convert(model, torch.rand(9, 2), feed="bernoulli").options.neuron == "if"
    with pytest.raises(ValueError, match="the constant feed"):
        conversion.convert(model, torch.rand(9, 2), neuron="fading", feed="bernoulli")
    with pytest.raises(ValueError, match="cannot stand for 'tanh'"):
        conversion.convert(model.insert(1, nn.Tanh()), torch.rand(9, 2), neuron="if")


@pytest.mark.parametrize(
    "neuron", [name for name in NEURONS if name not in ("auto", "fading", "nir")]
)
def test_the_reports_method_gives_stock_spike_counts(dqn, states, neuron):
    policy = conversion.convert(dqn, states, method="report", neuron=neuron, steps=40)
    stock = stock_values(policy, states[::100])
    assert np.mean(policy.decide(states[::100]).values == stock) > 0.95
    assert stock.sum() > 100


def test_the_reports_scales_multiply_the_weights_and_biases_are_dropped(dqn, states):
    first, second = conversion.convert(
        dqn, states, method="report", scales=(10, 100)
    ).network.connections.values()
    torch.testing.assert_close(first.w, 10 * dqn[1].weight.T)
    torch.testing.assert_close(second.w, 100 * dqn[3].weight.T)
    assert first.b is second.b is None


@pytest.mark.parametrize("options", [{"feed": "bernoulli"}, {"neuron": "exponential-escape"}])
def test_noise_is_the_same_at_any_batch_size(dqn, states, options):
    whole = conversion.convert(dqn, states, method="report", **options)
    single = copy.copy(whole)
    values = np.concatenate([single.decide(state[None]).values for state in states[50:75]])
    assert np.array_equal(whole.decide(states[50:75]).values, values)
    assert not np.array_equal(whole.decide(states[50:75]).values, values)


def test_first_spike_stops_early_and_silence_picks_at_random(dqn, states):
    first = conversion.convert(dqn, states, method="report", readout="first-spike")
    assert np.median(first.decide(states[:200]).steps) < 100
    with pytest.warns(UserWarning, match="no output spikes on 100%"):
        silent = conversion.convert(dqn, states, method="report", scales=(1e-3, 1e-3), steps=5)
    assert np.bincount(silent.act(states)).min() > 350


def test_a_saved_policy_decides_the_same(dqn, states, tmp_path):
    policy = conversion.convert(dqn, states[:90], readout="early-exit", scales=[1.5])
    policy.save(tmp_path / "policy.h5")
    loaded = conversion.Policy.load(tmp_path / "policy.h5")
    assert (loaded.options, loaded.state) == (policy.options, "grayscale")
    assert np.array_equal(loaded.decide(states).values, policy.decide(states).values)


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(1, 6, 3), nn.BatchNorm2d(6), nn.Linear(54, 5)

    def forward(self, x):
        x = functional.relu(functional.max_pool2d(self.norm(self.conv(x.view(-1, 1, 8, 8) / 2)), 2))
        return self.head(functional.dropout(x, 0.5, self.training).view(x.size(0), -1))


MODELS = {
    "functional": (Functional, (64,)),
    "deep": (
        lambda: nn.Sequential(
            *(
                nn.Linear(6, 30, bias=False),
                nn.ReLU(inplace=True),
                nn.BatchNorm1d(30),
                nn.Dropout(),
            ),
            *(nn.Linear(30, 20), nn.Linear(20, 20), nn.ReLU(), nn.Linear(20, 4), nn.ReLU()),
        ),
        (6,),
    ),
    "pools": (
        lambda: nn.Sequential(
            *(
                nn.Conv2d(2, 8, 3, padding="same", dilation=2, groups=2),
                nn.ReLU(),
                nn.BatchNorm2d(8),
            ),
            *(nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2, 1, 1, count_include_pad=False)),
            *(nn.Conv2d(8, 5, (2, 3), stride=2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        ),
        (2, 9, 11),
    ),
    "nature": (
        lambda: nn.Sequential(
            *(nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()),
            nn.Linear(512, 4),
        ),
        (4, 84, 84),
    ),
}


@pytest.mark.parametrize("neuron", ["fading", "if"])
@pytest.mark.parametrize("name", MODELS)
def test_a_users_model_gives_its_own_values_in_many_steps(name, neuron):
    torch.manual_seed(0)
    make, shape = MODELS[name]
    model, inputs = make(), torch.randn(3 if name == "nature" else 40, *shape)
    model(3 * inputs)  # gives batch norm statistics of its own
    before = copy.deepcopy(model.state_dict())
    steps = 300 if neuron == "if" else 20
    policy = conversion.convert(model, inputs, steps=steps, neuron=neuron)
    assert model.training
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    expected = model.eval()(inputs).detach().numpy()
    found = policy.decide(inputs).values / steps
    np.testing.assert_allclose(found, expected, atol=0.03 * np.abs(expected).max())
    short = conversion.convert(model, inputs, steps=6, neuron=neuron)
    assert (
        np.isclose(stock_values(short, inputs), short.decide(inputs).values, atol=1e-3).mean() > 0.9
    )


@pytest.mark.slow
def test_fine_tuning_helps_a_cnn_on_digits():
    model, calibration, test = digits_cnn(seed=0, epochs=6)
    plain, tuned = (
        np.mean(
            conversion.convert(model, calibration, steps=1, fine_tune=x).act(test)
            == model_choices(model, test)
        )
        for x in (False, True)
    )
    assert tuned >= plain > 0.6
    portable = conversion.convert(model, calibration, neuron="nir", fine_tune=False)
    assert np.mean(portable.act(test) == model_choices(model, test)) > 0.9


def test_bad_input(dqn, states):
    policy, broken = conversion.convert(dqn, states[:50]), copy.deepcopy(dqn)
    broken[1].weight[0, 0] = torch.nan
    spoilt = np.where(np.arange(6400) == 7, np.nan, states[:3])
    assert policy.act(states[:0]).shape == (0,)
    assert policy.act(states[:2].reshape(2, 80, 80)).shape == (2,)
    for call, message in [
        (lambda: policy.act(states[0]), r"\(n, 6400\)"),
        (lambda: policy.act(states[:2, :100]), r"\(n, 6400\)"),
        (lambda: policy.act(spoilt), "NaN"),
        (lambda: conversion.convert(dqn, spoilt), "NaN"),
        (lambda: conversion.convert(broken, states), "weights hold NaN"),
        (lambda: conversion.play(broken), "weights hold NaN"),
        (lambda: conversion.convert(dqn, states[:, :99]), "does not take states"),
        (lambda: conversion.convert(dqn, states, steps=0), "steps"),
        (lambda: conversion.convert(dqn, states[:9], scales=(1, 2)), "1 spiking"),
        (lambda: conversion.convert(nn.Linear(2, 2)), "typical inputs"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("readout", ["rate", "first-spike"])
def test_spiking_outputs_choose_well_even_when_all_values_are_negative(dqn, states, readout):
    policy = conversion.convert(dqn, states[:1200], readout=readout, fine_tune=False)
    assert np.mean(policy.act(states[1200:]) == model_choices(dqn, states[1200:])) > 0.78
    torch.manual_seed(0)
    model, images = nn.Sequential(nn.Conv2d(3, 4, 2), nn.Flatten()), torch.randn(300, 3, 2, 2)
    model[0].bias.data -= 60
    policy = conversion.convert(model, images, steps=32, readout=readout)
    assert np.mean(policy.act(images) == model_choices(model, images)) > 0.85


def test_arithmetic_folds_into_weights_of_a_pruned_model_in_inference_mode():
    class Normalising(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.head = nn.Conv2d(1, 4, 3), nn.Linear(16, 3)
            prune.l1_unstructured(self.head, "weight", 0.3)

        def forward(self, x):
            x = self.conv(1 - torch.tensor(0.5) * x.type(torch.float32)[:, None]).relu()
            return self.head(-x.flatten(1) + 2)

    torch.manual_seed(0)
    model, images = Normalising(), torch.randn(120, 4, 4)
    with torch.inference_mode():
        policy = conversion.convert(model, images, steps=400)
        expected = model(images).numpy()
    assert list(policy.network.layers) == ["input", "hidden1", "output"]
    np.testing.assert_allclose(policy.decide(images).values / 400, expected, atol=0.05)

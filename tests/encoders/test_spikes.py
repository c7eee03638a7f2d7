"""The spike encoders, against BindsNET's and against their distributions."""

import pickle

import numpy as np
import pytest
import torch
from bindsnet import encoding
from bindsnet.datasets import DataLoader
from bindsnet.datasets.torchvision_wrapper import create_torchvision_dataset_wrapper
from scipy import stats
from torchvision.transforms import ToTensor

import encoders


def intervals(spikes):
    """Between each input's spikes, and from the start to its first."""
    trains = torch.cat([torch.ones_like(spikes[:1]), spikes]).T.numpy()
    return np.concatenate([np.diff(np.flatnonzero(train)) for train in trains])


@pytest.mark.parametrize("rate, dt", [(2000.0, 1.0), (128.0, 1.0), (30.0, 0.5), (3.5, 1.0)])
def test_poisson_has_bindsnets_intervals(rate, dt):
    torch.manual_seed(0)
    rates = torch.full((600,), rate)
    ours, theirs = (module.poisson(rates, 300, dt) for module in (encoders, encoding))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert stats.ks_2samp(intervals(ours), intervals(theirs), method="asymp").pvalue > 0.01
    assert intervals(ours).var() == pytest.approx(intervals(theirs).var(), rel=0.15)
    assert int(ours.sum()) == pytest.approx(int(theirs.sum()), rel=0.05)


@pytest.mark.parametrize("chance", [0.004, 0.09, 0.11, 0.7, 1.0])
def test_bernoulli_counts_are_binomial(chance):
    spikes = encoders.bernoulli(torch.full((4000,), chance), 300, seed=1).float()
    for counts, trials in [(spikes.sum(0), 300), (spikes.sum(1), 4000)]:
        assert counts.mean() == pytest.approx(trials * chance, rel=0.04)
        assert counts.var() == pytest.approx(trials * chance * (1 - chance), rel=0.25)


def test_bernoulli_scales_as_bindsnet_does():
    spikes = encoders.bernoulli([0, 2, 8], 20_000, max_prob=0.8, seed=0)
    assert spikes.float().mean(0).tolist() == pytest.approx([0, 0.2, 0.8], abs=0.01)
    assert encoders.bernoulli(torch.ones(2, 3)).tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize("seed", range(10))
def test_rank_order_is_bindsnets(seed):
    values = torch.randint(0, 256, (3, 40), generator=torch.manual_seed(seed)) / (1.0 + seed)
    assert torch.equal(
        encoders.rank_order(values, 50 + seed, 0.5), encoding.rank_order(values, 50 + seed, 0.5)
    )


def test_latency():
    spikes = encoders.latency([0, 51, 255, 127.5], 11, maximum=255)
    assert spikes.nonzero().tolist() == [[0, 2], [5, 3], [8, 1]]


def test_delta_follows_the_signal():
    signal = 1e6 + np.random.default_rng(0).uniform(-0.1, 0.1, (500, 2, 3)).cumsum(0)
    rises, falls = np.moveaxis(encoders.delta(signal, 0.1).numpy().astype(int), -1, 0)
    assert abs(signal[0] + 0.1 * (rises - falls).cumsum(0) - signal).max() < 0.1
    assert 0.05 < rises.mean() < 0.3


@pytest.mark.parametrize("shape", [(), (0,), (7,), (2, 3, 5)])
@pytest.mark.parametrize("name", ["poisson", "bernoulli", "rank_order", "latency"])
def test_sparse_trains_are_the_same_and_arguments_are_kept(name, shape):
    values = torch.rand(shape, generator=torch.manual_seed(0)) ** 3
    values *= 1 if name == "latency" else 300
    before, encode = values.clone(), getattr(encoders, name)
    torch.manual_seed(1)
    sparse = encode(values, 40, sparse=True)
    torch.manual_seed(1)
    expected = encode(values, 40).to_sparse()
    assert sparse.shape == (40, *shape) and torch.equal(sparse.indices(), expected.indices())
    assert torch.equal(values, before) and not encode(0 * values, 40).any()


@pytest.mark.parametrize("encode, scale", [(encoders.poisson, 200), (encoders.bernoulli, 0.3)])
def test_seeds(encode, scale):
    values = scale * torch.rand(4, 50, generator=torch.manual_seed(0))
    assert not torch.equal(encode(values, 90), encode(values, 90))
    state, whole = torch.get_rng_state(), encode(values, 90, seed=3)
    assert torch.equal(encode(values[:2], 30, seed=3), whole[:30, :2])
    assert torch.equal(torch.get_rng_state(), state)


def test_a_samples_spikes_follow_its_own_seed():
    states = np.random.default_rng(0).random((3, 20)) * 1.5
    spikes = encoders.bernoulli_batch(states, 4000, [[5, 0], [5, 1], [0, 5]]).to_dense()
    alone = encoders.bernoulli_batch(states[1:2], 4000, [[5, 1]]).to_dense()
    assert torch.equal(alone, spikes[:, 1:2])
    np.testing.assert_allclose(spikes.float().mean(0), states.clip(max=1), atol=0.03)


def test_the_cost_follows_the_spikes():
    spikes = encoders.bernoulli(torch.full((100_000,), 1e-9), 10**9, seed=0, sparse=True)
    assert len(spikes.values()) == pytest.approx(100_000, rel=0.02)


@pytest.mark.parametrize("name", ["Poisson", "Bernoulli", "RankOrder", "Latency", "Delta"])
def test_bindsnets_data_sets_take_the_classes(name):
    encoder = getattr(encoders, f"{name}Encoder")(0.2 if name == "Delta" else 1100)
    kind = create_torchvision_dataset_wrapper("FakeData")
    copy = pickle.loads(pickle.dumps(encoder))  # as a loader's workers get it
    images = kind(copy, size=4, image_size=(3, 6, 5), transform=ToTensor())
    spikes = next(iter(DataLoader(images, batch_size=4)))["encoded_image"]
    assert spikes.shape == ((3, 4, 6, 5, 2) if name == "Delta" else (1100, 4, 3, 6, 5))
    assert spikes.any()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: encoders.poisson([-1.0]), "negative"),
        (lambda: encoders.poisson([np.nan]), "NaN"),
        (lambda: encoders.poisson([1], 0.5), "time must be"),
        (lambda: encoders.poisson([1], dt=0), "dt must be"),
        (lambda: encoders.poisson([1], seed=-1), "seed must be"),
        (lambda: encoders.poisson(np.full(1000, 500), 1e9, sparse=True), "less at a time"),
        (lambda: encoders.latency(np.ones(1000), 1e9), "sparse=True"),
        (lambda: encoders.bernoulli([1], max_prob=2), "max_prob"),
        (lambda: encoders.latency([255], 10), "maximum"),
        (lambda: encoders.delta([1, 2], 0), "threshold"),
        (lambda: encoders.delta(1.0, 1), "steps"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

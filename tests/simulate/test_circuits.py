"""The Vogels-Abbott and Brunel networks: their drive and their wiring."""

import numpy as np
import pytest
import torch
from bindsnet.network.monitors import Monitor
from scipy import stats

import simulate
from experiments.bench.examples import chain


@pytest.mark.parametrize("arrivals", [0.05, 2.0, 4.0])
def test_the_drive_is_poisson(arrivals):
    layer = simulate.PoissonDrivenLIFNodes(2000, rate=1000 * arrivals, tc_decay=1e-6, seed=0)
    network = chain({"Y": layer})
    network.add_monitor(monitor := Monitor(layer, ["v"]), "Y")
    fast = simulate.accelerate(network.clone())
    network.run({}, 50), fast.run({}, 50)
    counts = monitor.get("v")
    assert torch.equal(fast.monitors["Y"].get("v"), counts)
    shares = np.bincount(counts.long().flatten(), minlength=17) / counts.numel()
    np.testing.assert_allclose(shares, stats.poisson(arrivals).pmf(range(17)), atol=0.004)


def test_wiring():
    for build, spread in [(simulate.vogels_abbott, (32 * 0.92) ** 0.5), (simulate.brunel, 0)]:
        w = build(500, 40, seed=1).connections["E", "E"].w
        degrees = (w.to_dense() > 0).sum(dim=0).float()
        assert float(degrees.mean()) == pytest.approx(32, rel=0.03)
        assert float(degrees.std()) == pytest.approx(spread, rel=0.1)
        assert torch.equal(w.indices(), w.to_dense().to_sparse().indices())


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: simulate.brunel(100), "inputs must be"),
        (lambda: simulate.vogels_abbott(10**9), "must not pass"),
        (lambda: chain({"Y": simulate.PoissonDrivenLIFNodes(1, rate=2e4)}), "shorter dt"),
    ],
)
def test_bad_sizes(call, message):
    with pytest.raises(ValueError, match=message):
        call()

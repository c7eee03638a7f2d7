"""The engine against stock `Network.run`, to the bit."""

import numpy as np
import pytest
import torch
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor

import simulate
from tests.simulate.networks import (
    OURS,
    STOCK,
    Twins,
    grid,
    layered,
    random_connection,
    random_layer,
    spikes,
    watched,
)


@pytest.mark.parametrize("one_step", [False, True])
@pytest.mark.parametrize("kind", OURS + STOCK)
def test_every_neuron(kind, one_step):
    rng = np.random.default_rng(0)
    layers = random_layer(rng, kind, 70), random_layer(rng, kind, 3)
    twins = Twins(layered(rng, nodes.Input(30), *layers))
    twins.run({"X": spikes(rng, 40, 2, 30)}, 40, one_step=one_step)
    twins.run({"X": grid(rng, 2, 30, low=0, high=0.5).expand(30, 2, 30)}, 30, one_step=one_step)
    assert twins.spikes > 100


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    dt = float(rng.choice([1.0, 0.5]))
    network = Network(dt=dt, learning=bool(rng.integers(2)))
    kinds = [*OURS[:3], *STOCK]
    layers = {f"X{k}": nodes.Input(int(rng.integers(5, 90)), traces=True) for k in range(2)}
    for name in "ABC":
        layers[name] = random_layer(rng, kinds[rng.integers(len(kinds))], int(rng.integers(2, 90)))
    for name in rng.permutation(list(layers)).tolist():
        network.add_layer(layers[name], name)
    edges = {("X0", "A"), ("X1", "B"), ("A", "C")}
    edges |= {(str(rng.choice(list(layers))), str(rng.choice(list("ABC")))) for _ in range(3)}
    for source, target in sorted(edges):
        network.add_connection(
            random_connection(rng, layers[source], layers[target]), source, target
        )
    twins = Twins(watched(network, time=[None, 7, 100][rng.integers(3)]))

    for batch in rng.integers(1, 4, 3):
        steps, size = int(rng.integers(5, 25)), layers["A"].n
        constant = grid(rng, batch, layers["X1"].n, low=0, high=1)
        inputs = {"X0": spikes(rng, steps, batch, layers["X0"].n).byte()}
        inputs["X1"] = constant.repeat(steps, 1, 1)
        if rng.random() < 0.5:
            inputs["B"] = grid(rng, steps, batch, layers["B"].n)
        options = {
            "clamp": {"A": spikes(rng, steps, size), "X0": torch.tensor([0, 2])},
            "unclamp": {
                "A": spikes(rng, size),
                "B": torch.tensor(rng.integers(2, size=(steps, 1))),
            },
            "injects_v": {"A": grid(rng, size), "C": grid(rng, steps, layers["C"].n)},
        }
        options = {name: value for name, value in options.items() if rng.random() < 0.3}
        twins.run(inputs, steps * dt, one_step=bool(rng.integers(2)), **options)
        if rng.random() < 0.3:
            for network in twins.both:
                network.reset_state_variables()
    assert twins.spikes > 20


@pytest.mark.parametrize("kind", [nodes.LIFNodes, simulate.VoltageLIFNodes])
def test_parameters_for_each_neuron_and_edits_between_runs(kind):
    rng = np.random.default_rng(1)
    twins = Twins(layered(rng, nodes.Input(20), kind(50)))
    inputs, thresholds = {"X": spikes(rng, 30, 1, 20)}, grid(rng, 50, low=-60, high=-45)
    twins.run(inputs, 30)
    for network in twins.both:
        network.layers["0"].thresh = thresholds.clone()
        network.connections["X", "0"].w.numpy()[:5] *= 2
    twins.run(inputs, 30)
    for network in twins.both:
        network.layers["0"].thresh.data += 3
        network.connections["X", "0"].w.data = network.connections["X", "0"].w.flip(0)
    twins.run(inputs, 30)
    assert twins.spikes > 100


@pytest.mark.parametrize(
    ("density", "batch", "steps"), [(1, 70, 6), (1, 1, 6), (1, 3, 53), (0.02, 9, 50)]
)
def test_large_matrices_in_groups_ahead_and_compressed(density, batch, steps):
    rng = np.random.default_rng(2)
    network = layered(rng, nodes.Input(601), nodes.LIFNodes(1100))
    network.connections["X", "0"].w *= spikes(rng, 601, 1100, chance=density)
    twins = Twins(network)
    for one_step in (True, False):
        twins.run({"X": spikes(rng, steps, batch, 601)}, steps, one_step=one_step)
    assert twins.spikes > 100


@pytest.mark.parametrize("one_step", [False, True])
@pytest.mark.parametrize("pooling", ["rates", "counts"])
@pytest.mark.parametrize(("channels", "stride", "padding"), [(3, 1, 0), (20, 2, 1)])
def test_convolution_and_pooling(channels, stride, padding, pooling, one_step):
    rng = np.random.default_rng(3)
    height, width = ((side + 2 * padding - k) // stride + 1 for side, k in ((12, 3), (9, 2)))
    layers = {
        "X": nodes.Input(shape=(2, 12, 9)),
        "conv": nodes.IFNodes(shape=(channels, height, width), refrac=0),
        "pool": PassThroughNodes(shape=(channels, (height + 1) // 2, (width + 1) // 2)),
        "out": nodes.LIFNodes(5),
    }
    network = Network(batch_size=3, learning=False)
    for name, layer in layers.items():
        network.add_layer(layer, name)
    x, conv, pool, out = layers.values()
    weights = {"w": grid(rng, channels, 2, 3, 2), "b": grid(rng, channels, high=1)}
    connections = {
        ("X", "conv"): topology.Conv2dConnection(x, conv, (3, 2), stride, padding, **weights),
        ("conv", "pool"): simulate.CountMaxPool2dConnection(conv, pool, 3, 2, 1)
        if pooling == "counts"
        else topology.MaxPool2dConnection(conv, pool, 3, 2, 1, decay=0.25),
        ("pool", "out"): topology.Connection(pool, out, w=grid(rng, pool.n, 5)),
    }
    for key, connection in connections.items():
        network.add_connection(connection, *key)
    del pool.v  # never used, and not resized with the batch
    twins = Twins(watched(network))
    for _ in range(2):
        twins.run({"X": spikes(rng, 20, 3, 2, 12, 9, chance=0.4)}, 20, one_step=one_step)
    assert twins.spikes > 500


def test_sparse_monitors_and_runs_of_no_time():
    rng = np.random.default_rng(4)
    network = layered(rng, nodes.Input(20), nodes.LIFNodes(10))
    network.monitors["0"] = Monitor(network.layers["0"], ["s"], sparse=True)
    twins = Twins(network)
    twins.run({"X": spikes(rng, 30, 20)}, 0)
    twins.run({"X": spikes(rng, 30, 20)}, 30)
    twins.run({}, 5)
    assert twins.spikes > 5


@pytest.mark.parametrize("kind", OURS + STOCK[:2])
def test_respond_skips_silent_neurons_and_counts_as_stock_does(kind):
    rng = np.random.default_rng(5)
    network = layered(rng, nodes.Input(40), kind(300), kind(4), kind(20))
    network.connections["X", "0"].w -= 1.25
    held = grid(rng, 1, 6, 40, low=0, high=0.5)
    (counts, voltages), steps = simulate.respond(
        network, held.numpy(), 60, [("2", "count"), ("2", "v")]
    )
    network.run({"X": held.repeat(60, 1, 1)}, 60, one_step=True)
    fired = network.monitors["0"].get("s").any(dim=0).float().mean()
    assert 0.1 < fired < 0.9
    assert np.array_equal(counts, network.monitors["2"].get("s").sum(dim=0))
    assert np.array_equal(voltages, network.layers["2"].v)
    assert steps.tolist() == [60] * 6


def test_respond_stops_when_one_count_leads():
    rng = np.random.default_rng(6)
    network = layered(rng, nodes.Input(40), simulate.VoltageLIFNodes(4))
    held = grid(rng, 1, 50, 40, low=0, high=0.25)
    (counts,), steps = simulate.respond(network, held.numpy(), 30, [("0", "count")], lead=1)
    network.run({"X": held.repeat(30, 1, 1)}, 30, one_step=True)
    so_far = network.monitors["0"].get("s").cumsum(dim=0).numpy()
    leads = np.diff(np.sort(so_far)[..., -2:])[..., 0] >= 1
    expected = np.where(leads.any(axis=0), leads.argmax(axis=0) + 1, 30)
    assert len(set(expected)) > 3
    assert np.array_equal(steps, expected)
    assert np.array_equal(counts, so_far[expected - 1, np.arange(50)])

"""Every kind of connection, and the neurons and monitors with quirks, against stock `run`."""

import numpy as np
import pytest
import torch
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.network import Network, nodes, topology
from bindsnet.network import topology_features as features
from bindsnet.network.monitors import Monitor, NetworkMonitor

import simulate
from simulate.graph.windows import Window
from tests.simulate.networks import Twins, grid, joined, layered, spikes, watched

CONVOLUTIONS = topology.Conv1dConnection, topology.Conv2dConnection, topology.Conv3dConnection
LOCALS = topology.LocalConnection1D, topology.LocalConnection2D, topology.LocalConnection3D
POOLS = topology.MaxPool1dConnection, topology.MaxPool2dConnection, topology.MaxPoo3dConnection


def check(rng, connection, batch=2, tolerance=0.0, steps=12, **options):
    twins = Twins(joined(connection, batch))
    for one_step in (False, True):
        given = {"X": spikes(rng, steps, batch, *connection.source.shape, chance=0.3)}
        twins.run(given, steps, tolerance, one_step=one_step, **options)
    assert twins.fast.layers["Y"].v.ne(-65).any() or twins.spikes
    return twins


def random_window(rng, dimensions, dilates=False, pads=True):
    def draw(low, high):
        return tuple(rng.integers(low, high + 1, dimensions).tolist())

    kernel = draw(1, 4)
    padding = tuple(int(rng.integers(size // 2 + 1)) * pads for size in kernel)
    return Window(
        draw(7, 9 if dimensions == 3 else 14), kernel, draw(1, 3), padding, draw(1, 1 + dilates)
    )


def plain(sizes):
    return sizes[0] if len(sizes) == 1 else sizes


@pytest.mark.parametrize("seed", range(24))
def test_convolutions(seed):
    rng, dimensions, ours = np.random.default_rng(seed), seed % 3 + 1, seed % 2
    window, groups = (
        random_window(rng, dimensions, ours),
        [1, 1, 3, 20][seed // 2 % 4] if ours else 1,
    )
    channels, filters = rng.integers(1, 4).item(), rng.integers(1, 3 if groups > 3 else 50).item()
    source = nodes.Input(shape=(channels * groups, *window.plane))
    target = nodes.IFNodes(shape=(filters * groups, *window.output))
    w, b = grid(rng, filters * groups, channels, *window.kernel), grid(rng, filters * groups)
    if ours:
        check(rng, simulate.ConvConnection(source, target, w, b, *window[2:], groups))
    else:
        check(rng, CONVOLUTIONS[dimensions - 1](source, target, *map(plain, window[1:4]), w=w, b=b))


@pytest.mark.parametrize("seed", range(6))
def test_local_connections_and_pools(seed):
    rng, dimensions = np.random.default_rng(seed), seed % 3 + 1
    window = random_window(rng, dimensions, pads=False)
    source, target = nodes.Input(shape=(2, *window.plane)), nodes.IFNodes(shape=(3, *window.output))
    local = LOCALS[dimensions - 1](source, target, plain(window.kernel), plain(window.stride), 3)
    local.w.copy_(grid(rng, *local.w.shape))
    check(rng, local)
    window = random_window(rng, dimensions)
    source, target = nodes.Input(shape=(3, *window.plane)), nodes.IFNodes(shape=(3, *window.output))
    source.set_batch_size(2)
    check(rng, POOLS[dimensions - 1](source, target, *map(plain, window[1:4]), decay=0.25))


def test_the_older_local_connection_and_the_mean_field():
    rng = np.random.default_rng(0)
    local = topology.LocalConnection(nodes.Input(64), nodes.LIFNodes(18), 4, 2, 2)
    local.w.copy_(grid(rng, 64, 18))  # its mask takes out what lies outside the windows
    check(rng, local, batch=1)
    for w in (torch.tensor(8.0), grid(rng, 9)):
        check(rng, topology.MeanFieldConnection(nodes.Input(32), nodes.IFNodes(9), w=w))


PIPELINES = {
    "fixed": lambda w, p: [
        features.Mask("m", p > 0.5),
        features.Bias("b", w / 8),
        features.Intensity("i", p.round()),
    ],
    "degraded": lambda w, p: [features.Weight("w", w), features.Degradation("d", p / 8)],
    "only adds": lambda w, p: [features.Bias("b", w / 8)],
    "drawn": lambda w, p: [
        features.Weight("w", w),
        features.Probability("p", p),
        features.Mask("m", p > 0.2),
    ],
    "drawn first": lambda w, p: [
        features.Probability("p", p),
        features.Weight("w", w),
        features.Bias("b", p / 8),
    ],
    "sparse": lambda w, p: [features.Weight("w", w * (p > 0.5), sparse=True)],
    "normalised": lambda w, p: [
        features.Weight("w", w.abs(), norm=30.0, norm_frequency="time step")
    ],
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines(name):
    def build():
        rng = np.random.default_rng(0)
        pipeline = PIPELINES[name](grid(rng, 30, 70), grid(rng, 30, 70, low=0, high=1))
        ends = nodes.Input(30), nodes.IFNodes(70)
        return joined(
            topology.MulticompartmentConnection(*ends, "cpu", pipeline, traces=name == "drawn")
        )

    twins = Twins(build())
    for batch in (1, 3):
        twins.run(
            {"X": spikes(np.random.default_rng(1), 20, batch, 30)},
            20,
            1e-4 * (name == "normalised"),
        )
    assert twins.spikes > 20


@pytest.mark.parametrize("target", [nodes.LIFNodes, simulate.ConductanceLIFNodes])
@pytest.mark.parametrize("sparse", [False, True])
def test_delays(target, sparse):
    rng = np.random.default_rng(0)
    w = grid(rng, 40, 150, low=-1) * spikes(rng, 40, 150) / (1 if target is nodes.LIFNodes else 8)
    for delay in (3.0, grid(rng, 40, 150, low=0, high=7)):
        ends = nodes.Input(40), target(150)
        connection = simulate.DelayedConnection(*ends, w.to_sparse() if sparse else w, delay)
        assert check(rng, connection, steps=13).spikes > 20


def test_a_delay_moves_a_spike_by_that_many_steps():
    ends = nodes.Input(1), nodes.McCullochPitts(3)
    connection = simulate.DelayedConnection(
        *ends, torch.ones(1, 3), torch.tensor([[0.0, 2.0, 7.0]])
    )
    network = simulate.accelerate(joined(connection))
    network.run({"X": torch.eye(10)[0].view(10, 1, 1)}, 10, one_step=True)
    assert network.monitors["Y"].get("s").nonzero()[:, 0].tolist() == [0, 2, 7]
    inhibited = joined(
        topology.Connection(nodes.Input(1), simulate.ConductanceLIFNodes(1), w=-torch.ones(1, 1))
    )
    with pytest.raises(ValueError, match="negative input"):
        simulate.accelerate(inhibited).run({"X": torch.ones(5, 1, 1)}, 5)


def test_sparse_weights_in_any_order():
    rng = np.random.default_rng(0)
    indices = np.stack([rng.integers(20, size=300), rng.integers(90, size=300)])
    w = torch.sparse_coo_tensor(indices, grid(rng, 300), (20, 90), check_invariants=True)
    check(rng, topology.SparseConnection(nodes.Input(20), nodes.IFNodes(90), w=w))


def test_neurons_that_draw_or_remember():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    for layer in nodes.SRM0Nodes(70), nodes.DiehlAndCookNodes(70, refrac=0):
        assert (
            check(
                rng, topology.Connection(nodes.Input(30), layer, w=grid(rng, 30, 70)), 3, 1e-6
            ).spikes
            > 20
        )
    layer = nodes.CSRMNodes(20, res_window_size=6, ref_window_size=4)
    connection = topology.Connection(nodes.Input(30), layer, w=grid(rng, 30, 20), b=grid(rng, 20))
    assert check(rng, connection, tolerance=1e-3).spikes > 20


@pytest.mark.parametrize("window", [None, 8])
def test_monitors_of_everything(window):
    rng = np.random.default_rng(0)
    network = layered(rng, nodes.Input(20), nodes.LIFNodes(3000, refrac=0), PassThroughNodes(4))
    network.add_monitor(Monitor(network.layers["0"], ["refrac", "thresh"], time=window), "fixed")
    network.add_monitor(NetworkMonitor(network, layers=["X", "0"], time=window), "all")
    twins = Twins(network)
    for steps in (5, 12, 1):
        twins.run({"X": spikes(rng, steps, 1, 20)}, steps)
    assert vars(twins.fast.monitors["all"]).get("i") == vars(network.monitors["all"]).get("i")


def test_a_spike_monitor_lists_more_spikes_than_its_log_holds():
    rng, network = np.random.default_rng(0), Network()
    network.add_layer(layer := nodes.McCullochPitts(5000), "Y")
    watched(network).add_monitor(simulate.SpikeMonitor(layer), "list")
    twins, given = Twins(network), spikes(rng, 60, 3, 5000, chance=0.7).float()
    twins.run({"Y": given}, 60)
    listed = twins.fast.monitors["list"]
    assert np.array_equal(
        np.stack([listed.times, listed.samples, listed.neurons], 1), given.nonzero()
    )


def test_respond_takes_several_inputs_and_sparse_spikes():
    rng = np.random.default_rng(0)
    network = layered(rng, nodes.Input(400), nodes.LIFNodes(700), nodes.LIFNodes(5))
    network.add_layer(second := nodes.Input(9), "X2")
    network.add_connection(
        topology.Connection(second, network.layers["1"], w=grid(rng, 9, 5)), "X2", "1"
    )
    for _ in range(2):
        given = {"X": spikes(rng, 60, 4, 400) & spikes(rng, 400), "X2": spikes(rng, 60, 4, 9)}
        (counts,), _ = simulate.respond(
            network, given | {"X": given["X"].to_sparse()}, 60, [("1", "count")]
        )
        network.run(given, 60, one_step=True)
        assert counts.any() and np.array_equal(counts, network.monitors["1"].get("s").sum(dim=0))
        network.reset_state_variables()
    wrong = torch.sparse_coo_tensor([[0], [0], [400]], [1.0], (60, 4, 400), check_invariants=False)
    with pytest.raises(ValueError, match="outside its shape"):
        simulate.respond(network, wrong, 60, [("1", "count")])

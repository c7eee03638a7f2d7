"""NIR files, against snnTorch's reading and writing of them and against NIR's equations."""

import copy
import importlib
import sys

import nir
import numpy as np
import pytest
import snntorch
import torch
from bindsnet.conversion.nodes import PassThroughNodes, SubtractiveResetIFNodes
from bindsnet.learning import PostPre
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor
from torch.nn.functional import avg_pool2d, conv1d, conv2d

import simulate
from experiments.bench.examples import chain
from tests.simulate.networks import grid, layered, random_connection

STEPS, SNNTORCH_DT = 40, 1e-4
LEAKY = {"thresh": -52.3, "reset": -65.0, "refrac": 0, "tc_decay": 7.0}


def frozen_theta(n):
    layer = nodes.AdaptiveLIFNodes(n, **LEAKY)
    layer.theta += 1.5
    return layer


IN_SNNTORCH = [
    lambda n: nodes.LIFNodes(n, **LEAKY),
    lambda n: nodes.CurrentLIFNodes(n, **LEAKY),
    lambda n: nodes.BoostedLIFNodes(n, thresh=9.1, refrac=0, tc_decay=7.0),
    lambda n: nodes.McCullochPitts(n, thresh=4.0),
    lambda n: simulate.VoltageLIFNodes(n, leak=torch.linspace(0.05, 0.2, n)),
    frozen_theta,
]
OTHERS = [
    lambda n: nodes.IFNodes(n, refrac=0),
    lambda n: simulate.VoltageLIFNodes(n, thresh=torch.linspace(-58, -50, n), reset=-61.0),
]


def spikes_in(*shape, batch=2):
    return (torch.rand(STEPS, batch, *shape, generator=torch.manual_seed(0)) < 0.4).float()


def record(network, x, layer=None, variable="s", **options):
    """The last layer's values, as (time, batch, ...)."""
    names = list(network.layers)
    network.add_monitor(monitor := Monitor(network.layers[layer or names[-1]], [variable]), "test")
    network.run({names[0]: x.clone()}, (len(x) + 0.5) * network.dt, **options)
    return monitor.get(variable).float()


def assert_same_spikes(found, expected):
    assert 0.02 < expected.mean() < 0.9
    assert torch.equal(found, expected)


def in_snntorch(path, x):
    from snntorch.import_nir import import_from_nir

    model, state, outputs = import_from_nir(nir.read(path)), None, []
    for step in x:
        output, state = model(step) if state is None else model(step, state)
        outputs.append(output)
    return torch.stack(outputs).detach()


@pytest.mark.parametrize("seed, make", list(enumerate(IN_SNNTORCH)))
def test_snntorch_runs_our_file(seed, make, tmp_path):
    rng = np.random.default_rng(seed)
    network = layered(rng, nodes.Input(12), make(9), make(5), dt=[1.0, 0.5][seed % 2])
    network.connections["X", "0"].b = torch.nn.Parameter(grid(rng, 9, low=-1, high=1), False)
    simulate.to_nir(network, tmp_path / "net.nir", dt=SNNTORCH_DT)
    x = spikes_in(12)
    assert_same_spikes(in_snntorch(tmp_path / "net.nir", x), record(network, x, one_step=True))


def convolutional(rng):
    network = Network(learning=False)
    network.add_layer(x := nodes.Input(shape=(2, 7, 6)), "X")
    network.add_layer(c := nodes.LIFNodes(shape=(3, 4, 6), **LEAKY), "C")
    network.add_layer(y := nodes.LIFNodes(5, **LEAKY), "Y")
    options = {"w": grid(rng, 3, 2, 3, 3), "b": grid(rng, 3, low=-1, high=1)}
    network.add_connection(topology.Conv2dConnection(x, c, 3, (2, 1), 1, **options), "X", "C")
    network.add_connection(topology.Connection(c, y, w=grid(rng, 72, 5, high=2.5)), "C", "Y")
    return network


def test_snntorch_runs_our_convolution(tmp_path):
    network = convolutional(np.random.default_rng(0))
    simulate.to_nir(network, tmp_path / "net.nir", dt=SNNTORCH_DT)
    x = spikes_in(2, 7, 6, batch=1)
    expected = record(network, x, one_step=True)
    assert_same_spikes(in_snntorch(tmp_path / "net.nir", x[:, 0]), expected[:, 0])
    imported = simulate.from_nir(tmp_path / "net.nir")
    assert type(imported.connections["X", "C"]) is topology.Conv2dConnection
    assert_same_spikes(record(imported, x), expected)


@pytest.mark.parametrize("kernel", [(1, 3), (5, 3), (2, 4), (3, 2), (2, 5)])
def test_a_kernel_that_is_not_square(kernel, tmp_path):
    rng, options = np.random.default_rng(0), {"stride": (2, 1), "padding": (0, 2)}
    w, b = grid(rng, 3, 2, *kernel), grid(rng, 3, low=0, high=1)
    source = nodes.Input(shape=(2, 9, 6))
    target = nodes.LIFNodes(shape=conv2d(torch.zeros(2, 9, 6), w, **options).shape, **LEAKY)
    connection = topology.Conv2dConnection(source, target, kernel, w=w, b=b, **options)
    network, x = chain({"X": source, "Y": target}, connection), spikes_in(2, 9, 6)
    simulate.to_nir(network, tmp_path / "net.nir", dt=SNNTORCH_DT)
    expected = record(network, x, one_step=True)
    assert_same_spikes(record(simulate.from_nir(tmp_path / "net.nir"), x), expected)
    if sum(kernel) % 2 == 0:
        assert_same_spikes(in_snntorch(tmp_path / "net.nir", x), expected)


@pytest.mark.parametrize("seed", range(12))
def test_any_convolution_is_imported(seed):
    rng = np.random.default_rng(seed)
    axes, groups, stated = 1 + (seed % 3 > 0), 1 + seed % 2, seed % 4 > 1
    kernel, stride, padding, dilation = (tuple(x) for x in rng.integers(1, 4, (4, axes)).tolist())
    if seed > 8:
        stride, padding = (1,) * axes, "same"
        kernel = tuple(2 * n - 1 for n in kernel)
    w, b, sides = grid(rng, 4, 1, *kernel), grid(rng, 4), (9, 8)[:axes]
    x = spikes_in(groups, *sides)
    convolve = [conv1d, conv2d][axes - 1]
    current = torch.stack([convolve(each, w, b, stride, padding, dilation, groups) for each in x])
    kind, shape = (nir.Conv1d, sides[0]) if axes == 1 else (nir.Conv2d, sides)
    node = kind(shape if stated else None, w.numpy(), stride, padding, dilation, groups, b.numpy())
    parts = nir.Input(np.array(x.shape[2:])), node, nir.I(np.ones(current.shape[2:]))
    network = simulate.from_nir(nir.NIRGraph.from_list(*parts, type_check=False), dt=1.0)
    again = simulate.from_nir(simulate.to_nir(network)) if padding != "same" else network.clone()
    for each in (network, again):
        assert torch.equal(record(each, x, variable="v"), current.cumsum(0))


@pytest.mark.filterwarnings("ignore:nirtorch.extract_nir_graph")
@pytest.mark.parametrize("kind", ["Leaky", "Synaptic", "RLeaky"])
def test_we_run_snntorchs_file(kind, tmp_path):
    from snntorch.export_nir import export_to_nir

    torch.manual_seed(1)

    def neurons(kind, n):
        options = {"beta": 0.7 + 0.25 * torch.rand(n), "threshold": 0.3 + 0.3 * torch.rand(n)}
        options |= {"alpha": torch.full((n,), 0.6)} if "Synaptic" in kind else {}
        options |= {"linear_features": n} if kind[0] == "R" else {}
        options |= {"reset_mechanism": "zero", "reset_delay": False}  # the reset that NIR has
        return getattr(snntorch, kind)(init_hidden=True, **options)

    hidden = torch.nn.Linear(12, 16), neurons(kind, 16)
    model = torch.nn.Sequential(*hidden, torch.nn.Linear(16, 6), neurons("Leaky", 6))
    model[2].weight.data += 0.1
    x = spikes_in(12)
    nir.write(tmp_path / "net.nir", export_to_nir(model, x[0], ignore_dims=[0]))
    model[1].reset_mem(), model[3].reset_mem()
    expected = torch.stack([model(step) for step in x]).detach()
    network = simulate.from_nir(tmp_path / "net.nir", dt=SNNTORCH_DT)
    assert_same_spikes(record(network, x), expected)
    with pytest.raises(ValueError, match="give dt"):
        simulate.from_nir(tmp_path / "net.nir")


@pytest.mark.parametrize("seed, make", list(enumerate(IN_SNNTORCH + OTHERS)))
def test_recurrent_networks_come_back(seed, make, tmp_path):
    rng = np.random.default_rng(seed)
    network = Network(dt=[1.0, 0.25][seed % 2], learning=False)
    for name, layer in {"X": nodes.Input(30), "B": make(9), "A": make(5)}.items():
        network.add_layer(layer, name)
    for key in ["AB", "XB", "BB", "BA"]:
        network.add_connection(random_connection(rng, *map(network.layers.get, key)), *key)
    with pytest.raises(ValueError, match="pass one_step=True"):
        simulate.to_nir(network)
    simulate.to_nir(network, tmp_path / "net.nir", one_step=True)
    simulate.save_network(simulate.from_nir(tmp_path / "net.nir"), tmp_path / "net.h5")
    loaded, x = simulate.load_network(tmp_path / "net.h5"), spikes_in(30)
    assert (list(loaded.layers), loaded.dt) == (["X", "B", "A"], network.dt)
    assert_same_spikes(record(loaded, x), record(network, x, one_step=True))


def test_a_tie_with_the_threshold_keeps_its_meaning():
    network = layered(np.random.default_rng(0), nodes.Input(1), nodes.IFNodes(1, refrac=0))
    node = simulate.to_nir(network).nodes["0"]
    assert node.v_threshold < 13 and np.nextafter(node.v_threshold, np.float32(14)) == 13

    strict = nir.NIRGraph.from_list(nir.IF(r=np.full(1, 1e3), v_threshold=np.full(1, 2.0)))
    spikes = record(simulate.from_nir(strict, dt=1e-3), torch.ones(6, 1, 1))
    assert spikes.flatten().tolist() == [0, 0, 1, 0, 0, 1]


def test_time_constants_are_in_seconds():
    layer = simulate.VoltageLIFNodes(1, leak=0.05, reset=-70.0)
    node = simulate.to_nir(layered(np.random.default_rng(0), nodes.Input(1), layer)).nodes["0"]
    found = node.tau, node.r, node.v_leak, node.v_threshold, node.v_reset
    np.testing.assert_allclose(np.ravel(found), [0.02, 20, 0, 13, -5], rtol=1e-6)


def test_a_chain_of_stateless_nodes_into_a_leaky_readout():
    rng = np.random.default_rng(0)
    kernel, bias, w, b = grid(rng, 4, 1, 3, 3), grid(rng, 4), grid(rng, 3, 16), grid(rng, 3)
    scale, tau, r, v_leak = (rng.uniform(1, 3, 3) for _ in range(4))
    graph = nir.NIRGraph.from_list(
        nir.Conv2d((8, 8), kernel.numpy(), 1, 0, 2, 1, bias.numpy()),
        nir.SumPool2d(np.array([2, 2]), np.array([2, 2]), np.array([0, 0])),
        nir.Flatten(np.array([4, 2, 2]), 0),
        nir.Affine(w.numpy(), b.numpy()),
        nir.Scale(scale),
        nir.LI(tau, r, v_leak),
    )
    before, x = copy.deepcopy(graph).to_dict(), spikes_in(1, 8, 8)
    v, expected = v_leak, []
    for step in x:
        pooled = 4 * avg_pool2d(conv2d(step, kernel, bias, dilation=2), 2).flatten(1)
        v = v + 0.5 / tau * (v_leak - v + r * scale * (pooled @ w.T + b).numpy())
        expected.append(v)
    network = simulate.from_nir(graph, dt=0.5)
    np.testing.assert_allclose(record(network, x, variable="v"), expected, rtol=1e-4, atol=1e-2)
    np.testing.assert_equal(graph.to_dict(), before)
    assert type(simulate.to_nir(network).nodes["li"]) is nir.LI


def test_a_current_based_readout():
    tau_syn, tau_mem, r, w_in = np.random.default_rng(0).uniform(1, 3, (4, 3))
    graph = nir.NIRGraph.from_list(nir.CubaLI(tau_syn, tau_mem, r, np.full(3, 0.5), w_in))
    x, i, v, expected = spikes_in(3), 0, 0.5, []
    for step in x.numpy():
        i = i + 0.5 / tau_syn * (w_in * step - i)
        v = v + 0.5 / tau_mem * (0.5 - v + r * i)
        expected.append(v)
    network = simulate.from_nir(graph, dt=0.5)
    np.testing.assert_allclose(record(network, x, variable="v"), expected, rtol=1e-5)
    assert type(simulate.to_nir(network).nodes["cubali"]) is nir.CubaLI


@pytest.mark.parametrize("kind", [simulate.IntegratorNodes, PassThroughNodes])
def test_readouts_come_back(kind):
    network, x = layered(np.random.default_rng(0), nodes.Input(6), kind(3)), spikes_in(6)
    current, imported = (
        x @ network.connections["X", "0"].w,
        simulate.from_nir(simulate.to_nir(network)),
    )
    if kind is PassThroughNodes:
        assert torch.equal(record(imported, x), current)
    else:
        assert torch.equal(record(imported, x, variable="v"), current.cumsum(0))


def test_a_wide_layer_fed_directly_gets_a_sparse_connection():
    neurons = nir.IF(np.full(300, 2.0), np.full(300, 3.0))
    graph = nir.NIRGraph({"a.b": nir.Input(np.array([300])), "train": neurons}, [("a.b", "train")])
    network, x = simulate.from_nir(graph, dt=1.0), spikes_in(300)
    assert network.connections["a_b", "train_"].w.is_sparse
    assert_same_spikes(record(network, x), x * (x.cumsum(0) % 2 == 0))


class Doubling(nodes.LIFNodes):
    def forward(self, x):
        super().forward(2 * x)


@pytest.mark.parametrize(
    "layer, message",
    [
        (nodes.LIFNodes(2), "refractory"),
        (nodes.LIFNodes(2, refrac=0, lbound=-70.0), "lowest voltage"),
        (nodes.DiehlAndCookNodes(2, refrac=0), "one winner"),
        (nodes.IzhikevichNodes(2), "quadratic"),
        (SubtractiveResetIFNodes(2, refrac=0), "subtractive"),
        (simulate.SubtractiveIFNodes(2), "subtractive"),
        (simulate.SimplifiedLIFNodes(2), "subtractive"),
        (simulate.AdaptiveThresholdNodes(2), "adaptive"),
        (simulate.LinearEscapeNodes(2), "noise"),
        (simulate.VoltageLIFNodes(2, leak=torch.tensor([0, 0.1])), "leak"),
        (Doubling(2, refrac=0), "Doubling"),
    ],
)
def test_neurons_that_nir_cannot_express(layer, message):
    with pytest.raises(ValueError, match=f"layer '0'.*{message}"):
        simulate.to_nir(layered(np.random.default_rng(0), nodes.Input(2), layer))


class Forgetful(topology.Connection):
    def update(self, **options):
        self.w *= 0.9


def wired(names, *keys, kind=topology.Connection, **options):
    network = Network()
    for name in names:
        neurons = nodes.Input if name == "X" else simulate.VoltageLIFNodes
        network.add_layer(neurons(2, traces=True), name)
    for key in keys:
        network.add_connection(kind(*map(network.layers.get, key), **options), *key)
    return network


@pytest.mark.parametrize(
    "network, message",
    [
        (wired("XA", "XA", update_rule=PostPre, nu=0.1), "learning"),
        (wired("XA", "XA", weight_decay=0.1), "learning"),
        (wired("XA", "XA", norm=1.0), "norm"),
        (wired("XA", "XA", Dales_rule=torch.ones(2, 2)).train(False), "Dale"),
        (wired("XA", "XA", kind=Forgetful).train(False), "Forgetful"),
        (wired("XA", "XA", kind=topology.MeanFieldConnection), "MeanFieldConnection"),
        (wired("XA", "XA", kind=simulate.DelayedConnection, w=torch.ones(2, 2)), "Delayed"),
        (wired("XA", "XA", kind=topology.MaxPool2dConnection, kernel_size=1), "max pooling"),
        (wired("XBA", "XA", "AB"), r"\('A', 'B'\).*time it differently"),
        (wired("XAB", "XA", "AB", "XB"), "unequal paths"),
        (wired("XAB", "XA"), "no Input layer reaches.*'B'"),
        (wired("XA", "XA", "AX"), "into an Input"),
        (wired("X/", "X/"), "cannot name"),
    ],
)
def test_wiring_that_nir_cannot_express(network, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        simulate.to_nir(network, tmp_path / "net.nir")
    assert not list(tmp_path.iterdir())


ONE = np.ones(1)


@pytest.mark.parametrize(
    "parts, message",
    [
        ([nir.Delay(ONE), nir.IF(ONE, ONE)], "node 'delay'.*Delay"),
        ([nir.LI(ONE, ONE, ONE), nir.IF(ONE, ONE)], "node 'li' passes on a voltage"),
        ([nir.LIF(ONE / 1e4, ONE, ONE, ONE)], "node 'lif'.*no shorter than dt"),
        ([nir.Linear(np.full((1, 1), np.nan)), nir.IF(ONE, ONE)], "NaN"),
    ],
)
def test_graphs_that_we_cannot_run(parts, message):
    with pytest.raises(ValueError, match=message):
        simulate.from_nir(nir.NIRGraph.from_list(parts), dt=1e-3)


def test_bad_files_and_steps(tmp_path):
    network = wired("XA", "XA")
    simulate.save_network(network, tmp_path / "net.h5")
    with pytest.raises(ValueError, match="not a NIR file"):
        simulate.from_nir(tmp_path / "net.h5")
    with pytest.raises(FileExistsError):
        simulate.to_nir(network, tmp_path / "net.h5")
    with pytest.raises(ValueError, match="dt must be"):
        simulate.to_nir(network, dt=0)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "nir", None)
    monkeypatch.delitem(sys.modules, "simulate.exchange.nir", raising=False)
    with pytest.raises(ImportError, match="extra 'nir'"):
        importlib.import_module("simulate.exchange.nir")

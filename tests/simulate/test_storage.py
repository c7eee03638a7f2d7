"""A loaded network must go on exactly as the one that was saved."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from bindsnet import models
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.learning import MCC_learning, learning
from bindsnet.learning.reward import MovingAvgRPE
from bindsnet.network import Network, nodes, topology
from bindsnet.network import topology_features as features
from bindsnet.network.monitors import Monitor, NetworkMonitor
from bindsnet.network.topology_features import Bias, Weight

import simulate
from experiments.bench import examples
from simulate.engine.network import Accelerated
from simulate.exchange import classes
from simulate.exchange.storage import from_archive, to_archive
from tests.simulate.networks import (
    OURS,
    STOCK,
    grid,
    layered,
    random_connection,
    random_layer,
    variables,
    watched,
)


@pytest.fixture
def reloaded(tmp_path):
    def reload(network, own=()):
        simulate.save_network(network, tmp_path / "network.h5", overwrite=True, own=own)
        return simulate.load_network(tmp_path / "network.h5", own=own)

    return reload


def watching(monitor):
    return getattr(monitor, "state_vars", ["s"])


def run(network, seed, batch=1, steps=15):
    """Every recording, state variable and weight after a run on random spikes."""
    torch.manual_seed(seed)
    name, layer = next(iter(network.layers.items()))
    spikes = (torch.rand(steps, batch, *layer.shape) < 0.5).byte()
    network.run({name: spikes}, steps * network.dt, reward=0.5 - seed)
    found = {}
    for name, monitor in network.monitors.items():
        if isinstance(monitor, NetworkMonitor):
            found |= {f"monitor {key}": dict(values) for key, values in monitor.get().items()}
            continue
        found |= {f"monitor {name} {x}": monitor.get(x).to_dense() for x in watching(monitor)}
    for name, layer in network.layers.items():
        found |= {f"layer {name} {x}": getattr(layer, x).clone() for x in variables(layer)}
    for key, connection in network.connections.items():
        pipeline = getattr(connection, "pipeline", [])
        found |= {f"{key} {x.name}": x.value.to_dense().clone() for x in pipeline}
        found |= {f"{key} {x}": w.to_dense().clone() for x, w in connection._parameters.items()}
    return found


def in_memory(network):
    """Quicker than a file, for the tests of many combinations."""
    return from_archive(to_archive(network))


def assert_continues(network, reload=in_memory, batch=1):
    run(network, 0, batch)
    loaded = reload(network)
    assert type(loaded) is type(network)
    for parts in ("layers", "connections", "monitors"):
        assert list(getattr(loaded, parts)) == list(getattr(network, parts))
    for seed in (1, 2):  # first from the saved state, then from a reset
        expected = run(network, seed, batch)
        torch.testing.assert_close(
            run(loaded, seed, batch), expected, rtol=0, atol=0, equal_nan=True
        )
        network.reset_state_variables()
        loaded.reset_state_variables()
    return expected


def pair(connect, **options):
    """Input "X" and LIF "Y" with traces, joined by `connect(source, target)`."""
    network = Network(**options)
    network.add_layer(nodes.Input(6, traces=True), "X")
    network.add_layer(nodes.LIFNodes(4, traces=True, refrac=1), "Y")
    network.add_connection(connect(*network.layers.values()), "X", "Y")
    return watched(network)


def weights():
    return 5 * torch.rand(6, 4, generator=torch.Generator().manual_seed(0))


def dense(**options):
    return pair(lambda *ends: topology.Connection(*ends, **{"w": weights()} | options))


def piped(*features, **options):
    return pair(
        lambda *ends: topology.MulticompartmentConnection(*ends, "cpu", [*features], **options)
    )


@pytest.mark.parametrize("seed, kind", list(enumerate(OURS + STOCK)))
def test_random_networks_continue(seed, kind):
    rng = np.random.default_rng(seed)
    network = Network(dt=[1.0, 0.5][seed % 2], learning=seed % 3 > 0)
    network.add_layer(nodes.Input(20), "X")
    for name, chosen in zip("BA", [kind, rng.choice(OURS + STOCK)], strict=True):
        network.add_layer(random_layer(rng, chosen, 7), name)
    for key in ["XB", "BA", "XA", "AB", "BB"]:
        network.add_connection(random_connection(rng, *map(network.layers.get, key)), *key)
    assert_continues(watched(network), batch=1 + seed % 3)


def own_neurons(kind=simulate.StepNodes):
    for child in kind.__subclasses__():
        if child.__module__.startswith("simulate."):
            yield child
            yield from own_neurons(child)


def test_every_own_neuron_continues():
    for name in simulate.__all__:
        if name.endswith("Nodes"):
            getattr(simulate, name)  # defines the class
    for kind in own_neurons():
        network = layered(np.random.default_rng(0), nodes.Input(9), kind(5))
        if kind is simulate.ConductanceLIFNodes:
            network.connections["X", "0"].w.abs_().div_(20)
        network.add_monitor(Monitor(network.layers["0"], ["v"]), "v")
        assert assert_continues(network, batch=2)["monitor v v"].std() > 0


def test_per_neuron_and_edited_parameters(reloaded):
    rng = np.random.default_rng(1)
    ours = simulate.ExponentialEscapeNodes(5, thresh=grid(rng, 5) - 60, tau=3.0, adaptive=True)
    network = layered(rng, nodes.Input(9), ours, nodes.LIFNodes(4, lbound=-66.0, thresh=-62.0))
    network.layers["1"].decay = torch.tensor([0.5, 0.6, 0.7, 0.8])
    network.layers["1"].train(True)
    assert assert_continues(network, reloaded, batch=3)["monitor 1 s"].any()
    assert reloaded(network).layers["1"].learning


def test_a_fixed_point_word_is_kept(reloaded):
    layer = simulate.FixedPointLIFNodes(
        5, word_bits=5, fraction_bits=3, signed=False, input_shift=1
    )
    network = layered(np.random.default_rng(0), nodes.Input(40), layer)
    assert_continues(network, reloaded)
    loaded = reloaded(network).layers["0"]
    assert (loaded.word_bits, loaded.signed, loaded.highest) == (5, False, 31)


@pytest.mark.parametrize("pool", [topology.MaxPool2dConnection, simulate.CountMaxPool2dConnection])
def test_convolution_and_pooling(pool, reloaded):
    torch.manual_seed(0)
    network = Network(batch_size=2)
    network.add_layer(x := nodes.Input(shape=(2, 8, 6), traces=True), "X")
    network.add_layer(c := nodes.IFNodes(shape=(3, 4, 6), traces=True, refrac=0), "C")
    network.add_layer(p := PassThroughNodes(shape=(3, 2, 3)), "P")
    options = {"update_rule": learning.PostPre, "nu": 1e-3, "norm": 4.0, "b": torch.rand(3)}
    network.add_connection(topology.Conv2dConnection(x, c, 3, (2, 1), 1, **options), "X", "C")
    decay = {"decay": 0.1} if pool is topology.MaxPool2dConnection else {}
    network.add_connection(pool(c, p, 2, 2, **decay), "C", "P")
    assert assert_continues(watched(network), reloaded, batch=2)["monitor P s"].any()


RULES = [
    *(learning.NoOp, learning.PostPre, learning.WeightDependentPostPre, learning.Hebbian),
    *(learning.DiehlAndCook, learning.MSTDP, learning.MSTDPET),
]
FEATURE_RULES = [
    *(MCC_learning.NoOp, MCC_learning.PostPre, MCC_learning.Hebbian),
    *(MCC_learning.DiehlAndCook, MCC_learning.MSTDP, MCC_learning.MSTDPET),
]


@pytest.mark.parametrize("rule", RULES[:-1])
def test_learning_continues(rule, reloaded):
    bounds = {"wmin": torch.full((6, 4), 0.5), "wmax": 4.0, "norm": 30.0}
    options = {"nu": (0.01, 0.02), "weight_decay": 1e-3, "reduction": torch.mean}
    network = dense(update_rule=rule, **bounds, **options)
    network.add_monitor(Monitor(network.connections["X", "Y"], ["w"], time=3, sparse=True), "w")
    assert assert_continues(network, reloaded, batch=2)["('X', 'Y') w"].max() > 4


@pytest.mark.parametrize("rule", FEATURE_RULES)
@pytest.mark.parametrize("frequency", ["sample", "time step"])
def test_pipeline_learning_continues(rule, frequency):
    options = {"nu": (0.01, 0.02), "decay": 1e-3, "norm": 30.0, "x_tar": 0.3, "mu": 2.0}
    options["average_update"] = 4 if frequency == "sample" else 0
    weight = Weight(
        "w/1", weights(), range=[0, 5], learning_rule=rule, norm_frequency=frequency, **options
    )
    assert_continues(piped(weight, Bias("b", weights() / 20), traces=True))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("axes", [0, 1, 2, 3])
@pytest.mark.parametrize("local", [False, True])
def test_every_rule_on_every_connection(rule, axes, local):
    torch.manual_seed(0)
    options = {"update_rule": rule, "nu": 0.01, "wmin": 0.0, "wmax": 4.0}
    x = nodes.Input(shape=[1, *[4] * axes] if axes else [16], traces=True)
    y = nodes.LIFNodes(shape=[2, *[2] * axes] if axes else [8], traces=True, thresh=-63.0)
    if local:
        kind = examples.LOCAL_CONNECTIONS.get(axes, topology.LocalConnection)
        geometry = {"kernel_size": 2, "stride": 2, "n_filters": 2}
    else:
        kind = examples.CONVOLUTIONS.get(axes, topology.Connection)
        geometry = {"kernel_size": 2, "stride": 2} if axes else {}
    if rule is learning.DiehlAndCook and axes:
        with pytest.raises(NotImplementedError):
            kind(x, y, **geometry, **options)
        return
    network = examples.chain({"X": x, "Y": y}, kind(x, y, **geometry, **options))
    assert assert_continues(watched(network))["monitor Y s"].any()


def test_stochastic_and_kernel_neurons(reloaded):
    x = nodes.Input(6, traces=True, traces_additive=True)
    y, z = nodes.SRM0Nodes(4, traces=True), nodes.CSRMNodes(3)
    learner = topology.Connection(x, y, w=weights(), update_rule=learning.Rmax, nu=0.01)
    mean_field = topology.MeanFieldConnection(y, y, w=torch.tensor(-1.0))
    layers, kernel = {"X": x, "Y": y, "Z": z}, topology.Connection(y, z, w=weights()[:4, :3])
    network = examples.chain(layers, learner, mean_field, kernel, reward_fn=MovingAvgRPE)
    network.reward_fn.update(accumulated_reward=torch.tensor(3.0), steps=4)
    network.add_monitor(NetworkMonitor(network), "all")
    assert assert_continues(watched(network), reloaded)["monitor Y s"].any()


def test_every_feature(reloaded):
    torch.manual_seed(0)
    kernels = {"ann_values": [torch.rand(3, 3), torch.rand(1, 3)]}
    pipeline = [
        features.Probability("p", weights() / 5),
        Weight("w", 4 * weights() - 2, enforce_polarity=True),
        features.Mask("m", weights() > 1),
        features.Intensity("i", weights() / 5),
        features.Degradation("d", weights() / 50, degrade_function=torch.sqrt),
        features.AdaptationBaseSynapsHistory("h", weights() / 5, **kernels),
        features.AdaptationBaseOtherSynaps("o", weights() / 5, **kernels),
    ]
    assert_continues(piped(*pipeline), partial(reloaded, own=[torch.sqrt]))
    rule = {"learning_rule": MCC_learning.PostPre, "range": [0, 5]}
    assert_continues(piped(Weight("w", weights(), sparse=True, **rule)), reloaded)


def test_spikes_on_their_way_are_kept(reloaded):
    x, y = nodes.Input(6, traces=True), simulate.ConductanceLIFNodes(4, traces=True)
    w = ((weights() - 1) * (weights() < 4)).to_sparse()
    options = {"update_rule": simulate.SparsePostPre, "nu": 0.01}
    connection = simulate.DelayedConnection(x, y, w, delay=2 * weights(), **options)
    network = examples.chain({"X": x, "Y": y}, connection, dt=0.5)
    network.add_monitor(simulate.SpikeMonitor(y), "Y")
    assert assert_continues(network, reloaded, batch=2)["monitor Y s"].any()


def test_shared_weights_stay_shared(reloaded):
    assert_continues(edited(tie), reloaded)
    forward, backward = reloaded(edited(tie)).connections.values()
    forward.w[1, 2] = 7
    assert backward.w[2, 1] == 7


def test_own_classes_and_attributes(reloaded, tmp_path):
    network = edited(lambda n, y, c: n.add_layer(LIFNodes(1), "Z"))
    network.layers["Z"].notes = notes = {"a/b": [1, "x", None], (1, 2): (0.5, 2.0), "c": []}
    network.connections["X", "Y"].halved = weights().bfloat16()
    loaded = reloaded(network, [LIFNodes])
    assert type(loaded.layers["Z"]) is LIFNodes and loaded.layers["Z"].notes == notes
    torch.testing.assert_close(loaded.connections["X", "Y"].halved, weights().bfloat16())
    with pytest.raises(ValueError, match=r"layer 'Z'.*own=\[LIFNodes\]"):
        simulate.load_network(tmp_path / "network.h5")


@pytest.mark.parametrize(
    "kind", [x for x in classes.roles()["network"] if "models" in x.__module__]
)
def test_stock_models_continue(kind, reloaded):
    torch.manual_seed(0)
    if kind is models.LocallyConnectedNetwork:
        assert_continues(watched(kind(16, (4, 4), 2, 2, 2)), reloaded)
        return
    network = watched(kind(16, n_neurons=4))
    found = assert_continues(network, reloaded)
    assert found["monitor Ae s" if "Ae" in network.layers else "monitor Y s"].any()
    assert reloaded(network).n_neurons == 4


def test_accelerated_networks_continue_on_the_engine(reloaded, recwarn):
    torch.manual_seed(0)
    network = simulate.accelerate(watched(models.DiehlAndCook2015(16, n_neurons=4)))
    assert_continues(network, reloaded)
    assert not recwarn.list
    assert type(reloaded(simulate.accelerate(Network()))) is Accelerated


def test_any_names_keep_their_order(reloaded):
    names = ["z/y", "/", "神経", "arrays", "a b", *map(str, range(12, 0, -1))]
    network = Network()
    for name in names:
        network.add_layer(nodes.Input(2), name)
    network.add_connection(topology.Connection(*map(network.layers.get, names[:2])), *names[:2])
    network.add_monitor(Monitor(network.connections["z/y", "/"], ["w"]), "")
    assert_continues(watched(network), reloaded)


def test_weights_keep_their_memory_order(reloaded):
    w = reloaded(dense(w=weights().T.contiguous().T)).connections["X", "Y"].w
    assert w.stride() == (1, 6) and torch.equal(w, weights())


def test_plain_h5py_reads_the_layout(tmp_path):
    simulate.save_network(dense(), tmp_path / "network.h5")
    with h5py.File(tmp_path / "network.h5") as file:
        assert file.attrs["kind"] == "network"
        assert file["settings/network/layers/1"].attrs["class"] == "LIFNodes"
        assert file["settings/network/connections/0"].attrs["target"] == "Y"
        thresh = file["data/network/layers/1/parameters/thresh"]
        assert (thresh[()], thresh.attrs["units"]) == (-52, "mV")
        assert file["data/network/layers/1/state/v"][()].tolist() == [[-65] * 4]
        np.testing.assert_array_equal(file["data/network/connections/0/w"], weights())


def test_other_kinds_embed_a_network_and_nothing_is_shared(tmp_path):
    network = dense(update_rule=learning.PostPre, nu=0.1)
    generator = torch.get_rng_state()
    archive = to_archive(network)
    archive.kind = "policy"
    archive.add("scales", [1.0])
    loaded = from_archive(archive)
    assert torch.equal(torch.get_rng_state(), generator)
    run(network, 0), run(loaded, 0)
    archive.save(tmp_path / "policy.h5")
    w = simulate.load_network(tmp_path / "policy.h5").connections["X", "Y"].w
    assert torch.equal(w, weights())
    with pytest.raises(FileExistsError):
        simulate.save_network(network, tmp_path / "policy.h5")


class LIFNodes(nodes.LIFNodes):
    """A user's class under a stock name."""


def edited(edit):
    network = dense(update_rule=learning.PostPre, nu=0.1)
    edit(network, network.layers["Y"], network.connections["X", "Y"])
    return network


def tie(network, layer, connection):
    network.add_connection(topology.Connection(layer, connection.source, w=connection.w.T), *"YX")


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: edited(lambda n, y, c: n.add_layer(LIFNodes(1), "Z")), "layer 'Z'.*own="),
        (lambda: edited(lambda n, y, c: n.add_layer(nodes.Input(1), "\0")), "NUL"),
        (lambda: edited(lambda n, y, c: setattr(y, "forward", print)), "layer 'Y'.*'forward'"),
        (lambda: edited(lambda n, y, c: setattr(y, "log", Path())), "layer 'Y'.*'log'"),
        (lambda: edited(lambda n, y, c: setattr(y, "v", y.v[:, :2])), "layer 'Y'.*'v' has shape"),
        (lambda: edited(lambda n, y, c: y.register_forward_hook(print)), "layer 'Y'.*hooks"),
        (lambda: edited(lambda n, y, c: setattr(n, "reward_fn", print)), "network.*'reward_fn'"),
        (lambda: edited(lambda n, y, c: setattr(c, "compute", print)), "connection.*'compute'"),
        (lambda: edited(lambda n, y, c: setattr(c.update_rule, "update", print)), "rule.*update"),
        (lambda: edited(lambda n, y, c: setattr(y, "some", c.w[:2])), "connection.*shares"),
        (lambda: dense(reduction=lambda x, dim: x[0]), "connection.*lambda"),
        (lambda: type("Mine", (Network,), {})(), "network.*Mine"),
        (lambda: torch.nn.Linear(1, 1), "not a Linear"),
    ],
)
def test_what_cannot_be_stored_is_named(make, message, tmp_path):
    with pytest.raises(ValueError, match=message) as raised:
        simulate.save_network(make(), tmp_path / "network.h5")
    assert "\n" not in str(raised.value) and not list(tmp_path.iterdir())


def rename(group, old, new):
    group[new], group[".tags"] = group.pop(old), group[".tags"].replace(old, new)


@pytest.mark.parametrize("layout", [1, 2])
def test_any_weight_or_state_of_another_shape_is_refused(layout):
    archive = simulate.archive.load(Path(__file__).parents[1] / "archives/1/network.h5")
    archive = archive if layout == 1 else to_archive(from_archive(archive))
    for name, values in list(archive.data.items()):
        if values.ndim:
            archive.data[name] = np.concatenate([values, values], axis=-1)
            with pytest.raises(ValueError, match=r"cannot restore|damaged"):
                from_archive(archive)
            archive.data[name] = values
    assert from_archive(archive).layers["Ae"].n == 3


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda s, d: s["layers"]["1"].update({"class": "os.system"}), "not know 'os.system'"),
        (lambda s, d: rename(s["layers"]["1"]["parameters"], "lbound", "forward"), "'forward'"),
        (lambda s, d: s["connections"]["0"]["rule"].update(update="__init__"), "'__init__'"),
        (lambda s, d: s.update(layout_version=3), "upgrade"),
        (lambda s, d: s["layers"]["1"].update(n=5), "5 neurons"),
        (lambda s, d: s["layers"].pop("0"), "damaged"),
        (lambda s, d: d.pop("network/connections/0/w"), "damaged"),
    ],
)
def test_bad_files_are_refused(damage, message, tmp_path):
    archive = to_archive(dense(update_rule=learning.PostPre, nu=0.1))
    damage(archive.settings["network"], archive.data)
    archive.save(tmp_path / "bad.h5")
    with pytest.raises(ValueError, match=f"bad.h5.*{message}"):
        simulate.load_network(tmp_path / "bad.h5")


def test_an_archive_without_a_network_is_refused():
    with pytest.raises(ValueError, match="kind 'scores' holds no network"):
        from_archive(simulate.archive.Archive("scores", 0))

"""What the engine does not know, or what a user changes, gives stock's result all the same."""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from bindsnet.conversion.nodes import PassThroughNodes
from bindsnet.learning import PostPre
from bindsnet.learning.reward import AbstractReward
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor

import simulate
from simulate.dynamics import portable, where
from simulate.graph import code
from tests.simulate.networks import Twins, grid, layered, spikes


def build():
    """Large enough that the parts around an unknown one are worth compiling."""
    rng, traced = np.random.default_rng(0), {"traces": True, "tc_trace": 1 / np.log(2)}
    layers = [nodes.Input(20, **traced), nodes.AdaptiveLIFNodes(30, **traced)]
    network = layered(rng, *layers, *(nodes.LIFNodes(30, **traced) for _ in range(4)))
    rule = {"update_rule": PostPre, "nu": 2**-6, "wmin": 0, "wmax": 4}
    network.add_connection(topology.Connection(*layers, w=grid(rng, 20, 30), **rule), "X", "0")
    return network.train()


def given(steps=14):
    return {"X": spikes(np.random.default_rng(1), steps, 1, 20, chance=0.4)}


class Doubling(nodes.LIFNodes):
    def forward(self, x):
        super().forward(2 * x)


class Mute(nodes.Nodes):
    def forward(self, x):
        self.s[:, :8] = False
        super().forward(x)


class Muted(nodes.LIFNodes, Mute):
    """`LIFNodes.forward` reaches `Mute` through `super`."""


class Restless(nodes.LIFNodes):
    thresh = property(lambda self: self.v.mean() + 1, lambda self, value: None)


class Meddling(nodes.LIFNodes):
    def forward(self, x):
        super().forward(x)
        self.other[0].thresh -= 0.5


class Noisy(topology.Connection):
    def compute(self, s):
        return super().compute(s) + torch.randint(3, (30,))


def become(kind, name):
    return lambda net: setattr((net.layers | net.connections)[name], "__class__", kind)


def meddle(network):
    become(Meddling, "1")(network)
    network.layers["1"].other = [network.layers["3"]]


def set_on(find, name, value):
    return lambda network: setattr(find(network), name, value(network))


def first(network):
    return network.connections["X", "0"]


def tie(network):
    network.add_connection(
        topology.Connection(network.layers["0"], network.layers["4"], w=torch.ones(30, 30)),
        "0",
        "4",
    )
    network.add_layer(z := nodes.IFNodes(20), "Z")
    network.add_connection(
        topology.Connection(network.layers["0"], z, w=first(network).w.T), "0", "Z"
    )


CHANGES = {
    "Doubling.forward is not": become(Doubling, "2"),
    "Mute.forward is not": become(Muted, "2"),
    "computed by a property": become(Restless, "2"),
    "Meddling.forward": meddle,
    "Noisy.compute": become(Noisy, ("1", "2")),
    "update was set": set_on(lambda n: first(n).update_rule, "update", lambda n: lambda **_: None),
    "_get_inputs was set": set_on(
        lambda n: n,
        "_get_inputs",
        lambda n: lambda: {k: 2 * x for k, x in Network._get_inputs(n).items()},
    ),
    "'again'.*two names": lambda n: n.add_layer(n.layers["2"], "again"),
    "monitor 'again'.*two names": lambda n: n.add_monitor(n.monitors["2"], "again"),
    "'1'.*shares memory": set_on(lambda n: n.layers["1"], "v", lambda n: n.layers["2"].v),
    "'2'.*shares memory": set_on(lambda n: n.layers["2"], "thresh", lambda n: n.layers["0"].theta),
    "'Z'.*shares memory": tie,
    "made for another": set_on(
        lambda n: n.connections["1", "2"], "update_rule", lambda n: first(n).update_rule
    ),
    "v is torch.float64": set_on(lambda n: n.layers["2"], "v", lambda n: n.layers["2"].v.double()),
    "thresh is torch.float64": set_on(
        lambda n: n.layers["2"], "thresh", lambda n: torch.tensor([-59.9999999]).double()
    ),
    "bfloat16": lambda n: n.layers["2"].to(torch.bfloat16),
    "no neurons": lambda n: n.add_layer(nodes.LIFNodes(shape=(0,)), "E"),
    "records 'nu'": lambda n: n.add_monitor(Monitor(first(n).update_rule, ["nu"]), "rule"),
}


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("reason", CHANGES)
def test_a_changed_part_runs_its_own_code_with_one_message(reason, after_a_run):
    twins, inputs = Twins(build(), build()), given()
    if after_a_run:
        twins.run(inputs, 14)
    for network in twins.both:
        CHANGES[reason](network)
    twins.run(inputs, 14, unknown=reason)
    twins.run(inputs, 14, unknown="")
    twins.run(inputs, 14, unknown="", one_step="_get_inputs" not in reason)
    assert twins.spikes > 100 and "whole network runs compiled" not in simulate.explain(twins.fast)
    twins.fast.reset_state_variables()
    assert torch.equal(inputs["X"], given()["X"])


def test_the_rest_stays_compiled(monkeypatch):
    become(Doubling, "2")(network := build())
    lines = simulate.explain(fast := simulate.accelerate(network)).splitlines()
    assert [line.split()[0] for line in lines if " layer " in line] == ["compiled"] * 3 + [
        "own"
    ] + ["compiled"] * 2
    calls = []
    with pytest.warns(simulate.FallbackWarning), monkeypatch.context() as patch:
        patch.setattr(torch.Tensor, "addmm_", lambda *_, **__: calls.append(1))
        before = first(network).w.clone()
        fast.run(given(), 14)
    assert not calls and not first(network).w.equal(before)


@pytest.mark.parametrize(
    ("kind", "method"),
    [(nodes.LIFNodes, "forward"), (Network, "_get_inputs"), (PostPre, "_connection_update")],
)
def test_a_patched_class_is_noticed(monkeypatch, kind, method):
    twins, original = Twins(build(), build()), getattr(kind, method)
    twins.run(given(), 14)

    def twice(self, *arguments, **options):
        original(self, *arguments, **options)
        return original(self, *arguments, **options)

    monkeypatch.setattr(kind, method, twice)
    twins.run(given(), 14, unknown="was replaced")


def test_an_edited_source_is_noticed(monkeypatch):
    modules = {line.split()[0].rpartition(".")[0] for line in code._RELEASED}
    assert {
        line for module in modules for line in code.checksums(module).values()
    } == code._RELEASED
    monkeypatch.setattr(code, "_RELEASED", {x for x in code._RELEASED if ".LIFNodes " not in x})
    Twins(build()).run(given(), 14, unknown="source of LIFNodes.forward differs")


EDITS = [
    lambda n: n.layers["1"].thresh.sub_(3),
    lambda n: n.layers["1"].thresh.numpy().fill(-60),
    lambda n: setattr(n.layers["1"], "lbound", -64.0),
    lambda n: setattr(n.layers["1"], "v", n.layers["1"].v + 5),
    lambda n: setattr(n.layers["X"], "s", n.layers["X"].s * 0.5),
    lambda n: setattr(n.connections["1", "2"].w, "data", n.connections["1", "2"].w.T),
    lambda n: n.connections["1", "2"].w.numpy().__imul__(2),
    lambda n: first(n).update_rule.nu.numpy().__imul__(2),
    lambda n: first(n).wmax.fill_(2),
    lambda n: n.layers["0"].train(False),
    lambda n: n.share_memory(),
    lambda n: setattr(n.connections["1", "2"], "b", torch.nn.Parameter(torch.ones(30), False)),
    lambda n: n.layers["4"].v[:, 0].fill_(-torch.inf),
    lambda n: n.monitors.pop("3"),
    lambda n: n.layers.update({"1": n.layers.pop("1")}),
    lambda n: n.reset_state_variables(),
    lambda n: n.train(False),
]


def test_edits_between_runs_are_honoured():
    twins = Twins(build())
    for edit in EDITS:
        twins.run(given(), 14, one_step=True)
        for network in twins.both:
            edit(network)
        twins.run(given(), 14, one_step=True)
        twins.run(given(), 14)
        twins.fast._programs.debt = 0


def test_a_layer_in_python_may_get_a_new_trace():
    twins = Twins(build())
    for network in twins.both:
        network.layers["0"].theta = torch.zeros(1, 30)
        network.train(False).learning = True  # so that the rule runs, and theta stays
    for reason in "theta is not", "":
        twins.run(given(), 14, unknown=reason)
        for network in twins.both:
            network.layers["0"].x = torch.zeros(1, 30)


def test_an_input_layer_keeps_its_shape_through_a_rest():
    twins = Twins(layered(np.random.default_rng(0), nodes.Input(20), nodes.LIFNodes(5)))
    for inputs in {}, {"X": torch.ones(9, 1, 4, 5)}, {}:
        twins.run(inputs, 9)


def test_a_network_that_is_edited_at_every_step_stops_being_planned():
    twins = Twins(build())
    for step in given(40)["X"]:
        for network in twins.both:
            network.layers["1"].thresh -= 0.125
        twins.run({"X": step}, 1, unknown="")
    assert not twins.fast._programs["run"] and twins.spikes > 100


def test_a_reward_function_may_replace_weights():
    class Halve(AbstractReward):
        def compute(self, **_):
            self.weights.data = self.weights.data / 2

        def update(self, **_):
            pass

    twins = Twins(build())
    for network in twins.both:
        network.reward_fn = Halve()
        network.reward_fn.weights = first(network).w
    for _ in range(2):
        twins.run(given(), 14)


def test_post_pre_from_a_layer_whose_trace_never_moves():
    rng = np.random.default_rng(0)
    layers = PassThroughNodes(20, traces=True), nodes.LIFNodes(30, traces=True)
    network = layered(rng, *layers).train()
    network.add_connection(
        topology.Connection(*layers, w=grid(rng, 20, 30), update_rule=PostPre, nu=0.01), "X", "0"
    )
    Twins(network).run(given(), 14, 1e-4)


def test_inputs_of_other_types_and_gradients():
    twins, values = Twins(build()), given()["X"]
    for x in values.double() * (1 + 2**-40), values.long():
        twins.run({"X": x}, 14)
    twins.run(
        {"1": torch.rand(14, 1, 30, dtype=torch.float64) * 9}, 14, unknown="give it as float32"
    )
    fast = simulate.accelerate(layered(np.random.default_rng(0), nodes.Input(20), nodes.IFNodes(3)))
    fast.run(given(), 14)
    first(fast).w.requires_grad_(True)
    with pytest.warns(simulate.FallbackWarning, match="requires gradients"):
        fast.run(given(), 14)
    assert fast.layers["0"].v.grad_fn is not None


@pytest.mark.parametrize("index", [(0, 30), (0, -1), (20, 0)])
def test_a_sparse_index_out_of_range_is_refused_even_after_a_run(index):
    network = build()
    w = torch.ones(20, 30).to_sparse()
    network.add_connection(
        topology.SparseConnection(network.layers["X"], network.layers["0"], w=w), "X", "0"
    )
    (fast := simulate.accelerate(network)).run(given(), 14)
    first(network).w._indices().numpy()[:, 5] = index
    with pytest.raises(ValueError, match="sparse weights name"):
        fast.run(given(), 14)


def test_a_short_array_gives_stocks_error():
    network = layered(np.random.default_rng(0), nodes.Input(20), nodes.IzhikevichNodes(300))
    network.layers["0"].S = torch.ones(10, 10)
    with (
        pytest.warns(simulate.FallbackWarning, match=r"S has shape \(10, 10\)"),
        pytest.raises(IndexError),
    ):
        simulate.accelerate(network).run({"X": given()["X"] * 9.0}, 14)


GAIN = 1.0


@portable
def _drive(x):
    return x * GAIN / 3


@portable
def _signed_step(current, state, p, draw):
    v = 0.9 * state[0] + 2 * _drive(current) - 0.1
    spikes = where(v > p.thresh, 1.0, where(v < -p.thresh, -1.0, 0.0))
    return spikes, (v - spikes * p.thresh,)


class Signed(simulate.StepNodes):
    dynamics = simulate.Dynamics(_signed_step, {"v": None}, ("thresh",))

    def __init__(self, n):
        super().__init__(n)
        self.register_parameters(thresh=2.0)


def test_a_users_step_has_plain_constants_signed_spikes_and_a_helper_that_is_edited(monkeypatch):
    twins = Twins(layered(np.random.default_rng(0), nodes.Input(20), Signed(70), nodes.IFNodes(9)))
    twins.run(given(), 14)
    monkeypatch.setitem(globals(), "GAIN", -1.0)
    twins.run(given(), 14)
    assert twins.fast.layers["0"].s.min() == -1


def test_a_step_that_numba_cannot_compile_runs_in_python():
    def step(current, state, p, draw):
        return torch.sigmoid(current) > 0.9, state

    kind = type("Smooth", (Signed,), {"dynamics": simulate.Dynamics(step, {"v": None}, ())})
    Twins(layered(np.random.default_rng(0), nodes.Input(20), kind(70))).run(
        given(), 14, unknown="Numba cannot"
    )


def test_copies_have_programs_of_their_own():
    (fast := simulate.accelerate(build())).run(given(), 14)
    before = fast.layers["1"].v.clone()
    for other in copy.deepcopy(fast), fast.clone():
        other.run(given(), 14)
        assert not other.layers["1"].v.equal(before)
    assert fast.layers["1"].v.equal(before)


@pytest.mark.slow
def test_an_install_with_nowhere_to_cache_runs(tmp_path):
    shutil.copytree(
        Path(simulate.__file__).parent,
        tmp_path / "simulate",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in [tmp_path, *(x.parent for x in tmp_path.rglob("__init__.py"))]:
        (folder / "__pycache__").touch()
    dropped = "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONPATH"
    env = {k: v for k, v in os.environ.items() if k not in dropped} | {
        "HOME": str(tmp_path / "__pycache__")
    }
    script = (
        "import simulate, torch; from bindsnet.network import Network; n = Network();"
        "n.add_layer(simulate.IntegratorNodes(1), 'Y');"
        "simulate.accelerate(n).run({'Y': torch.ones(5, 1, 1)}, 5);"
        "print(n.Y.v.item(), simulate.__file__)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout.startswith(f"5.0 {tmp_path}"), done.stderr

"""`accelerate` as a user's script meets it: learning, fallbacks, errors and Ctrl-C."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
import torch
from bindsnet.learning import PostPre
from bindsnet.models import DiehlAndCook2015, TwoLayerNetwork
from bindsnet.network import Network, nodes
from bindsnet.network.monitors import Monitor
from bindsnet.network.topology import Connection, Conv2dConnection

import simulate
from experiments.bench.stdp import accuracy
from tests.simulate.networks import Twins, grid, layered, spikes, watched


def small():
    return layered(
        np.random.default_rng(0), nodes.Input(20, traces=True), nodes.LIFNodes(10, traces=True)
    )


def given(steps=30, batch=1):
    return {"X": spikes(np.random.default_rng(1), steps, batch, 20)}


@pytest.mark.parametrize("seed", range(8))
def test_post_pre_learns_stock_weights(seed):
    rng, batch = np.random.default_rng(seed), [1, 4][seed % 2]
    # Traces that halve and rates that are powers of two keep the first steps' sums exact.
    trace = {"traces": True, "traces_additive": seed > 3, "tc_trace": 1 / np.log(2)}
    x, y = nodes.Input(40, **trace), nodes.AdaptiveLIFNodes(90, refrac=1, **trace)
    network = Network(batch_size=batch)
    network.add_layer(x, "X")
    network.add_layer(y, "Y")
    rule = {"update_rule": PostPre, "nu": (2**-5, 2**-3), "wmin": 0, "wmax": 3, "norm": 55.0}
    rule |= {
        "reduction": [torch.sum, torch.mean][seed // 2 % 2],
        "weight_decay": 2**-9 * (seed % 3 == 0),
    }
    connection = Connection(x, y, w=grid(rng, 40, 90, low=0, high=3), **rule)
    network.add_connection(connection, "X", "Y")
    network.add_monitor(Monitor(connection, ["w"], time=5), "w")
    twins, before = Twins(watched(network)), connection.w.clone()
    for _ in range(3):
        twins.run({"X": spikes(rng, 20, batch, 40)}, 20, tolerance=1e-4)
        torch.testing.assert_close(
            twins.fast.connections["X", "Y"].w, connection.w, rtol=0, atol=1e-5
        )
    assert (connection.w - before).abs().mean() > 0.1


def test_diehl_and_cook_picks_stocks_winners():
    torch.manual_seed(0)
    network = DiehlAndCook2015(64, n_neurons=30, norm=20.0, inpt_shape=(1, 8, 8))
    twins = Twins(watched(network))
    for _ in range(3):
        twins.run({"X": (torch.rand(60, 1, 1, 8, 8) < 0.1).byte()}, 60, tolerance=1e-3)
        fast, stock = (net.connections["X", "Ae"].pipeline[0].value for net in twins.both)
        torch.testing.assert_close(fast, stock, rtol=0, atol=1e-5)
    assert isinstance(twins.fast, DiehlAndCook2015)
    assert twins.spikes > 50


def test_diehl_and_cook_learns_digits():
    assert accuracy(simulate.accelerate, seed=0, neurons=100, images=900) > 0.6


def test_a_subclass_keeps_its_own_run_and_a_plain_layer_subclass_compiles():
    class Counting(Network):
        def run(self, *arguments, **options):
            self.runs += 1
            super().run(*arguments, **options)

    class Named(nodes.LIFNodes):
        pass

    network = small()
    network.__class__, network.runs, network.layers["0"].__class__ = Counting, 0, Named
    (fast := simulate.accelerate(network)).run(given(), 30)
    assert network.runs == 1
    assert len(network.monitors["0"].recording["s"]) == 1  # the engine's one piece, not 30
    assert simulate.explain(fast).startswith("The whole network runs compiled")
    assert simulate.explain(network).startswith("This network is not accelerated")


def test_clones_stay_accelerated_and_inputs_are_left_alone():
    fast, inputs = simulate.accelerate(small()).clone(), {"X": given()["X"][:, 0]}
    assert simulate.accelerate(fast) is fast
    fast.run(inputs, 30)
    fast.reset_state_variables()
    assert torch.equal(inputs["X"], given()["X"][:, 0])


def test_threads_change_nothing():
    rng, before, results = np.random.default_rng(2), torch.get_num_threads(), []
    network = layered(rng, nodes.Input(20), simulate.LinearEscapeNodes(900, seed=1))
    for threads in (1, 3):
        torch.set_num_threads(threads)
        (fast := simulate.accelerate(network.clone())).run(given(200, 17), 200)
        results.append(fast.monitors["0"].get("s"))
    torch.set_num_threads(before)
    assert torch.equal(*results)


def test_bad_input():
    fast = simulate.accelerate(small())
    with pytest.raises(ValueError, match=r"give \(time, batch, 20\)"):
        fast.run({"X": torch.zeros(30, 1, 21)}, 30)
    with pytest.raises(ValueError, match="has 30 time steps"):
        fast.run(given(), 31)
    with pytest.raises(ValueError, match="input to layer 'X' holds NaN"):
        fast.run({"X": torch.full((30, 1, 20), torch.nan)}, 30)
    with pytest.warns(UserWarning, match="'x' is ignored"):
        fast.run({"x": given()["X"]}, 1)
    fast.connections["X", "0"].w[3] = torch.nan
    for call in (lambda: fast.run(given(), 30), lambda: simulate.accelerate(fast)):
        with pytest.raises(ValueError, match=r"weights of connection \('X', '0'\) hold NaN"):
            call()
    assert fast.layers["0"].v.isfinite().all()


def test_a_long_run_takes_no_memory_and_ctrl_c_stops_it():
    fast = simulate.accelerate(watched(small(), time=10))
    inputs = {"X": torch.ones(1, 1, 20).expand(10**10, 1, 20)}
    fast.run(inputs, 10)
    before = fast.layers["0"].v.clone()
    threading.Timer(
        0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)
    ).start()
    tracemalloc.start()
    with pytest.raises(KeyboardInterrupt):
        fast.run(inputs, 10**10)
    assert tracemalloc.get_traced_memory()[1] < 1e6
    tracemalloc.stop()
    assert torch.equal(fast.layers["0"].v, before)


def test_stock_models_train_compiled_in_batches_and_weights_can_be_watched():
    torch.manual_seed(0)
    network = DiehlAndCook2015(20, n_neurons=10, norm=30.0)
    network.add_monitor(Monitor(network.connections["X", "Ae"].pipeline[0], ["value"]), "weights")
    network.add_monitor(Monitor(network.layers["Ae"], ["thresh"]), "threshold")
    for model in (network, TwoLayerNetwork(20, 10, norm=30.0)):
        twins = Twins(watched(model))
        twins.run(given(batch=4), 30, tolerance=1e-3)
        assert twins.spikes > 5


def test_single_steps_and_an_endless_refractory_period():
    rng = np.random.default_rng(3)
    for size in (10, 60_000):
        twins = Twins(layered(rng, nodes.Input(20), nodes.LIFNodes(size, refrac=np.inf)))
        for step in given(8)["X"]:
            twins.run({"X": step[0]}, 1)
        assert 0 < twins.spikes <= size


def test_shapes_that_would_reach_past_an_array_never_reach_the_engine():
    x, y, network = nodes.Input(shape=(1, 8, 8)), nodes.LIFNodes(shape=(4, 6, 6)), Network()
    network.add_layer(x, "X")
    network.add_layer(y, "Y")
    network.add_connection(Conv2dConnection(x, y, 3, b=torch.ones(200)), "X", "Y")
    assert "bias has shape (200,)" in simulate.explain(network)
    with pytest.raises(ValueError, match="do not fit"):
        carried = {("0", "v"): np.zeros((2, 10))}
        simulate.respond(small(), torch.ones(1, 6, 20), 5, [("0", "v")], carried=carried)


def test_a_run_that_bypasses_super_is_named():
    class Direct(Network):
        def run(self, *arguments):
            Network.run(self, *arguments)

    class Decorated(Network):
        @torch.no_grad()
        def run(self, *arguments):
            super().run(*arguments)

    with pytest.warns(simulate.FallbackWarning, match="did not call super") as caught:
        for kind in Direct, Decorated:
            simulate.accelerate(kind()).run({}, 5)
    assert len(caught) == 1


def test_verify_compares_copies_and_finds_a_difference(tmp_path):
    network = DiehlAndCook2015(20, n_neurons=10, norm=30.0)
    before = network.connections["X", "Ae"].pipeline[0].value.clone(), torch.get_rng_state()
    result = simulate.verify(network, given(), 30)
    assert result and result.same_draws and result.spikes["Ae"] > 0 and result.weight_error < 1e-5
    assert "The same spikes" in repr(result)
    assert torch.equal(network.connections["X", "Ae"].pipeline[0].value, before[0])
    assert torch.equal(torch.get_rng_state(), before[1])
    result.save(tmp_path / "found.h5")
    assert simulate.archive.load(tmp_path / "found.h5").data["differing"].tolist() == [0, 0, 0]

    class Fickle(nodes.LIFNodes):
        gains = iter(np.arange(1e4))  # shared by all copies

        def forward(self, x):
            super().forward(x * next(self.gains))

    with pytest.warns(simulate.FallbackWarning):
        result = simulate.verify(
            layered(np.random.default_rng(0), nodes.Input(20), Fickle(9)), given(), 30
        )
    assert not result and result.differing["0"] > 0

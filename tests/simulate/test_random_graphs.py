"""Random graphs of every kind of part, sound or not, against stock `run`; and threads."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import Network, nodes, topology
from bindsnet.network.topology_features import Mask, Probability, Weight

import simulate
from simulate.engine.verification import copied
from simulate.executors.compiled import launch
from simulate.executors.compiled.arrays import SCRATCH, Array
from simulate.executors.compiled.kernels import dense
from simulate.executors.compiled.pace import Pace
from simulate.jit.events import EVENT
from tests.simulate.networks import Twins, grid, spikes, tensors, watched

HALVING = {"traces": True, "tc_trace": 1 / np.log(2)}  # which keeps a short run's sums exact
NEURONS = nodes.IFNodes, nodes.LIFNodes, nodes.DiehlAndCookNodes, simulate.VoltageLIFNodes


class Own(nodes.LIFNodes):
    def forward(self, x):
        super().forward(x + torch.randint(2, x.shape))


def random_connection(rng, source, target):
    w, rule = (
        grid(rng, source.n, target.n),
        {"nu": 2**-3, "wmin": -2.0, "wmax": 4.0, "reduction": torch.sum},
    )
    same_plane = len(source.shape) == 3 and tuple(source.shape[1:]) == tuple(target.shape[1:])
    match rng.integers(9 if same_plane else 6):
        case 0:
            return topology.Connection(source, target, w=w, update_rule=learning.PostPre, **rule)
        case 1:
            return topology.SparseConnection(source, target, w=w * spikes(rng, *w.shape))
        case 2:
            listed, delay = (w * spikes(rng, *w.shape)).to_sparse(), grid(rng, *w.shape, low=0)
            return simulate.DelayedConnection(
                source, target, listed, delay, update_rule=simulate.SparsePostPre, **rule
            )
        case 3:
            chances, mask = Probability("p", grid(rng, *w.shape, low=0, high=1)), Mask("m", w > 0)
            weight = Weight(
                "w",
                w,
                range=[-2.0, 4.0],
                learning_rule=MCC_learning.Hebbian,
                nu=(2**-3, 2**-3),
                reduction=torch.sum,
            )
            return topology.MulticompartmentConnection(
                source, target, "cpu", [weight, chances, mask]
            )
        case 4 | 5:
            return topology.Connection(source, target, w=w, b=grid(rng, target.n))
        case _:
            w = grid(rng, target.shape[0], source.shape[0], 3, 3)
            return topology.Conv2dConnection(
                source, target, 3, 1, 1, w=w, update_rule=learning.PostPre, **rule
            )


def random_network(rng, side=4, kinds=(*NEURONS, Own)):
    network = Network(learning=rng.random() < 0.8)
    network.add_layer(nodes.Input(shape=[2, side, side], **HALVING), "X")
    for name in "ABCD":
        shape = [int(rng.integers(1, 6)), side, side]
        network.add_layer(kinds[rng.integers(len(kinds))](shape=shape, refrac=1, **HALVING), name)
    edges = {("X", "A"), ("X", "B"), ("A", "C"), ("B", "D")}
    edges |= {tuple(map(str, rng.choice(list("ABCD"), 2))) for _ in range(3)}
    for source, target in sorted(edges):
        ends = network.layers[source], network.layers[target]
        network.add_connection(random_connection(rng, *ends), source, target)
    return watched(network)


def spoil(rng, network):
    """Share something, or give it a shape that may not fit."""
    layer, other = (network.layers[name] for name in rng.choice(list("ABCD"), 2, replace=False))
    weighted = [x for x in network.connections.values() if hasattr(x, "w") and not x.w.is_sparse]
    match rng.integers(6):
        case 0:
            network.add_layer(layer, "again")
        case 1:
            layer.x = other.x
        case 2:
            layer.thresh = grid(rng, int(rng.integers(1, 6)), low=-60, high=-50)
        case 3 if weighted:
            weighted[0].w = weighted[-1].w
        case 4 if weighted:
            weighted[0].w.data = weighted[0].w[:-1]
        case _:
            layer.v = layer.v[..., :-1]


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_gives_stocks_result_or_its_error(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network, batch = random_network(rng), 1 if seed % 2 else 3
    if seed % 2:
        spoil(rng, network)
    given = {"X": spikes(rng, 6, batch, 2, 4, 4, chance=0.4)}
    twins, options = Twins(network), {"one_step": bool(rng.integers(2))}
    with warnings.catch_warnings(action="ignore", category=simulate.FallbackWarning):
        try:
            copied(network).run({"X": given["X"].clone()}, 6, **options)
        except (RuntimeError, IndexError) as error:
            with pytest.raises(type(error)):
                twins.fast.run(given, 6, **options)
            return
    for _ in range(2):
        twins.run(given, 6, unknown=..., **options)
    assert twins.spikes > 10


@pytest.mark.parametrize("seed", range(6))
def test_threads_that_share_a_step_change_nothing(seed, monkeypatch):
    for name in "_WORTH_SHARING", "_WORTH_THREADS":
        monkeypatch.setattr(launch, name, 0)
    monkeypatch.setattr(launch, "_WORTH_INTERRUPTING", 0 if seed % 3 else 1e12)
    rng, before, results = np.random.default_rng(seed), torch.get_num_threads(), []
    network = random_network(rng, side=9, kinds=NEURONS).train()
    network.add_layer(wide := nodes.LIFNodes(20_000), "wide")
    network.add_connection(
        topology.Connection(network.X, wide, w=torch.randn(network.X.n, wide.n)), "X", "wide"
    )
    network.add_monitor(simulate.SpikeMonitor(wide), "wide")
    given = {"X": torch.tensor(rng.random((8, 1 + seed % 2 * 4, 2, 9, 9)), dtype=torch.float32)}
    for threads in (1, 3):
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        fast = simulate.accelerate(copied(network))
        for _ in range(3):  # in turn with helpers and alone
            fast.run(given, 8)
        results.append(
            [
                *tensors(fast).values(),
                fast.wide.v,
                torch.from_numpy(fast.monitors["wide"].places),
                fast.D.v,
            ]
        )
    torch.set_num_threads(before)
    assert len(results[0][-2]) > 100 and all(map(torch.equal, *results))


@pytest.mark.parametrize("alone_speed", [0.5, 2.0])
def test_the_pace_settles_on_the_quicker_way(alone_speed):
    pace, choices = Pace(), []
    for _ in range(100):
        choices.append(alone := pace.choose())
        pace.note(alone, 10, 1 / alone_speed if alone else 1.0)
    assert 90 < choices.count(alone_speed > 1) < 100


def test_an_operation_refuses_arrays_that_do_not_fit():
    current, active = Array(SCRATCH, np.float32, (9,)), Array(SCRATCH, EVENT, (5,))
    for dtype, shape, strides in [
        (np.float32, (5, 9), None),
        (np.float64, (4, 9), None),
        (np.float32, (4, 9), (4, 16)),
    ]:
        with pytest.raises(ValueError, match="dense cannot take"):
            dense.dense.encode((current, active, Array(2, dtype, shape, strides)))


@pytest.mark.slow
def test_no_kernel_passes_its_arrays_bounds():
    here = Path(__file__).parent
    files = [here / f"test_{name}.py" for name in ("random_graphs", "connections", "gradients")]
    chosen = [f"{here / 'test_engine.py'}::test_large_matrices_in_groups_ahead_and_compressed"]
    chosen += [
        f"{here / 'test_rules.py'}::test_{name}"
        for name in ("dense[MSTDP-3]", "convolutional_and_local[MSTDP-2]")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", *files, *chosen]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:]

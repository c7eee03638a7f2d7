"""Every learning rule on every connection that it supports, against stock `run`."""

import numpy as np
import pytest
import torch
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import nodes, topology
from bindsnet.network.monitors import Monitor
from bindsnet.network.topology_features import Mask, Weight

import simulate
from simulate.dynamics import portable
from tests.simulate.networks import Twins, grid, joined, spikes, tensors
from tests.simulate.test_connections import CONVOLUTIONS, LOCALS, plain, random_window

PAIRED = learning.PostPre, learning.WeightDependentPostPre, learning.Hebbian
REWARDED = learning.MSTDP, learning.MSTDPET
BOUNDED = {"nu": (2**-7, 2**-6), "wmin": -1.0, "wmax": 3.0, "reduction": torch.sum}


def ends(source, target, kind=nodes.LIFNodes):
    trace = {"traces": True, "traces_additive": True, "tc_trace": 3.0}
    return nodes.Input(shape=source, **trace), kind(shape=target, refrac=1, **trace)


def check(rng, connection, batch=1, chance=0.15, **options):
    """The target's spikes are clamped, so that rounding cannot move one."""
    twins, target = Twins(network := joined(connection, batch, learning=True)), connection.target
    before = {key: values.clone() for key, values in tensors(network).items()}
    for steps, reward in (9, 0.5), (1, -1.0), (1, torch.tensor(2.0)), (6, 1.0):
        given = spikes(rng, steps, batch, *connection.source.shape, chance=chance)
        forced = spikes(rng, steps, *target.shape, chance=0.04)
        clamps = {} if type(target) is nodes.SRM0Nodes else {"clamp": {"Y": forced}}
        twins.run({"X": given}, steps, 2e-4, **({"reward": reward} | clamps | options))
    assert any(
        not x.equal(before[key]) for key, x in tensors(network).items() if key[2] in ("w", "value")
    )


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("rule", [*PAIRED, *REWARDED, learning.DiehlAndCook])
def test_dense(rule, batch):
    rng = np.random.default_rng(0)
    for extra in (
        {},
        {"zero_lag": True, "mu": 0.5, "x_tar": 0.3, "reduction": torch.mean, "weight_decay": 0.01},
    ):
        w = grid(rng, 30, 90, low=-1, high=1)
        connection = topology.Connection(
            *ends([30], [90]), w=w, update_rule=rule, **BOUNDED | extra
        )
        check(rng, connection, batch, a_plus=0.5, a_minus={("X", "Y"): -2.0})


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("rule", PAIRED + REWARDED)
def test_convolutional_and_local(rule, dimensions):
    rng = np.random.default_rng(dimensions)
    window, options = random_window(rng, dimensions), BOUNDED | {"update_rule": rule, "norm": 0.5}
    if dimensions == 3:  # BindsNET's rules mix up the axes of other windows
        window = window._replace(kernel=(3, 3, 3), padding=(1, 1, 1))
    layers = ends([2, *window.plane], [5, *window.output])
    connection = CONVOLUTIONS[dimensions - 1](
        *layers, *map(plain, window[1:4]), **options | {"nu": (1e-5, 1e-4)}
    )
    connection.w.copy_(grid(rng, *connection.w.shape, low=0.125, high=0.5))
    check(rng, connection, batch=2)
    window = window._replace(kernel=(3,) * dimensions, padding=(0,) * dimensions)
    layers = ends([2, *window.plane], [3, *window.output])
    connection = LOCALS[dimensions - 1](
        *layers, *map(plain, window[1:3]), 3, **options | {"nu": (1e-4, 1e-3)}
    )
    check(rng, connection, batch=dimensions)


@pytest.mark.parametrize("name", ["PostPre", "Hebbian", "DiehlAndCook", "MSTDP", "MSTDPET"])
def test_features(name):
    rng, rule = np.random.default_rng(0), getattr(MCC_learning, name)
    for batch, reduction, masked in (
        (1, torch.sum, False),
        (1 if name == "MSTDPET" else 3, torch.mean, True),
    ):
        w = grid(rng, 30, 90, low=-1, high=1)
        pipeline = [
            Weight(
                "w", w, range=[-1.0, 1.0], learning_rule=rule, nu=(0.01, 0.02), reduction=reduction
            )
        ]
        pipeline += [Mask("m", spikes(rng, 30, 90, chance=0.7))] if masked else []
        check(rng, topology.MulticompartmentConnection(*ends([30], [90]), "cpu", pipeline), batch)


def test_numpy_scalars_as_options():
    rng = np.random.default_rng(0)
    options = BOUNDED | {"w": grid(rng, 30, 90, high=1), "update_rule": learning.MSTDP}
    twins = Twins(joined(topology.Connection(*ends([30], [90]), **options), learning=True))
    for rise in 1, 0.125, 2, 0.5:
        given = {"X": spikes(rng, 9, 1, 30)}
        twins.run(given, 9, 2e-4, reward=np.float32(1), a_plus={("X", "Y"): np.float32(rise)})


def test_r_max():
    rng = np.random.default_rng(0)
    layers = ends([30], [40], nodes.SRM0Nodes)
    check(
        rng, topology.Connection(*layers, w=grid(rng, 30, 40), update_rule=learning.Rmax, **BOUNDED)
    )


def test_masks_and_tensors_of_rates_bounds_and_rewards():
    rng, shape = np.random.default_rng(0), (30, 90)
    each = {
        "nu": [grid(rng, *shape) / 64, grid(rng, *shape) / 64],
        "wmin": grid(rng, *shape, high=0),
    }
    connection = topology.Connection(
        *ends([30], [90]), w=grid(rng, *shape), update_rule=learning.MSTDP, **BOUNDED | each
    )
    check(rng, connection, masks={("X", "Y"): spikes(rng, *shape)}, reward=grid(rng, 90))
    for options in {"Dales_rule": spikes(rng, *shape)}, {"weight_decay": 0.1}:
        check(rng, topology.Connection(*ends([30], [90]), w=grid(rng, *shape), **options))


@pytest.mark.parametrize("rule", [learning.PostPre, learning.MSTDP])
def test_weights_that_are_sparse_or_transposed(rule):
    rng = np.random.default_rng(0)
    options = {"update_rule": rule, "nu": 0.01, "reduction": torch.sum}
    check(
        rng,
        topology.SparseConnection(
            *ends([30], [40]), w=grid(rng, 30, 40) * spikes(rng, 30, 40), **options
        ),
    )
    check(rng, topology.Connection(*ends([30], [40]), w=grid(rng, 40, 30).T, **options))


@portable
def _sluggish(w, pre, post, state, p):
    average = 0.9 * state[0] + (post - 2 * pre) / 10
    return w + p.nu_post * p.reward * average, (average,)


class Sluggish(simulate.StepRule):
    rule = simulate.Rule(_sluggish, ("nu_post", "reward"), ("average",))


@pytest.mark.parametrize("rule", [simulate.SparsePostPre, Sluggish])
@pytest.mark.parametrize("sparse", [False, True])
def test_step_rules_with_delays(rule, sparse):
    rng = np.random.default_rng(0)
    w = grid(rng, 30, 90) * spikes(rng, 30, 90)
    for batch in (1, 3):
        weights = w.to_sparse() if sparse else w.clone()
        check(
            rng,
            simulate.DelayedConnection(
                *ends([30], [90]), weights, 2.0, update_rule=rule, **BOUNDED
            ),
            batch,
        )


def test_sparse_post_pre_is_post_pre_under_a_mask():
    rng = np.random.default_rng(0)
    w, given = grid(rng, 30, 90, low=0.125) * spikes(rng, 30, 90), spikes(rng, 40, 1, 30)
    dense = topology.Connection(
        *ends([30], [90]), w=w.clamp(max=3), update_rule=learning.PostPre, **BOUNDED
    )
    listed = simulate.DelayedConnection(
        *ends([30], [90]), w.clamp(max=3).to_sparse(), update_rule=simulate.SparsePostPre, **BOUNDED
    )
    joined(dense, learning=True).run({"X": given.clone()}, 40, masks={("X", "Y"): w == 0})
    network = simulate.accelerate(joined(listed, learning=True))
    network.add_monitor(Monitor(listed.target, ["s"]), "Y")
    network.run({"X": given}, 40)
    assert network.monitors["Y"].get("s").sum() > 50
    torch.testing.assert_close(listed.w.to_dense(), dense.w.data)

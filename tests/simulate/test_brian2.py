"""The engine against Brian2: LIF neurons spike for spike, and whole circuits by statistics."""

import warnings

import numpy as np
import pytest
import torch
from bindsnet.network import nodes, topology
from scipy import stats

import simulate
from experiments.bench.brian import compare_with_brian
from experiments.bench.brian_setup import import_brian2
from experiments.bench.circuits import on_brian, on_ranvier
from experiments.bench.circuits.trial import BRUNEL, VOGELS_ABBOTT, Trial
from tests.simulate.networks import grid, layered

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(brian2|pyparsing).*")

STEPS, INPUTS, NEURONS, TAU_MS = 200, 20, 30, 16.0
VOLTAGES = {"thresh": -52.0, "rest": -65.0, "reset": -68.0}


def in_brian2(x, feedforward, recurrent, method, dt, refrac):
    b2 = import_brian2()
    b2.prefs.codegen.target = "numpy"
    clock = b2.Clock(dt * b2.ms)
    steps, indices = np.nonzero(x)
    source = b2.SpikeGeneratorGroup(INPUTS, indices, steps * clock.dt, clock=clock)
    group = b2.NeuronGroup(
        NEURONS,
        "dv/dt = (rest - v) / tau : 1",
        threshold="v >= thresh",
        reset="v = reset",
        refractory=(refrac + dt) * b2.ms,  # Brian2 counts the step of the spike
        method=method,
        clock=clock,
        namespace=VOLTAGES | {"tau": TAU_MS * b2.ms},
    )
    group.v = VOLTAGES["rest"]
    spikes = b2.SpikeMonitor(group)
    network = b2.Network(source, group, spikes)
    for sender, w in [(source, feedforward), (group, recurrent)]:
        on_pre = "v += w * int(not_refractory_post)"
        synapses = b2.Synapses(sender, group, "w : 1", on_pre=on_pre, clock=clock)
        i, j = np.nonzero(w)
        synapses.connect(i=i, j=j)
        synapses.w = w[i, j]
        network.add(synapses)
    # As in BindsNET, a spike arrives in the next step, between the leak and the threshold.
    network.schedule = ["start", "groups", "synapses", "thresholds", "resets", "end"]
    network.run(STEPS * clock.dt, namespace={})
    fired = np.zeros((STEPS, NEURONS), bool)
    fired[np.rint(spikes.t / clock.dt).astype(int), spikes.i[:]] = True
    return fired, group.v[:]


@pytest.mark.slow
@pytest.mark.parametrize("dt, refrac", [(1.0, 0), (0.5, 2)])
@pytest.mark.parametrize("method", ["euler", "exact"])
def test_same_spikes_as_brian2(method, dt, refrac):
    if method == "euler":
        layer = simulate.VoltageLIFNodes(NEURONS, leak=1 / TAU_MS, refrac=refrac, **VOLTAGES)
    else:
        layer = nodes.LIFNodes(NEURONS, tc_decay=TAU_MS, refrac=refrac, **VOLTAGES)
    rng = np.random.default_rng(refrac)
    network = layered(rng, nodes.Input(INPUTS), layer, dt=dt)
    recurrent = grid(rng, NEURONS, NEURONS, low=-2, high=2)
    network.add_connection(topology.Connection(layer, layer, w=recurrent), "0", "0")
    x = rng.random((STEPS, INPUTS)) < 0.1
    with warnings.catch_warnings():
        warnings.simplefilter("error", simulate.FallbackWarning)
        simulate.accelerate(network).run({"X": torch.from_numpy(x)}, STEPS * dt)

    feedforward = network.connections["X", "0"].w.numpy()
    spikes, v = in_brian2(x, feedforward, recurrent.numpy(), method, dt, refrac)
    assert spikes.sum() > 200
    np.testing.assert_array_equal(network.monitors["0"].get("s")[:, 0], spikes)
    np.testing.assert_allclose(layer.v[0], v, atol=1e-3)


def both(trial):
    """A circuit's activity here and in Brian2, from the same wiring and voltages."""
    b2 = import_brian2()
    b2.prefs.codegen.target = "numpy"
    network = simulate.accelerate(on_ranvier.build(trial))
    wiring = {key: each.w.indices().numpy() for key, each in network.connections.items()}
    peer = on_brian.build(b2, trial, wiring)
    peer["cells"].v = np.concatenate([layer.v[0].numpy() for layer in network.layers.values()])
    peer.run(trial.milliseconds * b2.ms, namespace={})
    network.run({}, trial.milliseconds)
    return on_ranvier.results(network), on_brian.results(b2, peer)


@pytest.mark.slow
@pytest.mark.parametrize("stdp", [False, True])
@pytest.mark.parametrize("name, inputs, time", [(VOGELS_ABBOTT, 80, 700), (BRUNEL, 400, 400)])
def test_circuits_have_brian2s_statistics(name, inputs, time, stdp):
    ours, theirs = both(trial := Trial(name, 2000, inputs, stdp, time))
    # They are chaotic: two runs this short, of either simulator, differ by up to a tenth.
    assert ours.rate(trial) == pytest.approx(theirs.rate(trial), rel=0.15)
    assert stats.ks_2samp(ours.intervals(), theirs.intervals(), method="asymp").statistic < 0.1
    if stdp:
        assert ours.weights.std() == pytest.approx(theirs.weights.std(), rel=0.2)
    if name == VOGELS_ABBOTT:  # it has no noise, so the spikes agree until rounding tells
        early = [
            {(round(10 * t), n) for t, n in zip(x.times, x.neurons, strict=True) if t < 19.95}
            for x in (ours, theirs)
        ]
        assert len(early[0] & early[1]) > 0.95 * len(early[0] | early[1]) > 300


def test_the_benchmark_refuses_a_rate_that_it_cannot_reach():
    with pytest.raises(ValueError, match="firing must be"):
        compare_with_brian(firing=20)

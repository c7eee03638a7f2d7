"""The circuits on the engine."""

import time

from bindsnet.network import Network

import simulate
from experiments.bench.circuits.trial import BRUNEL, Activity, Outcome, Trial
from experiments.bench.timing import peak_megabytes


def build(trial: Trial) -> Network:
    circuit = simulate.brunel if trial.name == BRUNEL else simulate.vogels_abbott
    return circuit(trial.neurons, trial.inputs, stdp=trial.stdp, seed=trial.seed)


def run(trial: Trial) -> Outcome:
    """Its time is a whole call of `run`, after a first step that reads and indexes the network."""
    accelerate = simulate.accelerate
    idle = peak_megabytes()
    network = accelerate(build(trial))
    network.run({}, network.dt)
    start = time.perf_counter()
    network.run({}, trial.milliseconds)
    return Outcome(time.perf_counter() - start, peak_megabytes(), idle, results(network))


def results(network: Network) -> Activity:
    spikes, weights = network.monitors["E"], network.connections["E", "E"].w.values()
    return Activity(spikes.times, spikes.neurons, weights[:100_000].numpy().copy())

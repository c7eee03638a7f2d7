"""The circuits on the engine."""

import time

from bindsnet.network import Network

import simulate
from experiments.bench.circuits.trial import BRUNEL, Outcome, Trial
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
    seconds, peak, spikes = time.perf_counter() - start, peak_megabytes(), network.monitors["E"]
    weights = network.connections["E", "E"].w.values()[:100_000].numpy().copy()
    return Outcome(seconds, peak, idle, spikes.times, spikes.neurons, weights)

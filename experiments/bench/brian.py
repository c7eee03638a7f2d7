"""The engine against Brian2's C++ standalone mode, on one sparse recurrent LIF network."""

import sys
import time
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from bindsnet.network.nodes import LIFNodes
from bindsnet.network.topology import SparseConnection

import simulate
from experiments.bench.brian_setup import standalone
from experiments.bench.timing import Row, installed

_DENSITY, _INHIBITORY_SHARE = 0.02, 0.2
_EXCITATION, _INHIBITION = 1 / 16, -1 / 4
"""In mV. They balance, so the drive sets the rate, and their sums are exact in any order."""
_THRESH, _TAU_MS = 13.0, 20.0
_DECAY = float(torch.exp(torch.tensor(-1 / _TAU_MS)))


class Comparison(NamedTuple):
    """Rates are the share of neurons that fire in a step."""

    brian_seconds: float
    engine_seconds: float
    brian_rate: float
    engine_rate: float
    brian_threads: int


class _Circuit(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    drive: np.ndarray
    start: np.ndarray


def rows(seed: int) -> Iterator[Row]:
    if not installed("brian2"):
        print("Brian2 is not installed, so its rows are left out.", file=sys.stderr)
        return
    for firing in (0.01, 0.2):
        found = compare_with_brian(firing, steps=5000, seed=seed)
        work = f"4,000 LIF neurons, 2% connected, {found.engine_rate:.0%} firing, 5,000 steps"
        yield Row(work, found.engine_seconds, "Brian2 C++ standalone", found.brian_seconds, 2)


def compare_with_brian(
    firing: float, steps: int = 10_000, neurons: int = 4000, repeats: int = 3, seed: int = 0
) -> Comparison:
    """The best of `repeats` runs of `steps` ms, with about `firing` of the neurons firing a step.

    Neither time includes compiling or recording. Brian2's is its simulation loop alone, with no
    OpenMP or with two threads, whichever is quicker; the engine's is a whole call of `run`.
    """
    if not 0.005 <= firing <= 0.5:
        raise ValueError(f"firing must be a share from 0.005 to 0.5, not {firing}")
    if min(steps, neurons, repeats) < 1:
        raise ValueError("steps, neurons and repeats must each be 1 or more")
    circuit = _circuit(firing, neurons, np.random.default_rng(seed))
    brian = {threads: _time_brian(circuit, steps, repeats, threads) for threads in (0, 2)}
    threads = min(brian, key=brian.__getitem__)
    seconds, rate = _time_engine(circuit, steps, repeats)
    return Comparison(brian[threads][0], seconds, brian[threads][1], rate, threads)


def _circuit(firing: float, neurons: int, rng: np.random.Generator) -> _Circuit:
    sources, targets = np.nonzero(rng.random((neurons, neurons), np.float32) < _DENSITY)
    weights = np.where(sources < _INHIBITORY_SHARE * neurons, _INHIBITION, _EXCITATION)
    # Each neuron's drive takes it from the reset to the threshold in about 1 / firing steps.
    period = rng.uniform(0.8, 1.2, neurons) / firing - 0.5
    drive = _THRESH * (1 - _DECAY) / (1 - _DECAY**period)
    start = rng.uniform(0, _THRESH, neurons)
    return _Circuit(sources, targets, *(x.astype(np.float32) for x in (weights, drive, start)))


def _time_engine(circuit: _Circuit, steps: int, repeats: int) -> tuple[float, float]:
    n = len(circuit.drive)
    layer = LIFNodes(n, thresh=_THRESH, rest=0.0, reset=0.0, refrac=0, tc_decay=_TAU_MS)
    indices = torch.tensor(np.stack([circuit.sources, circuit.targets]))
    weights = torch.tensor(circuit.weights)
    w = torch.sparse_coo_tensor(indices, weights, (n, n), check_invariants=True).coalesce()
    network = Network(learning=False)
    network.add_layer(layer, "neurons")
    connection = SparseConnection(layer, layer, w=w, b=torch.tensor(circuit.drive))
    network.add_connection(connection, "neurons", "neurons")
    fast = simulate.accelerate(network)

    def run() -> float:
        fast.reset_state_variables()
        layer.v += torch.from_numpy(circuit.start)
        began = time.perf_counter()
        fast.run({}, steps)
        return time.perf_counter() - began

    run()  # compiles
    seconds = min(run() for _ in range(repeats))
    fast.add_monitor(monitor := Monitor(layer, ["s"]), "spikes")
    run()
    return seconds, int(monitor.get("s").count_nonzero()) / (steps * n)


def _time_brian(circuit: _Circuit, steps: int, repeats: int, threads: int) -> tuple[float, float]:
    with standalone(threads) as (b2, folder):
        network, counter = _brian_network(b2, circuit)
        # One program runs twice from the same start: first to count spikes, then to be timed.
        for counting in (True, False):
            counter.active = counting
            network["neurons"].v = circuit.start
            network.run(steps * b2.ms, namespace={})
        b2.device.build(folder, run=False, with_output=False)
        times = []
        for _ in range(repeats):
            b2.device.run(folder, with_output=False)
            times.append(b2.device._last_run_time)
        return min(times), int(counter.count[:].sum()) / (steps * len(circuit.drive))


def _brian_network(b2: ModuleType, circuit: _Circuit) -> tuple[Any, Any]:
    """BindsNET's order in a step: leak and drive, the last step's spikes, threshold, reset."""
    clock = b2.Clock(b2.ms)
    group = b2.NeuronGroup(
        len(circuit.drive),
        "v : 1\ndrive : 1 (constant)",
        threshold=f"v >= {_THRESH}",
        reset="v = 0",
        clock=clock,
        name="neurons",
    )
    group.run_regularly(f"v = v * {_DECAY} + drive", when="groups")
    group.drive = circuit.drive
    synapses = b2.Synapses(group, group, "w : 1 (constant)", on_pre="v += w", clock=clock)
    synapses.connect(i=circuit.sources, j=circuit.targets)
    synapses.w = circuit.weights
    counter = b2.SpikeMonitor(group, record=False)
    network = b2.Network(group, synapses, counter)
    network.schedule = ["start", "groups", "synapses", "thresholds", "resets", "end"]
    return network, counter

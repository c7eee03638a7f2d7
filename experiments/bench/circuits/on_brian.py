"""The circuits in Brian2's C++ standalone mode, written from their equations."""

import math
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from experiments.bench.brian_setup import standalone
from experiments.bench.circuits.trial import BRUNEL, Activity, Outcome, Trial
from experiments.bench.timing import peak_megabytes

Wiring = dict[tuple[str, str], np.ndarray]
"""For each pair of "E" and "I", the sources and the targets of its synapses."""

_MEASURED = """
import os, subprocess
_, status, usage = os.wait4(subprocess.Popen("./main").pid, 0)
print(usage.ru_maxrss, file=open("peak", "w"))
raise SystemExit(os.waitstatus_to_exitcode(status))
"""
_PEAK_UNITS = 2**20 if sys.platform == "darwin" else 2**10
_TRACE = "dx/dt = -x / (20 * ms) : 1"


def run(trial: Trial, threads: int) -> Outcome:
    """Its time is the simulation loop's. Its memory is its program's plus that of its Python."""
    with standalone(threads) as (b2, folder):
        idle = peak_megabytes()
        b2.prefs.devices.cpp_standalone.run_cmd_unix = [sys.executable, "-S", "-c", _MEASURED]
        network = build(b2, trial)
        network.run(trial.milliseconds * b2.ms, namespace={})
        b2.device.build(folder, with_output=False)
        peak = peak_megabytes() + int(Path(folder, "peak").read_text()) / _PEAK_UNITS
        return Outcome(b2.device._last_run_time, peak, idle, results(b2, network))


def results(b2: ModuleType, network: Any) -> Activity:
    spikes = network["spikes"]
    weights = np.array(network["EE"].w[:100_000]) if "EE" in network else None
    return Activity(np.array(spikes.t / b2.ms), np.array(spikes.i), weights)


def build(b2: ModuleType, trial: Trial, wiring: Wiring | None = None) -> Any:
    """By default Brian2 draws its own wiring."""
    b2.defaultclock.dt = 0.1 * b2.ms
    b2.seed(trial.seed)
    if trial.name == BRUNEL:
        cells, delay, jump = _driven_cells(b2, trial), 1.5 * b2.ms, 125 / trial.inputs
        effects = {"E": ("v", jump), "I": ("v", -5 * jump)}
        others = [b2.PoissonInput(cells, "v", 1000, 20 * b2.Hz, 0.1)]
    else:
        cells, delay, others = _conductance_cells(b2, trial), 0.8 * b2.ms, []
        effects = {"E": ("g_exc", 0.4), "I": ("g_inh", 5.1)}
    groups = {"E": cells[: trial.excitatory], "I": cells[trial.excitatory :]}
    for source, (variable, weight) in effects.items():
        for target in groups:
            ends, name = (groups[source], groups[target]), source + target
            if trial.stdp and name == "EE":
                synapses = _plastic(b2, ends, variable, weight, delay)
            else:  # one constant weight, which is quicker than one for each synapse
                synapses = b2.Synapses(*ends, on_pre=f"{variable} += {weight}", delay=delay)
            if wiring:
                synapses.connect(i=wiring[source, target][0], j=wiring[source, target][1])
            elif trial.name == BRUNEL:
                count = round(len(ends[0]) * trial.inputs / trial.neurons)
                synapses.connect(i=f"k for k in sample(N_pre, size={count})")
            else:
                synapses.connect(p=trial.inputs / trial.neurons)
            if trial.stdp and name == "EE":
                synapses.w = weight
            others.append(synapses)
    return b2.Network(cells, b2.SpikeMonitor(groups["E"], name="spikes"), others)


def _cells(b2: ModuleType, trial: Trial, equations: str, reset: str, **options: Any) -> Any:
    if trial.stdp:
        equations, reset = f"{equations}\n{_TRACE}", f"{reset}\nx += 1"
    return b2.NeuronGroup(trial.neurons, equations, reset=reset, name="cells", **options)


def _driven_cells(b2: ModuleType, trial: Trial) -> Any:
    equation = "dv/dt = -v / (20 * ms) : 1 (unless refractory)"
    options = {"threshold": "v >= 20", "refractory": 2 * b2.ms, "method": "exact"}
    cells = _cells(b2, trial, equation, "v = 10", **options)
    cells.v = "20 * rand()"
    return cells


def _conductance_cells(b2: ModuleType, trial: Trial) -> Any:
    # At these rates a step of Euler's method is the exact decay, with 5 and 10 ms.
    exc, inh = (-math.expm1(-0.1 / time_constant) / 0.1 for time_constant in (5, 10))
    equations = f"""
    dv/dt = (-60 - v - g_exc * v + g_inh * (-80 - v) + 20) / (20 * ms) : 1 (unless refractory)
    dg_exc/dt = -g_exc * {exc} / ms : 1
    dg_inh/dt = -g_inh * {inh} / ms : 1
    """
    # Brian2 counts the step of the spike as refractory.
    options = {"threshold": "v >= -50", "refractory": 5.1 * b2.ms, "method": "euler"}
    cells = _cells(b2, trial, equations, "v = -60", **options)
    cells.v = "-60 + 10 * rand()"
    return cells


def _plastic(b2: ModuleType, ends: tuple[Any, Any], variable: str, first: float, delay: Any) -> Any:
    """Pairs the neurons' own spike times, by traces in the neurons and not in each synapse."""
    return b2.Synapses(
        *ends,
        "w : 1",
        on_pre={
            "send": f"{variable} += w",
            "depress": f"w = clip(w - {0.0105 * first} * x_post, 0, {2 * first})",
        },
        on_post=f"w = clip(w + {0.01 * first} * x_pre, 0, {2 * first})",
        delay={"send": delay},
        name="EE",
    )

"""The circuits in NEST, from its own models."""

import os
import time
from types import ModuleType
from typing import Any

import numpy as np

from experiments.bench.circuits.trial import BRUNEL, Activity, Outcome, Trial
from experiments.bench.timing import peak_megabytes


def run(trial: Trial, threads: int) -> Outcome:
    """Its time is the simulation loop's, after `Prepare` has sorted the synapses."""
    os.environ["PYNEST_QUIET"] = "1"
    import nest

    idle = peak_megabytes()
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=0.1, local_num_threads=threads, rng_seed=trial.seed + 1)
    excitatory = _build(nest, trial)
    nest.Connect(excitatory, recorder := nest.Create("spike_recorder"))
    with nest.RunManager():
        start = time.perf_counter()
        nest.Run(float(trial.milliseconds))
        seconds = time.perf_counter() - start
    peak, events = peak_megabytes(), recorder.events
    activity = Activity(np.array(events["times"]), np.array(events["senders"]) - 1)
    return Outcome(seconds, peak, idle, activity)


def _build(nest: ModuleType, trial: Trial) -> Any:
    """Returns the excitatory neurons. The `_hpc` synapses are NEST's smallest and quickest."""
    if trial.name == BRUNEL:
        cell = {"tau_m": 20.0, "t_ref": 2.0, "E_L": 0.0, "V_reset": 10.0, "V_th": 20.0}
        cells = nest.Create("iaf_psc_delta", trial.neurons, cell)
        cells.V_m = nest.random.uniform(0.0, 20.0)
        weights, delay = (125 / trial.inputs, -625 / trial.inputs), 1.5
        outside = nest.Create("poisson_generator", params={"rate": 20_000.0})
        nest.Connect(outside, cells, syn_spec={"weight": 0.1, "delay": delay})
    else:  # in nS, pF and pA, with a leak of 10 nS
        cell = {"C_m": 200.0, "g_L": 10.0, "E_L": -60.0, "V_reset": -60.0, "V_th": -50.0}
        cell |= {"t_ref": 5.0, "E_ex": 0.0, "E_in": -80.0, "I_e": 200.0}
        cell |= {"tau_syn_ex": 5.0, "tau_syn_in": 10.0}
        cells = nest.Create("iaf_cond_exp", trial.neurons, cell)
        cells.V_m = nest.random.uniform(-60.0, -50.0)
        weights, delay = (4.0, -51.0), 0.8
    groups = cells[: trial.excitatory], cells[trial.excitatory :]
    share = trial.inputs / trial.neurons
    for source, weight in zip(groups, weights, strict=True):
        for target in groups:
            synapse = {"synapse_model": "static_synapse_hpc", "weight": weight, "delay": delay}
            if trial.stdp and source is target is groups[0]:
                synapse |= {"synapse_model": "stdp_synapse_hpc", "Wmax": 2 * weight}
                synapse |= {"lambda": 0.005, "alpha": 1.05, "mu_plus": 0.0, "mu_minus": 0.0}
            rule = {"rule": "fixed_indegree", "indegree": round(share * len(source))}
            if trial.name != BRUNEL:  # as good as a draw for each pair, and far quicker
                rule = {"rule": "fixed_total_number", "N": round(share * len(source) * len(target))}
            nest.Connect(source, target, rule, synapse)
    return groups[0]

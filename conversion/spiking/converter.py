"""A conversion's stages: read, calibrate, fine-tune and build."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from conversion.models import AnyModel, Model
from conversion.spiking import fading, rates
from conversion.spiking.blueprint import Blueprint
from conversion.spiking.building import build
from conversion.spiking.fidelity import regret, relative_error, worst_error
from conversion.spiking.fine_tuning import affordable, fine_tune
from conversion.spiking.graph import Graph
from conversion.spiking.options import Options
from conversion.spiking.planning import centred, plan, without_biases
from conversion.spiking.policy import Policy
from conversion.spiking.reading import read
from conversion.spiking.wiring import GAP
from conversion.states import gather, spread_over

_FEWEST_TO_TUNE, _CHECKED, _PROBED = 100, 2000, 100
_EARLY_AGREEMENT = 0.995
_PRECISE = 0.004  # an error below which fine-tuning has nothing to gain
_FEW_SILENT, _MOST_SILENT = 0.25, 0.5
_HALVINGS = 7


class Converter:
    """Does the slow part of a conversion, which is the same for any scales and beta, once."""

    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(self, model: AnyModel, states: Any, options: Options) -> None:
        self._lead = 1.0 if options.readout == "first-spike" else None
        self._state = getattr(model, "state", None)
        self._state = self._state if isinstance(self._state, str) else None
        self._agent = str(getattr(model, "name", ""))
        source = Model(model, states)
        examples = gather(states, source.names)
        graph = read(source, examples)
        self.options = options = plan(graph, options)
        if options.feed == "bernoulli" and not self._state and not _are_chances(examples):
            raise ValueError("the Bernoulli feed needs states from 0 to 1; use the constant feed")
        self.some_states = [x.clone() for x in spread_over(examples, _PROBED)]

        graph = graph if options.biases else without_biases(graph)
        sharpened = options.method == "calibrated" and options.counts_spikes
        if sharpened or (options.counts_spikes and self._often_negative(graph)):
            graph = centred(graph)
        if options.neuron == "fading":
            self.blueprint = fading.calibrate(graph, examples, options)
        else:
            self.blueprint = rates.calibrate(graph, examples, options)
        if sharpened:
            self._lower_output_ceiling(spread_over(examples, _CHECKED))
        if options.fine_tune and len(examples[0]) >= _FEWEST_TO_TUNE:
            self._fine_tune(examples)
        if options.counts_spikes and not options.scales:
            self._wake_outputs()
        if options.readout == "early-exit":
            self._lead = self._clear_lead(spread_over(examples, _CHECKED))

    @property
    def scales(self) -> tuple[float, ...]:
        """Those of `options`, or else those that calibration found."""
        ceilings = self.blueprint.ceilings.values()
        if self.options.scales or self.options.method == "calibrated":
            return self.options.scales or (1.0,) * len(ceilings)
        worths = [1.0, *map(float, ceilings)]
        return tuple(GAP * worths[k] / worths[k + 1] for k in range(len(ceilings)))

    def policy(self, scales: ArrayLike | None = None, beta: float | None = None) -> Policy:
        chosen = self.scales if scales is None else tuple(np.ravel(scales).tolist())
        ceilings, worth = {}, torch.ones(())
        for (name, ceiling), scale in zip(self.blueprint.ceilings.items(), chosen, strict=True):
            worth = GAP * worth / scale if self.options.method == "report" else ceiling / scale
            ceilings[name] = worth
        options = replace(self.options, scales=chosen, beta=beta or self.options.beta)
        return self._build(replace(self.blueprint, ceilings=ceilings), options)

    def checked_policy(self) -> Policy:
        """`policy()`, which warns if the user's own scales leave most decisions to chance."""
        policy = self.policy()
        if self.options.counts_spikes and (silent := self._silent(policy)) > _MOST_SILENT:
            warnings.warn(
                f"no output spikes on {silent:.0%} of the states, so those actions are random;"
                " raise the scales or use the voltage readout",
                stacklevel=3,
            )
        return policy

    @torch.no_grad()
    def _build(self, blueprint: Blueprint, options: Options | None = None) -> Policy:
        options, graph = options or replace(self.options, scales=None, beta=1.0), blueprint.graph
        network, units = build(blueprint, options)
        about = self._lead, self._state, self._agent
        return Policy(network, options, *about, graph.inputs, graph.outputs, units)

    def _often_negative(self, graph: Graph) -> bool:
        """A negative output never spikes, at any scale."""
        return bool((graph(self.some_states).amax(dim=1) < 0).float().mean() > _FEW_SILENT)

    def _silent(self, policy: Policy) -> float:
        return float(replace(policy).decide(as_given(self.some_states)).guessed.mean())

    def _wake_outputs(self) -> None:
        """Drive every layer harder until few states leave all outputs silent."""
        start, shares = self.blueprint, {}
        for halvings in range(_HALVINGS):
            shares[halvings] = self._silent(self._build(_lowered(start, halvings)))
            if shares[halvings] <= _FEW_SILENT:
                break
        best = min(shares, key=shares.__getitem__)
        if shares[best] > _MOST_SILENT:
            raise ValueError(
                f"at any scales no output spikes on {shares[best]:.0%} of the states, so those"
                " actions would be random; use readout='voltage', biases=True or more steps"
            )
        self.blueprint = _lowered(start, best)

    def _regret(self, blueprint: Blueprint, states: Sequence[Tensor], wanted: Tensor) -> float:
        choices = self._build(blueprint).decide(as_given(states)).actions
        return regret(torch.from_numpy(choices), wanted)

    def _lower_output_ceiling(self, states: Sequence[Tensor]) -> None:
        """Only the leader counts, so outputs may saturate as long as small leads still spike."""
        start, wanted = self.blueprint, self.blueprint.graph(states)
        lowered = [
            replace(start, ceilings=start.ceilings | {"output": start.ceilings["output"] / 2**k})
            for k in range(_HALVINGS)
        ]
        self.blueprint = min(lowered, key=lambda each: self._regret(each, states, wanted))

    def _fine_tune(self, states: Sequence[Tensor]) -> None:
        """Keep the result only if, on states that it never saw, it is better at the task."""
        graph, task = self.blueprint.graph, self.options.task
        if not affordable(self.blueprint):
            return
        # The last states rather than scattered ones, since neighbours are often nearly the same.
        split = len(states[0]) - min(_CHECKED, len(states[0]) // 5)
        seen, unseen = [x[:split] for x in states], [x[split:] for x in states]
        wanted = graph(unseen)

        def faults(blueprint: Blueprint) -> dict[str, float]:
            decided = self._build(blueprint).decide(as_given(unseen))
            found = torch.from_numpy(decided.values) / self.options.steps
            first = wanted[:, : graph.layers["output"].size]
            return {
                "classification": regret(torch.from_numpy(decided.actions), first),
                "regression": relative_error(found, wanted),
                "worst": worst_error(found, wanted),
            }

        before = faults(self.blueprint)
        if self.options.readout == "voltage" and before["worst"] < _PRECISE:
            return
        tuned = fine_tune(self.blueprint, seen, graph(seen), self.options)
        after = faults(tuned)
        tasks = ("classification", "regression") if task == "auto" else (task,)
        if all(after[each] <= before[each] for each in tasks):
            self.blueprint = tuned

    def _clear_lead(self, states: Sequence[Tensor]) -> float:
        """The least lead at which stopping changes almost no decision."""
        policy = self._build(self.blueprint)
        full = policy.decide(as_given(states))
        low, high = 0.0, float(np.ptp(full.values, axis=1).max()) or 1.0
        for _ in range(10):
            policy.lead, policy.decided = (low + high) / 2, 0
            agrees = np.mean(policy.act(as_given(states)) == full.actions) >= _EARLY_AGREEMENT
            low, high = (low, policy.lead) if agrees else (policy.lead, high)
        return high


def as_given(states: Sequence[Tensor]) -> Any:
    """One tensor for each input, as a user would give them to a policy."""
    return states[0] if len(states) == 1 else tuple(states)


def _are_chances(states: Sequence[Tensor]) -> bool:
    return all(0 <= x.min() <= x.max() <= 1 for x in states)


def _lowered(blueprint: Blueprint, halvings: int) -> Blueprint:
    ceilings = {name: ceiling / 2**halvings for name, ceiling in blueprint.ceilings.items()}
    return replace(blueprint, ceilings=ceilings)

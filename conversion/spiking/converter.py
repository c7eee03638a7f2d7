"""`convert`: trace, calibrate, fine-tune and build."""

import warnings
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from conversion.breakout.evaluation import visited_states
from conversion.breakout.game import PIXELS
from conversion.models import as_floats, frozen
from conversion.spiking.building import GAP, Blueprint, build
from conversion.spiking.calibration import calibrate, spread_over
from conversion.spiking.coding import Code
from conversion.spiking.fine_tuning import fine_tune
from conversion.spiking.options import Options
from conversion.spiking.policy import Policy
from conversion.spiking.stages import Stage, activations
from conversion.spiking.tracing import trace

_PLAYED_TO_TUNE, _PLAYED_TO_CALIBRATE = 20_000, 4_000
_FEWEST_TO_TUNE, _CHECKED = 100, 2000
_EARLY_AGREEMENT = 0.995
_PRECISE_STEPS = 8  # of fading spikes, after which fine-tuning gains under half a point
_MOST_FADING_STEPS = 1000  # by then a rate has levels enough


def convert(
    model: nn.Module, states: ArrayLike | None = None, *, method: str = "calibrated", **options: Any
) -> Policy:
    """Convert a ReLU network to a spiking one. The model is left as it was.

    :param states: Typical inputs, one to a row: some thousands are best. An agent from
        `load_agent` needs none, since it can play for them.
    :param method: "calibrated" keeps the model's choices in 8 steps; "report" is the report's.
    :param options: Any field of `Options`, such as `steps`, `neuron`, `readout` or `scales`.
    """
    converter = Converter(model, states, Options.of(method, **options))
    policy = converter.policy()
    if policy.options.counts_spikes:
        spikes = replace(policy).decide(converter.some_states).values
        if (silent := np.mean(~spikes.any(axis=1))) > 0.5:
            warnings.warn(
                f"no output spikes on {silent:.0%} of the states, so those actions are random;"
                " raise the scales or use the voltage readout",
                stacklevel=2,
            )
    return policy


class Converter:
    """Does the slow part of a conversion, which is the same for any scales and beta, once."""

    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(self, model: nn.Module, states: ArrayLike | None, options: Options) -> None:
        self.options, self._lead = options, 1.0 if options.readout == "first-spike" else None
        model = frozen(model)
        self._state, self._agent = getattr(model, "state", None), str(getattr(model, "name", ""))
        if states is None and not hasattr(model, "recipe"):
            raise ValueError("give some typical inputs of the model as `states`")
        examples = torch.eye(3, PIXELS) if states is None else _as_tensor(states)
        shape, stages = trace(model, spread_over(examples, 3))
        self._check(stages, examples, options.scales)
        self.options = options = replace(options, neuron=_neuron_for(stages, options))
        precise = options.neuron == "fading" and options.steps >= _PRECISE_STEPS
        tunes = options.fine_tune and not precise
        if states is None:
            count = _PLAYED_TO_TUNE if tunes else _PLAYED_TO_CALIBRATE
            examples = _as_tensor(visited_states(model, count, seed=options.seed))
        examples = examples.reshape(-1, *shape)
        self.some_states = spread_over(examples, 100).clone()

        sharpened = options.method == "calibrated" and options.counts_spikes
        stages = _centred(stages) if sharpened else stages
        self.blueprint = Blueprint(shape, stages, calibrate(stages, examples, options))
        if sharpened:
            self._lower_output_ceiling(spread_over(examples, _CHECKED))
        if tunes and len(examples) >= _FEWEST_TO_TUNE:
            self._fine_tune(examples)
        if options.readout == "early-exit":
            self._lead = self._clear_lead(spread_over(examples, _CHECKED))

    def _check(self, stages: list[Stage], examples: Tensor, scales: Any) -> None:
        options = self.options
        spiking = sum(stage.rectified for stage in stages) + options.counts_spikes
        if scales is not None and len(scales) != spiking:
            raise ValueError(
                f"with the {options.readout} readout this network has {spiking} spiking"
                f" layer(s); give a scale for each, not {len(scales)}"
            )
        if prod(stages[-1].shape) < 2 and options.readout != "voltage":
            raise ValueError("a model with one output has no leader; use the voltage readout")
        # Grayscale states pass 1 now and then, and the report let them saturate.
        if (
            options.feed == "bernoulli"
            and not self._state
            and not 0 <= examples.min() <= examples.max() <= 1
        ):
            raise ValueError("the Bernoulli feed needs states from 0 to 1; use the constant feed")

    @property
    def scales(self) -> tuple[float, ...]:
        """Those of `options`, or else those that calibration found."""
        ceilings = [c for c in self.blueprint.ceilings if c is not None]
        if self.options.scales or self.options.method == "calibrated":
            return self.options.scales or (1.0,) * len(ceilings)
        worths = [1.0, *map(float, ceilings)]
        return tuple(GAP * worths[k] / worths[k + 1] for k in range(len(ceilings)))

    def policy(self, scales: ArrayLike | None = None, beta: float | None = None) -> Policy:
        chosen = self.scales if scales is None else tuple(np.ravel(scales).tolist())
        ceilings, worth = list(self.blueprint.ceilings), torch.ones(())
        spiking = [(k, ceiling) for k, ceiling in enumerate(ceilings) if ceiling is not None]
        for (k, ceiling), scale in zip(spiking, chosen, strict=True):
            worth = GAP * worth / scale if self.options.method == "report" else ceiling / scale
            ceilings[k] = worth
        options = replace(self.options, scales=chosen, beta=beta or self.options.beta)
        return self._build(self.blueprint._replace(ceilings=ceilings), options)

    def _build(self, blueprint: Blueprint, options: Options | None = None) -> Policy:
        options = options or replace(self.options, scales=None, beta=1.0)
        return Policy(build(blueprint, options), options, self._lead, self._state, self._agent)

    def _values(self, states: Tensor) -> Tensor:
        parts = [activations(self.blueprint.stages, part)[-1] for part in states.split(512)]
        return torch.cat(parts).flatten(1)

    def _keep_best(self, candidates: list[Blueprint], states: Tensor, values: Tensor) -> None:
        """Keep the first of the blueprints whose choices the model values most."""

        def worth(blueprint: Blueprint) -> float:
            chosen = torch.from_numpy(self._build(blueprint).act(states))[:, None]
            return float((values.gather(1, chosen) - values.amax(dim=1, keepdim=True)).sum())

        self.blueprint = max(candidates, key=worth)

    def _lower_output_ceiling(self, states: Tensor) -> None:
        """Only the leader counts, so outputs may saturate as long as small leads still spike."""
        *hidden, output = self.blueprint.ceilings
        assert output is not None
        lowered = [self.blueprint._replace(ceilings=[*hidden, output / 2**k]) for k in range(7)]
        self._keep_best(lowered, states, self._values(states))

    def _fine_tune(self, states: Tensor) -> None:
        values, rng = self._values(states), np.random.default_rng(self.options.seed)
        # The last states rather than scattered ones, since neighbours are often nearly the same.
        split = len(states) - min(_CHECKED, len(states) // 5)
        code = Code.of(self.options)
        tuned = fine_tune(self.blueprint, states[:split], values[:split], code, rng)
        self._keep_best([self.blueprint, tuned], states[split:], values[split:])

    def _clear_lead(self, states: Tensor) -> float:
        """The least lead at which stopping changes almost no decision."""
        policy = self._build(self.blueprint)
        full = policy.decide(states)
        low, high = 0.0, float(np.ptp(full.values, axis=1).max()) or 1.0
        for _ in range(10):
            policy.lead, policy.decided = (low + high) / 2, 0
            agrees = np.mean(policy.act(states) == full.actions) >= _EARLY_AGREEMENT
            low, high = (low, policy.lead) if agrees else (policy.lead, high)
        return high


def _neuron_for(stages: list[Stage], options: Options) -> str:
    """Fading spikes need a constant input, and a readout that sums them with their worths."""
    fits = (
        sum(stage.rectified for stage in stages) == 1
        and all(stage.kind != "max" for stage in stages)
        and options.feed == "constant"
        and not options.counts_spikes
    )
    if options.neuron == "fading" and not fits:
        raise ValueError(
            "fading neurons need one ReLU layer, no max pooling, the constant feed and a voltage"
            " readout; use neuron 'if'"
        )
    if options.neuron != "auto":
        return options.neuron
    return "fading" if fits and options.steps <= _MOST_FADING_STEPS else "if"


def _centred(stages: list[Stage]) -> list[Stage]:
    """What all outputs share decides nothing, and would use up their few spikes or silence them."""
    if (last := stages[-1]).kind != "linear":
        size = prod(last.shape)
        return _centred([*stages, Stage("linear", (size,), torch.eye(size), torch.zeros(size))])
    weight, bias = (x - x.mean(-1, keepdim=True) for x in (last.weight, last.bias))
    return [*stages[:-1], replace(last, weight=weight, bias=bias)]


def _as_tensor(states: ArrayLike) -> Tensor:
    values = np.require(as_floats(states), requirements=["C", "W"])
    if values.ndim < 2 or not values.size:
        raise ValueError(f"states must hold one input to a row, not have shape {values.shape}")
    if not np.isfinite([values.min(), values.max()]).all():
        raise ValueError("states hold NaN or infinity")
    return torch.from_numpy(values)

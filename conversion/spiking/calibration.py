"""Each spiking layer's ceiling, from the model's activations on example states."""

from dataclasses import replace
from math import prod

import numpy as np
import torch
from torch import Tensor

from conversion.spiking.coding import Code
from conversion.spiking.options import Options
from conversion.spiking.stages import Stage, activations

_ACTIVATIONS = 4_000_000  # of the widest layer, over all the states that are used
_PERCENTILE = 99.9
_SHARES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)  # of a neuron's peak, tried as its ceiling
_FADING_SHARES = (0.7, 1.0, 1.25, 1.6, 2.0, 2.5, 3.2, 4.0)  # its finest levels are its lowest
_FEW = 20


def spread_over(states: Tensor, count: int) -> Tensor:
    """At most `count` states, evenly spaced."""
    return states[:: -(-len(states) // count)]


def calibrate(stages: list[Stage], states: Tensor, options: Options) -> list[Tensor | None]:
    """The report's method has one ceiling a layer. The calibrated one has one for each neuron."""
    if not options.biases:
        stages = [replace(stage, bias=torch.zeros_like(stage.bias)) for stage in stages]
    widest = max(prod(stage.shape) for stage in stages)
    outputs = activations(stages, spread_over(states, max(200, _ACTIVATIONS // widest)))
    ceilings: list[Tensor | None] = []
    code = Code.of(options)
    for stage, output in zip(stages[:-1], outputs, strict=False):
        if not stage.rectified:
            ceilings.append(None)
        elif options.method == "report":
            ceilings.append(_percentile(output))
        else:
            ceilings.append(_least_error(output, code))
    winners = outputs[-1].flatten(1).amax(dim=1)
    return [*ceilings, _percentile(winners) if options.counts_spikes else None]


def _percentile(values: Tensor) -> Tensor:
    positive = values[values > 0].numpy()
    return torch.tensor(np.percentile(positive, _PERCENTILE) if len(positive) else 1.0).float()


def _least_error(output: Tensor, code: Code) -> Tensor:
    """The ceilings that best trade clipping against rounding. A channel's neurons share one."""
    by_unit = output.transpose(0, 1).flatten(1)
    active = (by_unit > 0).sum(dim=1)
    if not active.any():
        return torch.ones(())
    values = by_unit.topk(int(active.max()), sorted=False).values
    typical = values.amax(dim=1)[active > 0].median()
    peaks = values.amax(dim=1, keepdim=True).clamp(min=1e-6 * float(typical))
    shares, seldom = (_SHARES, 0.5) if code.fade == 1 else (_FADING_SHARES, 2.0)
    tried = [share * peaks for share in shares]
    errors = [(code.rounded(values, c) - values).square().sum(dim=1) for c in tried]
    best = torch.cat(tried, dim=1).gather(1, torch.stack(errors).argmin(dim=0)[:, None])[:, 0]
    # A neuron that was seldom seen active may well go higher than it did here.
    best = torch.where(active < _FEW, best.maximum(seldom * typical), best)
    return best.view(-1, *[1] * (output.ndim - 2))

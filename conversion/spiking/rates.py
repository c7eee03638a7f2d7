"""Calibration of firing rates: each spiking layer's ceiling, from the model's activations."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from conversion.spiking.blueprint import Blueprint, Code
from conversion.spiking.graph import Graph, Layer
from conversion.spiking.options import Options
from conversion.states import spread_over

_ACTIVATIONS = 4_000_000  # of the widest layer, over all the states that are used
_FEWEST_STATES = 32
_PERCENTILE = 99.9
_SHARES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)  # of a neuron's peak, tried as its ceiling
_HARD_RESET_SHARES = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0)  # it loses least at low rates
_FEW = 20


@torch.no_grad()
def calibrate(graph: Graph, states: Sequence[Tensor], options: Options) -> Blueprint:
    """The report's method has one ceiling a layer. The calibrated one has one for each neuron."""
    ceilings, hidden = {}, set(graph.hidden)

    def measure(layer: Layer, values: dict[str, Tensor]) -> Tensor:
        output = layer.activation(layer.drive(values))
        if layer in hidden and layer.activation.rectifies:
            report = options.method == "report"
            ceiling = _percentile(output) if report else _least_error(layer, output, options)
            if layer.activation.name == "clamp":  # a neuron that fires at every step is at its top
                ceiling = ceiling.clamp(max=layer.activation.high)
            ceilings[layer.name] = ceiling
        return output

    some = spread_over(states, max(_FEWEST_STATES, _ACTIVATIONS // graph.widest))
    outputs = graph.walk(some, measure)
    if options.counts_spikes:
        ceilings["output"] = _percentile(outputs[0].flatten(1).amax(dim=1))
    return Blueprint(graph, Code(options.steps), ceilings)


def rounded(activation: Tensor, ceiling: Tensor, options: Options) -> Tensor:
    """What the spikes of a neuron under this constant input stand for.

    The gradient passes straight through the rounding.
    """
    share, steps = (activation / ceiling).clamp(0, 1), options.steps
    if options.neuron == "nir":  # a hard reset makes each interval a whole number of steps
        count = (steps / share.detach().reciprocal().ceil()).floor()
    else:
        count = (share.detach() * steps + 0.5).floor()
    return ceiling * (share + (count / steps - share.detach()))


def _percentile(values: Tensor) -> Tensor:
    positive = values[values > 0].numpy()
    return torch.tensor(np.percentile(positive, _PERCENTILE) if len(positive) else 1.0).float()


def _least_error(layer: Layer, output: Tensor, options: Options) -> Tensor:
    """The ceilings that best trade clipping against rounding. A channel's neurons share one."""
    by_unit = layer.by_channel(output)
    active = (by_unit > 0).sum(dim=1)
    if not active.any():
        return torch.ones(())
    values = by_unit.topk(int(active.max()), sorted=False).values
    typical = values.amax(dim=1)[active > 0].median()
    peaks = values.amax(dim=1, keepdim=True).clamp(min=1e-6 * float(typical))
    shares = _HARD_RESET_SHARES if options.neuron == "nir" else _SHARES
    tried = [share * peaks for share in shares]
    errors = [(rounded(values, c, options) - values).square().sum(dim=1) for c in tried]
    best = torch.cat(tried, dim=1).gather(1, torch.stack(errors).argmin(dim=0)[:, None])[:, 0]
    # A neuron that was seldom seen active may well go higher than it did here.
    return layer.spread(torch.where(active < _FEW, best.maximum(typical / 2), best))

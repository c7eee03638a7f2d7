"""Each connection's weights: scaled by what spikes stand for, and put on a grid."""

from math import frexp, ldexp
from typing import NamedTuple

import torch
from torch import Tensor

from conversion.spiking.blueprint import Blueprint
from conversion.spiking.graph import Layer
from conversion.spiking.links import Link
from conversion.spiking.options import Options

GAP = 13.0
"""From rest to the threshold of the report's neurons, in mV."""
_EXACT = 2**23  # float32 adds whole numbers below twice this without rounding
_CLIPS = (1.0, 0.85, 0.7, 0.55, 0.4)  # of the largest weight, tried as the end of the grid


class Wiring(NamedTuple):
    gain: Tensor
    """The voltage that stands for an activation of 1, in the layer's shape."""
    links: list[Link]


def wire(blueprint: Blueprint, layer: Layer, options: Options) -> Wiring:
    if layer.pools:  # with no weights to scale, it counts in its source's spikes
        worth = _source_worth(blueprint, layer, layer.links[0])[:, :1, :1]
        return Wiring((1 / worth).expand(layer.shape), layer.links)
    worths = [_source_worth(blueprint, layer, link) for link in layer.links]
    gain = _gain(blueprint, layer, worths, options).expand(layer.shape)
    links = [link.scaled(worth, gain) for link, worth in zip(layer.links, worths, strict=True)]
    if options.bits:
        links = [_quantised(link, options.bits) for link in links]
    elif blueprint.code.fades and not blueprint.is_held(layer):
        links = _summing_exactly(blueprint, layer, links)
    return Wiring(gain, links)


def as_wired(blueprint: Blueprint, layer: Layer, options: Options) -> list[Link]:
    """The layer's links in the model's units, with the errors that their grid gives them."""
    gain, links = wire(blueprint, layer, options)
    return [link.scaled(1 / _source_worth(blueprint, layer, link), 1 / gain) for link in links]


def _source_worth(blueprint: Blueprint, layer: Layer, link: Link) -> Tensor:
    source, code = blueprint.graph.layers[link.source], blueprint.code
    arrives_in_shares = code.fades and not source.links and not blueprint.is_held(layer)
    return blueprint.worth(source) / (code.total if arrives_in_shares else 1)


def _gain(blueprint: Blueprint, layer: Layer, worths: list[Tensor], options: Options) -> Tensor:
    ceiling = blueprint.ceilings.get(layer.name)
    if ceiling is None:  # an output's voltage ends at steps x the model's output
        return torch.tensor(float(blueprint.code.steps if blueprint.code.fades else 1))
    if options.has_fixed_threshold:
        return GAP / ceiling
    if not (options.bits and layer.activation.straight and layer.links):
        return torch.ones(())
    # A threshold can be anything, so each channel's largest weight can be the grid's last.
    ones = torch.ones(layer.shape)
    scaled = [link.scaled(worth, ones) for link, worth in zip(layer.links, worths, strict=True)]
    largest = layer.spread(max(scaled, key=lambda link: link.values.numel()).peaks())
    if len(layer.shape) == 3:
        largest = largest.amax(dim=(1, 2), keepdim=True)
    # But a channel with next to no weights must not blow up its other links.
    return _levels(options.bits) / largest.clamp(min=float(largest.median()) / 4 or 1.0)


def _levels(bits: int) -> int:
    return 2 ** (bits - 1) - 1


def _quantised(link: Link, bits: int) -> Link:
    """Whole numbers of `bits` bits, times the one step that gives the least squared error."""
    levels, values = _levels(bits), link.values
    if not values.any():
        return link

    def on_grid(weights: Tensor, step: float) -> Tensor:
        return (weights / step).round().clamp(-levels, levels) * step

    some, finest = values.flatten()[:: 1 + values.numel() // 2**18], values.abs().max() / levels
    steps = [_short(clip * float(finest)) for clip in _CLIPS]
    best = min(steps, key=lambda step: float((on_grid(some, step) - some).square().sum()))
    return link.mapped(lambda weights: on_grid(weights, best))


def _short(number: float) -> float:
    """To six binary digits, so that float32 can add its multiples exactly."""
    digits, exponent = frexp(number)
    return ldexp(round(digits * 64) / 64, exponent)


def _summing_exactly(blueprint: Blueprint, layer: Layer, links: list[Link]) -> list[Link]:
    """Rounded just enough that any sum of them is exact, in whichever order a simulator adds."""
    ones = {link.source: torch.ones(blueprint.graph.layers[link.source].shape) for link in links}
    total = torch.zeros(1, *layer.shape)
    for link in links:
        total += link.mapped(torch.abs)(ones[link.source][None]).reshape(total.shape)
    largest = layer.spread(layer.by_channel(total).amax(dim=1)).clamp(min=1e-20)
    step = (largest / _EXACT).log2().ceil().exp2().expand(layer.shape)
    whole = [link.scaled(ones[link.source], 1 / step).mapped(torch.round) for link in links]
    return [link.scaled(ones[link.source], step) for link in whole]

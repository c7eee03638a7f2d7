"""Calibration of fading spikes, by following them through the graph one layer at a time.

Until its sources are precise, a layer's drive strays from its final value, by less at each step.
Spikes that are too small cannot keep up with that and never recover. Larger ones end less precise.
So each channel's spikes are sized to a few times the straying that it is seen to meet.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, log
from typing import NamedTuple

import torch
from torch import Tensor

from conversion.spiking.blueprint import Blueprint, Code
from conversion.spiking.fidelity import worst_error
from conversion.spiking.graph import Graph, Layer, side_by_side
from conversion.spiking.options import Options
from conversion.states import spread_over

MOST_STEPS = 1000
_FINEST = 2**-12  # a layer stops once a spike is this share of its peak
_LARGEST_COUNT = 2.0**100  # in max pooling, where counts grow as spikes fade
_FEW, _PRIOR = 50, 5  # observations: too few to show a peak; that the prior of straying counts as
_SURVEYED, _FOLLOWED = 2**27, 2**23  # values of one layer
_FEWEST_STATES, _MOST_STATES = 8, 512
_SEARCH_WORK = 2e8  # neuron steps over all trials
_UNEVEN = 0.9913  # keeps a peak from falling exactly on a threshold, where rounding would decide
_GOOD_ENOUGH = 2e-3  # an error below which fewer spikes matter more


class Trial(NamedTuple):
    fade: float
    headroom: float
    """A spike's size, over the root mean square of the straying."""
    margin: float = 0.5
    reach: float = 1.2
    """What all spikes together can reach at least, as a share of the channel's peak."""


_NEVER_OVERSHOOTS = Trial(0.6, 5, margin=1, reach=1.5)


@dataclass
class Train:
    """One layer's response to some states."""

    spikes: dict[int, Tensor]
    """By step, from 1. Silent steps are left out."""
    sent: Tensor


@torch.no_grad()
def calibrate(graph: Graph, states: Sequence[Tensor], options: Options) -> Blueprint:
    """The best of as many trials as the graph's size allows."""
    steps = options.steps
    peaks = _peaks(graph, spread_over(states, max(_FEWEST_STATES, _SURVEYED // graph.widest)))
    count = min(max(_FOLLOWED // graph.widest, _FEWEST_STATES), _MOST_STATES)
    work = min(count, len(states[0])) * sum(layer.size for layer in graph.hidden) * min(steps, 32)
    trials = _trials(graph.depth, steps)[: max(1, int(_SEARCH_WORK / work))]
    if options.readout == "early-exit":
        trials = [_NEVER_OVERSHOOTS]  # or an early lead would say nothing
    if any(layer.pools for layer in graph.hidden):
        slowest = _LARGEST_COUNT ** (-1 / steps)
        trials = [trial._replace(fade=max(trial.fade, slowest)) for trial in trials]
    if len(trials) == 1 or len(states[0]) < 2:
        return _fit(graph, spread_over(states, count), peaks, steps, trials[0])[0]
    # Spikes that are too small fail on rare states, so each trial is judged on other ones.
    some = spread_over(states, count)
    fitted, judged = [x[::2] for x in some], [x[1::2] for x in some]
    wanted = graph(judged)

    def fault(result: tuple[Blueprint, int]) -> tuple[float, int]:
        return max(worst_error(follow(result[0], judged), wanted), _GOOD_ENOUGH), result[1]

    return min((_fit(graph, fitted, peaks, steps, trial) for trial in trials), key=fault)[0]


def _trials(depth: int, steps: int) -> list[Trial]:
    """The likeliest first. Spare steps buy safety from rare states, and fewer spikes."""
    if depth == 1:
        return [Trial(fade, 0, reach=reach) for reach in (1.2, 0.8, 2) for fade in (1 / 3, 0.45)]
    steep = [Trial(0.42, 3), Trial(0.36, 3), Trial(0.42, 3, reach=0.85)]
    quick = [Trial(0.65, 2.5), Trial(0.58, 3), Trial(0.5, 4.5), Trial(0.5, 7)]
    safe = [Trial(0.75, 2.4, 0.5, 2), Trial(0.65, 4.5, 0.65, 2), Trial(0.58, 7, 0.65, 2)]
    if steps >= 1.2 * depth:
        return safe + quick + [Trial(0.5, 7, 0.65, 1.5)] + steep
    return quick + steep


def _peaks(graph: Graph, states: Sequence[Tensor]) -> dict[str, Tensor]:
    """The largest activation to expect in each channel."""
    seen: dict[Layer, list[Tensor]] = {layer: [] for layer in graph.hidden}

    def note(layer: Layer, values: dict[str, Tensor]) -> Tensor:
        output = layer.activation(drive := layer.drive(values))
        if layer in seen:
            sizes, spread = layer.by_channel(output).abs(), layer.by_channel(drive)
            figures = sizes.amax(1), sizes.sign().sum(1), spread.mean(1), spread.square().mean(1)
            seen[layer].append(torch.stack(figures))
        return output

    for batch in graph.batches(states):
        graph.walk(batch, note)
    peaks = {}
    for layer, batches in seen.items():
        highest, active, means, squares = torch.stack(batches).unbind(dim=1)
        peak, spread = highest.amax(0), (squares.mean(0) - means.mean(0) ** 2).clamp(min=0).sqrt()
        # A channel that was seldom seen active may well go higher than it did here.
        bent = layer.activation(layer.spread(2 * spread).expand(1, *layer.shape))
        expected = layer.by_channel(bent).abs().amax(1)
        peak = torch.where(active.sum(0) < _FEW, peak.maximum(expected), peak)
        typical = peak[peak > 0].median() if peak.any() else 1.0
        peaks[layer.name] = torch.where(peak > 0, peak, typical)
    return peaks


def _fit(
    graph: Graph, states: Sequence[Tensor], peaks: dict[str, Tensor], steps: int, trial: Trial
) -> tuple[Blueprint, int]:
    """With its number of spikes for the states."""
    fade, spikes = trial.fade, 0
    blueprint = Blueprint(graph, Code(steps, fade, trial.margin), {})

    def size_spikes(layer: Layer, drives: list[Tensor]) -> None:
        peak = peaks[layer.name]
        ceiling = trial.reach * _UNEVEN * peak / blueprint.code.total
        if len(drives) > 1:
            ceiling = ceiling.maximum(trial.headroom * _straying(layer, drives, fade))
            # Sources that these states left silent will stray on others, as they do elsewhere.
            driven = layer.by_channel(drives[-1] != drives[0]).float().mean(dim=1)
            ceiling = ceiling.maximum((ceiling / peak).median() * peak * (1 - 0.75 * driven))
        blueprint.ceilings[layer.name] = layer.spread(ceiling)
        precise = log(_FINEST / float((ceiling / peak).median()), fade)
        blueprint.stops[layer.name] = min(max(ceil(precise), 1), steps)

    def count(layer: Layer, train: Train) -> None:
        nonlocal spikes
        spikes += sum(int(each.count_nonzero()) for each in train.spikes.values())

    follow(blueprint, states, size_spikes, count)
    return blueprint, spikes


def _straying(layer: Layer, drives: list[Tensor], fade: float) -> Tensor:
    """Each channel's most, in root mean square and before any fading."""
    final = drives[-1]
    goal, most = layer.activation(final), torch.zeros(())
    for step, drive in enumerate(drives[:-1], start=1):
        errors = layer.by_channel(layer.activation(drive) - goal)
        # Where a neuron is seldom active, its drive says what to expect.
        prior = layer.by_channel(drive - final).square().mean(1)
        squares = (errors.square().sum(1) + _PRIOR * prior) / (errors.sign().abs().sum(1) + _PRIOR)
        most = most.maximum(squares.sqrt() / fade**step)
    return most


@torch.no_grad()
def follow(
    blueprint: Blueprint,
    states: Sequence[Tensor],
    before: Callable[[Layer, list[Tensor]], None] | None = None,
    after: Callable[[Layer, Train], None] | None = None,
) -> Tensor:
    """The outputs of the blueprint's network, in the model's units.

    `before` sees each hidden layer's drive step by step, and `after` sees its spikes.
    """
    hidden = set(blueprint.graph.hidden)

    def visit(layer: Layer, results: dict) -> Train | Tensor:
        if layer not in hidden:
            return layer.drive({x.source: _value(results[x.source]) for x in layer.links})
        drives = _drives(blueprint, layer, results)
        if before:
            before(layer, drives)
        train = _fire(blueprint, layer, drives)
        if after:
            after(layer, train)
        return train

    return side_by_side(blueprint.graph.walk(states, visit))


def _value(result: Train | Tensor) -> Tensor:
    return result.sent if isinstance(result, Train) else result


def _drives(blueprint: Blueprint, layer: Layer, results: dict) -> list[Tensor]:
    """The layer's voltage after each step, up to the last at which it changes."""
    code, sources = blueprint.code, {link.source: results[link.source] for link in layer.links}
    if blueprint.is_held(layer):
        return [layer.drive(sources)]
    ramp = min(code.steps, ceil(log(_FINEST / 4, code.fade)))  # an input arrives as steps fade
    trains = {name: x for name, x in sources.items() if isinstance(x, Train)}
    ends = [max(trains[name].spikes, default=1) if name in trains else ramp for name in sources]
    values = {name: torch.zeros_like(_value(x)) for name, x in sources.items()}
    drives: list[Tensor] = []
    for step in range(1, max(ends, default=1) + 1):
        gain, changed = code.fade**step, not drives
        for name, source in sources.items():
            if name not in trains:
                values[name].add_(source, alpha=gain / code.total)
            elif step in source.spikes:
                values[name].addcmul_(source.spikes[step], gain * blueprint.ceilings[name])
            changed |= name not in trains or step in source.spikes
        drives.append(layer.drive(values) if changed else drives[-1])
    return drives


def _fire(blueprint: Blueprint, layer: Layer, drives: list[Tensor]) -> Train:
    """What `SignedFadingNodes` do, in a few operations on whole tensors."""
    code, stop = blueprint.code, blueprint.stops[layer.name]
    ceiling, slack = blueprint.ceilings[layer.name], (code.margin - 0.5) * code.fade**stop
    train = Train({}, torch.zeros_like(drives[0]))
    for step in range(1, stop + 1):
        if step <= len(drives):
            goal = layer.activation(drives[step - 1])
        gain = code.fade**step
        bars = (goal - train.sent).div_(ceiling * (gain * code.margin - slack))
        spikes = bars.clamp_(-1, 1).to(torch.int8)  # cut towards zero
        if spikes.any():
            train.spikes[step] = spikes
            train.sent.addcmul_(spikes, gain * ceiling)
    return train

"""SpikingJelly's training-free conversions, each at its best settings."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

RECIPES = ("local threshold balancing", "channel-wise, half start")
_BATCH = 20


@torch.no_grad()
def convert(model: nn.Module, states: Tensor, recipe: str, percentile: float = 99.9) -> nn.Module:
    """By one of `RECIPES`, or by its default one."""
    from spikingjelly.activation_based import ann2snn

    size = _BATCH if states[0].numel() > 10_000 else len(states)
    loader = [(batch, None) for batch in states.split(size)]
    if recipe == RECIPES[0]:
        chosen = ann2snn.LocalThresholdBalancingRecipe(loader)
    else:
        best: dict[str, Any] = dict.fromkeys(
            ("channel_wise", "half_threshold", "pre_spike_maxpool"), recipe == RECIPES[1]
        )
        mode = "max" if percentile == 100 else f"{percentile}%"
        chosen = ann2snn.RateCodingRecipe(loader, mode, **best)
    return ann2snn.Converter(chosen, device="cpu").convert(copy.deepcopy(model))


@torch.no_grad()
def run(network: nn.Module, states: Tensor, steps: int) -> Tensor:
    """Its outputs at each step: (steps, states, outputs)."""
    from spikingjelly.activation_based import functional

    functional.reset_net(network)
    return torch.stack([network(states) for _ in range(steps)])


def best_choices(outputs: Tensor, wanted: Tensor) -> Tensor:
    """With the readout starting at whichever step gives most of the `wanted` choices."""
    by_start = outputs.flip(0).cumsum(dim=0).argmax(dim=2)
    return by_start[(by_start == wanted).sum(dim=1).argmax()]

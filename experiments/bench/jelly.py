"""SpikingJelly's training-free conversions, each at its best settings."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

RECIPES = ("local threshold balancing", "channel-wise, half start")
_BATCH = 20
_UPDATES = 400  # as in its own example: balancing raises a threshold a little with each batch


@torch.no_grad()
def convert(model: nn.Module, states: Tensor, recipe: str, percentile: float = 99.9) -> nn.Module:
    """By one of `RECIPES`, or by its default one."""
    from spikingjelly.activation_based import ann2snn

    large = states[0].numel() > 10_000
    loader = [(batch, None) for batch in states.split(_BATCH if large else len(states))]
    if recipe == RECIPES[0]:
        draws = torch.Generator().manual_seed(0)
        rows = torch.randint(len(states), (_UPDATES, 2 if large else 128), generator=draws)
        chosen = ann2snn.LocalThresholdBalancingRecipe([(states[k], None) for k in rows])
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

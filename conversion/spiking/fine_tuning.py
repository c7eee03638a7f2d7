"""A short training of the rounded network to make the model's choices."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from conversion.spiking.building import Blueprint
from conversion.spiking.coding import Code
from conversion.spiking.stages import Stage

_UPDATES, _BATCH, _RATE = 800, 256, 3e-3
_MULTIPLICATIONS = 1.5e11  # in all forward passes; a large model gets fewer and smaller updates
_LARGE_LAYER = 500_000


def fine_tune(
    blueprint: Blueprint, states: Tensor, values: Tensor, code: Code, rng: np.random.Generator
) -> Blueprint:
    """Adjust weights, biases and ceilings so that the network favours the highest of `values`."""
    shape, stages, ceilings = blueprint
    # A large first layer keeps its weights, so its product is needed only once.
    fixed = stages[0].kind == "linear" and stages[0].weight.numel() > _LARGE_LAYER
    if fixed:
        states = torch.cat([stages[0](part) for part in states.split(1024)])
    trained = [k for k, stage in enumerate(stages) if stage.kind in ("linear", "convolution")]
    weights = {k: torch.zeros_like(stages[k].weight) for k in trained if k > 0 or not fixed}
    biases = {k: torch.zeros_like(stages[k].bias) for k in trained}
    log_ceilings = {k: torch.zeros_like(c) for k, c in enumerate(ceilings) if c is not None}
    best_two = values.topk(min(2, values.shape[1])).values
    temperature = max(float((best_two[:, 0] - best_two[:, -1]).median()) / 4, 1e-9)

    def size_of_input(k: int) -> float:
        return temperature if (ceiling := ceilings[k]) is None else float(ceiling.median()) / 4

    rates = [(change, float(stages[k].weight.std(correction=0))) for k, change in weights.items()]
    rates += [(change, size_of_input(k) / 2) for k, change in biases.items()]
    if code.fade == 1:  # a ceiling's gradient takes the levels to be even
        rates += [(change, 5.0) for k, change in log_ceilings.items() if stages[k].rectified]
    if not rates:
        return blueprint

    def changed() -> Blueprint:
        new = [
            replace(s, bias=s.bias + biases[k]) if k in biases else s for k, s in enumerate(stages)
        ]
        new = [
            replace(s, weight=s.weight + weights[k]) if k in weights else s
            for k, s in enumerate(new)
        ]
        raised = [c if c is None else c * log_ceilings[k].exp() for k, c in enumerate(ceilings)]
        return Blueprint(shape, new, raised)

    cost = _MULTIPLICATIONS / max(1, sum(_cost(stages[k]) for k in weights))
    batch = int(np.clip(cost / _UPDATES, 32, _BATCH))
    updates = int(min(_UPDATES, max(cost / batch, 50), 50 + 40 * len(states) / batch))
    with torch.enable_grad():
        groups = [
            {"params": [change.requires_grad_()], "lr": _RATE * size} for change, size in rates
        ]
        optimiser = torch.optim.Adam(groups, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
        for chosen in torch.from_numpy(rng.integers(len(states), size=(updates, batch))):
            x, (_, now, limits) = states[chosen], changed()
            for k, (stage, ceiling) in enumerate(zip(now, limits, strict=True)):
                x = x + biases[0].view(stage.shape) if fixed and k == 0 else stage(x)
                if stage.rectified and ceiling is not None:
                    x = code.rounded(x, ceiling)
            wanted = (values[chosen] / temperature).softmax(dim=1)
            optimiser.zero_grad()
            cross_entropy(x.flatten(1) / temperature, wanted).backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        return changed()


def _cost(stage: Stage) -> int:
    return stage.weight.numel() * (
        stage.shape[1] * stage.shape[2] if stage.kind == "convolution" else 1
    )

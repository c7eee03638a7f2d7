"""How a spike train stands for an activation."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Self

import torch
from torch import Tensor

from conversion.spiking.options import Options
from simulate.neurons.fading import fading_if_step

_STEEPEST_FADE = 1 / 1.75  # nearer to a half, a constant input overtakes the spikes too soon
_SHORT, _SHORT_FADE = 4, 1 / 1.5  # so few steps fine-tune better on more even levels
_FINEST = 2**-12  # the last step's worth; calibration gains nothing from less
_TABLE = 2**14


@dataclass(frozen=True)
class Code:
    steps: int
    fade: float = 1.0
    """What a spike is worth, as a share of one a step earlier. At 1 the code is a rate."""

    @classmethod
    def of(cls, options: Options) -> Self:
        steepest = _SHORT_FADE if options.steps <= _SHORT else _STEEPEST_FADE
        fade = max(steepest, _FINEST ** (1 / options.steps))
        return cls(options.steps, fade if options.neuron == "fading" else 1.0)

    @property
    def start(self) -> float:
        """Half of the last step's threshold, as a share of the ceiling."""
        return self.fade**self.steps / 2

    @cached_property
    def total(self) -> float:
        """The worth of a spike at every step."""
        return sum(self.fade**step for step in range(1, self.steps + 1))

    def rounded(self, activation: Tensor, ceiling: Tensor) -> Tensor:
        """What the spikes of a neuron under this constant input stand for.

        The gradient passes straight through the rounding.
        """
        share = (activation / ceiling).clamp(0, 1)
        if self.fade == 1:
            level = (share.detach() * self.steps + 0.5).floor() / self.steps
        else:
            level = self._levels.take((share.detach() * _TABLE + 0.5).long())
        return ceiling * (share + (level - share.detach()))

    @cached_property
    def _levels(self) -> Tensor:
        shares, neuron = torch.linspace(0, 1, _TABLE + 1), SimpleNamespace(thresh=1, fade=self.fade)
        state, worth = (self.start, self.fade), torch.zeros_like(shares)
        for step in range(1, self.steps + 1):
            spikes, state = fading_if_step(shares, state, neuron, None)
            worth += spikes * self.fade**step
        return worth / self.total

"""Neurons that each have a Poisson input of their own, as in Brunel's network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from simulate.dynamics import Dynamics, State, Value, portable, where
from simulate.neurons.base import Number, StepNodes

MOST_ARRIVALS = 4
"""In a step, on average. Over 16 are never drawn, which then has a chance of one in a million."""
_RECIPROCALS = tuple(1 / np.arange(1, 17, dtype=np.float32))


@portable
def driven_step(current: Value, state: State, p: Any, draw: Value) -> tuple[Value, State]:
    v, wait = state
    chance = at_most = p.silence
    for reciprocal in _RECIPROCALS:  # counts the arrivals by inverting their distribution
        current = where(draw > at_most, current + p.jump, current)
        chance = chance * p.arrivals * reciprocal
        at_most = at_most + chance
    v = where(wait > p.half_step, v, (v - p.rest) * p.decay + p.rest + current)
    spikes = v >= p.thresh
    return spikes, (where(spikes, p.reset, v), where(spikes, p.refrac, wait - p.dt))


class PoissonDrivenLIFNodes(StepNodes):
    """Leaky integrate-and-fire neurons under a Poisson barrage from outside the network.

    Each step, `v` decays towards `rest`, and rises by its input and by `jump` for each spike of
    the barrage. Every neuron's barrage is its own, and takes no memory.

    Args:
        n: The number of neurons. Give it or `shape`.
        shape: The layer's shape.
        rate: Of all spikes from outside into one neuron (Hz), up to 4 a step. The default is 1,000.
        jump: What each of them adds (mV). The default is 1.
        thresh: Voltage at and above which a neuron spikes (mV). The default is 20.
        rest: Voltage that a neuron starts at and leaks towards (mV). The default is 0.
        reset: Voltage after a spike (mV). The default is 10.
        refrac: Time after a spike for which the voltage is held (ms). The default is 2.
        tc_decay: Time constant of the membrane (ms). The default is 20.
        options: Passed to `StepNodes`, such as `seed` and `traces`.
    """

    dynamics = Dynamics(
        driven_step,
        {"v": "rest", "refrac_count": None},
        (
            *("dt", "half_step", "thresh", "rest", "reset", "refrac", "decay"),
            *("jump", "arrivals", "silence"),
        ),
        noisy=True,
    )

    def __init__(
        self,
        n: int | None = None,
        shape: Sequence[int] | None = None,
        *,
        rate: Number = 1000.0,
        jump: Number = 1.0,
        thresh: Number = 20.0,
        rest: Number = 0.0,
        reset: Number = 10.0,
        refrac: Number = 2.0,
        tc_decay: Number = 20.0,
        **options: Any,
    ) -> None:
        super().__init__(n, shape, **options)
        self.register_parameters(rate=rate, jump=jump, tc_decay=tc_decay)
        self.register_parameters(thresh=thresh, rest=rest, reset=reset, refrac=refrac)
        if (self.rate < 0).any() or (self.tc_decay <= 0).any():
            raise ValueError("rate must not be negative, and tc_decay must be positive")

    def compute_decays(self, dt: float) -> None:
        super().compute_decays(float(dt))
        arrivals = self.rate * self.dt / 1000
        if (arrivals > MOST_ARRIVALS).any():
            raise ValueError(
                f"rate gives {arrivals.max():g} spikes in a step of {dt:g} ms, and the most is"
                f" {MOST_ARRIVALS}; give the network a shorter dt"
            )
        self.register_parameters(
            half_step=self.dt / 2,  # so that rounding cannot lengthen the refractory period
            decay=torch.exp(-self.dt / self.tc_decay),
            arrivals=arrivals,
            silence=torch.exp(-arrivals),
        )

"""Neurons whose synapses open conductances, as in Vogels and Abbott's network."""

from collections.abc import Sequence
from typing import Any

import torch

from simulate.dynamics import Dynamics, State, Value, portable, where
from simulate.neurons.base import Number, StepNodes


@portable
def conductance_step(current: Value, state: State, p: Any, draw: Value) -> tuple[Value, State]:
    v, g_exc, g_inh, wait, inhibition = state
    g_exc, g_inh = g_exc + current, g_inh + inhibition
    pull = (p.rest - v) + g_exc * (p.e_exc - v) + g_inh * (p.e_inh - v) + p.drive
    v = where(wait > p.half_step, v, v + p.leak * pull)
    spikes = v >= p.thresh
    v, wait = where(spikes, p.reset, v), where(spikes, p.refrac, wait - p.dt)
    g_exc, g_inh = g_exc * p.exc_decay, g_inh * p.inh_decay
    return spikes, (v, g_exc, g_inh, wait, inhibition - inhibition)


NEGATIVE_INPUT = (
    "a ConductanceLIFNodes layer got a negative input; inhibit it through a"
    " simulate.DelayedConnection with negative weights, which keeps the two conductances apart"
)


class ConductanceLIFNodes(StepNodes):
    """Leaky integrate-and-fire neurons with an excitatory and an inhibitory conductance.

    `tc_decay dv/dt = (rest - v) + g_exc (e_exc - v) + g_inh (e_inh - v) + drive`, by Euler's
    method. The conductances are in units of the leak's, and decay exponentially.

    The layer's input adds to `g_exc`, and must not be negative. BindsNET sums all inputs into one
    number, so inhibition comes apart from it: each negative weight of a `DelayedConnection` adds
    its size to `g_inh`.
    """

    dynamics = Dynamics(
        conductance_step,
        {"v": "rest", "g_exc": None, "g_inh": None, "refrac_count": None, "inhibition": None},
        (
            *("dt", "half_step", "thresh", "rest", "reset", "refrac", "drive"),
            *("e_exc", "e_inh", "leak", "exc_decay", "inh_decay"),
        ),
    )

    def __init__(
        self,
        n: int | None = None,
        shape: Sequence[int] | None = None,
        *,
        thresh: Number = -50.0,
        rest: Number = -60.0,
        reset: Number = -60.0,
        refrac: Number = 5.0,
        drive: Number = 0.0,
        e_exc: Number = 0.0,
        e_inh: Number = -80.0,
        tc_decay: Number = 20.0,
        tc_exc: Number = 5.0,
        tc_inh: Number = 10.0,
        **options: Any,
    ) -> None:
        """
        :param thresh: Voltage at and above which a neuron spikes (mV).
        :param rest: Voltage that a neuron starts at and leaks towards (mV).
        :param reset: Voltage after a spike (mV).
        :param refrac: Time after a spike for which the voltage is held (ms).
        :param drive: A constant current, as the rise in voltage that it would settle at (mV).
        :param e_exc: Reversal potential of excitatory synapses (mV).
        :param e_inh: Reversal potential of inhibitory synapses (mV).
        :param tc_decay: Time constant of the membrane (ms).
        :param tc_exc: Time constant of the excitatory conductance (ms).
        :param tc_inh: Time constant of the inhibitory conductance (ms).
        :param options: Passed to `StepNodes`.
        """
        super().__init__(n, shape, **options)
        self.register_parameters(thresh=thresh, rest=rest, reset=reset, refrac=refrac, drive=drive)
        self.register_parameters(e_exc=e_exc, e_inh=e_inh)
        self.register_parameters(tc_decay=tc_decay, tc_exc=tc_exc, tc_inh=tc_inh)
        for name in ("tc_decay", "tc_exc", "tc_inh"):
            if (getattr(self, name) <= 0).any():
                raise ValueError(f"{name} must be positive")

    def compute_decays(self, dt: float) -> None:
        super().compute_decays(float(dt))
        self.register_parameters(
            half_step=self.dt / 2,  # so that rounding cannot lengthen the refractory period
            leak=self.dt / self.tc_decay,
            exc_decay=torch.exp(-self.dt / self.tc_exc),
            inh_decay=torch.exp(-self.dt / self.tc_inh),
        )

    def forward(self, x: torch.Tensor) -> None:
        if (x < 0).any():
            raise ValueError(NEGATIVE_INPUT)
        super().forward(x)

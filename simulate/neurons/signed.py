"""Neurons that spell out a changing value in signed spikes, each worth less than the last."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simulate.dynamics import Dynamics, State, Value, bounded_exp, portable, where
from simulate.neurons.base import Number, StepNodes
from simulate.neurons.fading import checked_fade

ACTIVATIONS = ("relu", "leaky_relu", "clamp", "elu", "tanh", "silu", "gelu", "hardswish")
_HALF, _ONE, _TWO, _SIXTH = np.array([1 / 2, 1, 2, 1 / 6], np.float32)
_GELU_LINEAR, _GELU_CUBIC = np.array([1.5957691, 0.0713548], np.float32)
_NEVER = float(np.finfo(np.float32).max)


@portable
def _sigmoid(x: Value) -> Value:
    small = bounded_exp(-abs(x))
    return where(x < 0, small, 1.0) / (small + _ONE)


@portable
def _activation(v: Value, p: Any) -> Value:
    if p.relu:
        return where(v > 0, v, 0.0)
    if p.leaky_relu:
        return where(v > 0, v, v * p.slope)
    if p.clamp:
        return where(v < p.low, p.low, where(v > p.high, p.high, v))
    if p.elu:
        return where(v > 0, v, (bounded_exp(v) - _ONE) * p.slope)
    if p.tanh:
        return _sigmoid(v * _TWO) * _TWO - _ONE
    if p.silu:
        return v * _sigmoid(v)
    if p.gelu:
        return v * _sigmoid(v * (v * v * _GELU_CUBIC + _GELU_LINEAR))
    if p.hardswish:
        return where(v < -3, 0.0, where(v > 3, v, v * (v * _SIXTH + _HALF)))
    return v


@portable
def signed_fading_step(current: Value, state: State, p: Any, draw: Value) -> tuple[Value, State]:
    v, sent, gain = state
    v = p.start + current if p.held else v + gain * current
    owed = _activation(v, p) - sent
    bar = where(gain > 0, p.thresh * (gain * p.margin - p.slack), _NEVER)
    spikes = where(owed > bar, 1.0, where(owed < -bar, -1.0, 0.0))
    sent = sent + spikes * (p.thresh * gain)
    return spikes, (v, sent, where(gain > p.least, gain * p.fade, 0.0))


@portable
def _has_nothing_to_send(current: Value, state: State, p: Any) -> Value:
    return (_activation(p.start + current, p) == 0) & (state[1] == 0) & p.held


class SignedFadingNodes(StepNodes):
    """Neurons whose spikes, +1 or -1, add up to an activation of their voltage.

    At step t a spike is worth `thresh * gain`, with `gain = fade ** t`, and `sent` is the worth
    of all spikes so far. Each step, `v += gain * input`. If `activation(v)` and `sent` then differ
    by more than `margin` spikes, the neuron sends one that brings them closer. So a layer can start
    on a rough input, and correct itself as the layers before it grow more precise.
    """

    dynamics = Dynamics(
        signed_fading_step,
        {"v": "start", "sent": None, "gain": "fade"},
        (
            *("thresh", "start", "fade", "least", "margin", "slack", "held"),
            *("slope", "low", "high", *ACTIVATIONS),
        ),
        silent=_has_nothing_to_send,
    )

    def __init__(
        self,
        n: int | None = None,
        shape: Sequence[int] | None = None,
        *,
        thresh: Number = 1.0,
        start: Number = 0.0,
        fade: float = 0.6,
        steps: int = 16,
        margin: float = 0.5,
        held: bool = False,
        activation: str = "relu",
        slope: Number = 1.0,
        low: Number = 0.0,
        high: Number = 6.0,
        **options: Any,
    ) -> None:
        """
        Args:
            thresh: The worth of a spike before any fading, in the voltage's units.
            start: Voltage after a reset: the bias.
            fade: What a step counts for, as a share of the step before. From 1/3 to 1.
            steps: After that many the neurons are silent until a reset.
            margin: The difference that causes a spike, in spikes. Above 0.5 there are fewer. It
                falls to 0.5 by the last step, so that the sum is still rounded to the nearest.
            held: Whether the input is a whole value at every step, so that `v = start + input`.
            activation: "linear", or one of `ACTIVATIONS`, named as in `torch.nn.functional`.
            slope: Of "leaky_relu" below zero, or the alpha of "elu".
            low: The lower bound of "clamp".
            high: Its upper bound.
            options: Passed to `StepNodes`.
        """
        super().__init__(n, shape, **options)
        if activation not in ("linear", *ACTIVATIONS):
            raise ValueError(
                f"activation must be linear or one of {', '.join(ACTIVATIONS)}, not {activation!r}"
            )
        last = checked_fade(fade, 1 / 3) ** steps
        self.register_parameters(thresh=thresh, start=start, fade=fade, least=last / fade**0.5)
        self.register_parameters(margin=margin, slack=(margin - 0.5) * last)
        self.register_parameters(slope=slope, low=low, high=high)
        self.held = held
        for name in ACTIVATIONS:
            setattr(self, name, name == activation)

    def set_batch_size(self, batch_size: int) -> None:
        super().set_batch_size(batch_size)
        self.s = self.s.float()

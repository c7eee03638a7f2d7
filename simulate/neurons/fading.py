"""Neurons whose early spikes count for more, so that a few steps carry many levels."""

from collections.abc import Sequence
from typing import Any

from simulate.dynamics import Dynamics, State, Value, portable, where
from simulate.neurons.base import Number, StepNodes


@portable
def fading_if_step(current: Value, state: State, p: Any, draw: Value) -> tuple[Value, State]:
    v, gain = state[0] + state[1] * current, state[1]
    spikes = v >= gain * p.thresh
    return spikes, (where(spikes, v - gain * p.thresh, v), gain * p.fade)


@portable
def _sinks_for_good(current: Value, state: State, p: Any) -> Value:
    return (current <= 0) & (state[0] + state[1] * current < 0)


@portable
def fading_integrator_step(
    current: Value, state: State, p: Any, draw: Value
) -> tuple[Value, State]:
    v = state[0] + state[1] * current
    return v < v, (v, state[1] * p.fade)


def checked_fade(fade: float, least: float) -> float:
    if not least <= fade <= 1:
        raise ValueError(f"fade must be from {least:.3g} to 1, not {fade}")
    return fade


class FadingIFNodes(StepNodes):
    """`SubtractiveIFNodes` whose input and threshold are both multiplied by `fade ** step`.

    Under a constant input, the spikes are the digits of `input / thresh` in base `1 / fade`.
    """

    dynamics = Dynamics(
        fading_if_step, {"v": "start", "gain": "fade"}, ("thresh", "fade"), silent=_sinks_for_good
    )

    def __init__(
        self,
        n: int | None = None,
        shape: Sequence[int] | None = None,
        *,
        thresh: Number = 1.0,
        fade: float = 0.6,
        start: Number = 0.0,
        **options: Any,
    ) -> None:
        """
        :param thresh: The input at which a neuron spikes at every step.
        :param fade: What a step counts for, as a share of the step before. From 0.5 to 1.
        :param start: Voltage after a reset. Half of the last step's threshold rounds to nearest.
        :param options: Passed to `StepNodes`.
        """
        super().__init__(n, shape, **options)
        self.register_parameters(thresh=thresh, fade=checked_fade(fade, 0.5), start=start)


class FadingIntegratorNodes(StepNodes):
    """Neurons that add `fade ** step * input` to `v`: the readout of fading spikes."""

    dynamics = Dynamics(fading_integrator_step, {"v": "start", "gain": "fade"}, ("fade",))

    def __init__(
        self,
        n: int | None = None,
        shape: Sequence[int] | None = None,
        *,
        fade: float = 0.6,
        start: Number = 0.0,
        **options: Any,
    ) -> None:
        """
        Args:
            fade: What a step counts for, as a share of the step before. From 1/3 to 1.
            start: Voltage after a reset.
            options: Passed to `StepNodes`.
        """
        super().__init__(n, shape, **options)
        self.register_parameters(fade=checked_fade(fade, 1 / 3), start=start)

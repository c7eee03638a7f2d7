"""A network that makes one decision after another."""

from typing import Any, Self

import torch
from bindsnet.network import Network
from bindsnet.network.nodes import Input

from simulate.exchange.one_step import OneStepNetwork


class DecisionNetwork(OneStepNetwork):
    """A feed-forward network that needs no reset between one input and the next.

    A run that begins after a decision's last step starts from rest. Shorter runs go through a
    decision bit by bit. By default a spike crosses all the layers within one step.

    Args:
        steps: That a decision takes.
        options: Those of BindsNET's `Network`.
    """

    def __init__(self, steps: int = 1, **options: Any) -> None:
        super().__init__(**options)
        self.steps, self.elapsed = steps, 0

    @classmethod
    def of(cls, network: Network, steps: int) -> Self:
        """With the layers and connections of a network that is at rest."""
        ours = cls(steps, dt=network.dt, batch_size=network.batch_size, learning=network.learning)
        for name, layer in network.layers.items():
            ours.add_layer(layer, name)
        for (source, target), connection in network.connections.items():
            ours.add_connection(connection, source, target)
        return ours

    def run(
        self, inputs: dict[str, torch.Tensor], time: int, one_step: bool = True, **kwargs: Any
    ) -> None:
        steps = int(time / self.dt)
        batches = {x.shape[1] if x.ndim > 2 else 1 for x in inputs.values()}
        if self.elapsed >= self.steps or batches - {self.batch_size}:
            self._restart()
        if any(hasattr(layer, "fade") for layer in self.layers.values()):
            self._check_fading(steps, one_step)
        super().run(inputs, time, one_step, **kwargs)
        self.elapsed += steps

    def reset_state_variables(self) -> None:
        super().reset_state_variables()
        self.elapsed = 0

    def _restart(self) -> None:
        """A reset that leaves the monitors alone, and the inputs, which are the caller's."""
        for part in (*self.layers.values(), *self.connections.values()):
            if not isinstance(part, Input):
                part.reset_state_variables()
        self.elapsed = 0

    def _check_fading(self, steps: int, one_step: bool) -> None:
        if not one_step:
            raise ValueError("a fading spike loses worth if it is delayed; run with one_step=True")
        if self.elapsed + steps > self.steps:
            raise ValueError(
                f"a decision takes {self.steps} steps, and {self.elapsed + steps} would go past its"
                f" end; run each state for {self.steps} steps, or convert with other steps"
            )

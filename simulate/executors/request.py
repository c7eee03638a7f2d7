"""The arguments of one `Network.run`."""

from typing import Any, NamedTuple

import torch

INPUT, INJECTED, CLAMP, UNCLAMP = "inputs", "injects_v", "clamp", "unclamp"
SERIES = INPUT, INJECTED, CLAMP, UNCLAMP
"""The arguments that give tensors to layers, by the layers' names."""


class Request(NamedTuple):
    inputs: dict[str, torch.Tensor]
    steps: int
    one_step: bool
    options: dict[str, Any]
    """The other keyword arguments."""

    def series(self, kind: str) -> dict[str, torch.Tensor]:
        return self.inputs if kind == INPUT else self.options.get(kind, {})


def in_time(x: torch.Tensor) -> torch.Tensor:
    """An input as (time, batch, ...), by BindsNET's rule for those with fewer axes."""
    return x[None, None] if x.ndim == 1 else x[:, None] if x.ndim == 2 else x

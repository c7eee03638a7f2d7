"""How a model's inputs and outputs look from outside."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

HEADS = ("softmax", "log_softmax", "sigmoid", "tanh")


@dataclass
class Port:
    layer: str
    shape: tuple[int, ...]
    """Of one state's values, as the model takes or gives them."""
    key: str = ""
    """An input's name, or an output's if the model returns a dictionary."""
    dtype: str = ""
    """For an input that the model treats by its type: the one that it was converted for."""
    head: str = ""
    """One of `HEADS`, if the model ends in it. It is applied to the output layer's voltages."""
    axis: int = -1
    """Of a softmax."""

    def __post_init__(self) -> None:
        self.shape = tuple(self.shape)
        if self.head and self.head not in HEADS:
            raise ValueError(f"an output cannot end in {self.head!r}")

    def rows(self, values: np.ndarray) -> np.ndarray:
        """An input's values as (states, neurons), in float32."""
        size = int(np.prod(self.shape))
        given, wanted = ([n for n in shape if n != 1] for shape in (values.shape[1:], self.shape))
        fits = min(len(given), len(wanted)) < 2 or given == wanted
        no_axis = values.ndim < 2 and self.shape != ()
        if no_axis or np.prod(values.shape[1:]) != size or not fits:
            shape = ", ".join(map(str, ("n", *self.shape)))
            raise ValueError(f"states must have shape ({shape}), not {values.shape}")
        if self.dtype and values.dtype != self.dtype:
            raise ValueError(
                f"the model treats each type of input in its own way, and was converted for"
                f" {self.dtype}; give {self.dtype} states, not {values.dtype}"
            )
        return values.reshape(len(values), size).astype(np.float32, copy=False)

    def finish(self, values: Tensor) -> Tensor:
        """An output layer's values as the model gives them."""
        values = values.reshape(-1, *self.shape)
        if not self.head:
            return values
        axis = (self.axis,) if self.head.endswith("softmax") else ()
        return getattr(torch, self.head)(values, *axis)


def finish(ports: Sequence[Port], values: Tensor) -> list[Tensor]:
    """Each output, from all output layers' values side by side."""
    parts = values.split([int(np.prod(port.shape)) for port in ports], dim=1)
    return [port.finish(part) for port, part in zip(ports, parts, strict=True)]


def packed(ports: Sequence[Port], outputs: Sequence[Any]) -> Any:
    """One output alone, and several as a tuple or, if they have names, a dictionary."""
    if ports[0].key:
        return {port.key: x for port, x in zip(ports, outputs, strict=True)}
    return outputs[0] if len(ports) == 1 else tuple(outputs)

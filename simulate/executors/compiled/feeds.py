"""A run's inputs, injected voltages and clamps, laid out as programs read them."""

import numpy as np
import torch

from simulate.executors.compiled.program import Program
from simulate.executors.request import INJECTED, INPUT, Request, in_time
from simulate.graph.parts import Layer
from simulate.jit import compiled


class Feed:
    """One tensor of a request. Later requests must give one of the same type and layout.

    `array` is one sample's values, as (steps or 1, neurons).
    """

    def __init__(
        self, program: Program, request: Request, kind: str, name: str, layer: Layer
    ) -> None:
        self._kind, self._name, self._layer = kind, name, layer
        self._steps, self._batch = request.steps, program.batch
        given = request.series(kind)[name]
        self._is_steady = kind == INPUT and is_steady(given, request.steps)
        laid = self._lay_out(given)
        self._is_view = not given.is_sparse and (laid.data_ptr(), laid.dtype) == (
            given.data_ptr(),
            given.dtype,
        )
        self._port = program.port(given if self._is_view else laid)
        strides = tuple(laid.element_size() * stride for stride in laid.stride())
        self.array = program.each_sample(
            self._port.array.restrided(tuple(laid.shape), strides), axis=1
        )
        self._laid: tuple[Request | None, torch.Tensor] = None, laid[:0]

    def bind(self, request: Request) -> bool:
        given = request.series(self._kind)[self._name]
        if self._is_view:
            return self._port.bind(given)
        if self._laid[0] is not request:  # a session of one step is bound at each step
            self._laid = request, self._lay_out(given)
        return self._port.bind(self._laid[1])

    def _lay_out(self, given: torch.Tensor) -> torch.Tensor:
        """As (steps or 1, batch or 1, neurons), with each step's neurons contiguous."""
        shape, x = self._layer.shape, given.detach().to_dense()
        what = (
            f"the input to layer {self._name!r}"
            if self._kind == INPUT
            else f"{self._kind} for layer {self._name!r}"
        )
        if self._kind == INPUT:
            x = in_time(x)
        elif x.ndim > 1 and len(x) < self._steps:
            raise ValueError(f"{what} has {len(x)} time steps, and the run needs {self._steps}")
        else:
            x = x[None] if x.ndim == 1 else x
        x = x[: 1 if self._is_steady else self._steps]
        if self._kind not in (INPUT, INJECTED):
            x = _mask(x, shape)
        if (
            self._kind == INPUT
            and not self._layer.model
            and x.shape[2:].numel() == self._layer.size
        ):
            x = x.reshape(*x.shape[:2], *shape)
        try:
            x = x.reshape(len(x), *[1] * (len(shape) + 2 - x.ndim), *x.shape[1:])
            x = x.expand(len(x), x.shape[1], *shape).reshape(len(x), x.shape[1], -1)
            x.expand(-1, self._batch, -1)
        except RuntimeError:
            wanted = self._steps, self._batch, *shape
            raise ValueError(f"{what} has shape {tuple(given.shape)}; give {wanted}") from None
        return x if x.stride(2) == 1 or x.shape[2] == 1 else x.contiguous()


def _mask(chosen: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """For each step, the neurons of `s[:, chosen[step]]`."""
    if chosen.dtype is torch.bool and chosen.shape[1:] == shape:
        return chosen
    mask = torch.zeros(len(chosen), *shape, dtype=torch.bool)
    if chosen.dtype in (torch.bool, torch.uint8):
        mask[chosen.bool()] = True
    else:
        mask[torch.arange(len(mask))[:, None], chosen.flatten(1)] = True
    return mask


def is_steady(given: torch.Tensor, steps: int) -> bool:
    """Whether an input is the same at each of several steps, so that its products can be too."""
    if steps < 2 or given.ndim < 2 or given.is_sparse or not given.is_cpu or not given.numel():
        return False
    if given.stride(0) == 0:
        return True
    return given.is_contiguous() and _repeats(
        given.detach().view(len(given), -1)[:steps].view(torch.uint8).numpy()
    )


@compiled
def _repeats(steps: np.ndarray) -> bool:
    for step in range(1, len(steps)):
        differs = False
        for i in range(steps.shape[1]):
            differs |= steps[step, i] != steps[0, i]
        if differs:
            return False
    return True

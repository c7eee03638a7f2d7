"""Carries a network's variables into a program at the start of each run, and back at its end."""

from math import prod
from typing import Any

import torch

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import rows
from simulate.executors.compiled.program import BEGIN, END, Port, Program
from simulate.executors.compiled.workspace import Workspace
from simulate.graph.parts import Variable


class State:
    """Of the variables in a workspace whose step is complete.

    `kinds` gives an empty tensor like the values of each that is not float32 of its own shape, and
    `finals` an array to store in place of a variable's row.
    """

    def __init__(
        self, space: Workspace, kinds: dict[Variable, torch.Tensor], finals: dict[Variable, Array]
    ) -> None:
        self._space, self._program, self._kinds = space, space.program, kinds
        self._loads: list[tuple[Variable, Port, torch.Tensor]] = []
        self._stores: list[tuple[Variable, Port]] = []
        self._results: list[tuple[Variable, torch.Tensor]] = []
        self.in_place: list[torch.Tensor] = []
        """The network's tensors that a run writes into."""
        for variable in space.needed:
            self._program.add(BEGIN, rows.copy, space.rows[variable], self.load(variable))
        for variable in space.changed:
            self._store(variable, finals.get(variable) or space.rows[variable])

    def like(self, variable: Variable) -> torch.Tensor:
        if variable in self._kinds:
            return self._kinds[variable]
        return torch.empty(variable.shape_for(self._program.batch))

    def load(self, variable: Variable, like: torch.Tensor | None = None) -> Array:
        """The sample's own values, as they are when a run starts."""
        program = self._program
        if variable.in_place:
            return of_sample(program, program.hold(variable.value(program.batch)), variable.size)
        like = self.like(variable) if like is None else like
        if _fitted(variable.value(program.batch), like) is None:
            like = torch.empty(variable.shape_for(program.batch))
        self._loads.append((variable, port := program.port(like), like))
        return of_sample(program, port.array, variable.size)

    def _store(self, variable: Variable, row: Array) -> None:
        program = self._program
        if variable.in_place:
            self.in_place.append(values := variable.value(program.batch))
            whole = program.hold(values)
        else:
            self._stores.append((variable, port := program.port(self.like(variable))))
            whole = port.array
        target, first = (
            of_sample(program, whole, variable.size),
            self._space.turned.get(variable, 0),
        )
        program.add(
            END, rows.copy, target[: len(row) - first], row[first:], once=not variable.batched
        )
        if first:
            program.add(END, rows.copy, target[len(row) - first :], row[:first])

    def bind(self) -> bool:
        """False if a variable is no longer of a kind that the program can start from."""
        batch = self._program.batch
        for variable, port, like in self._loads:
            value = variable.value(batch)
            if not (type(value) is torch.Tensor and not value.requires_grad and port.bind(value)):
                value = _fitted(value, like)
                if value is None or not port.bind(value):
                    return False
        self._results = [(variable, port.fresh()) for variable, port in self._stores]
        for variable, port in self._space.ports.items():
            value = variable.value(batch)
            if not (torch.is_tensor(value) and port.bind(value := value.detach().clone())):
                return False
            self._results.append((variable, value))
        return True

    def hand_back(self) -> None:
        for variable, values in self._results:
            variable.home[variable.name] = values
        self._results = []


def of_sample(program: Program, whole: Array, size: int) -> Array:
    """One sample's row of a contiguous array of a whole batch, or of the one row for all."""
    return program.each_sample(whole.reshape(prod(whole.shape) // size, size))


def _fitted(value: Any, like: torch.Tensor) -> torch.Tensor | None:
    """`value` in the type and shape of `like`, or None if something would be lost."""
    if not torch.is_tensor(value) or not value.is_cpu or value.layout is not torch.strided:
        return None
    if value.requires_grad and torch.is_grad_enabled():
        return None
    if value.numel() != like.numel():
        if not like.ndim or value.numel() != like[0].numel():
            return None
        value = value.reshape(like[:1].shape).expand(like.shape)
    fitted = value.detach().reshape(like.shape).to(like.dtype).contiguous()
    # Every reader of spikes makes them float32 first.
    if like.dtype is torch.float32 or value.dtype in (torch.bool, like.dtype):
        return fitted
    return fitted if fitted.to(value.dtype).equal(value.reshape(like.shape)) else None

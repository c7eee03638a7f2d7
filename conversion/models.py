"""A user's model, as a copy that we may run."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils.data import DataLoader

from conversion.states import gather, spread_over

AnyModel = nn.Module | ExportedProgram | str | Path
_FAILURES = (RuntimeError, ValueError, TypeError, IndexError, AssertionError)
_VALUES_AT_ONCE = 2**21


def frozen(model: nn.Module) -> nn.Module:
    """A copy on the CPU, in float32 and evaluation mode."""
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"give a torch module, exported program or ONNX file, not a {type(model).__name__}"
        )
    # Pruning and weight norm keep computed weights, which torch will not copy.
    attributes = [value for module in model.modules() for value in vars(module).values()]
    computed = {
        id(x): x.detach().clone() for x in attributes if torch.is_tensor(x) and not x.is_leaf
    }
    model = copy.deepcopy(model, computed).to("cpu", torch.float32)
    with suppress(NotImplementedError):  # an exported program's mode was fixed when it was made
        model.eval()
    for values in model.parameters():
        values.requires_grad_(False)
        if not values.sum().isfinite():
            raise ValueError("the model's weights hold NaN or infinity")
    return model


def as_module(model: AnyModel) -> nn.Module:
    if isinstance(model, ExportedProgram):
        return model.module()
    if not isinstance(model, str | Path):
        return model
    if Path(model).suffix.lower() != ".onnx":
        raise ValueError(
            f"{model} is not an .onnx file. Files of torch's hold pickles, which can run any code:"
            " load one that you trust yourself, and give the module or program"
        )
    from conversion.onnx_module import OnnxModule

    return OnnxModule(Path(model).expanduser())


class Model:
    """Takes a tensor for each input and gives one for each output, whatever its own form.

    Each state's outputs are those that the model gives for that state alone.
    """

    def __init__(self, model: AnyModel, states: Any = None) -> None:
        """`states` tell whether it takes a dictionary. They are not used up."""
        self.module = frozen(as_module(model))
        self.names = getattr(self.module, "input_names", None) or _required(self.module)
        self.batch: int | None = _fixed_batch(self.module)
        """The only number of states that it takes at once, if it was exported for one."""
        example = next(iter(states), None) if isinstance(states, DataLoader) else states
        self._takes_dictionary = (
            isinstance(example, Mapping) and len(self.names) == 1 and self.names[0] not in example
        )
        if self._takes_dictionary:
            self.names = list(example)  # type: ignore[arg-type]
        self.dtypes: list[str] = []
        """For each input, its type if the model would treat another differently."""
        self.keys: list[str] = []
        self.shapes: list[tuple[int, ...]] = []
        """Of each output, for one state."""
        self._needs_floats = self._alone = False

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """One call, on inputs that `fit`."""
        if self._takes_dictionary:
            result = self.module(dict(zip(self.names, inputs, strict=True)))
        else:
            result = self.module(*inputs)
        if isinstance(result, Mapping):
            self.keys, outputs = list(map(str, result)), list(result.values())
        else:
            outputs = list(result) if isinstance(result, list | tuple) else [result]
            self.keys = [""] * len(outputs)
        if not outputs or not all(map(torch.is_tensor, outputs)):
            raise TypeError("it must return a tensor, or a tuple or dictionary of tensors")
        return outputs

    def fit(self, states: Sequence[Tensor]) -> list[Tensor]:
        """The states in a type that the module takes."""
        return [x.float() if self._needs_floats else x for x in states]

    @torch.no_grad()
    def __call__(self, states: Sequence[Tensor]) -> list[Tensor]:
        try:
            if not self.dtypes:
                self._probe(spread_over(states, 3))
            size = max(1, _VALUES_AT_ONCE // sum(x[0].numel() for x in states))
            return self._in_batches(states, self.batch or (1 if self._alone else size))
        except _FAILURES as error:
            shapes = " and ".join(str(tuple(x.shape[1:])) for x in states)
            raise ValueError(
                f"the model does not take states of shape {shapes}: {error}"
            ) from error

    def _in_batches(self, states: Sequence[Tensor], size: int) -> list[Tensor]:
        parts = []
        for batch in zip(*(x.split(size) for x in self.fit(states)), strict=True):
            count = len(batch[0])
            rows = torch.arange(self.batch or count) % count
            outputs = self.run([x[rows] for x in batch])  # a copy, which the model may change
            pairs = zip(outputs, self.shapes, strict=True)
            parts.append([x.reshape(len(rows), *shape)[:count] for x, shape in pairs])
        return [torch.cat(each) for each in zip(*parts, strict=True)]

    def _probe(self, states: list[Tensor]) -> None:
        """Find out what the module needs, and whether batches or types change what it does."""
        batch = self.batch or 1
        first = [x[[0] * batch] for x in states]
        try:
            outputs = self.run(first)
        except _FAILURES:
            self._needs_floats = True
            outputs = self.run(self.fit(first))
        self.shapes = [tuple(x.shape[1:] if x.shape[:1] == (batch,) else x.shape) for x in outputs]
        if not self.batch:
            try:
                together = self.run([x[[*range(len(x)), 0]] for x in self.fit(states)])
                self.shapes = [tuple(x.shape[1:]) for x in together]
                self._alone = not _same([x[:-1] for x in together], self._in_batches(states, 1))
            except _FAILURES:
                self._alone = True
        self.dtypes = [self._telling_type(states, k) for k in range(len(states))]

    def _telling_type(self, states: list[Tensor], index: int) -> str:
        given = self.fit(states)[index]
        whole = given.float().round().clamp(1, 255)
        results = []
        for dtype in {given.dtype, torch.uint8, torch.float32}:
            trial = [whole.to(dtype) if k == index else x for k, x in enumerate(self.fit(states))]
            with suppress(*_FAILURES):
                results.append(self.run([x[[0] * (self.batch or 1)] for x in trial]))
        tells = given.dtype != torch.bool and not all(_same(x, results[0]) for x in results)
        return str(given.dtype).removeprefix("torch.") if tells else ""


def _same(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    return all(
        torch.allclose(a.float(), b.float(), atol=1e-4 * float(b.abs().max()), equal_nan=True)
        for a, b in zip(first, second, strict=True)
    )


def _required(module: nn.Module) -> list[str]:
    """The names of the arguments that its `forward` must be given."""
    if isinstance(module, torch.jit.ScriptModule):
        arguments = module.forward.schema.arguments[1:]  # type: ignore[attr-defined]
        return [each.name for each in arguments if not each.has_default_value()]
    return [
        name
        for name, each in inspect.signature(module.forward).parameters.items()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ] or ["input"]


def _fixed_batch(module: nn.Module) -> int | None:
    if not isinstance(module, torch.fx.GraphModule):
        return getattr(module, "fixed_batch", None)
    examples = (node.meta.get("val") for node in module.graph.find_nodes(op="placeholder"))
    sizes = chain((x.shape[0] for x in examples if torch.is_tensor(x)), [None])
    return size if type(size := next(sizes)) is int else None


def model_choices(model: AnyModel, states: Any) -> np.ndarray:
    """The index of the highest value of the model's first output, for each state."""
    ours = Model(model, states)
    values = ours(gather(states, ours.names))[0]
    return values.reshape(len(values), -1).argmax(dim=1).numpy()

"""Reads one part's attributes: each is checked, and noted in the watch."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import torch

from simulate.graph.parts import Number, Unknown, Variable
from simulate.graph.watch import Watch

_EXACT = torch.float32, torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
"""The types that leave a computation with float32 in float32."""
_HOMES = "_buffers", "_parameters", "_modules"


class Attributes:
    def __init__(self, watch: Watch, owner: Any) -> None:
        self.watch = watch
        self.owner = owner

    def home(self, name: str) -> dict[str, Any]:
        """The dictionary in which the attribute is kept, or would be."""
        if hasattr(getattr(type(self.owner), name, None), "__get__"):
            raise Unknown(f"its {name} is computed by a property")
        own = vars(self.owner)
        for kind in () if name in own else _HOMES:
            if name in own.get(kind, ()):
                return own[kind]
        return own

    def get(self, name: str) -> Any:
        """The attribute, or None if there is none."""
        value = self.watch.entry(self.home(name), name)
        if value is not None:
            return value
        for kind in _HOMES:  # to any of which torch may move it, once it is set
            if kind in vars(self.owner):
                self.watch.entry(vars(self.owner)[kind], name)
        self.watch.entry(vars(self.owner), name)
        return getattr(self.owner, name, None)

    def number(self, name: str, shape: Sequence[int] = ()) -> Number:
        return number(self.watch, self.get(name), name, shape)

    def scalar(self, name: str) -> float:
        return self.watch.number(self.number(name))

    def sizes(self, name: str, dimensions: int) -> tuple[int, ...]:
        """One whole number for each dimension, such as a stride."""
        value = self.get(name)
        sizes = value if isinstance(value, Sequence) else [value] * dimensions
        if len(sizes) != dimensions or not all(isinstance(size, Integral) for size in sizes):
            raise Unknown(f"its {name} is {value!r}")
        return tuple(map(int, sizes))

    def floats(self, name: str, shape: Sequence[int] | None = None) -> torch.Tensor:
        """A dense or COO float32 tensor, of that very shape if one is given."""
        values = tensor(self.watch, self.get(name), name)
        if values.dtype is not torch.float32:
            raise Unknown(f"its {name} is {values.dtype}, not float32")
        if shape is not None and values.shape != tuple(shape):
            raise Unknown(f"its {name} has shape {tuple(values.shape)}, not {tuple(shape)}")
        return self.watch.live(values)

    def variable(self, name: str, shape: Sequence[int], **details: Any) -> Variable:
        return Variable(self.home(name), name, tuple(shape), **details)


def tensor(watch: Watch, value: Any, name: str) -> torch.Tensor:
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        raise Unknown(f"its {name} is a {type(value).__name__}, not a plain tensor")
    if value.layout not in (torch.strided, torch.sparse_coo):
        raise Unknown(f"its {name} has the layout {value.layout}")
    if value.ndim:
        watch.attribute(value, "requires_grad")
    watch.tensors.append(value)
    return value


def number(watch: Watch, value: Any, name: str, shape: Sequence[int] = ()) -> Number:
    """A number, or a tensor that broadcasts to `shape` and keeps a computation in float32."""
    if isinstance(value, Real):
        return float(value)
    tensor(watch, value, name)
    # Like a Python number, a tensor with no axes takes on the type of the other operand.
    if not (is_exact(value) or (value.dtype is torch.float64 and value.ndim == 0)):
        raise Unknown(f"its {name} is {value.dtype}, not float32")
    if value.is_sparse or not broadcasts(value.shape, shape):
        raise Unknown(f"its {name} has shape {tuple(value.shape)}, which does not fit {(*shape,)}")
    return value


def is_exact(values: torch.Tensor) -> bool:
    return values.dtype in _EXACT


def broadcasts(given: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether `given` spreads over `shape`, with no more than leading axes of 1 to spare."""
    padded = [1] * len(given) + list(shape)
    return all(size in (1, wanted) for size, wanted in zip(given[::-1], padded[::-1], strict=False))


def zeros_at_first(held: Any, shape: tuple[int, ...]) -> torch.Tensor:
    """A `Variable.mend` for state that its owner makes at its first step."""
    return torch.zeros(shape) if held is None else held

"""Notes all that was read from a network, so that a later run can tell whether it still holds.

Users edit networks between runs in every way that Python allows. Checking these notes takes a
few microseconds, where reading and planning again takes hundreds.
"""

from collections.abc import Callable, Collection
from itertools import repeat
from operator import call, is_
from typing import Any

import numpy as np
import torch
from xxhash import xxh3_64_intdigest

_REPAYS_UNROLLING = 50  # checks


class Watch:
    def __init__(self) -> None:
        self._entries: tuple[list[Any], ...] = [], [], []
        self._attributes: tuple[list[Any], ...] = [], [], []
        self._calls: tuple[list[Any], ...] = [], [], []
        self._noted: set[tuple[int, Any]] = set()
        self._contents: dict[Any, Any] = {}
        self._check: Callable[[], bool] | None = None
        self._uses = 0
        self.tensors: list[torch.Tensor] = []
        """Every tensor that was read."""

    def holds(self) -> bool:
        self._uses += 1
        if self._uses == _REPAYS_UNROLLING:
            self._check = self._unrolled()
        try:
            return self._check() if self._check else self._looped()
        except (AttributeError, RuntimeError):  # such as from `item`, of a tensor that has grown
            return False

    def _looped(self) -> bool:
        homes, keys, values = self._entries
        owners, names, attributes = self._attributes
        functions, arguments, results = self._calls
        return (
            all(map(is_, map(dict.get, homes, keys), values))
            and all(map(is_, map(getattr, owners, names, repeat(None)), attributes))
            and list(map(call, functions, arguments)) == results
        )

    def _unrolled(self) -> Callable[[], bool]:
        """`_looped` as one expression, which a loop of single steps checks in half the time."""
        scope: dict[str, Any] = {}
        terms = []
        for notes, form in [
            (self._entries, "{0}.get({1}) is {2}"),
            (self._attributes, "getattr({0}, {1}, None) is {2}"),
            (self._calls, "{0}({1}) == {2}"),
        ]:
            for note in zip(*notes, strict=True):
                names = [f"n{len(scope) + k}" for k in range(3)]
                scope.update(zip(names, note, strict=True))
                terms.append(form.format(*names))
        return eval(f"lambda: {' and '.join(terms)}", scope)

    def entry(self, home: dict[str, Any], key: str) -> Any:
        """`home.get(key)`, which must stay the very same object."""
        return self._note(self._entries, home, key, home.get(key), (id(home), key))

    def attribute(self, owner: Any, name: str) -> Any:
        """`getattr(owner, name, None)`, which must stay the very same object."""
        value = getattr(owner, name, None)
        return self._note(self._attributes, owner, name, value, (id(owner), name))

    def result(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """`function(argument)`, which must stay equal."""
        return self._note(
            self._calls, function, argument, function(argument), (id(argument), function)
        )

    def setting(self, getter: Callable[[], Any]) -> Any:
        """One of the process's, which must stay equal."""
        return self.result(call, getter)

    def members(self, collection: Collection[Any]) -> list[Any]:
        """Those of a list, or a dictionary's items, which must stay the same and in order."""
        return self.result(_items if isinstance(collection, dict) else list, collection)

    def number(self, value: Any) -> float:
        """A number, or the one value of a tensor, which must stay equal."""
        return self.result(torch.Tensor.item, value) if torch.is_tensor(value) else value

    def live(self, tensor: torch.Tensor) -> torch.Tensor:
        """A tensor whose values may change, but which must keep its memory and its layout."""
        if (id(tensor), "live") not in self._noted:
            self._noted.add((id(tensor), "live"))
            if tensor.is_sparse:
                self.result(_addresses, tensor)
            else:
                self.result(tensor.detach().is_set_to, tensor)
                self.result(torch.Tensor.data_ptr, tensor)  # `share_memory_` moves a storage
        return tensor

    def content(self, tensor: torch.Tensor) -> torch.Tensor:
        """A tensor that something is derived from, whose values must stay the same too."""
        self.identify(tensor)
        return tensor

    def identify(self, tensor: torch.Tensor) -> Any:
        """As `content`, but it returns something that is equal only for equal tensors."""
        if self.live(tensor).is_sparse:
            return tensor.shape, self.identify(tensor._indices()), self.identify(tensor._values())
        layout = tensor.dtype, tensor.shape, tensor.stride()
        if (place := (tensor.data_ptr(), *layout)) not in self._contents:
            if tensor.is_cpu:
                self._contents[place] = *layout, self.result(_checksum, tensor.numpy(force=True))
            else:
                self._contents[place] = object(), self.result(tensor.detach().clone().equal, tensor)
        return self._contents[place]

    def _note(self, notes: Any, first: Any, second: Any, value: Any, key: tuple[int, Any]) -> Any:
        if key not in self._noted:
            self._noted.add(key)
            self._check, self._uses = None, 0
            for column, item in zip(notes, (first, second, value), strict=True):
                column.append(item)
        return value


def _items(dictionary: dict[Any, Any]) -> list[Any]:
    return [*dictionary.items()]


def _addresses(sparse: torch.Tensor) -> tuple[Any, ...]:
    return sparse._indices().data_ptr(), sparse._values().data_ptr(), sparse._nnz(), sparse.shape


def _checksum(values: np.ndarray) -> int:
    return xxh3_64_intdigest(values.ravel(order="K").data)

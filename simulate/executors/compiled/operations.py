"""An operation is a function of arrays whose types and extents it declares.

    @operation(current="float32[n]", active="event[m + 1]", weights="float32[m, n]")
    def dense(at, current, active, weights): ...

Arguments that it does not declare are whole numbers, or floats if annotated so. In a declaration,

- `any` is whatever type the array has;
- a `*` after the first extent lets the rows lie apart, for `memory.row` to read;
- `members*` turns one sample's scratch array into a matrix of the whole group's, and the
  operation then runs once for the group;
- `operation` is a subroutine, for `perform` to call.

This module checks arguments against the declaration, and wraps the function in a C function
that makes the arrays again from addresses.
"""

import inspect
import re
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import cfunc, from_dtype, types

from simulate.executors.compiled.arrays import CODE, SCRATCH, Array
from simulate.jit import cached, inlined, stamp
from simulate.jit.events import EVENT
from simulate.jit.lanes import WIDE
from simulate.jit.memory import call, rows_apart, view

FAULT, GO, STOP = range(3)
"""What an operation may return: abandon the run, carry on, or end this sample's steps.
An exception in compiled code comes out as 0, and so as a fault."""
FUNCTION, LENGTH, FIRST, LAST, TOGETHER, SHARED, HEADER = range(7)
"""The words of an operation's entry in a program, which its arguments follow. `SHARED` is the
length of a stretch of entries, from this one, whose work threads may split."""

Cursor = Any
"""An operation's first argument: `sample`, `step`, how many `members` step together, and which
`part` of how many `parts` of its work this thread is to do."""
CURSOR = np.dtype(
    [(name, np.int64) for name in ("sample", "step", "members", "pitch", "part", "parts")]
)
REQUEST = np.dtype(
    {
        "names": ["start", "count", "sample", "limited", "changed", "pre", "post"],
        "formats": [np.int64] * 5 + [np.float32] * 2,
        "itemsize": 64,  # a cache line, so that threads do not share one
    },
    align=True,
)
"""Asks a rule's loop to update `count` synapses from `start` or, if that is -1, those listed.
`pre` and `post` multiply the buffers of those names. The loop says whether anything `changed`."""
_TYPES = {"event": EVENT, "request": REQUEST, "any": None}


@inlined
def share(at: Cursor, size: int) -> tuple[int, int]:
    """Where this thread's part of `size` starts and ends, on whole vectors."""
    if at.parts == 1:
        return 0, size
    each = -(-size // (at.parts * WIDE)) * WIDE
    return min(size, at.part * each), min(size, (at.part + 1) * each)


@inlined
def perform(at: Cursor, entry: int) -> int:
    """Call the operation whose entry is at this address."""
    return call(view(entry, HEADER, np.int64)[FUNCTION], at, entry + 8 * HEADER)


class _Declared(NamedTuple):
    dtype: np.dtype | None
    extents: list[tuple[str, int]]
    """A name, or "" for none, and a number to add."""
    apart: bool
    of_group: bool

    @classmethod
    def parse(cls, text: str) -> "_Declared":
        kind, _, inside = text.rstrip("]").partition("[")
        terms = re.findall(r"([a-z_]*)\*?(?: \+ )?(\d*)(?:, |$)", inside)[:-1]
        extents = [(name, int(more or 0)) for name, more in terms]
        of_group = inside.startswith("members*")
        dtype = _TYPES[kind] if kind in _TYPES else np.dtype(kind)
        return cls(dtype, extents[of_group:], "*" in inside, of_group)


class Split(Enum):
    """How threads can share one call of an operation."""

    NOT = "they cannot"
    WORK = "it does only its own part of the work, by `at.part` and `at.parts`"
    NEURONS = "it does only its `share` of a layer's neurons"
    VALUES = "it sees only its `share` of each array of extent `n`"


class Operation:
    """See the module. It is compiled at its first use with each set of `any` types.

    `function` takes a `Cursor` and the arguments, and returns nothing or a status. Threads do not
    meet between operations that split `NEURONS` or `VALUES`, so these must not read what another
    of them writes for other neurons.
    """

    def __init__(
        self, function: Callable[..., Any], split: Split = Split.NOT, /, **arrays: str
    ) -> None:
        self.name, self.split = function.__name__, split
        self._function, self._entries = function, dict[tuple[Any, ...], Any]()
        self._parameters: list[tuple[str, Any]] = []
        for name in list(inspect.signature(function).parameters)[1:]:
            text = arrays.get(name) or (
                "float" if function.__annotations__.get(name) is float else "int"
            )
            self._parameters.append((name, _Declared.parse(text) if "[" in text else text))
        declared = [kind for _, kind in self._parameters if isinstance(kind, _Declared)]
        self.together = any(kind.of_group for kind in declared)
        self._extents = list(dict.fromkeys(x for kind in declared for x, _ in kind.extents if x))

    def encode(self, arguments: tuple[Any, ...]) -> tuple[int, list[int | Array]]:
        """The C function's address and its words, in which an array stands for its address."""
        extents: dict[str, int] = {"": 0}
        words: list[int | Array] = []
        chosen = []
        for (name, kind), argument in zip(self._parameters, arguments, strict=True):
            if kind == "int":
                words.append(int(argument))
            elif kind == "float":
                words.append(int(np.float64(argument).view(np.int64)))
            elif kind == "operation" and argument.region == CODE:
                words.append(argument)
            elif _fits(kind, argument, extents):
                words += (
                    [argument, argument.strides[0]]
                    if kind.apart and not kind.of_group
                    else [argument]
                )
                chosen.append(argument.dtype)
            else:
                given = f"{argument.dtype}{list(argument.shape)}, strides {argument.strides}"
                raise ValueError(f"{self.name} cannot take {given} as {name}, where {extents}")
        if (key := tuple(chosen)) not in self._entries:
            self._entries[key] = self._compile(key)
        return self._entries[key].address, [extents[name] for name in self._extents] + words

    def _compile(self, dtypes: tuple[np.dtype, ...]) -> Any:
        lines = [f"{name} = words[{k}]" for k, name in enumerate(self._extents)]
        if self.split is Split.VALUES:
            lines.append("low, high = share(at, n)")
        scope: dict[str, Any] = {"__name__": __name__, "np": np, "GO": GO}
        arguments, word, remaining = [], len(self._extents), iter(dtypes)
        for name, kind in self._parameters:
            if kind == "float":
                arguments.append(f"np.float32(view(start + 8 * {word}, 1, np.float64)[0])")
            elif isinstance(kind, str):
                arguments.append(f"words[{word}]")
            else:
                scope[f"type_of_{name}"] = dtype = next(remaining)
                arguments.append(self._array(kind, word, f"type_of_{name}", dtype.itemsize))
                word += kind.apart and not kind.of_group
            word += 1
        returns = self._function.__annotations__.get("return") is int
        called = f"function(at, {', '.join(arguments)})"
        lines += [f"return {called}"] if returns else [called, "return GO"]
        head = ["def entry(at, start):", f"words = view(start, {word}, np.int64)"]
        scope |= {helper.__name__: helper for helper in (view, rows_apart, share)}
        scope["function"] = inlined(self._function)
        exec(compile("\n    ".join(head + lines), __file__, "exec"), scope)
        scope["entry"].__qualname__ = self.name
        signature = types.int64(from_dtype(CURSOR), types.int64)
        return cached(partial(cfunc, signature, error_model="numpy"), stamp(scope["entry"]))

    def _array(self, kind: _Declared, word: int, dtype: str, item: int) -> str:
        extents = [f"{name or 0} + {more}" for name, more in kind.extents]
        if kind.of_group:
            return f"rows_apart(words[{word}], (at.members, {extents[0]}), at.pitch, {dtype})"
        if kind.apart:
            return f"rows_apart(words[{word}], ({', '.join(extents)}), words[{word + 1}], {dtype})"
        if self.split is Split.VALUES and kind.extents == [("n", 0)]:
            return f"view(words[{word}] + {item} * low, high - low, {dtype})"
        return f"view(words[{word}], ({', '.join(extents)},), {dtype})"


def _fits(kind: _Declared, array: Array, extents: dict[str, int]) -> bool:
    if len(array.shape) != len(kind.extents) or not (
        kind.dtype is None or kind.dtype == array.dtype
    ):
        return False
    for size, (name, more) in zip(array.shape, kind.extents, strict=True):
        if extents.setdefault(name, size - more) != size - more:
            return False
    if kind.of_group:
        return array.region == SCRATCH and array.is_packed()
    return array.is_packed(first_axis=int(kind.apart))


def operation(
    split: Split = Split.NOT, /, **arrays: str
) -> Callable[[Callable[..., Any]], Operation]:
    return lambda function: Operation(function, split, **arrays)

"""A digest of a function and of all that compiling it would freeze."""

import dis
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import config

_LIBRARIES = "llvmlite", "numba", "numpy", "torch"
# Intrinsics and overloads are not reached through the functions that use them.
_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "dynamics.py"]
_BASIS = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES)) + b"%r" % config.BOUNDSCHECK)


def fingerprint(item: Any) -> str:
    digest = _BASIS.copy()
    digest.update(repr(list(_describe(item, (), set()))).encode())
    return digest.hexdigest()[:20]


@lru_cache(1024)
def names(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals and the attributes that code reads, its nested functions included."""
    loads = [(each.opname, each.argval) for each in dis.get_instructions(code)]
    read = {name for kind, name in loads if kind == "LOAD_GLOBAL"}
    attributes = {name for kind, name in loads if kind in ("LOAD_ATTR", "LOAD_METHOD")}
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            read.update(names(nested)[0])
            attributes.update(names(nested)[1])
    return tuple(sorted(read)), tuple(sorted(attributes))


def is_library(item: FunctionType | ModuleType) -> bool:
    module = item.__name__ if isinstance(item, ModuleType) else item.__module__ or ""
    return module.partition(".")[0] in _LIBRARIES


def _describe(item: Any, attributes: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    """`attributes` are those that may be read of a module."""
    item = vars(item).get("py_func", item) if hasattr(item, "__dict__") else item
    if isinstance(item, FunctionType) and not is_library(item) and item not in seen:
        seen.add(item)
        read, attributes = names(item.__code__)
        referred = [item.__globals__.get(name) for name in read]
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                referred.append(cell.cell_contents)
        yield from _describe((item.__code__, item.__defaults__, *referred), attributes, seen)
    elif isinstance(item, ModuleType) and not is_library(item) and (item, attributes) not in seen:
        seen.add((item, attributes))
        yield from _describe(tuple(map(vars(item).get, attributes)), attributes, seen)
    elif isinstance(item, CodeType):
        yield item.co_code, item.co_names
        yield from _describe(item.co_consts, attributes, seen)
    elif isinstance(item, tuple):
        yield len(item), getattr(item, "_fields", None)
        for part in item:
            yield from _describe(part, attributes, seen)
    elif isinstance(item, np.ndarray):
        yield item.dtype, item.shape, item.tobytes()
    elif isinstance(item, int | float | str | bytes | np.generic | np.dtype | None):
        yield item
    else:
        yield getattr(item, "__name__", type(item).__name__), getattr(item, "_fields", None)

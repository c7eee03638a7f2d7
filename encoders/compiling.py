"""Numba's compiler, with a cache on disk wherever one can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no folder is writable
        return njit(nogil=True, error_model="numpy")(function)

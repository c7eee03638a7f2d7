"""What all compiled code shares: decorators, raw memory, vectors, row sums and noise."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit

from simulate.jit.fingerprints import fingerprint

inlined: Callable[..., Any] = njit(forceinline=True, error_model="numpy")
"""Compiles a helper into each of its callers."""


def stamp(function: Callable[..., Any], *ingredients: Any) -> Callable[..., Any]:
    """Name `function` after all that goes into it, since Numba's cache watches only its file."""
    function.__qualname__ += f"_{fingerprint((function, *ingredients))}"
    return function


def cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply one of Numba's decorators, with a cache on disk if there is a folder to write to."""
    try:
        return decorator(cache=True)(function)
    except RuntimeError as error:
        if "cannot cache" not in str(error):
            raise
        return decorator(cache=False)(function)


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, cached on disk and free of the GIL."""
    if function is None:
        return partial(compiled, **options)
    return cached(partial(njit, nogil=True, error_model="numpy", **options), stamp(function))

"""Arrays and functions by address, and words that threads share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from simulate.jit import inlined

Emitter = tuple[Any, Callable[..., Any]]
"""What a Numba intrinsic returns: its signature and the function that writes its LLVM code."""
_WORD = ir.IntType(64)


def llvm(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(get_or_insert_function(builder.module, kind, name), values, **options)


@intrinsic
def _pointer(typing: Any, address: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), emit


@inlined
def view(address: int, shape: Any, dtype: Any) -> np.ndarray:
    """The array at `address`. Whoever gave the address keeps the memory alive."""
    return carray(_pointer(address), shape, dtype)


@inlined
def address_of(array: np.ndarray) -> Any:
    return np.int64(array.ctypes.data)


@inlined
def rows_apart(address: int, shape: tuple[int, int], pitch: int, dtype: Any) -> np.ndarray:
    """A matrix whose contiguous rows start `pitch` bytes apart."""
    first = view(address, shape[1], dtype)
    return np.lib.stride_tricks.as_strided(first, shape, (pitch, first.itemsize))


@inlined
def row(matrix: np.ndarray, index: int) -> np.ndarray:
    """A row of such a matrix, typed as contiguous so that loops over it vectorise."""
    return view(address_of(matrix[index]), matrix.shape[1], matrix.dtype)


@inlined
def as_bits(values: np.ndarray) -> np.ndarray:
    """The same contiguous memory as uint32."""
    return view(address_of(values), values.shape, np.uint32)


@intrinsic
def call(typing: Any, function: Any, record: Any, arguments: Any) -> Emitter:
    """Call the C function at address `function` with `record` and the address `arguments`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_WORD, [values[1].type, _WORD]).as_pointer()
        return builder.call(builder.inttoptr(values[0], kind), values[1:])

    return types.int64(types.int64, record, types.int64), emit


def _word_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(
        context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]]
    )


@intrinsic
def acquire(typing: Any, words: Any, index: Any) -> Emitter:
    """Read an int64 that another thread releases, and see all that it wrote before that."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_word_at(context, builder, signature, values), "acquire", 8)

    return types.int64(words, types.int64), emit


@intrinsic
def release(typing: Any, words: Any, index: Any, value: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(values[2], _word_at(context, builder, signature, values), "release", 8)
        return context.get_dummy_value()

    return types.void(words, types.int64, types.int64), emit


@intrinsic
def advance(typing: Any, words: Any, index: Any, value: Any) -> Emitter:
    """Raise a word from `value - 1` to `value`. Of the threads that try, it is true for one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, before = (
            _word_at(context, builder, signature, values),
            builder.sub(values[2], _WORD(1)),
        )
        return builder.extract_value(
            builder.cmpxchg(pointer, before, values[2], "acq_rel", "acquire"), 1
        )

    return types.boolean(words, types.int64, types.int64), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Emitter:
    """Start to bring memory into cache. An address outside any array does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.IntType(8).as_pointer())
        for_reading, second_level, data = map(ir.IntType(32), (0, 2, 1))
        llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, second_level, data)
        return context.get_dummy_value()

    return types.void(types.int64), emit

"""Vectors of float32 that live in registers. LLVM fits them to whatever the processor has.

Numba vectorises only innermost loops, which would store a running sum after every row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, register_jitable, register_model

from simulate.jit import inlined
from simulate.jit.memory import Emitter, address_of, llvm

WIDE, NARROW = 64, 16
CHECKED = bool(config.BOUNDSCHECK)
"""With Numba's bounds checks on, helpers that work by address also index their arrays."""
_INT = ir.IntType(32)


@register_jitable
def padded(count: int) -> int:
    """The least multiple of `WIDE` that holds `count`."""
    return (count + WIDE - 1) // WIDE * WIDE


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


def _repeat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _first(builder: Any, some: Any, count: int) -> Any:
    """The mask of the first `some` of `count` lanes."""
    some = _repeat(builder, builder.trunc(some, _INT), count)
    return builder.icmp_signed("<", some.type(list(range(count))), some)


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Lanes(count.literal_value)(count), emit


@intrinsic
def width(typing: Any, lanes: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.int64, lanes.count)

    return types.int64(lanes), emit


def _load(builder: Any, kind: Any, address: Any, some: Any) -> Any:
    pointer = builder.inttoptr(address, kind.as_pointer())
    if some is None:
        return builder.load(pointer, align=4)
    name, mask = f"llvm.masked.load.v{kind.count}f32.p0", _first(builder, some, kind.count)
    return llvm(builder, name, kind, pointer, _INT(4), mask, kind(None))


def _store(builder: Any, lanes: Any, address: Any, some: Any) -> None:
    pointer, count = builder.inttoptr(address, lanes.type.as_pointer()), lanes.type.count
    if some is None:
        builder.store(lanes, pointer, align=4)
    else:
        name, mask = f"llvm.masked.store.v{count}f32.p0", _first(builder, some, count)
        llvm(builder, name, ir.VoidType(), lanes, pointer, _INT(4), mask)


@intrinsic
def load(typing: Any, like: Any, address: Any, some: Any) -> Emitter:
    """As many floats as `like` has lanes or, unless `some` is None, only the first `some`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _load(builder, values[0].type, values[1], None if some is types.none else values[2])

    return like(like, types.int64, some), emit


@intrinsic
def store(typing: Any, lanes: Any, address: Any, some: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _store(builder, values[0], values[1], None if some is types.none else values[2])
        return context.get_dummy_value()

    return types.void(lanes, types.int64, some), emit


@inlined
def take(like: Any, values: np.ndarray, start: int, some: int | None) -> Any:
    """`load` from a contiguous array."""
    if CHECKED:
        values[start + (width(like) if some is None else min(some, width(like))) - 1]
    return load(like, address_of(values) + 4 * start, some)


@intrinsic
def multiply_add(typing: Any, factor: Any, lanes: Any, addend: Any) -> Emitter:
    """`factor * lanes + addend`, where `factor` is a float32 or lanes too."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = values[0] if factor == lanes else _repeat(builder, values[0], lanes.count)
        return llvm(builder, f"llvm.fmuladd.v{lanes.count}f32", left.type, left, *values[1:])

    return lanes(factor if factor == lanes else types.float32, lanes, lanes), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, start = f"llvm.vector.reduce.fadd.v{lanes.count}f32", ir.FloatType()(-0.0)
        return llvm(builder, name, start.type, start, values[0], fastmath=("reassoc",))

    return types.float32(lanes), emit


@intrinsic
def nonzero_bits(typing: Any, lanes: Any) -> Emitter:
    """An int64 with a bit set for each of 64 lanes that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        differs = builder.fcmp_unordered("!=", values[0], values[0].type(None))
        return builder.bitcast(differs, ir.IntType(64))

    return types.int64(Lanes(WIDE)), emit


@intrinsic
def _add_pieces(typing: Any, lanes: Any, address: Any, starts: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        listed = builder.inttoptr(values[2], _INT.as_pointer())
        for piece in range(lanes.count // NARROW):
            picks = ir.VectorType(_INT, NARROW)(list(range(piece * NARROW, (piece + 1) * NARROW)))
            added = builder.shuffle_vector(values[0], values[0], picks)
            start = builder.zext(builder.load(builder.gep(listed, [_INT(piece)])), values[1].type)
            at = builder.add(values[1], builder.mul(start, start.type(4)))
            _store(builder, builder.fadd(_load(builder, added.type, at, None), added), at, None)
        return context.get_dummy_value()

    return types.void(lanes, types.int64, types.int64), emit


@inlined
def add_pieces(lanes: Any, sums: np.ndarray, starts: np.ndarray) -> None:
    """Add each `NARROW` lanes in turn to `sums`, from the next of the uint32 `starts`."""
    if CHECKED:
        for piece in range(width(lanes) // NARROW):
            sums[starts[piece] + NARROW - 1]
    _add_pieces(lanes, address_of(sums), address_of(starts))


@intrinsic
def _add_turned(
    typing: Any, target: Any, by_row: Any, source: Any, by_column: Any, rows: Any, columns: Any
) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, by_row, source, by_column, rows, columns = values
        kind, word, half = ir.VectorType(ir.FloatType(), NARROW), target.type, NARROW // 2

        def line(k: int, start: Any, pitch: Any, lines: Any, length: Any) -> tuple[Any, Any]:
            some = builder.select(builder.icmp_signed("<", word(k), lines), length, word(0))
            return builder.add(start, builder.mul(pitch, word(k))), some

        block = [
            _load(builder, kind, *line(k, source, by_column, columns, rows)) for k in range(NARROW)
        ]
        zips = [
            ir.VectorType(_INT, NARROW)([first + k // 2 + k % 2 * NARROW for k in range(NARROW)])
            for first in (0, half)
        ]
        for _ in range(4):  # interleaving the two halves, four times, transposes 16 by 16
            block = [
                builder.shuffle_vector(block[k], block[k + half], picks)
                for k in range(half)
                for picks in zips
            ]
        for k, added in enumerate(block):
            place = line(k, target, by_row, rows, columns)
            _store(builder, builder.fadd(_load(builder, kind, *place), added), *place)
        return context.get_dummy_value()

    return types.void(*[types.int64] * 6), emit


@inlined
def add_transposed(target: np.ndarray, source: np.ndarray) -> None:
    """`target += source.T`, for matrices with contiguous rows. `source` may be larger."""
    rows, columns = target.shape
    if CHECKED:
        source[columns - 1, rows - 1]
    by_row, by_column = target.strides[0], source.strides[0]
    for top in range(0, rows, NARROW):
        for left in range(0, columns, NARROW):
            here = address_of(target) + top * by_row + 4 * left
            there = address_of(source) + left * by_column + 4 * top
            _add_turned(here, by_row, there, by_column, rows - top, columns - left)

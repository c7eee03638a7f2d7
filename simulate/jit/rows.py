"""Matrix products as sums of rows, which lets a sparse factor skip most of them."""

from typing import Any

import numpy as np

from simulate.jit import inlined
from simulate.jit.lanes import CHECKED, NARROW, WIDE, load, multiply_add, store, width, zeros
from simulate.jit.memory import address_of, prefetch

_STREAMS = 16  # rows read side by side: about as many as a processor can prefetch
_SHORT_ROW = 256
_TILE = 32


@inlined
def add_rows(total: np.ndarray, matrix: np.ndarray, rows: np.ndarray, amounts: np.ndarray) -> None:
    """Add `amounts[k] * matrix[rows[k]]` to `total`, in the order of `rows`.

    `total` and each row of `matrix` must be contiguous float32.
    """
    size = len(total)
    whole = size - size % WIDE
    together = _STREAMS if size > _SHORT_ROW else max(len(rows), 1)
    for first in range(0, len(rows), together):
        part = matrix, rows[first : first + together], amounts[first : first + together]
        for at in range(0, whole, WIDE):
            add_tile(zeros(WIDE), None, total, at, part)
        for at in range(whole, size, NARROW):
            add_tile(zeros(NARROW), size - at, total, at, part)


@inlined
def add_tile(like: Any, some: int | None, total: np.ndarray, start: int, part: Any) -> None:
    """`add_rows` for as many columns, from `start`, as `like` has lanes."""
    if CHECKED:
        total[start + (width(like) if some is None else min(some, width(like))) - 1]
    target = address_of(total) + 4 * start
    tile, (matrix, rows, amounts) = load(like, target, some), part
    source, pitch = address_of(matrix) + 4 * start, matrix.strides[0]
    for k in range(len(rows)):
        if CHECKED:
            matrix[rows[k], start + (width(like) if some is None else min(some, width(like))) - 1]
        tile = multiply_add(amounts[k], load(like, source + pitch * np.int64(rows[k]), some), tile)
    store(tile, target, some)


@inlined
def add_scaled(total: np.ndarray, values: np.ndarray, amount: float) -> None:
    """`total += amount * values`, quick for short arrays too."""
    if CHECKED and len(total):
        values[len(total) - 1]
    like, target, source = zeros(NARROW), address_of(total), address_of(values)
    for at in range(0, len(total), NARROW):
        some = len(total) - at
        added, before = load(like, source + 4 * at, some), load(like, target + 4 * at, some)
        store(multiply_add(amount, added, before), target + 4 * at, some)


@inlined
def pick(picked: np.ndarray, values: np.ndarray, places: np.ndarray) -> None:
    """`picked[:] = values[places]`, but a place of -1 gives zero."""
    for i in range(len(places)):
        picked[i] = values[np.uint32(places[i])] if places[i] >= 0 else np.float32(0)


@inlined
def fetch_ahead(matrix: np.ndarray, row: int, start: int, count: int) -> None:
    """Start to bring part of a row into cache. It may lie outside the matrix."""
    first = address_of(matrix) + row * matrix.strides[0] + matrix.itemsize * start
    for offset in range(0, matrix.itemsize * count, 64):
        prefetch(first + offset)


@inlined
def add_product(total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Add `left @ right` to `total`, on the calling thread. Only `left` may have strided rows."""
    rows, size = total.shape
    whole, source = size - size % _TILE, address_of(right)
    for at in range(0, size, _TILE):
        for row in range(0, rows, 4):
            if at < whole:
                _add_four(None, total[row:, at:], left[row:], source + 4 * at, right.strides[0])
            else:
                _add_four(
                    size - at, total[row:, at:], left[row:], source + 4 * at, right.strides[0]
                )


@inlined
def _add_four(
    some: int | None, total: np.ndarray, left: np.ndarray, source: int, pitch: int
) -> None:
    like, p, last = zeros(_TILE), address_of(total), len(total) - 1
    # Past the last row, that row is computed again and stored with the same value.
    i, j, k = min(1, last), min(2, last), min(3, last)
    q, r, s = p + i * total.strides[0], p + j * total.strides[0], p + k * total.strides[0]
    a, b, c, d = load(like, p, some), load(like, q, some), load(like, r, some), load(like, s, some)
    for n in range(left.shape[1]):
        lanes = load(like, source + n * pitch, some)
        a, b = multiply_add(left[0, n], lanes, a), multiply_add(left[i, n], lanes, b)
        c, d = multiply_add(left[j, n], lanes, c), multiply_add(left[k, n], lanes, d)
    store(a, p, some)
    store(b, q, some)
    store(c, r, some)
    store(d, s, some)

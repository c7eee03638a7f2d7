"""Constants as a few signed powers of two, so that a product is a few shifts and adds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple


class Term(NamedTuple):
    """`sign * 2**power`."""

    sign: int
    power: int


def terms_of(value: float, tolerance: float) -> list[Term]:
    """Each is the power of two nearest to what is left, until that is within `tolerance`."""
    terms = []
    while abs(value) > tolerance:
        terms.append(Term(1 if value > 0 else -1, math.floor(math.log2(abs(value) * 4 / 3))))
        value -= value_of(terms[-1:])
    return terms


def value_of(terms: Sequence[Term]) -> float:
    return sum(sign * 2.0**power for sign, power in terms)


def shifted(x: Any, power: int) -> Any:
    """`x * 2**power`, rounded down. `x` is an integer, an array or a circuit's signal."""
    if hasattr(x, "shift_left"):
        return x.shift_left(power)
    return x << power if power >= 0 else x >> -power


def scaled(x: Any, factor: float, tolerance: float = 0.02) -> Any:
    """About `x * factor`, where `tolerance` is a share of `factor`, which is positive."""
    first, *others = terms_of(factor, factor * tolerance)
    total = shifted(x, first.power)
    for sign, power in others:
        total = total + shifted(x, power) if sign > 0 else total - shifted(x, power)
    return total

"""What a column or array of times says: the rate, and the time of the first sample."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .vocabulary import SECONDS

_LEAST_RATE = 50
"""Hz. Times with no unit that would give less as seconds are as likely to be milliseconds."""
_USUAL_UNITS = (1.0, 1e-3, 1e-6, 1e-9)
_SLACK = 0.05
"""Seconds: the longest gap that a held value bridges, and the most that a timestamp may stray."""


class Clock(NamedTuple):
    rate: float | None
    basis: str
    """Where the rate came from or, if there is none, why not."""
    origin: float = 0.0
    """In seconds."""
    rows: np.ndarray | None = None
    """The row that stands for each sample, where some are missing."""


def is_even(times: np.ndarray, places: np.ndarray) -> bool:
    """Whether the times of these samples, which include the first and last, lie on one line."""
    return _stray(times, places) < 0.4


def read_clock(
    times: np.ndarray,
    unit: str,
    given: float | None,
    path: Path,
    places: np.ndarray | None = None,
    held: bool = False,
) -> Clock:
    """The clock of `times`.

    Args:
        unit: As the file spells it, or "".
        given: The rate that the user or the file gives, in Hz, which settles a missing unit.
        places: The samples that even `times` belong to, if not all.
        held: Whether the signal repeats each value until there is a new one.
    """
    if unit and unit.casefold() not in SECONDS:
        raise ValueError(f"{path} gives times in '{unit}'; give them in s or ms")
    units = (SECONDS[unit.casefold()],) if unit else _USUAL_UNITS
    places = np.arange(len(times)) if places is None else places
    if not is_even(times, places):
        return _uneven(times, units, given, held, path)
    # The rounding of the two end times leaves this much doubt; take the roundest rate within it.
    step, doubt = (times[-1] - times[0]) / places[-1], 2 * _stray(times, places) / places[-1] + 1e-9
    if given and not unit and step == 1:  # a count of samples, whatever it is called
        return Clock(given, "given", times[0] / given)
    seconds = next((u for u in units if given and abs(given * step * u - 1) < 0.1), units[0])
    exact = 1 / (step * seconds)
    if not (unit or given) and exact < _LEAST_RATE:
        return Clock(
            None,
            f"has times {step:.4g} apart with no unit, which is {exact:.5g} Hz in seconds and"
            f" {exact * 1e3:.5g} Hz in ms; head them as in 'time (ms)', or",
        )
    if given and math.isclose(given, exact, rel_tol=doubt):
        return Clock(given, "times", times[0] * seconds)
    rounded = (float(f"{exact:.{digits}g}") for digits in range(1, 18))
    rate = next(value for value in rounded if math.isclose(value, exact, rel_tol=doubt))
    return Clock(rate, "times", times[0] * seconds)


def _stray(times: np.ndarray, places: np.ndarray) -> float:
    """How many steps the worst of `times` lies from the line between the two ends."""
    if not times[-1] > times[0]:
        return math.inf
    step = (times[-1] - times[0]) / places[-1]
    return float(np.abs((times - times[0]) / step - places).max())


def _uneven(
    times: np.ndarray, units: tuple[float, ...], given: float | None, held: bool, path: Path
) -> Clock:
    """A logger skips rows while a value is held, and a computer stamps samples as they arrive."""
    steps = np.diff(times)
    problem = ValueError(
        f"{path} has times that are not evenly spaced{f' at {given:g} Hz' if given else ''};"
        " split it at its gaps, or remove the times and give the rate"
    )
    if not (len(steps) and times[-1] > times[0] and (steps >= 0).all()):
        raise problem
    usual = np.median(steps)
    has_gaps = usual > 0 and np.mean(np.abs(steps - usual) <= 0.01 * usual) > 0.9
    if has_gaps and not held:
        raise problem
    step = usual if has_gaps else steps.mean()
    if not given and has_gaps and len(units) == 1:
        given = float(f"{1 / (step * units[0]):.7g}")
    if not given:
        rates = " or ".join(f"{1 / (step * unit):.4g}" for unit in units[:2])
        return Clock(None, f"has times that are not evenly spaced, at about {rates} Hz;")
    seconds = next((unit for unit in units if abs(given * step * unit - 1) < 0.02), None)
    if seconds is None:
        raise problem
    places = (times - times[0]) * seconds * given
    if has_gaps and steps.max() * seconds <= _SLACK:
        rows = np.searchsorted(np.rint(places), np.arange(round(places[-1]) + 1), "right") - 1
        return Clock(given, "times, with held values in their gaps", times[0] * seconds, rows)
    if has_gaps or np.abs(places - np.arange(len(times))).max() > _SLACK * given + len(times) / 1e3:
        raise problem
    return Clock(given, "given", times[0] * seconds)

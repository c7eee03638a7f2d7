"""Trials as stretches of samples, from a trigger channel or from timed events."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from ..formats.track import Event, Input
from ..recording import Recording, Stretch

_SETTLING_SECONDS = 0.01
_MAX_CODES, _MAX_FRACTIONAL_CODES = 256, 16
_CHUNK = 2**16


def from_trigger(trigger: Input, recording: Recording) -> list[Stretch]:
    """Each spell at one level other than rest, labelled with that level or its word."""
    settling = _SETTLING_SECONDS * (trigger.rate or recording.rate)
    edges, levels = _runs(_levels(trigger, settling, recording.name))
    if trigger.times:
        edges = np.rint(np.clip(trigger.times(edges) * recording.rate, 0, recording.samples))
    # A real trigger bounces, and passes through other levels as it falls.
    settled = np.diff(edges) >= _SETTLING_SECONDS * recording.rate
    runs = zip(levels[settled], edges[:-1][settled], edges[1:][settled], strict=True)
    spells = [(level, list(group)) for level, group in groupby(runs, lambda run: run[0])]
    words = trigger.words
    return [
        Stretch(int(group[0][1]), int(group[-1][2]), words[int(level)] if words else f"{level:g}")
        for level, group in spells
        if level
    ]


def by_repetition(stretches: list[Stretch], counter: Input) -> tuple[list[Stretch], dict[int, str]]:
    """The trials, cut where `counter` changes in them, and its value for each by its start."""
    edges, values = _runs(_chunks(counter))
    names = [counter.words[int(x)] if counter.words else f"{x:g}" for x in values]
    cut, numbers = [], {}
    for start, stop, label in stretches:
        first, last = np.searchsorted(edges[:-1], [start, stop - 1], "right") - 1
        # A 0 is the counter's own rest, which need not end just where the trial begins.
        runs = [at for at in range(first, last + 1) if values[at]] or [first]
        starts = [start, *(int(edges[at]) for at in runs[1:])]
        for at, begins, ends in zip(runs, starts, [*starts[1:], stop], strict=True):
            cut.append(Stretch(begins, ends, label))
            numbers[begins] = names[at]
    return cut, numbers


def on_clock(events: list[Event], origin: float, recording: Recording) -> list[Event] | None:
    """Times on a clock that read `origin` at the first sample. None if they lie outside it."""
    moved = [Event(a - origin, None if b is None else b - origin, label) for a, b, label in events]
    end = (recording.samples + 1) / recording.rate
    fit = all(-1 / recording.rate < start and (stop or start) <= end for start, stop, _ in moved)
    return [event._replace(start=max(event.start, 0)) for event in moved] if fit else None


def from_events(events: list[Event], recording: Recording, origin: object) -> list[Stretch]:
    """Check the events that came from `origin` against the recording."""
    events = sorted(events, key=lambda event: event.start)
    rate, end = recording.rate, recording.samples / recording.rate
    following = [event.start for event in events[1:]] + [end]
    stretches = []
    for (start, stop, label), next_start in zip(events, following, strict=False):
        stop = next_start if stop is None else stop
        if not (0 <= start < end and stop <= end + 1 / rate):
            raise ValueError(
                f"{origin} has a trial from {start:g} to {stop:g} s, but {recording.name} lasts"
                f" {end:g} s; correct it, or put the unit in the heading, as in 'start (ms)'"
            )
        stretch = Stretch(round(start * rate), min(round(stop * rate), recording.samples), label)
        if stretch.stop <= stretch.start:
            raise ValueError(
                f"{origin} has a trial at {start:g} s that ends before it has a sample; correct it"
            )
        stretches.append(stretch)
    for earlier, later in pairwise(stretches):
        if later.start < earlier.stop:
            raise ValueError(
                f"{origin} has two trials that overlap at {later.start / rate:g} s; correct them in"
                " an events table, or give the trigger 'none' for no trials"
            )
    return stretches


def outside(stretches: list[Stretch], spans: list[tuple[int, int]]) -> list[Stretch]:
    """What is left of the trials without those spans of samples."""
    for first, last in spans:
        pieces = (
            piece
            for start, stop, label in stretches
            for piece in (
                Stretch(start, min(stop, first), label),
                Stretch(max(start, last), stop, label),
            )
        )
        stretches = [piece for piece in pieces if piece.start < piece.stop]
    return stretches


def _chunks(trigger: Input) -> Iterator[np.ndarray]:
    for start in range(0, trigger.samples, _CHUNK):
        yield np.ravel(trigger.source(start, min(start + _CHUNK, trigger.samples))).astype(float)


def _runs(chunks: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the runs of equal values, and each run's value."""
    starts, levels, at, last = [], [], 0, np.nan
    for chunk in chunks:
        changes = np.flatnonzero(np.diff(chunk, prepend=last))
        starts.append(changes + at)
        levels.append(chunk[changes])
        at, last = at + len(chunk), chunk[-1]
    return np.concatenate([*starts, [at]]), np.concatenate(levels)


def _levels(trigger: Input, settling: float, name: str) -> Iterator[np.ndarray]:
    """The trigger's codes or, if it is an analog input, whether it is above half its range."""
    seen, many, changes = np.empty(0), False, 0
    for chunk in _chunks(trigger):
        if not np.isfinite(chunk).all():
            raise ValueError(f"{name} has NaN or infinity in its trigger; write 0 for rest")
        changes += int(np.count_nonzero(np.diff(chunk)))
        seen = np.union1d(seen, chunk)
        if len(seen) > _MAX_CODES:
            seen, many = seen[[0, -1]], True
    chunks = _chunks(trigger)
    # A file that scales its channels, as EDF does, leaves each code a little off.
    codes = np.unique(np.rint(seen))
    if not many and len(codes) == len(seen) > 2 and np.allclose(seen, codes, atol=0.01):
        seen, chunks = codes, map(np.rint, chunks)
    # Codes are steady, and whole numbers unless rest is exactly 0. Voltages are neither.
    # Only with several samples to a spell can noise be told from a list of changes.
    steady = not 1 <= settling <= trigger.samples / 2 or changes <= trigger.samples / max(
        settling, 3
    )
    fractions = (seen % 1).any() and (0 not in seen or len(seen) > _MAX_FRACTIONAL_CODES)
    analog = not trigger.words and (many or fractions or not (steady or len(seen) <= 2))
    for chunk in chunks:
        yield (chunk > seen[[0, -1]].mean()).astype(float) if analog else chunk

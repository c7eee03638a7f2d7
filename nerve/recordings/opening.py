"""From one file to its recordings: which stream, channels, rate, units and trials."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import files, formats
from .entry import Entry
from .formats import vocabulary
from .formats.track import Input, NoRecording, Track, listing
from .formats.vocabulary import is_named, microvolts
from .labels import names, trials
from .options import NO_TRIGGER, Options
from .recording import Recording, Stretch
from .samples import Samples
from .streams import choose_streams

_KOH_RECORDED, _KOH_CONTACTS = 64, 56
_STAND_IN_RATE = 100.0
"""Hz. With it, a file that lacks its rate can still be described."""


def open_file(path: Path, options: Options, *, alone: bool, giver: str = "option") -> list[Entry]:
    """An entry for each recording in the file. Bad input becomes an entry's `problem`.

    Args:
        alone: Whether no other file is read with the same events table.
        giver: What to name as the source of `options`.
    """
    try:
        tracks = choose_streams(formats.open_tracks(path, options), options, path)
    except ValueError as problem:
        return [Entry(path, options=options, problem=problem)]
    entries = [Entry(path, track.part, options=options) for track in tracks]
    for entry, track in zip(entries, tracks, strict=True):
        try:
            _open(entry, track, giver, alone and len(tracks) == 1, len(tracks) == 1)
        except ValueError as problem:
            entry.problem = entry.problem or problem
    return entries


def _open(entry: Entry, track: Track, giver: str, alone: bool, only_part: bool) -> None:
    given = entry.options
    entry.note("named", given.label, giver)
    entry.note("named", track.label, "file")
    for fact in ("subject", "subset", "trial"):
        entry.note(fact, getattr(track, fact), "file")
    columns = _columns(entry, track, giver)
    scale, units = _scale(entry, track, columns, giver)
    source = Samples(track, columns, scale, entry.name)
    rate = _rate(entry, track, giver)
    entry.recording = recording = Recording(
        source, track.samples, len(columns), rate, entry.name, units, simulated=track.simulated
    )
    if given.channels is None and track.unnamed and (doubt := _not_signal(track, source)):
        entry.options = replace(entry.options, channels=None)
        entry.problem = None  # times would give the rate that is missing
        raise ValueError(f"{entry.name} has a {doubt}, or list the channels")
    _find_trials(entry, track, recording, giver, alone, only_part)
    entry.left_out += [x for x in (*track.inputs, *track.marks) if x != entry.options.trigger]
    entry.left_out += track.left_out
    edges = np.clip(np.array(track.invalid).reshape(-1, 2) * rate, 0, track.samples)
    recording.invalid = [(math.floor(a + 1e-6), math.ceil(b - 1e-6)) for a, b in edges if a < b]
    if recording.invalid and (recording.stretches or not entry.triggered):
        whole = [Stretch(0, track.samples, "")]
        recording.stretches = trials.outside(recording.stretches or whole, recording.invalid)
        if not recording.stretches:
            raise ValueError(f"{entry.name} marks all of its trials as invalid; leave it out")


def _not_signal(track: Track, source: Samples) -> str:
    """A channel that may be something else, and what to do if it is."""

    def called(at: int) -> str:
        return f"channel {at} ({track.names[at]})" if track.names else f"channel {at}"

    for at in source.like_times():
        cure = "head it 'time (s)' or 'index'" if track.names else "remove it"
        return f"{called(at)} that only rises, as times do; {cure}"
    for at in source.like_labels():
        return f"{called(at)} that may hold labels and not signal; give {at} as the trigger"
    return ""


def _rate(entry: Entry, track: Track, giver: str) -> float:
    stored, given = track.rate, entry.options.rate
    if (rate := given if stored is None else stored) is None:
        reason = track.rate_from or "does not say its sampling rate;"
        entry.problem = ValueError(f"{entry.name} {reason} give the rate in Hz")
        return _STAND_IN_RATE
    if not 0 < rate < math.inf:
        raise ValueError(
            f"{entry.name} cannot have a sampling rate of {rate}; give a positive one in Hz"
        )
    if given is not None and not math.isclose(given, rate, rel_tol=1e-3):
        raise ValueError(
            f"{entry.name} was sampled at {rate:g} Hz, not {given:g}, by its {track.rate_from};"
            " give no rate, or correct the file"
        )
    entry.options = replace(entry.options, rate=float(rate))
    entry.sources["rate"] = (
        giver if stored is None or track.rate_from == "given" else track.rate_from
    )
    return float(rate)


def _columns(entry: Entry, track: Track, giver: str) -> np.ndarray:
    if not track.samples or not track.channels:
        raise NoRecording(f"{entry.name} holds no samples of a signal; leave it out")
    every, chosen = range(track.channels), entry.options.channels
    entry.sources["channels"] = "file" if chosen is None else giver
    if chosen is None:
        koh = entry.path.suffix.lower() == ".rhd" and track.channels == _KOH_RECORDED
        if koh and names.koh_classes_in(f"{entry.path.absolute().parent.name} {entry.path.stem}"):
            every, entry.sources["channels"] = every[:_KOH_CONTACTS], "Koh's layout"
        trigger = _channel(track, entry.options.trigger)
        chosen = [column for column in every if column != trigger]
    found = every[chosen] if isinstance(chosen, slice) else [_channel(track, x) for x in chosen]
    wanted = [column for column in found if column is not None]
    if not wanted or len(wanted) < len(found):
        raise ValueError(
            f"{entry.name} has {track.channels} channels; choose at least one for the signal,"
            f" from 0 to {track.channels - 1}"
            + (f" or {listing(track.names)}" if track.names else "")
        )
    unused = sorted(set(range(track.channels)) - set(wanted))
    entry.left_out += [track.names[at] if track.names else str(at) for at in unused]
    entry.channel_names = [track.names[at] for at in wanted if track.names]
    stream = track.stream or None
    entry.options = replace(entry.options, channels=wanted, stream=stream)
    return np.array(wanted, int)


def _channel(track: Track, name: str | int | None) -> int | None:
    if not isinstance(name, str):
        return name if name in range(track.channels) else None
    named = (at for at, own in enumerate(track.names) if own.casefold() == name.casefold())
    return next(named, None)


def _scale(entry: Entry, track: Track, columns: np.ndarray, giver: str) -> tuple[np.ndarray, str]:
    """What each channel is multiplied by, and the units that it then has."""
    given, stored = entry.options.units, [track.units[at] for at in columns]
    if given and (size := microvolts(given)) is None:
        raise ValueError(f"units must be V, mV, uV or nV, not '{given}'")
    if given and (others := {x for x in stored if microvolts(x) not in (None, size)}):
        raise ValueError(f"{entry.name} is in {listing(others)}, not {given}; give no units")
    stated = all(map(microvolts, stored))
    units = stored if stated or not given else [given] * len(stored)
    factors, kinds = [microvolts(unit) for unit in units], list(dict.fromkeys(units))
    in_volts, gain = None not in factors, entry.options.gain or 1.0
    if in_volts:
        entry.options = replace(entry.options, units=kinds[0] if len(set(factors)) == 1 else None)
        entry.sources["units"] = "file" if stated else giver
        return np.array(factors, float) * gain, "uV"
    if any(factors):
        entry.sources["units"] = f"mixed ({listing(kind or '?' for kind in kinds)}), so as stored"
    return np.full(len(columns), gain), "1"


def _find_trials(
    entry: Entry, track: Track, recording: Recording, giver: str, alone: bool, only_part: bool
) -> None:
    chosen, table = entry.options.trigger, entry.options.events
    entry.sources["trials"] = giver if table or chosen is not None else "file"
    if table is None and chosen is None:
        table, alone = files.events_beside(entry.place)
        alone &= only_part
    if table:
        entry.options = replace(entry.options, events=(table := Path(table).expanduser()))
        entry.sources["trials"] = table.name
        if entry.options.rate:
            _read_table(entry, track, recording, table, alone)
    elif chosen is None and track.events:
        recording.stretches = trials.from_events(track.events, recording, entry.name)
        recording.repetitions = track.repetitions
    elif (name := _trigger_name(entry, track)) is not None:
        entry.options = replace(entry.options, trigger=name)
        if name in track.marks:
            recording.stretches = trials.from_events(track.marks[name](), recording, entry.name)
        elif name != NO_TRIGGER:
            column = _channel(track, name)
            trigger = track.inputs.get(str(name)) or track.channel(column or 0)
            recording.stretches = trials.from_trigger(trigger, recording)
            entry.triggered = not trigger.words
            if counter := _counter(track, str(name)):
                found = trials.by_repetition(recording.stretches, counter)
                recording.stretches, recording.repetitions = found


def _read_table(entry: Entry, track: Track, recording: Recording, table: Path, alone: bool) -> None:
    from .formats.events import events_of  # Polars, which most recordings do not need

    events, in_samples = events_of(entry.place, entry.part, table, recording.rate, alone=alone)
    if (
        track.origin
        and not in_samples
        and (moved := trials.on_clock(events, track.origin, recording))
    ):
        events = moved
        entry.sources["trials"] += f", on the clock that starts at {track.origin:g} s"
    recording.stretches = trials.from_events(events, recording, table)


def _trigger_name(entry: Entry, track: Track) -> str | int | None:
    """As the file spells it."""
    if (chosen := entry.options.trigger) is None:
        usual = [name for name in track.inputs if is_named(name, vocabulary.TRIGGER)]
        # Ninapro's `restimulus` is its `stimulus`, corrected to when the movement took place.
        usual = [name for name in usual if f"re{name}" not in usual]
        if len(usual) > 1:
            raise ValueError(f"{entry.name} has triggers {listing(usual)}; name one as the trigger")
        if track.doubtful and not usual:
            raise ValueError(
                f"{entry.name} has a column of words, '{track.doubtful[0]}', that may hold labels;"
                " name it as the trigger, or give the trigger 'none'"
            )
        return usual[0] if usual else None
    for name in (*track.inputs, *track.marks, NO_TRIGGER):
        if name.casefold() == str(chosen).casefold():
            return name
    if (column := _channel(track, chosen)) is None:
        raise ValueError(
            f"{entry.name} has no trigger {chosen!r}; give a channel from 0 to {track.channels - 1}"
            f" or one of its other inputs: {listing([*track.inputs, *track.marks])}"
        )
    return column


def _counter(track: Track, trigger: str) -> Input | None:
    """The input that numbers the repetitions: for corrected labels, the corrected one."""
    counters = [name for name in track.inputs if is_named(name, vocabulary.REPETITION)]
    counters.sort(key=lambda name: (name == "rerepetition") != (trigger == "restimulus"))
    return next((track.inputs[name] for name in counters if not track.inputs[name].times), None)

"""Events tables: a row for each trial, with its start, its end and its class."""

import re
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from . import vocabulary
from .tables import Body, Row, Table, is_number, tables_in
from .track import Event, listing
from .vocabulary import SECONDS, is_named, split_unit

_COLUMNS = {
    "start": r"(start|onset|begin)([ _]?time)?|t[ _]?start",
    "stop": r"(stop|end|offset)([ _]?time)?|t[ _]?(stop|end)",
    "duration": r"duration",
    "label": vocabulary.LABEL,
    "file": r"file([ _]?name)?|recording",
}
_LOOSER = {"start": r"time", "label": r"event|type|name|comment|description"}
_ASIDE = rf"|#|no\.?|id|index|notes?|remarks?|{vocabulary.REPETITION}|{vocabulary.SUBJECT}"
_TIMED = ("start", "stop", "duration")
_MAX_BYTES = 2**26
_OPENING, _CLOSING = {"on", "onset", "start", "begin"}, {"off", "offset", "stop", "end"}


class Trials(NamedTuple):
    events: list[Event]
    in_samples: bool
    """Whether they were counted from the first sample, and not read off a clock."""


def lists_trials(table: Table) -> bool:
    """Whether its headings name a start, and an end or a class."""
    others = "|".join(_COLUMNS[role] for role in ("stop", "duration", "label"))
    rows = (row for row in table.head[:10] if not any(map(is_number, row.cells)))
    return any(_named(row, _COLUMNS["start"]) and _named(row, others) for row in rows)


def events_of(path: Path, part: str, table: Path, rate: float, *, alone: bool) -> Trials:
    """The trials of one recording. Unless it is `alone`, the table must name it."""
    status = table.stat()
    if status.st_size > _MAX_BYTES:
        raise ValueError(f"{table} is over 64 MiB, the limit for events; give a row for each trial")
    by_file, in_samples = _read(table, rate, (status.st_mtime_ns, status.st_size))
    if () in by_file:
        if not alone:
            raise ValueError(
                f"{table} does not say which recording each trial belongs to; add a 'file' column"
            )
        return Trials(by_file[()], in_samples)
    spellings = [f"{path.name}:{part}", part] if part else [path.name, path.stem]
    places = [_place(f"{path.absolute().parent}/{name}") for name in spellings]
    entries = {place[start:] for place in places for start in range(len(place))}
    if not (events := [event for entry in entries for event in by_file.get(entry, [])]):
        raise ValueError(f"{table} has no row for {spellings[0]} of {path.parent}; add its trials")
    return Trials(events, in_samples)


def _place(name: str) -> tuple[str, ...]:
    return PureWindowsPath(name.casefold()).parts  # takes either kind of slash


@lru_cache(maxsize=1)  # one table may serve thousands of files
def _read(path: Path, rate: float, version: object) -> tuple[dict[tuple, list[Event]], bool]:
    """The trials by the file that they belong to, which is () in a table that names none."""
    table, header = _headed(path)
    columns = _columns(table.head[header], table)
    if header + 1 == len(table.head):
        raise ValueError(f"{table} lists no trials; add a row for each, or remove the table")
    timed = [role for role in _TIMED if role in columns][:2]
    _refuse_unknown(table, header, columns)
    width = max(at for at, heading in enumerate(table.head[header].cells) if heading) + 1
    body = Body(table, header + 1, width, [columns[role][0] for role in timed])

    def seconds(role: str) -> np.ndarray:
        at, unit = columns[role]
        if unit and not vocabulary.is_time_unit(unit):
            raise ValueError(f"{table} gives times in '{unit}'; give them in s, ms or samples")
        for row in np.flatnonzero(~np.isfinite(values := body.column(at)))[:1]:
            raise ValueError(body.not_a_number(row, at))
        return values * SECONDS.get(unit or "s", 1 / rate)

    def texts(role: str) -> list[str]:
        if role not in columns:
            return [""] * len(body)
        blocks = (body.text(block, [columns[role][0]]) for block in range(len(body.blocks)))
        cells = [" ".join(cell.split()) for block in blocks for cell in block.to_series()]
        cells = ["" if cell == "n/a" else cell for cell in cells]  # as BIDS writes an empty cell
        if "" in cells:
            raise ValueError(
                f"{table}, line {body.line(cells.index(''))} has no {role}; fill it in"
            )
        return list(table.checked(cells))

    starts = seconds("start")
    stops: list = [None] * len(body)
    labels = texts("label")
    if timed[1:]:
        stops = (seconds("stop") if "stop" in timed else starts + seconds("duration")).tolist()
    else:
        _refuse_endings(table, labels)
    events: dict[tuple, list[Event]] = {}
    trials = map(Event, starts.tolist(), stops, labels)
    for file, event in zip(texts("file"), trials, strict=True):
        events.setdefault(_place(file), []).append(event)
    return events, columns["start"][1].startswith("sample")


def _refuse_endings(table: Table, labels: list[str]) -> None:
    """After "fist on" or "fist", "fist off" may end the trial. But "light off" may be a class."""
    words = {
        label: frozenset(map(str.casefold, re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[^\W_]", label)))
        for label in dict.fromkeys(labels)
    }
    opened = {each - _OPENING for each in words.values() if each and not each & _CLOSING}
    for label, each in words.items():
        if each & _CLOSING and each - _CLOSING in opened:
            raise ValueError(
                f"{table} has '{label}', which may end a trial or be a class of its own; give each"
                " trial one row, with a column 'stop'"
            )


def _headed(path: Path) -> tuple[Table, int]:
    """The table or sheet that has a row of headings, and which row of its head that is."""
    starts = f"{_COLUMNS['start']}|{_LOOSER['start']}"
    found = []
    for table in tables_in(path):
        rows = enumerate(table.head)
        headers = [at for at, row in rows if sum(map(bool, row.cells)) > 1 and _named(row, starts)]
        found += [(table, at) for at in headers[:1]]
    if not found:
        raise ValueError(
            f"{path} has no row of headings that names a start; head its columns"
            " 'start', 'stop' (in seconds) and 'label'"
        )
    if len(found) > 1:
        sheets = listing(table.sheet for table, _ in found)
        raise ValueError(f"{path} has trials on several sheets ({sheets}); keep them on one")
    return found[0]


def _named(row: Row, names: str) -> list[tuple[int, str]]:
    """The place and the unit of each heading that has one of `names`."""
    headings = enumerate(split_unit(cell.lstrip("#% ")) for cell in row.cells)
    return [(at, unit.casefold()) for at, (name, unit) in headings if is_named(name, names)]


def _columns(header: Row, table: Table) -> dict[str, tuple[int, str]]:
    columns = {}
    for role, names in _COLUMNS.items():
        found = _named(header, names) or _named(header, _LOOSER.get(role, names))
        found = [(at, unit) for at, unit in found if role in _TIMED or not unit]
        if len(found) > 1:
            raise ValueError(
                f"{table} has several columns that could be the {role}"
                f" ({listing(header.cells[at] for at, _ in found)}); rename all but one"
            )
        if found:
            columns[role] = found[0]
    return columns


def _refuse_unknown(table: Table, header: int, columns: dict[str, tuple[int, str]]) -> None:
    """Where the stop or the label is missing, a column under another heading may be it."""
    known = {at for at, _ in columns.values()} | {
        at for at, _ in _named(table.head[header], _ASIDE)
    }
    has_end = "stop" in columns or "duration" in columns
    cells = zip(table.head[header].cells, table.head[header + 1].cells, strict=False)
    for at, (heading, cell) in enumerate(cells):
        role = "stop" if is_number(cell) and not has_end else "label"
        if cell and at not in known and role not in columns:
            meant = "'stop', 'stop (ms)' or 'duration'" if role == "stop" else "'label'"
            raise ValueError(
                f"{table} has no {role} but a column '{heading}'; head it {meant}, or else 'notes'"
            )

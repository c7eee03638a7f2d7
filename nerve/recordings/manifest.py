"""`recordings.csv`: a data set's description as a table that the user can correct."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import Any

from .entry import Entry
from .labels.names import subset_named
from .opening import open_file
from .options import Options, format_channels, parse_channels

NAME = "recordings.csv"
_ALIASES = {"class": "label", "filename": "file", "path": "file", "split": "set", "unit": "units"}
_ALIASES |= {"file name": "file", "file_name": "file", "subset": "set", "fs": "rate"}
_FACTS = {"subject": "subject", "trial": "trial", "set": "subset"}
_OPTIONS = tuple(each.name for each in fields(Options))
_REPORTED = ("format", "seconds", "trials", "left out", "sources", "problem", "notes", "")


def cells_of(entry: Entry, folder: Path) -> dict[str, Any]:
    """The cells of its row that are read back. Paths start from `folder`."""
    options = entry.options
    listed = isinstance(options.channels, list) and entry.recording is not None
    return {
        "file": _relative(entry.path, folder),
        "variable": entry.part or (options.variables[0] if len(options.variables) == 1 else None),
        "stream": options.stream,
        "rate": options.rate,
        "units": options.units,
        "gain": options.gain,
        "channels": format_channels(options.channels) if listed else None,  # type: ignore[arg-type]
        "trigger": options.trigger,
        "events": options.events and _relative(Path(options.events), folder),
        "label": entry.named,
    } | {heading: getattr(entry, fact) for heading, fact in _FACTS.items()}


def is_manifest(path: Path) -> bool:
    """A table of samples may have the same name."""
    return path.name.casefold() == NAME and path.is_file() and _header(path) is not None


def read_entries(path: Path, given: Options, within: Path) -> list[Entry]:
    """The recordings that it lists in the file or folder `within`. `given` fills empty cells."""
    rows, entries, seen = list(_rows(path)), [], set()
    served = Counter(row.get("events") for _, row in rows)
    inside = _plain(within.absolute())
    for where, row in rows:
        file = _file(path, row["file"])
        if not _plain(file.absolute()).is_relative_to(inside) and path.parent != within:
            continue
        if given.variables and row.get("variable", given.variables[0]) not in given.variables:
            continue
        if not file.is_file():
            raise ValueError(f"{where} names {file}, which is not a file; correct it")
        options = _options(row, given, path, where)
        alone = served[row["events"]] == 1 if "events" in row else len(rows) == 1
        for entry in open_file(file, options, alone=alone, giver=NAME):
            if (key := (entry.name, options.stream, str(options.channels))) in seen:
                raise ValueError(f"{where} lists {entry.name} a second time; remove one row")
            seen.add(key)
            for heading, fact in _FACTS.items():
                if value := row.get(heading):
                    setattr(entry, fact, subset_named(value, where) if fact == "subset" else value)
                    entry.sources[fact] = NAME
            entry.doubt = ValueError(f"{where} has no label; fill it in, or remove the row")
            entries.append(entry)
    return entries


def _options(row: dict[str, str], given: Options, path: Path, where: str) -> Options:
    stated: dict[str, Any] = {name: row[name] for name in _OPTIONS if name in row}
    try:
        for name in {"rate", "gain"} & stated.keys():
            stated[name] = _number(stated[name])
        if "channels" in stated:
            stated["channels"] = parse_channels(
                stated["channels"].replace(";", ",").removesuffix(".0")
            )
        if (trigger := stated.get("trigger", "").removesuffix(".0")).isdecimal():
            stated["trigger"] = int(trigger)
        if "events" in stated:
            stated["events"] = _file(path, stated["events"])
        options = replace(given, **stated)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    for name, value in stated.items():
        if name != "variable" and getattr(given, name) not in (None, value):
            raise ValueError(f"{where} gives another {name}; change it there, and give none here")
    return options


def _number(cell: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"the ',' in '{cell}' may mark decimals or thousands; write it without")
    try:
        return float(cell.casefold().removesuffix("hz").replace(",", "."))
    except ValueError:
        raise ValueError(f"'{cell}' is not a number; write one") from None


def _header(path: Path) -> tuple[Any, int, list[str]] | None:
    """The table, which row of its head has the headings, and what they mean."""
    from .formats.tables import Table  # Polars, which most folders do not need

    table = Table(path)
    for at, row in enumerate(table.head):
        headings = [re.sub(r"\s*\((?!khz).*", "", cell.casefold()) for cell in row.cells]
        headings = [_ALIASES.get(heading, heading) for heading in headings]
        if "file" in headings:
            return table, at, headings
    return None


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Where each row is, and its cells that are not empty."""
    from .formats.tables import Body

    found = _header(path)
    assert found
    table, header, headings = found
    known = ("file", *_OPTIONS, *_FACTS)
    for heading in (each for each in headings if each not in (*known, *_REPORTED)):
        for meant in get_close_matches(heading, known, 1, 0.75):  # any other is the user's notes
            raise ValueError(f"{path} has a column '{heading}'; head it '{meant}', or 'notes'")
    if twice := [each for each in known if headings.count(each) > 1]:
        raise ValueError(f"{path} has two columns for the {twice[0]}; keep one")
    columns = {heading: at for at, heading in enumerate(headings) if heading in known}
    if header + 1 == len(table.head):
        raise ValueError(f"{path} lists no recordings; add a row for each, or remove it")
    body = Body(table, header + 1, len(headings), [])
    for block in range(len(body.blocks)):
        rows = body.text(block, list(columns.values())).iter_rows()
        for line, cells in zip(body.lines(block), rows, strict=True):
            # Text that a spreadsheet would run as a formula was written behind a quote.
            texts = (re.sub(r"^'(?=[-=+@])", "", cell) for cell in table.checked(cells))
            row = {heading: text for heading, text in zip(columns, texts, strict=True) if text}
            if "file" not in row:
                raise ValueError(f"{path}, line {line} names no file; fill it in")
            yield f"{path}, line {line}", row


def _file(path: Path, cell: str) -> Path:
    return _plain(path.parent / PureWindowsPath(cell).as_posix())


def _plain(path: Path) -> Path:
    """Without "..", and with links left as they are."""
    return Path(os.path.normpath(path))


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()

"""Where a table's samples begin, and what its titles and headings say of each column."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from . import vocabulary
from .tables import Row, Table, is_number
from .track import NoRecording
from .vocabulary import is_named, is_time_unit, microvolts, split_unit

Role = Literal["signal", "time", "input", "subject", "other"]

_INDEX = (
    r"|#|n|no\.?|row|id|index|unnamed: \d+|(sample|frame|packet)s?[ _]?(number|index|count(er)?)?"
    r"|counter"
)
_NOT_SIGNAL = rf"{_INDEX}|sub frame|notes?|comments?|remarks?|date|session|not used"
_NO_UNIT = ("", "-", "*", "a.u.", "au", "n/a")
_TITLE_RATE = re.compile(
    r"(?:sampl(?:e|ing)[ _]?(?:rate|frequency)|\bfs)\W{0,4}(?:hz\W{1,4})?"
    r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?) *(?:(k?)(?:hz|s/s|sps)\b|$|number of points)",
    re.I | re.M,
)
"""Only with a known unit or nothing after it, so that "30k" and "1 000" are not 30 and 1 Hz."""
_RESAMPLED = re.compile(r"(down|re)-?sampled|decimated", re.I)
_DELSYS_CHANNEL = re.compile(r"Label: (.*) Sampling frequency: .*? Unit: (\S+)", re.I)
_OPENBCI_CHANNELS = re.compile(r"%Number of channels = (\d+)", re.I)
_WITH_VOLTS = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)? ?[mnu\N{MICRO SIGN}]?v(olts?)?", re.I)
_DATE = r"\d+[-/:]\d+[-/:].*|\d+:\d+.*"
_DATE_OR_WORD = re.compile(rf"{_DATE}|[^-+.,\d\N{{MINUS SIGN}}].*")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d{3,}")
"""A date that is fine enough to be a sample's time."""


@dataclass(eq=False)
class Column:
    at: int
    name: str
    unit: str
    role: Role
    is_text: bool = False

    @property
    def is_index(self) -> bool:
        """Whether its heading says that it numbers the rows."""
        return self.role == "other" and not self.is_text and is_named(self.name, _INDEX)

    @property
    def may_be_labels(self) -> bool:
        """Whether it holds words, under a heading that says nothing of them."""
        known = f"{_NOT_SIGNAL}|{vocabulary.AUXILIARY}"
        return self.is_text and self.role == "input" and not is_named(self.name, known)


@dataclass
class Layout:
    first: int
    """The row of the table's head at which samples begin."""
    columns: list[Column]
    rate: float | None = None
    """In Hz, if a title gives it."""
    remarks: bool = False
    """Whether comments may follow the last column."""


@lru_cache(maxsize=1)
def read_layout(table: Table) -> Layout:
    first = _first_data_row(table)
    above, data = table.head[:first], table.head[first:]
    is_biopac = any("sec/sample" in cell for row in above for cell in row.cells)
    if is_biopac and _is_counts(data):
        first, data = first + 1, data[1:]
    if any(row.cells[0].lower() == "channeltitle=" for row in above):
        return _labchart(table, first)
    titles = "\n".join(" ".join(row.cells) for row in above)
    delsys_units = dict(_DELSYS_CHANNEL.findall(titles))
    columns: list[Column] = []
    stamps = []
    for at, heading in _headings(table, above, data).items():
        name, unit = split_unit(heading)
        if is_biopac and name.casefold() in vocabulary.SECONDS:
            unit = name  # its times are headed by their unit alone
        cells = [cell for row in data if (cell := _cell(row, at))]
        is_text = bool(cells) and all(
            _DATE_OR_WORD.fullmatch(x) and not is_number(x) for x in cells
        )
        role = _role(name, unit, is_text)
        if not columns and role == "signal" and unit.casefold() in vocabulary.SECONDS:
            role = "time"  # in any language, as "Zeit [s]"
        if is_text and _STAMP.fullmatch(cells[-1]):
            stamps.append(at)
        if is_text and is_named(cells[0], _DATE):
            role = "other"
        columns.append(Column(at, name, delsys_units.get(heading, unit), role, is_text))
    if stamps and not any(column.role == "time" for column in columns):
        stamped = next(column for column in columns if column.at == stamps[0])
        stamped.role, stamped.unit = "time", "s"
    if "%openbci" in titles.lower() and (count := _OPENBCI_CHANNELS.search(titles)):
        # Electrodes follow the index. The times are those at which packets reached the computer.
        for column in columns:
            if 0 < column.at <= int(count[1]):
                column.unit = "uV"
            else:
                column.role = "input" if "channel" in column.name.lower() else "other"
    rates = {float(number) * (1e3 if kilo else 1) for number, kilo in _TITLE_RATE.findall(titles)}
    is_certain = len(rates) == 1 and not _RESAMPLED.search(titles)
    return Layout(first, columns, rates.pop() if is_certain else None)


def _role(name: str, unit: str, is_text: bool) -> Role:
    if is_named(name, vocabulary.AUXILIARY):
        return "input"
    if is_named(name, vocabulary.SUBJECT):
        return "subject"
    if is_text and name:
        return "input"
    if is_text or is_named(name, _NOT_SIGNAL) or unit.casefold().startswith("sample"):
        return "other"
    return "time" if _is_time(name, unit) else "signal"


def _is_time(name: str, unit: str) -> bool:
    if unit and not is_time_unit(unit):
        return is_named(name, "time")
    return is_named(name, vocabulary.TIME) or (name.casefold() == "x" and bool(unit))


def _labchart(table: Table, first: int) -> Layout:
    """Its titles are rows such as "ChannelTitle=", with a cell for each channel."""
    titles = {row.cells[0].lower(): row.cells[1:] for row in table.head[:first]}
    names = [name for name in titles["channeltitle="] if name]
    data = table.head[first]
    lead = sum(bool(cell) and not cell.startswith("#") for cell in data.cells) - len(names)
    interval = re.fullmatch(r"([\d.,e+-]+) (\w+)", "".join(titles.get("interval=", [])[:1]))
    if lead < 0 or not interval or interval[2].casefold() not in vocabulary.SECONDS:
        raise ValueError(f"{table} is not as LabChart writes it; export it again, with its header")
    timed = lead and is_number(data.cells[lead - 1])
    columns = [Column(lead - 1, "time", "s", "time")] if timed else []
    for at, name in enumerate(table.checked(names)):
        span, named = ("".join(titles.get(key, [])[at : at + 1]) for key in ("range=", "unitname="))
        unit = span.partition(" ")[2] if named == "*" or "unitname=" not in titles else named
        role: Role = "input" if is_named(name, vocabulary.AUXILIARY) else "signal"
        columns.append(Column(lead + at, name, table.checked([unit])[0], role))
    step = float(interval[1].replace(",", ".")) * vocabulary.SECONDS[interval[2].casefold()]
    return Layout(first, columns, float(f"{1 / step:.10g}"), remarks=True)


def _first_data_row(table: Table) -> int:
    """A title may hold numbers too, so start from the fullest row and go up to the headings."""
    numbers = [_numbers_in(row) for row in table.head]
    with_units = [x for row in table.head for x in row.cells if _WITH_VOLTS.fullmatch(x)]
    if not any(numbers) and 2 * len(with_units) > len(table.head):
        raise ValueError(
            f"{table} has cells such as '{with_units[0]}', which may be samples or notes; put the"
            " unit in the heading, as in 'ch1 (mV)', or move it out of the folder"
        )
    if not any(numbers):
        raise NoRecording(f"{table} holds no rows of numbers; give a column for each channel")
    first = numbers.index(max(numbers))
    while first and numbers[first - 1]:
        first -= 1
    # Channels' numbers may head the columns. Only the decimals below tell them from a sample.
    head, *below = (list(filter(None, row.cells)) for row in table.head[first:])
    channels = [int(cell) for cell in head if cell.isdecimal()]
    is_heading = len(head) > 1 and len(channels) == len(head) and channels == sorted({*channels})
    is_heading &= bool(below) and all(_has_decimals(x) for row in below[:5] for x in row[-2:])
    return first + 1 if is_heading else first


def _is_counts(data: list[Row]) -> bool:
    """Under its headings, BIOPAC's export says how many samples each channel has."""
    cells = list(filter(None, data[0].cells))
    return all(map(str.isdecimal, cells)) and 0 < len(data) - 1 <= max(map(float, cells))


def _numbers_in(row: Row) -> int:
    """0 for a title or for headings, which are often the channels' numbers."""
    filled = [cell for cell in row.cells if cell]
    numbers = sum(map(is_number, filled))
    if is_number(filled[0]):
        start = int(filled[0] == "1")
        counting = len(filled) > 2 and all(x == str(n) for n, x in enumerate(filled, start))
        return 0 if counting else numbers
    is_heading = filled[0].endswith(("=", ":")) or _is_time(*split_unit(filled[0]))
    return 0 if is_heading or 2 * numbers < len(filled) else numbers


def _has_decimals(cell: str) -> bool:
    return is_number(cell) and not cell.lstrip("+-").isdecimal()


def _is_units(row: Row) -> bool:
    """Most of them known, so that a "g" or an "N" may be among them."""
    units = [cell.strip("()[]") for cell in row.cells if cell.casefold() not in _NO_UNIT]
    known = [unit for unit in units if microvolts(unit) or is_time_unit(unit)]
    return all(len(unit) <= 5 for unit in units if unit not in known) and 2 * len(known) >= len(
        units
    )


def _is_rates_or_counts(row: Row) -> bool:
    return all(is_named(cell, r"|[\d.,]+ (hz|s|samples)") for cell in row.cells)


def _headings(table: Table, above: list[Row], data: list[Row]) -> dict[int, str]:
    """The heading, with its unit, of each column in use."""
    used = sorted({at for row in data for at, cell in enumerate(row.cells) if cell})
    above = [row for row in above if not _is_rates_or_counts(row)]
    units = above.pop() if len(above) > 1 and _is_units(above[-1]) else Row(0, 0, [])
    filled = [at for at, cell in enumerate(above[-1].cells) if cell] if above else []
    # A title can have as many words as there are columns, but seldom does.
    is_title = table.separator == " " and len(filled) != len(used)
    if (len(filled) > 1 or len(used) == len(filled)) and not is_title:
        if unnamed := [at for at in used if at > filled[0] and at not in filled]:
            raise ValueError(
                f"{table}, line {above[-1].line}: column {unnamed[0] + 1} has no heading; name"
                " every column, and separate them with semicolons if commas mark decimals"
            )
        headings = {}
        for at in sorted({*used, *filled}):
            name, unit = table.checked([_cell(above[-1], at), _cell(units, at).strip("()[]")])
            name = name.lstrip("#% ") or name
            bare = unit.casefold() in _NO_UNIT or unit == split_unit(name)[1]
            headings[at] = name if bare else f"{name} ({unit})"
        return headings
    pairs = (re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in data)
    if table.separator == "," and not table.sheet and len(used) == 2 and all(pairs):
        raise ValueError(
            f"{table} may be two columns, or one with decimal commas; add a row of headings"
        )
    return {at: f"column {at + 1}" for at in used}


def _cell(row: Row, at: int) -> str:
    return row.cells[at] if at < len(row.cells) else ""

"""Signals in tables: a row for each sample, a column for each channel."""

import mmap
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..options import Options
from .clock import Clock, is_even, read_clock
from .comments import trials_between
from .headings import Column, Layout, read_layout
from .tables import Body, Table, tables_in
from .track import FEWEST_SAMPLES, Event, Input, NoRecording, Source, Track, numbered, select
from .vocabulary import folded

_AHEAD = 2
"""Blocks that are parsed while the one before them is in use."""


class _Parsed(NamedTuple):
    values: np.ndarray
    times: np.ndarray


def tracks(path: Path, options: Options) -> list[Track]:
    """A track for each sheet, for each of LabChart's blocks, and for each set of times."""
    parts, complaints = {}, []
    sheets = tables_in(path)
    notes = [] if options.variables else _notes(sheets)
    tables = [block for table in sheets if table not in notes for block in _blocks(table)]
    for index, table in enumerate(tables):
        try:
            name = table.sheet or numbered("block", index, len(tables))
            parts[name] = list(_streams(table, options))
        except NoRecording as complaint:
            complaints.append(complaint)
    if not parts:
        raise complaints[0] if complaints else NoRecording(f"{path} is empty; copy it again")
    for name, streams in parts.items():
        for track in streams:
            track.part = name if len(parts) > 1 or name in options.variables else ""
            track.left_out += [f"sheet {table.sheet}" for table in notes]
    return select([track for each in parts.values() for track in each], options.variables, path)


def _notes(sheets: list[Table]) -> list[Table]:
    """The short sheets beside a long one, unless they have its headings."""
    long = [sheet for sheet in sheets if len(sheets) > 1 and sheet.has_rows(FEWEST_SAMPLES)]
    rows = {tuple(row.cells) for sheet in long for row in sheet.head if all(row.cells[-2:])}
    short = (sheet for sheet in sheets if long and sheet not in long)
    return [x for x in short if rows.isdisjoint(tuple(row.cells) for row in x.head)]


def _blocks(table: Table) -> list[Table]:
    """LabChart starts afresh, with new titles, after each pause."""
    titles = [row for row in table.head if row.cells[0].lower() == "interval="]
    if table.sheet or not titles:
        return [table]
    with table.open() as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        marks = re.finditer(titles[0].cells[0].encode(), content)
        starts = [content.rfind(table.newline, 0, mark.start()) + 1 for mark in marks]
        blocks, line = [], titles[0].line
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            blocks.append(Table(table.path, "", start, stop, line))
            line += content[start:stop].count(table.newline) if stop else 0
    return blocks


def _streams(table: Table, options: Options) -> Iterator[Track]:
    layout = read_layout(table)
    columns = layout.columns
    if not any(column.role == "signal" for column in columns):
        raise NoRecording(f"{table} has no column of samples; give a column for each channel")
    numeric = [column.at for column in columns if column.role != "other" and not column.is_text]
    body = Body(table, layout.first, columns[-1].at + 1, numeric, layout.remarks)
    if len(body) < len(columns) >= FEWEST_SAMPLES:
        raise ValueError(
            f"{table} has {len(body)} rows of {len(columns)} columns, so its rows may be the"
            " channels; save it with a column for each channel"
        )
    if not any(column.role == "time" for column in columns):  # times have their own checks
        for index in [column for column in columns if column.is_index][:1]:
            _check_index(body, index)
    groups = _by_times(body, columns)
    for time, members, rows in groups:
        track = _track(body, layout, time, members, rows, options.rate)
        if len(groups) > 1:
            track.stream = track.names[0] if track.names else members[0].name
        yield track


def _check_index(body: Body, index: Column) -> None:
    """It may repeat, wrap round or count in twos, but not skip, nor leave a row unnumbered."""
    numbers = body.column(index.at)
    steps = np.diff(numbers)
    if np.count_nonzero(np.isfinite(steps)) <= len(steps) / 2 or not (steps > 0).any():
        return
    cure = f"or head column {index.at + 1} 'notes'"
    for row in np.flatnonzero(np.isnan(numbers))[:1]:
        raise ValueError(
            f"{body.table}, line {body.line(row)} has no index, so it may be totals or a sample;"
            f" remove the row, {cure}"
        )
    for row in np.flatnonzero(steps > 1.5 * np.median(steps[steps > 0]))[:1]:
        raise ValueError(
            f"{body.table}, line {body.line(row + 1)}: the index jumps from {numbers[row]:.15g} to"
            f" {numbers[row + 1]:.15g}, so samples may be lost, or only misnumbered; split it at"
            f" its gaps, {cure}"
        )


def _by_times(body: Body, columns: list[Column]) -> list[tuple[Column | None, list[Column], int]]:
    """Each set of times, with its channels and its rows. Times serve the channels after them."""
    times = [column for column in columns if column.role == "time"]
    served: dict[int, list[Column]] = {}
    current = None
    for before, column in zip([None, *columns], columns, strict=False):
        if column.role == "time" and not (before and before.role == "time"):
            current = column
        elif column.role in ("signal", "input"):
            leader = current or (times[0] if times else column)
            served.setdefault(leader.at if times else -1, []).append(column)
    leaders = {column.at: column for column in times}
    if len(served) == 1:
        return [(leaders.get(at), members, len(body)) for at, members in served.items()]
    # Slower channels end early, so only the whole of each column shows which belong together.
    types: dict[int, type[pl.DataType]] = dict.fromkeys(served, pl.Float64)
    ends = [pl.all().count().name.suffix(" rows"), pl.all().max().name.suffix(" last")]
    blocks = pl.concat(body.numbers(at, types).select(ends) for at in range(len(body.blocks)))
    groups: dict[tuple, tuple[Column | None, list[Column], int]] = {}
    for at, members in served.items():
        rows, last = int(blocks[f"{at} rows"].sum()), blocks[f"{at} last"].max()
        groups.setdefault((rows, last), (leaders[at], [], rows))[1].extend(members)
    return list(groups.values())


def _track(
    body: Body,
    layout: Layout,
    time: Column | None,
    members: list[Column],
    rows: int,
    given: float | None,
) -> Track:
    signals = [column for column in members if column.role == "signal"]
    begin = partial(_begin, body, tuple(column.at for column in signals), time)

    def parsed(block: int) -> _Parsed:
        return begin(block).result()

    if time:
        clock, check = _clock(body, time, rows, layout.rate or given, parsed)
    else:
        clock, check = Clock(layout.rate, "title" if layout.rate else ""), lambda block: None

    def checked(block: int) -> np.ndarray:
        if block:  # the first set the clock, and may be all that is wanted
            for coming in range(block, min(block + 1 + _AHEAD, len(body.blocks))):
                begin(coming)
            check(block)
        return parsed(block).values

    def row_of(sample: int) -> int:
        return sample if clock.rows is None else int(clock.rows[sample])

    samples = rows if clock.rows is None else len(clock.rows)
    track = Track(
        _source(body, checked, clock.rows),
        samples,
        len(signals),
        clock.rate,
        units=[column.unit for column in signals],
        names=[column.name for column in signals],
        start=clock.origin,
        origin=clock.origin,
        rate_from=clock.basis,
        unnamed=True,
        locate=lambda sample, at: body.not_a_number(row_of(sample), signals[at].at),
    )
    for column in layout.columns:
        if column.role == "input" and column in members:
            track.inputs[column.name] = _input(body, column, samples, clock.rows)
            if column.may_be_labels and len(_distinct(body, column)) > 1:
                track.doubtful.append(column.name)
        elif column.role == "subject":
            track.subject = _subject(body, column)
        elif column.role == "other" and column.name:
            track.left_out.append(column.name)
    if layout.remarks and clock.rate:
        track.marks["comments"] = partial(_comments, body, clock.rate)
    return track


@lru_cache(maxsize=_AHEAD + 3)  # also a file's two ends, and the block that two reads share
def _begin(
    body: Body, channels: tuple[int, ...], time: Column | None, block: int
) -> Future[_Parsed]:
    if not block:  # most files have no other, and a thread would take longer to start
        done: Future[_Parsed] = Future()
        done.set_result(_parse(body, channels, time, block))
        return done
    worker = ThreadPoolExecutor(1)
    future = worker.submit(_parse, body, channels, time, block)
    worker.shutdown(wait=False)
    return future


def _parse(body: Body, channels: tuple[int, ...], time: Column | None, block: int) -> _Parsed:
    types: dict[int, type[pl.DataType]] = dict.fromkeys(channels, pl.Float32)
    if time and not time.is_text:
        frame = body.numbers(block, types | {time.at: pl.Float64})
        times = frame.drop_in_place(str(time.at)).to_numpy()
    else:
        frame = body.numbers(block, types)
        times = _seconds(body.text(block, [time.at]).to_series()) if time else np.empty(0)
    return _Parsed(frame.to_numpy(order="c"), times)


def _seconds(dates: pl.Series) -> np.ndarray:
    """Since 1970, with NaN for what is not a date."""
    stamps = dates.str.replace("T", " ").str.to_datetime("%F %T%.f", strict=False)
    return stamps.dt.epoch("us").to_numpy() / 1e6


def _clock(
    body: Body, time: Column, rows: int, given: float | None, parsed: Callable[[int], _Parsed]
) -> tuple[Clock, Callable[[int], None]]:
    """The clock, and a check that a block keeps to it. Even times need only the two ends."""

    def times(block: int) -> tuple[np.ndarray, np.ndarray]:
        found = parsed(block).times[: rows - body.starts[block]]
        places = body.starts[block] + np.arange(len(found))
        for row in places[~np.isfinite(found)][:1]:
            raise ValueError(body.not_a_number(row, time.at))
        return found, places

    blocks = int(np.searchsorted(body.starts, rows))
    if rows < 2:
        raise NoRecording(f"{body.table} holds under two samples; give a row for each")
    (first, places), (last, _) = times(0), times(blocks - 1)
    ends, places = np.append(first, last[-1]), np.append(places, rows - 1)
    if not is_even(ends, places):
        opening = parsed(0).values[:rows]
        held = np.mean((opening[1:] == opening[:-1]).all(axis=1)) > 0.5
        every = np.concatenate([times(block)[0] for block in range(blocks)])
        return read_clock(every, time.unit, given, body.table.path, held=held), lambda block: None

    def check(block: int) -> None:
        found, places = times(block)
        if not is_even(np.r_[ends[0], found, ends[-1]], np.r_[0, places, rows - 1]):
            raise ValueError(
                f"{body.table} has times that are not evenly spaced after line"
                f" {body.blocks[block].line}; split it at its gaps"
            )

    return read_clock(ends, time.unit, given, body.table.path, places), check


def _source(body: Body, read: Callable[[int], np.ndarray], rows: np.ndarray | None) -> Source:
    def stored(start: int, stop: int) -> np.ndarray:
        first, last = np.searchsorted(body.starts, [start, stop - 1], "right") - 1
        edges = body.starts
        return np.concatenate(
            [
                read(at)[max(start - edges[at], 0) : stop - edges[at]]
                for at in range(first, last + 1)
            ]
        )

    if rows is None:
        return stored
    return lambda start, stop: stored(rows[start], rows[stop - 1] + 1)[
        rows[start:stop] - rows[start]
    ]


def _input(body: Body, column: Column, samples: int, rows: np.ndarray | None) -> Input:
    """Numbers or, if the column holds any word, codes for its words. An empty cell is 0."""
    words: list[str] = []
    runs: list[tuple[np.ndarray, np.ndarray]] = []

    def read(block: int) -> np.ndarray:
        if not runs:  # read once, when first needed
            runs.extend(_runs(body, column.at, words))
        return np.repeat(*runs[block])

    return Input(_source(body, read, rows), samples, words=words)


def _runs(body: Body, at: int, words: list[str]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each block's runs of one value, as values and lengths. It fills `words` if there are any."""
    blocks = range(len(body.blocks))
    runs = [body.text(block, [at]).to_series().rle().struct.unnest() for block in blocks]
    cells = pl.concat(runs)["value"].unique(maintain_order=True).to_list()
    numbers = {cell: _number(cell) for cell in cells}
    if None in numbers.values():
        spellings = {folded(cell): cell for cell in reversed(body.table.checked(cells))}
        words.extend(["", *(word for word in spellings.values() if word not in ("", "0"))])
        codes = {folded(word): code for code, word in enumerate(words)}
        numbers = {cell: codes.get(folded(cell), 0) for cell in cells}
    return [
        (np.array([numbers[cell] for cell in run["value"]], np.float32), run["len"].to_numpy())
        for run in runs
    ]


def _number(cell: str) -> float | None:
    spelled = {"": "0", "nan": "0", "na": "0", "false": "0", "true": "1"}.get(cell.casefold(), cell)
    try:
        return float(spelled.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _distinct(body: Body, column: Column) -> set[str]:
    blocks = (body.text(block, [column.at]).to_series() for block in range(len(body.blocks)))
    return {cell for block in blocks for cell in block.unique()} - {""}


def _subject(body: Body, column: Column) -> str:
    subjects = _distinct(body, column)
    if len(subjects) > 1:
        raise ValueError(f"{body.table} holds {len(subjects)} subjects; save each in its own file")
    return "".join(subjects)


def _comments(body: Body, rate: float) -> list[Event]:
    times, texts = [], []
    for block, start in enumerate(body.starts[:-1]):
        remarks = body.text(block, [body.width]).to_series()
        for row in (remarks != "").arg_true():
            times.append((start + row) / rate)
            texts.append(re.sub(r"^#\S*", "", remarks[row]))
    return trials_between(times, texts, len(body) / rate)

"""Tables in text files and workbooks. Polars reads the rows, a block at a time."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook

from .arrays import whole
from .track import parsing

_HEAD_LINES, _HEAD_NUMBERS, _HEAD_BYTES = 1000, 30, 2**23
"""The head ends after so many lines, so many in a row that start with a number, or bytes."""
_BLOCK_BYTES = 2**23
_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE
)
_STARTS_WITH_NUMBER = re.compile(r"[\s\"',;]*[-+.]?\d")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPACED_CELL = re.compile(r"\S+(?: [(\[]\S*[)\]])?")
_FIELD_LIMIT = csv.field_size_limit()
_BLANK = b' \t\r\n,;|"'


class Row(NamedTuple):
    line: int
    offset: int
    cells: list[str]


class Block(NamedTuple):
    line: int
    offset: int
    size: int
    rows: int
    tidy: bool
    """Whether it has no empty rows."""


@dataclass(eq=False)
class Table:
    """A text file or a sheet, or the bytes from `start` to `stop` of one."""

    path: Path
    sheet: str = ""
    start: int = 0
    stop: int | None = None
    first_line: int = 1

    def __post_init__(self) -> None:
        with self.open() as stream:
            self.stop = stream.seek(0, io.SEEK_END) if self.stop is None else self.stop
            stream.seek(self.start)
            opening = stream.read(2**16)
            if b"\0" in opening:
                raise self.not_utf8()
            self.newline = b"\r" if b"\r" in opening and b"\n" not in opening else b"\n"
            stream.seek(self.start)
            lines = list(self._first_lines(stream))
        self.separator = "," if self.sheet else _separator([text for *_, text in lines])
        rows = (Row(line, offset, self._split(text)) for line, offset, text in lines)
        self.head = [row for row in rows if any(row.cells)]
        """The first rows that are not empty: titles, headings and some data."""

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    def open(self) -> BinaryIO:
        if self.sheet:
            return io.BytesIO(whole(_sheets_as_text, self.path)[self.sheet])
        return self.path.open("rb")

    def has_rows(self, count: int) -> bool:
        """Whether it has that many lines that are not empty."""
        with self.open() as stream:
            lines = io.TextIOWrapper(stream, "latin-1", newline="")
            return len(list(islice(filter(str.strip, lines), count))) == count

    def not_utf8(self) -> ValueError:
        return ValueError(f"{self} is not a table in UTF-8; save it as 'CSV UTF-8'")

    def checked(self, texts: Sequence[str]) -> Sequence[str]:
        """Other encodings do no harm in titles and notes, but they do in what is used."""
        if any("\N{REPLACEMENT CHARACTER}" in text for text in texts):
            raise self.not_utf8()
        return texts

    def _first_lines(self, stream: BinaryIO) -> Iterator[tuple[int, int, str]]:
        offset, count, numbers = self.start, 0, 0
        # Latin-1 has a character for each byte, so lengths are offsets.
        for line, raw in enumerate(
            io.TextIOWrapper(stream, "latin-1", newline=""), self.first_line
        ):
            if offset >= min(self.stop or 0, self.start + _HEAD_BYTES):
                return
            if (text := raw.encode("latin-1").decode("utf-8-sig", "replace")).strip(" \t\r\n,;"):
                yield line, offset, text
                count, numbers = count + 1, numbers + 1 if _STARTS_WITH_NUMBER.match(text) else 0
                if count == _HEAD_LINES or numbers == _HEAD_NUMBERS:
                    return
            offset += len(raw)

    def _split(self, text: str) -> list[str]:
        if self.separator == " ":
            return [cell.strip('"') for cell in _SPACED_CELL.findall(text.lstrip("#% "))]
        with parsing(self.path, "a table"):
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]


class Body:
    """A table's rows from `table.head[first]` on, but for empty ones. Columns count from 0.

    Args:
        width: The columns that it has. A cell after them is an error, unless it is a `remark`.
        numeric: The columns that hold numbers, which must share one decimal mark.
    """

    def __init__(
        self, table: Table, first: int, width: int, numeric: Sequence[int], remark: bool = False
    ) -> None:
        self.table, self.width, self._remark = table, width, remark
        self.blocks = list(self._scan(table.head[first]))
        self.starts = np.cumsum([0, *(block.rows for block in self.blocks)])
        """Each block's first row, and then the number of rows."""
        self._numeric = numeric

    def __len__(self) -> int:
        return int(self.starts[-1])

    def text(self, block: int, columns: Sequence[int]) -> pl.DataFrame:
        """Those cells without spaces around them. Empty ones are ""."""
        frame = self._parse(self._bytes(block), block, dict.fromkeys(columns, pl.String))
        return frame.select(pl.all().str.strip_chars(' \t\r"').fill_null(""))

    def column(self, column: int) -> np.ndarray:
        """All of one column as float64, with NaN for what is not a number."""
        blocks = (self.numbers(at, {column: pl.Float64}) for at in range(len(self.blocks)))
        return np.concatenate([block.to_series().to_numpy() for block in blocks])

    def lines(self, block: int) -> np.ndarray:
        """The line of the file that each of its rows is on."""
        return self.blocks[block].line + np.flatnonzero(
            self._filled(self._stored(self.blocks[block]))
        )

    def line(self, row: int) -> int:
        at = int(np.searchsorted(self.starts, row, "right")) - 1
        return int(self.lines(at)[row - self.starts[at]])

    def not_a_number(self, row: int, column: int) -> str:
        at = int(np.searchsorted(self.starts, row, "right")) - 1
        cell = self.text(at, [column]).item(int(row - self.starts[at]), 0)
        return (
            f"{self.table}, line {self.line(row)}, column {column + 1}: '{cell[:80]}' is not a"
            " finite number; write one, with the file's decimal mark and no thousands separator"
        )

    def numbers(self, block: int, types: dict[int, type[pl.DataType]]) -> pl.DataFrame:
        """Those columns, each as its type. A cell that is not a number is null."""
        content = self._bytes(block)
        if not (self._decimal_comma and b"." in content):
            try:
                return self._parse(content, block, types, self._decimal_comma)
            except _UnreadCell:
                pass  # spaces after a number, a typeset minus or a word: each cell is looked at
        # The mark that is not in use becomes something that no number holds.
        swaps = {",": ".", ".": "?"} if self._decimal_comma else {}
        spelled = pl.all().str.replace_many(swaps | {"\N{MINUS SIGN}": "-"})
        cells = self.text(block, list(types)).select(spelled)
        return cells.cast({str(column): kind for column, kind in types.items()}, strict=False)

    def _parse(
        self, content: bytes, block: int, types: dict[int, type[pl.DataType]], comma: bool = False
    ) -> pl.DataFrame:
        separator = self.table.separator.replace(" ", "\t")
        schema = {str(at): types.get(at, pl.String) for at in range(self.width + 1)}
        try:
            frame = pl.read_csv(
                separator.join(schema).encode() + self.table.newline + content,
                columns=sorted({*types, self.width}),
                schema=schema,
                separator=separator,
                eol_char=self.table.newline.decode(),
                decimal_comma=comma,
                truncate_ragged_lines=True,
                encoding="utf8" if content.isascii() else "utf8-lossy",
            )
        except pl.exceptions.PolarsError as error:
            raise _UnreadCell(f"{self.table} has a stray quotation mark; remove it") from error
        if len(frame) != self.blocks[block].rows:
            raise ValueError(f"{self.table} has a stray quotation mark; remove it")
        extra = frame[str(self.width)]
        if not self._remark and extra.null_count() < len(extra):
            for row in (extra.str.strip_chars() != "").arg_true()[:1]:
                raise ValueError(
                    f"{self.table}, line {self.line(self.starts[block] + row)} has more cells than"
                    " headings; separate columns with semicolons if commas mark decimals"
                )
        return frame[[str(column) for column in types]]

    @cached_property
    def _decimal_comma(self) -> bool:
        usual, other = (",", ".") if self.table.separator == ";" else (".", ",")
        giveaway = b'"' if self.table.separator == "," else other.encode()
        if giveaway not in self._bytes(0):
            return usual == ","
        marked = [
            (row, cell)
            for row, cells in enumerate(self.text(0, self._numeric).head(2000).iter_rows())
            for cell in cells
            if other in cell and is_number(cell)
        ]
        for row, cell in marked:
            if usual in cell:
                raise ValueError(
                    f"{self.table}, line {self.line(row)}: '{cell}' has a thousands separator;"
                    " save numbers without one"
                )
        if marked and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
            row, cell = marked[0]
            raise ValueError(
                f"{self.table}, line {self.line(row)}: the '{other}' in '{cell}' may mark decimals"
                f" or thousands; write decimals with '{usual}' and no thousands separator"
            )
        return (other if marked else usual) == ","

    def _scan(self, first: Row) -> Iterator[Block]:
        size = _BLOCK_BYTES
        line, offset, stop = first.line, first.offset, self.table.stop or 0
        with self.table.open() as stream:
            while offset < stop:
                stream.seek(offset)
                content = stream.read(min(size, stop - offset))
                end = (
                    content.rfind(self.table.newline) + 1 if offset + size < stop else len(content)
                )
                if not end:
                    raise ValueError(f"{self.table}, line {line} is too long for a row of a table")
                if (filled := self._filled(content, end)).any():
                    yield Block(line, offset, end, int(filled.sum()), bool(filled.all()))
                line, offset = line + len(filled), offset + end

    def _filled(self, content: bytes, end: int | None = None) -> np.ndarray:
        """For each line, whether it has more than separators."""
        codes = np.frombuffer(content, np.uint8)[:end]
        starts = np.append(0, np.flatnonzero(codes[:-1] == ord(self.table.newline)) + 1)
        filled, stops = ~np.isin(codes[starts], list(_BLANK)), np.append(starts[1:], len(codes))
        for at in np.flatnonzero(~filled):
            filled[at] = bool(content[starts[at] : stops[at]].strip(_BLANK))
        if b'"' in content:
            filled[_is_quoted(codes, starts, self.table.separator)] = (
                False  # the rest of a cell of several lines
            )
        return filled

    def _stored(self, block: Block) -> bytes:
        with self.table.open() as stream:
            stream.seek(block.offset)
            return stream.read(block.size)

    def _bytes(self, at: int) -> bytes:
        block, newline = self.blocks[at], self.table.newline
        content = self._stored(block).removeprefix(b"\xef\xbb\xbf")
        if not block.tidy:
            codes = np.frombuffer(content, np.uint8).copy()
            breaks = np.flatnonzero(codes == ord(newline))
            codes[breaks[_is_quoted(codes, breaks, self.table.separator)]] = ord(" ")
            content = codes.tobytes()
            content = newline.join(line for line in content.split(newline) if line.strip(_BLANK))
        if self.table.separator == " ":
            content = newline.join(b"\t".join(line.split()) for line in content.split(newline))
        return content


class _UnreadCell(ValueError):
    pass


def tables_in(path: Path) -> list[Table]:
    """The file's one table, or a workbook's sheets that are not empty."""
    status = path.stat()
    return _tables_in(path.absolute(), path, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1)  # it is looked over, and then read
def _tables_in(place: Path, path: Path, version: tuple[int, int]) -> list[Table]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return [Table(path, sheet) for sheet in whole(_sheets_as_text, path)]
    return [Table(path)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _sheets_as_text(path: Path) -> dict[str, bytes]:
    """Polars' own reader of workbooks rounds a column with a heading to nine decimals."""
    with (
        parsing(path, "a workbook"),
        CalamineWorkbook.from_path(path) as book,
    ):
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    return {name: _as_text(rows) for name, rows in sheets.items() if rows}


def _as_text(rows: Sequence[Sequence[object]]) -> bytes:
    def plain(cell: object) -> object:
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() else cell
        return " ".join(str(cell).split())

    text = io.StringIO()
    csv.writer(text).writerows(map(plain, row) for row in rows)
    return text.getvalue().encode()


def _separator(lines: list[str]) -> str:
    """Commas come last because they also mark decimals."""
    last = lines[-_HEAD_NUMBERS:]

    def splits_most(cells: list[bool]) -> bool:
        return any(cells) and 2 * sum(cells) >= len(cells)

    # A note in a table of commas may hold any of the others, but its headings will not.
    widths = {len(cells) for cells in csv.reader(line[:_FIELD_LIMIT] for line in lines)}
    is_regular = len(widths) == 1 and widths != {1}
    for separator in "\t;|":
        if is_regular and separator not in lines[0]:
            continue
        if splits_most([separator in re.sub(r'"[^"]*"', "", line) for line in last]):
            return separator
    if splits_most(list(map(_is_spaced, last))):
        return " "
    # One column with decimal commas: only its heading, which has none, gives it away.
    numbers = [line.strip() for line in lines if is_number(line.strip())]
    headings = [line for line in lines if not is_number(line.strip())]
    one_column = headings and "," not in headings[-1] and all(n.count(",") < 2 for n in numbers)
    return ";" if one_column and any("," in number for number in numbers) else ","


def _is_quoted(codes: np.ndarray, places: np.ndarray, separator: str) -> np.ndarray:
    """Whether each of those bytes lies between quotation marks."""
    quotes = np.flatnonzero(codes == ord('"'))
    # A mark in the middle of a cell, as of inches, opens nothing.
    before = np.where(quotes[::2], codes[quotes[::2] - 1], ord(separator))
    paired = np.isin(before, list(b'\r\n"' + separator.encode())).all()
    return (np.searchsorted(quotes, places) % 2 == 1) & paired


def _is_spaced(line: str) -> bool:
    first, second, *_ = *line.split(maxsplit=2), "", ""
    between = second and (is_number(second) or "," not in second)
    return is_number(first) and bool(between) and "," not in first[-1] + second[0]

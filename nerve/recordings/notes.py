"""Telling recordings from the notes and results that lie beside them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from simulate.archive import kind_of

from . import formats
from .formats.track import FEWEST_SAMPLES, NoRecording
from .formats.vocabulary import LABEL, folded, is_named

UNUSED_TRIALS = "a table of trials"
_NOTES = "notes"
_METADATA = r".*(meta|label|manifest|annotation|info|index).*\.(csv|tsv|txt|xls[xm]?|ods)"


def without_notes(paths: list[Path], others: dict[Path, str] | None = None) -> Iterator[Path]:
    """The recordings among `paths`, each as soon as it is certain. `others` gets what the rest are.

    A table of few rows is notes, unless it has a long one's headings or there is nothing else.
    """
    others = {} if others is None else others
    headings: dict[Path, tuple[str, ...]] = {}
    for path in paths:
        reader, what = (kind := formats.format_of(path)) and kind.reader, ""
        if reader == "hdf5" and (result := kind_of(path)) not in (None, "recording"):
            what = f"an archive of kind {result}"
        elif reader == "text":
            what, headings[path] = _outline(path)
        if what:
            others[path] = what
        else:
            yield path
    long = {headings[path] for path in headings if path not in others}
    nothing_else = len(others) == len(paths)
    for path in [path for path, what in others.items() if what == _NOTES]:
        if headings[path] in long or nothing_else:
            del others[path]
            yield path


def is_metadata(path: Path) -> bool:
    return is_named(path.name, _METADATA)


def labels_in(path: Path) -> dict[str, set[str]]:
    """In a table such as `metadata.csv`, the labels beside each cell that may name a file."""
    from .formats.tables import tables_in

    labels: dict[str, set[str]] = defaultdict(set)
    for table in tables_in(path):
        columns: list[int] = []
        for row in table.head:
            given = {folded(row.cells[at]) for at in columns if at < len(row.cells)} - {""}
            for cell in (cell for cell in row.cells if given and not cell.isdecimal()):
                labels[folded(PureWindowsPath(cell).name)] |= given
            columns = columns or [at for at, x in enumerate(row.cells) if is_named(x, LABEL)]
    return dict(labels)


def _outline(path: Path) -> tuple[str, tuple[str, ...]]:
    """What a table is, or "" for a recording, and its headings."""
    from .formats.events import lists_trials
    from .formats.headings import read_layout
    from .formats.tables import tables_in

    if not path.stat().st_size:  # a failed copy, unless it is a note that was never written
        return ("an empty note" if path.suffix.lower() == ".txt" else ""), ("",)
    try:
        tables = tables_in(path)
    except ValueError:
        return "", ("",)
    what = "text"
    headings: tuple[str, ...] = ()
    for table in tables:
        if lists_trials(table):
            what = UNUSED_TRIALS
            continue
        is_long = table.has_rows(FEWEST_SAMPLES)
        try:
            columns = read_layout(table).columns
        except NoRecording:
            continue
        except ValueError:
            if is_long:
                return "", ("",)
            what, headings = _NOTES, ("?",)
            continue
        if not any(column.role == "signal" for column in columns):
            what = "a table with no column of samples"
        elif is_long or len(columns) >= FEWEST_SAMPLES:  # it may have a row for each channel
            return "", tuple(column.name for column in columns)
        else:
            what, headings = _NOTES, tuple(column.name for column in columns)
    return what, headings

"""The one description of a data set, through which every reader and command goes."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simulate.display import Parts, Shown, Table, count

from . import files, formats, manifest
from .entry import Entry
from .formats.track import NoRecording, listing
from .formats.vocabulary import folded
from .labels import classes as labelling
from .notes import UNUSED_TRIALS, is_metadata, labels_in, without_notes
from .opening import open_file
from .options import Options
from .recording import Recording

_KOH_MIXED = re.compile(r"dorsi-plantar_\d{6}_\d{6}\.rhd", re.I)
_OPENING = 2**11
"""Samples."""
_SOURCES = {"rate": "rate", "units": "units", "channels": "channels", "trials": "trials"}
_SOURCES |= {"named": "label", "subject": "subject", "trial": "trial", "subset": "set"}
_SHOWN = ("format", "rate", "units", "seconds", "channels", "trials", "label", "subject", "trial")


@dataclass(repr=False)
class Description(Shown):
    """What Ranvier understood of a file or folder. `nerve.inspect` makes one."""

    folder: Path
    entries: list[Entry]
    """One for each recording, and for each file that should be one and cannot be read."""
    passed_over: dict[Path, str]
    """Files that might have been recordings, and what each was taken for."""
    unlabelled: dict[str, str]
    """Recordings that were left out because they are of no class, and why."""

    @property
    def problems(self) -> list[str]:
        """What stands in the way of reading it, each with its cure."""
        return [str(entry.problem) for entry in self.entries if entry.problem]

    def recordings(self) -> list[Recording]:
        """The recordings. It raises the first of `problems`, if there are any."""
        for entry in self.entries:
            if entry.problem:
                raise entry.problem
        for name, reason in self.unlabelled.items():
            warnings.warn(f"{name} is left out: {reason}", stacklevel=3)
        found = [entry.recording for entry in self.entries if entry.recording]
        for recording in found:
            # Most damage shows at one end or the other, so it is reported before any long work.
            recording.source(0, _OPENING)
            recording.source(recording.samples - 1, recording.samples)
        return found

    def rows(self, folder: Path | None = None) -> list[dict[str, Any]]:
        """For each recording, the columns of `recordings.csv`. Paths start from `folder`."""
        return [_row(entry, folder or self.folder) for entry in self.entries]

    def save(self, path: str | Path | None = None, *, overwrite: bool = False) -> Path:
        """Write it as a table: by default `recordings.csv` in its folder, where it takes effect."""
        from simulate.tables import write_csv

        path = Path(path).expanduser() if path else self.folder / manifest.NAME
        if path.suffix.lower() != ".csv":
            raise ValueError(f"{path} must end in .csv; name it {self.folder / manifest.NAME}")
        rows = self.rows(path.parent)
        for row in rows:
            row["left out"] = listing(row["left out"], 12) if row["left out"] else ""
            row["sources"] = _sources(row)
        write_csv(
            path, {name: [row[name] for row in rows] for name in rows[0]}, overwrite=overwrite
        )
        return path

    def _parts(self) -> Parts:
        rows = self.rows()
        yield f"{count(len(rows), 'recording')} in {self.folder}"
        # Most rows share these, so each wording is given once, under a number.
        notes = [_note(row) for row in rows]
        numbers = {note: number for number, note in enumerate(dict.fromkeys(notes), 1)}
        headings = ("Recording", *map(str.capitalize, _SHOWN), "Set", "Note")
        yield Table(headings, map(_cells, rows, self.entries, [numbers[note] for note in notes]))
        yield from (f"Note {number}. {note}" for note, number in numbers.items())
        passed = self.passed_over | self.unlabelled
        yield from (f"Passed over {name}: {reason}." for name, reason in passed.items())
        problems = self.problems
        yield from (f"Problem: {problem}." for problem in problems[:5])
        if problems[5:]:
            yield f"{count(len(problems[5:]), 'more recording')} with a problem, marked '!'."


def describe(
    path: Path,
    options: Options,
    classes: Sequence[str] = (),
    pattern: str | None = None,
    *,
    labelled: bool,
) -> Description:
    paths = list(files.walk(path))
    if files.FOLD_NAME.fullmatch(path.name):
        raise ValueError(
            f"{path} holds ready windows, not a recording;"
            " score it with `ranvier nerve train`, or use read_fold"
        )
    if manifest.is_manifest(path):
        return describe(path.parent, options, classes, pattern, labelled=labelled)
    folder = path if path.is_dir() else path.parent
    listed, paths, passed_over = _listed(path, paths, options)
    if listed and not paths and (classes or pattern):
        raise ValueError(
            f"{path} is described by its {manifest.NAME}; give no classes or names, or remove it"
        )
    if path.is_dir():
        entries = _open_folder(paths, options, passed_over, labelled)
    else:
        is_blackrock = re.fullmatch(r"\.ns\d", path.suffix, re.I) and not options.stream
        own = replace(options, stream=path.suffix[1:].lower()) if is_blackrock else options
        entries = [entry for each in paths for entry in open_file(each, own, alone=True)]
    if labelled and path.is_dir() and not options.label and not options.events:
        for entry in (entry for entry in entries if _KOH_MIXED.fullmatch(entry.path.name)):
            entry.passed_over = "it mixes two stimuli"
    named = [entry for entry in entries if not entry.passed_over]
    labelling.read_names(named, folder, classes, pattern, labelled)
    unlabelled = {entry.name: entry.passed_over for entry in entries if entry.passed_over}
    entries = [entry for entry in listed + entries if not entry.passed_over]
    if not entries:
        others = f", only {listing(each.name for each in passed_over)}" if passed_over else ""
        raise ValueError(
            f"{path} holds no recordings{others}; give a folder with files such as .rhd, .mat,"
            " .edf, .npy or .csv"
        )
    labelling.settle(entries, labelled)
    if labelled and not classes and not pattern:
        _check_unused_labels(named, [x for x, what in passed_over.items() if what != UNUSED_TRIALS])
    _check_alike(entries)
    return Description(folder, entries, passed_over, unlabelled)


def _listed(
    path: Path, paths: list[Path], options: Options
) -> tuple[list[Entry], list[Path], dict[Path, str]]:
    """What tables list under `path`, the files that none covers, and those that one leaves out."""
    entries: list[Entry] = []
    above = (folder / manifest.NAME for folder in _folders_above(path))
    outer = next(filter(manifest.is_manifest, above), None)
    tables = [each for each in paths if each.name.casefold() == manifest.NAME]
    if outer and (entries := manifest.read_entries(outer, options, path)):
        covered, tables = [path], []
    else:
        covered = []
    for table in filter(manifest.is_manifest, tables):  # a folder's files come before its folders'
        if not any(map(table.is_relative_to, covered)):
            entries += manifest.read_entries(table, options, table.parent)
            covered.append(table.parent)
    if not covered:
        return [], paths, {}
    rest = [each for each in paths if not any(map(each.is_relative_to, covered))]
    used = {Path(x).resolve() for e in entries for x in (e.path, e.options.events or e.path)}
    known = {*rest, *tables}
    unlisted = [x for x in files.candidates(paths) if x not in known and x.resolve() not in used]
    return entries, rest, dict.fromkeys(unlisted, f"not in {manifest.NAME}")


def _folders_above(path: Path) -> list[Path]:
    """Nearest first, and spelled as `path` is for as far as it goes."""
    own = [] if ".." in path.parts else list(path.parents)
    return [*own, *(own[-1] if own else path).resolve().parents]


def _open_folder(
    paths: list[Path], options: Options, passed_over: dict[Path, str], labelled: bool
) -> list[Entry]:
    table = options.events and Path(options.events).expanduser().resolve()
    likely = [each for each in files.candidates(paths) if not table or each.resolve() != table]
    alone = bool(table) and len(list(without_notes(likely))) == 1
    notes: dict[Path, str] = {}
    opened = {path: open_file(path, options, alone=alone) for path in without_notes(likely, notes)}
    entries = []
    for path, found in ((path, opened[path]) for path in likely if path in opened):
        if len(found) == 1 and isinstance(found[0].problem, NoRecording) and not found[0].recording:
            notes[path] = "no signal in it"
        else:
            entries += found
    for unheaded in (path for path in notes if path.name.casefold() == manifest.NAME):
        raise ValueError(f"{unheaded} has no column 'file'; head one so, or rename the table")
    used = {entry.options.events for entry in entries}
    notes |= {x: UNUSED_TRIALS for x in paths if files.is_events_table(x) and x not in used}
    passed_over |= notes
    _check_copies(entries)
    if labelled and options.trigger is None and not table:
        _check_unused_trials(entries, [x for x, what in notes.items() if what == UNUSED_TRIALS])
    return entries


def _check_copies(entries: list[Entry]) -> None:
    """A recording beside its own export would both train and test."""
    first: dict[Path, Path] = {}
    for entry in entries:
        if (other := first.setdefault(entry.path.with_suffix(""), entry.path)) != entry.path:
            entry.problem = ValueError(
                f"{entry.path} may be a copy of {other.name}; move one of them, or list those to"
                f" read in {manifest.NAME}"
            )


def _check_unused_trials(entries: list[Entry], tables: list[Path]) -> None:
    """Without its trials, a recording's rest would be learnt as its class."""
    by_folder = {table.parent: table for table in tables}
    for entry in entries:
        near = next((by_folder[x] for x in entry.path.parents if x in by_folder), None)
        if near and entry.recording and not entry.labels and not entry.problem:
            entry.problem = ValueError(
                f"{near} lists trials, but is not named for {entry.name}, which has none; name it"
                f" {entry.place.stem}_events{near.suffix}, give it as the events, or give the"
                " trigger 'none'"
            )


def _check_unused_labels(entries: list[Entry], notes: list[Path]) -> None:
    """A table of metadata may give other classes than the names do."""
    for table in filter(is_metadata, notes):
        served = [entry for entry in entries if entry.path.is_relative_to(table.parent)]
        labels = labels_in(table) if served else {}
        for entry in served:
            listed = labels.get(folded(entry.place.name)) or labels.get(folded(entry.place.stem))
            by_name = entry.sources["named"] == "name" if entry.named else not entry.labels
            if listed and by_name and folded(entry.named) not in listed:
                entry.problem = ValueError(
                    f"{table} labels {entry.name} '{listing(sorted(listed))}', but its name gives"
                    f" '{entry.named or 'no class'}'; save the table as {manifest.NAME}, with the"
                    " columns 'file' and 'label', or list the classes to go by the names"
                )


def _check_alike(entries: list[Entry]) -> None:
    readable = [
        (entry, entry.recording) for entry in entries if entry.recording and not entry.problem
    ]
    if not readable:
        return
    first, names = readable[0][1], readable[0][0].channel_names
    for entry, other in readable:
        if other.rate != first.rate:
            entry.problem = ValueError(
                f"{other.name} was sampled at {other.rate:.10g} Hz but {first.name} at"
                f" {first.rate:.10g} Hz; resample one, or read them apart"
            )
        elif other.channels != first.channels:
            entry.problem = ValueError(
                f"{other.name} has {other.channels} channels but {first.name} has"
                f" {first.channels}; choose the channels, or read them apart"
            )
        elif entry.channel_names != names and sorted(entry.channel_names) == sorted(names):
            entry.problem = ValueError(
                f"{other.name} has the channels of {first.name} in another order; list the"
                f" channels by name: {listing(names)}"
            )


def _row(entry: Entry, folder: Path) -> dict[str, Any]:
    recording, kind, rate = entry.recording, formats.format_of(entry.path), entry.options.rate
    cells = {
        name: None if value == "" else value
        for name, value in manifest.cells_of(entry, folder).items()
    }
    sources = {name: entry.sources[fact] for fact, name in _SOURCES.items() if entry.sources[fact]}
    if not entry.labels:
        sources.pop("trials", None)
    if not entry.named:
        sources.pop("label", None)
    return cells | {
        "format": kind and kind.name,
        "seconds": round(recording.samples / rate, 3) if recording and rate else None,
        "trials": len(recording.stretches) if recording else None,
        "left out": entry.left_out,
        "sources": sources,
        "problem": entry.problem and str(entry.problem),
    }


def _sources(row: dict[str, Any]) -> str:
    return "; ".join(f"{fact}: {source}" for fact, source in row["sources"].items())


def _note(row: dict[str, Any]) -> str:
    chosen = [
        f"{name.capitalize()}: {row[name]}."
        for name in ("stream", "trigger")
        if row[name] is not None
    ]
    left_out = [f"Left out: {listing(row['left out'], 12)}."] if row["left out"] else []
    sources = [f"Sources: {_sources(row)}."] if row["sources"] else []
    return " ".join(chosen + left_out + sources) or "Not read."


def _cells(row: dict[str, Any], entry: Entry, note: int) -> list[Any]:
    shown = row | {"rate": row["rate"] and f"{row['rate']:g} Hz"}
    if entry.recording:
        shown["units"] = row["units"] or entry.recording.units.replace("1", "?")
        classes = Counter(trial.label for trial in entry.recording.stretches)
        shown["label"] = row["label"] or (listing(classes, 4) if any(classes) else None)
    name = f"{row['file']}:{entry.part}" if entry.part else row["file"]
    cells = ("" if shown[heading] is None else shown[heading] for heading in (*_SHOWN, "set"))
    return [name, *cells, f"{note} !" if entry.problem else str(note)]

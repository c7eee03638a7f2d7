"""Give each recording its class, subject, repetition and set, and each trial its class."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..entry import Entry
from ..formats.vocabulary import LABEL, folded, is_named
from . import names, patterns


def read_names(
    entries: list[Entry], root: Path, classes: Sequence[str], pattern: str | None, required: bool
) -> None:
    """Note what the names of files and folders say. What a file or an option says comes first.

    Unless a class is `required`, a recording gets one only where it is beyond doubt.
    """
    if not entries:
        return
    paths, root = [entry.place for entry in entries], root.absolute()
    inside = [entry.place.absolute() / entry.part for entry in entries]  # groups are like folders
    below = [path.parts[len(root.parts) :] for path in inside]
    known = ("pattern", patterns.compile_pattern(pattern)) if pattern else patterns.recognise(paths)
    matches = [patterns.match(known[1], path) if known else {} for path in paths]
    if pattern and not any(matches):
        raise ValueError(f"the pattern '{pattern}' fits no file, such as {paths[0]}; correct it")
    for entry, parts, subset, fields in zip(
        entries, below, names.subsets_in(below), matches, strict=True
    ):
        if known and fields:
            _note_fields(entry, fields, known[0])
        entry.note("subject", names.subject_in(entry.place / entry.part), "name")
        entry.note("trial", names.trial_in(parts), "name")
        entry.note("subset", subset, "name")

    own_classes = names.own_classes(paths)
    coded = _has_codes(entries, own_classes)
    by_pattern = {path.parent for path, x in zip(paths, matches, strict=True) if "label" in x}
    part_names = _part_names(entries)
    lettered = set() if classes else names.told_by_letter(part_names)
    for entry, own, part in zip(entries, own_classes, part_names, strict=True):
        if entry.named:
            continue
        by_level = coded and entry.triggered
        named = _certain(entry, part, root, classes, by_level)
        if part in lettered and not by_level:
            named = names.letter_in_doubt(entry.name)
        if named is None and required and not by_level:
            named = names.unnamed(entry.name) if classes else own
        if by_pattern and required and known and not entry.labels:
            named = ValueError(f"{entry.name} does not fit {known[0]}; rename it or move it")
            if entry.place.parent not in by_pattern:
                entry.passed_over, entry.problem = f"nothing in its folder fits {known[0]}", None
        if isinstance(named, str):
            entry.note("named", named, "name")
        else:
            entry.doubt = named


def settle(entries: list[Entry], required: bool) -> None:
    """Label recordings and trials with what has been noted, spelled as each first appears."""
    triggered = [entry for entry in entries if entry.triggered]
    levels_differ = len({label for entry in triggered for label in entry.labels}) > 1
    spellings: dict[str, str] = {}

    def spell(label: str) -> str:
        return spellings.setdefault(folded(label), label)

    for entry in entries:
        if (recording := entry.recording) is None:
            continue
        label = entry.named and spell(entry.named)
        recording.stretches = [
            trial._replace(
                label=label if label and entry.triggered else spell(trial.label) or label
            )
            for trial in recording.stretches
        ]
        self_labelled = levels_differ if entry.triggered else entry.labels and all(entry.labels)
        if required and entry.triggered and not recording.stretches:
            entry.problem = entry.problem or ValueError(
                f"{entry.name} has a trigger that is never on for 10 ms; give an events table,"
                " the trigger 'none' for no trials, or leave the file out"
            )
        if required and not label and not self_labelled:
            entry.problem = entry.problem or entry.doubt or names.unnamed(entry.name)
        if label not in entry.labels and entry.labels and entry.sources["named"] == "name":
            entry.named = label = ""  # every trial has a class of its own
        stated = entry.sources["named"] != "name"
        recording.label = label if label and (stated or entry.labels <= {label}) else None
        recording.subject, recording.subset, recording.trial = (
            entry.subject,
            entry.subset,
            entry.trial,
        )


def _note_fields(entry: Entry, fields: dict[str, str], source: str) -> None:
    # The name wins here: in several of Ninapro's sets, the variable `subject` is wrong.
    if fields.get("subject"):
        entry.subject, entry.sources["subject"] = fields["subject"], source
    entry.note("named", fields.get("label", ""), source)
    entry.note("trial", fields.get("trial", ""), source)
    if side := fields.get("set"):
        entry.note("subset", names.subset_named(side, entry.name), source)


def _has_codes(entries: list[Entry], own: list[str | ValueError]) -> bool:
    """Levels are the classes if one trigger uses several, or labels differ under one name."""
    levels: dict[object, set[str]] = defaultdict(set)
    for entry, name in zip(entries, own, strict=True):
        if entry.triggered:
            is_label = is_named(str(entry.options.trigger), LABEL)
            levels[name if is_label else entry.name] |= entry.labels
    return any(len(each) > 1 for each in levels.values())


def _part_names(entries: list[Entry]) -> list[str]:
    """Each part's own name or, as in "fist/trial2", that of the group which sets it apart."""
    groups: dict[Path, set[str]] = defaultdict(set)
    for entry in entries:
        groups[entry.path].add(Path(entry.part).parent.name)
    return [
        part.name if names.file_gist(part.name) or len(groups[path]) == 1 else part.parent.name
        for path, part in ((entry.path, Path(entry.part)) for entry in entries)
    ]


def _certain(
    entry: Entry, part: str, root: Path, classes: Sequence[str], by_level: bool
) -> str | ValueError | None:
    """The class that is listed, or is Koh's, or names this part of its file."""
    known = names.known_classes([part], classes)
    if not (known or classes or by_level) and (gist := names.file_gist(part)):
        return gist
    where = [entry.place.stem, *entry.place.absolute().parts[len(root.parts) : -1]]
    if len(names.known_classes([root.resolve().name], classes)) == 1:  # not "touch_and_pinch"
        where.append(root.resolve().name)
    known = known or names.known_classes(where, classes)
    if len(known) > 1:
        return names.ambiguous(entry.name, known)
    return known[0] if known else None

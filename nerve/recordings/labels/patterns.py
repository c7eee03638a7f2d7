"""Patterns such as "R_{trial}_C_{label}", which say what each piece of a file's name means."""

import re
from collections.abc import Sequence
from pathlib import Path

FIELDS = ("label", "subject", "trial", "set")

KNOWN = {
    "LibEMG's names": r"R_(?P<trial>\d+)_C_(?P<label>\d+)(_emg)?",
    "LibEMG's newer names": r"C_(?P<label>\d+)_R_(?P<trial>\d+)(_emg)?",
    "Ninapro's names": r"(?P<subject>S\d+)_(A\d_)?E\d(_A\d)?",
}


def compile_pattern(pattern: str) -> str:
    """As a regular expression. "{}" and "*" stand for anything, and "/" for a folder's end."""
    pieces = re.split(r"(\{[^{}]*\}|\*)", pattern.replace("\\", "/"))
    fields = [piece.strip("{}*") for piece in pieces[1::2]]
    named = [field for field in fields if field]
    if not named or len(set(named)) < len(named) or not set(named) <= set(FIELDS):
        raise ValueError(
            f"the pattern '{pattern}' must name {{label}}, {{subject}}, {{trial}} or {{set}},"
            " each at most once, as in 'R_{trial}_C_{label}'"
        )
    if not all(pieces[2:-1:2]):
        raise ValueError(f"the pattern '{pattern}' has two fields side by side; put text between")
    groups = [f"(?P<{field}>[^/]+?)" if field else "[^/]*?" for field in fields]
    texts = map(re.escape, pieces[::2])
    return "".join(text + group for text, group in zip(texts, [*groups, ""], strict=True))


def match(expression: str, path: Path) -> dict[str, str]:
    """The fields of a path whose end, with or without its suffix, fits. Otherwise nothing."""
    whole = re.compile(f"(?:.*/)?{expression}", re.I)
    for spelling in (path.absolute().with_suffix(""), path.absolute()):
        if found := whole.fullmatch(spelling.as_posix()):
            return found.groupdict()
    return {}


def recognise(paths: Sequence[Path]) -> tuple[str, str] | None:
    """The name and the expression of a data set's known pattern that some of `paths` have."""
    for name, expression in KNOWN.items():
        if any(re.fullmatch(expression, path.stem, re.I) for path in paths):
            return name, expression
    return None

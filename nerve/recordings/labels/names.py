"""What the names of files and folders say."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase

from ..formats.track import listing

KOH_CLASSES = ("dorsiflexion", "plantarflexion", "pricking")
_KOH_WORDS = dict(zip(("dorsi", "plantar", "prick"), KOH_CLASSES, strict=True))

_SUBJECT = re.compile(
    r"(?<![a-z])(rat|mouse|pig|cat|animal|subject|subj|sub|participant|patient|female|male)"
    r"[ _-]?(\d+)",
    re.I,
)
_FILLER = re.compile(
    r"(?<![a-z])(trials?|run|rec|recordings?|sessions?|ses|day|file|take|part|segment|block|rep"
    r"|repetition|sweep|experiment|record node|data|raw|signals?|train|training|test|testing"
    r"|val|valid|validation|sheet|tabelle|feuil|hoja|foglio)[ _-]?\d*(?![a-z])"
    r"|(?<!\d)(\d{8}|\d{4}[-_]\d\d[-_]\d\d)[T _-]\d\d[-_.:]?\d\d[-_.:]?\d\d(?![a-z\d])"
    r"|(?<!\d)(\d{6}|\d{8}|\d{4}[-_]\d\d[-_]\d\d)(?![a-z\d])",
    re.I,
)
_COUNTER = re.compile(r"^\d+[ ._-]|([ ._-]+\(?\d+\)?)+$|\d+$|(^|[ ._-])[a-z]$", re.I)
_CLASS_WORD = r"class|cls|label|gesture|movement|motion|condition|stim|stimulus"
_KEYED_NUMBERS = re.compile(
    rf".*[a-z][ _-]?\d+([ ._-]+([a-z]{{1,2}}|{_CLASS_WORD})[ _-]?|[a-z])\d+"
    rf"|({_CLASS_WORD})[ _-]?\d+|.*[a-z][ _-]\d+[ _-]\d+",
    re.I,
)
"""A name with a number that need not be a count, as in "G1_R2" and "grip_50_1"."""
_MAYBE_SUBJECT = re.compile(r"(?<![a-z\d])[sp]\d+(?![a-z\d])", re.I)
_MODALITIES = {("emg",), ("eeg",), ("ieeg",)}
"""In BIDS, each subject's files lie in a folder of such a name."""
_NUMBERED_CLASS = re.compile(r"(.*[ ._-])?(class|cls|label|gesture)[ _-]?\d+", re.I)
"""Even in a folder that could be the class."""
_SIDE = re.compile(r"(?<![a-z])(train|test|val)(?:ing|id|idation)?(?:set|data)?(?![a-z])", re.I)
_TRIAL = re.compile(r"(?<![a-z])(?:trial|rep|repetition)[ _-]?(\d+)", re.I)


def subject_in(path: Path) -> str:
    """As "Rat4", from the nearest name that has one."""
    for name in reversed(path.absolute().parts):
        if found := _SUBJECT.search(name):
            return f"{found[1].capitalize()}{int(found[2])}"
    return ""


def trial_in(names: Sequence[str]) -> str:
    """The "3" of "trial_3", from the last name that has one."""
    return next((str(int(x[1])) for name in reversed(names) if (x := _TRIAL.search(name))), "")


def subsets_in(places: Sequence[Sequence[str]]) -> list[str]:
    """For each file's folders and name: "train", "test" or "". One side alone is no split."""

    def side(names: Sequence[str]) -> str:
        sides = ({word.lower() for word in _SIDE.findall(_spaced(name))} for name in names)
        return next((each.pop() for each in sides if len(each) == 1), "")

    sides = list(map(side, places))
    validation = "train" if "test" in sides else "test"
    sides = [validation if each == "val" else each for each in sides]
    return sides if {"train", "test"} <= set(sides) else [""] * len(sides)


def subset_named(word: str, where: object) -> str:
    """Either "train" or "test", from a word that the user gave as the set."""
    found = _SIDE.fullmatch(word.rstrip("0123456789 _-"))
    if not found or found[1].lower() == "val":
        raise ValueError(f"{where} is put in the set '{word}'; write 'train' or 'test'")
    return found[1].lower()


def koh_classes_in(name: str) -> set[str]:
    return set(_words(name)) & set(KOH_CLASSES)


def known_classes(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Those of `classes` that the names mention or, with no `classes`, those of Koh's data."""
    if not classes:
        # "toe_prick" is a class of its own, but "dorsi-plantar" is two of Koh's.
        gists = [_words(file_gist(name)) for name in names]
        if not any(gist and set(gist) <= set(KOH_CLASSES) for gist in gists):
            return []
        classes = KOH_CLASSES
    found = [each for each in classes if any(_mentions(name, each) for name in names)]
    return [a for a in found if not any(a != b and _mentions(b, a) for b in found)]


def own_classes(paths: Sequence[Path]) -> list[str | ValueError]:
    """Each file's class from its folder or else its name, or the reason why it has none."""
    top = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    folders = [
        tuple(filter(None, map(folder_gist, path.absolute().parent.relative_to(top).parts)))
        for path in paths
    ]
    if len(shared := {names[-1:] for names in folders}) == 1 and shared <= _MODALITIES:
        folders = [names[:-1] for names in folders]
    stems = [file_gist(path.stem) for path in paths]
    # In alice/touch.npy, alice/pinch.npy, bob/touch.npy, ... either name could be the class.
    pairs = {(folder, stem.casefold()) for folder, stem in zip(folders, stems, strict=True) if stem}
    recurring = {stem for stem, count in Counter(stem for _, stem in pairs).items() if count > 1}
    crossed = Counter(folder for folder, stem in pairs if stem in recurring)
    lettered = told_by_letter([path.stem for path in paths])

    def own(path: Path, folder: tuple[str, ...], stem: str) -> str | ValueError:
        names = [*folder, stem] if stem and (not folder or crossed[folder] > 1) else folder
        gist = folder_gist(path.stem)
        if _NUMBERED_CLASS.fullmatch(gist) or (not folder and _KEYED_NUMBERS.fullmatch(gist)):
            return ValueError(
                f"{path} ends in a number that may be its class or a count; give a pattern for the"
                " names, such as 'G{label}_R{trial}', or list the classes"
            )
        if len(names) == 1 and (code := _MAYBE_SUBJECT.search(names[0])):
            return ValueError(
                f"{path} has '{code[0]}', which may be its subject or its class; give a pattern"
                " for the names, such as '{subject}_{label}', or list the classes"
            )
        if not folder and path.stem in lettered:
            return letter_in_doubt(path)
        if len(names) == 1:
            return names[0]
        return ambiguous(path, names) if names else unnamed(path)

    return list(map(own, paths, folders, stems))


def told_by_letter(names: Sequence[str]) -> set[str]:
    """Those that differ only in a last letter which, unlike "a", "b", "c", is no count."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if found := re.fullmatch(r"(.+)[ ._-]([a-z])", folder_gist(name).casefold()):
            groups[found[1]][name] = found[2]
    return {
        name
        for group in groups.values()
        if len(letters := {*group.values()}) > 1 and letters != {*ascii_lowercase[: len(letters)]}
        for name in group
    }


def letter_in_doubt(name: object) -> ValueError:
    return ValueError(
        f"{name} ends in a letter that may be part of its class or tell its recordings apart;"
        " list the classes, with or without the letter"
    )


def ambiguous(name: object, classes: Sequence[str]) -> ValueError:
    return ValueError(
        f"{name} could be of any of the classes {listing(classes)};"
        " list the classes, give a pattern for the names, or rename it"
    )


def unnamed(name: object) -> ValueError:
    return ValueError(
        f"{name} has no class in its name; read a folder that holds a folder for each class,"
        " or give a pattern for the names, an events table, or its label in recordings.csv"
    )


def folder_gist(name: str) -> str:
    """What is left of a name without its subject, date and words such as "session 2"."""
    sign = "-" if re.match(r"-\d", name) else ""
    return sign + _FILLER.sub("", _SUBJECT.sub("", _spaced(name))).strip(" ._-")


def file_gist(name: str) -> str:
    """Files are also counted, where a folder's number may be its class."""
    return _COUNTER.sub("", folder_gist(name)).strip(" ._-")


def _spaced(name: str) -> str:
    """With a space before the side of a name such as "fistTrain"."""
    return re.sub(r"(?<=[a-z])(?=(Train|Test)(ing)?(?![a-z]))", " ", name)


def _words(name: str) -> list[str]:
    name = re.sub(r"(dorsi|plantar)[ _-]flexion", r"\1", name.casefold())
    return [_KOH_WORDS.get(word, word) for word in re.findall(r"[^\W\d_]+|\d+", name)]


def _mentions(name: str, phrase: str) -> bool:
    return f" {' '.join(_words(phrase))} " in f" {' '.join(_words(name))} "

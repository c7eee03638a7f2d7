"""Training and test sets with balanced classes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold

from nerve.signals.windows import Windows

Split = Literal["trial", "random"]
Grouping = Literal["trial", "recording", "subject"]
_TRAINING_SHARE = 0.7
_LEEWAY = 0.1
"""How far from that share the end of a trial may be, for the cut to go there."""


def split(
    windows: Windows, by: Split = "trial", seed: int = 0, *, balance: bool = True
) -> tuple[Windows, Windows]:
    """Training and test sets, 7:3 within each subject and class.

    "trial" trains on the first trials and tests on the last. Where trials are too few for that, it
    cuts one in time and drops the windows that overlap the cut. Windows that came with a split keep
    it. "random" is the paper's, and leaks: neighbouring windows land on both sides.
    """
    if by not in ("trial", "random"):
        raise ValueError(f"the split must be 'trial' or 'random', not {by!r}")
    check_labels(windows)
    random = np.random.default_rng(seed)
    among = _balanced(windows, None, random) if by == "random" and balance else None
    train, test = sides(windows, by, random, among)
    if balance:
        train, test = _balanced(windows, train, random), _balanced(windows, test, random)
    return windows[train], windows[test]


def sides(
    windows: Windows, by: Split, random: np.random.Generator, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of `split`'s two sets, before they are balanced."""
    if by == "trial" and windows.held_out.any():
        train, test = np.flatnonzero(~windows.held_out), np.flatnonzero(windows.held_out)
        if not len(train):
            raise ValueError("all of the windows are marked as a test set; add some to train on")
        check_known(windows[test], windows.labels[train])
        return train, test
    halves = []
    for subject in _by_subject_and_class(windows, among):
        for group in subject:
            if by == "random":
                parts = np.split(random.permutation(group), [round(_TRAINING_SHARE * len(group))])
            else:
                parts = _earlier_and_later(windows, group)
            if not all(map(len, parts)):
                raise ValueError(
                    f"class '{windows.labels[group[0]]}' in {windows.recordings[group[0]]} has too"
                    f" few windows ({len(group)}) both to train and to test; record more of it"
                )
            halves.append(parts)
    train, test = (np.sort(np.concatenate(side)) for side in zip(*halves, strict=True))
    return train, test


def balanced(windows: Windows, seed: int = 0) -> Windows:
    """As many of each of a subject's classes as of its smallest."""
    return windows[_balanced(windows, None, np.random.default_rng(seed))]


def hold_out(windows: Windows, trials: ArrayLike) -> Windows:
    """The same windows, with those trials of every class marked as the test set.

    Args:
        windows: From `nerve.extract`.
        trials: The data set's own names for repetitions, such as Ninapro's `[2, 5, 7]`. Where it
            has none, each class's trials count from 1.
    """
    names, wanted = trial_names(windows), np.ravel(trials).astype(str)
    if unknown := set(wanted.tolist()) - set(names.tolist()):
        have = sorted(set(names.tolist()), key=lambda name: (len(name), name))
        raise ValueError(f"there is no trial {min(unknown)}; the trials are {', '.join(have[:20])}")
    return replace(windows, held_out=np.isin(names, wanted))


def trial_numbers(windows: Windows) -> np.ndarray:
    """The place of each window's trial among those of its subject and class, from 0."""
    numbers = np.empty(len(windows), int)
    for subject in _by_subject_and_class(windows, None):
        for group in subject:
            numbers[group] = np.unique(windows.trials[group], return_inverse=True)[1]
    return numbers


def trial_names(windows: Windows) -> np.ndarray:
    if (windows.repetitions != "").all():
        return windows.repetitions
    return (trial_numbers(windows) + 1).astype(str)


def folds(windows: Windows, by: Grouping, count: int) -> np.ndarray:
    """Each window's fold. A trial, a recording or a subject is never in two."""
    check_labels(windows)
    if by not in ("trial", "recording", "subject") or count < 2:
        raise ValueError("cross-validation is by trial, recording or subject, in 2 folds or more")
    names = trial_names(windows) if by == "trial" else getattr(windows, f"{by}s")
    kinds, groups = np.unique(names, return_inverse=True)
    fewest = min(windows.classes, key=lambda label: len(set(groups[windows.labels == label])))
    if (most := len(set(groups[windows.labels == fewest]))) < 2:
        raise ValueError(
            f"class '{fewest}' has only one {by}, so it cannot be cross-validated by it"
        )
    fold = groups
    if len(kinds) > min(count, most):
        parts = StratifiedGroupKFold(min(count, most)).split(groups, windows.labels, groups)
        fold = np.empty_like(groups)
        for k, (_, unseen) in enumerate(parts):
            fold[unseen] = k
    return fold


def check_known(test: Windows, classes: ArrayLike) -> None:
    _check_labelled(test)
    known = np.unique(np.asarray(classes).astype(str)).tolist()
    if unknown := sorted(set(test.classes) - set(known)):
        raise ValueError(
            f"the test windows have classes {unknown}, and training had only {known};"
            " name them alike, or leave those out"
        )


def check_apart(train: Windows, test: Windows) -> None:
    """Raise if a window is on both sides, as when the test folder lies in the training one."""
    seen = {hash(window.tobytes()) for window in train.values}
    for window, name in zip(test.values, test.recordings, strict=True):
        if hash(window.tobytes()) in seen and np.ptp(window, axis=0).all():
            raise ValueError(
                f"{name or 'a window'} is in both the training and the test set; keep them apart"
            )


def _check_labelled(windows: Windows) -> None:
    if (unlabelled := windows.labels == "").any():
        raise ValueError(
            f"{windows.recordings[unlabelled][0]} has no label; put its class in its name or its"
            " folder's, or give it an events table"
        )


def check_labels(windows: Windows) -> None:
    _check_labelled(windows)
    if len(windows.classes) < 2:
        raise ValueError(f"training needs two classes or more, and the data hold {windows.classes}")


def _by_subject_and_class(windows: Windows, among: np.ndarray | None) -> Iterator[list[np.ndarray]]:
    among = np.arange(len(windows)) if among is None else among
    for subject in np.unique(windows.subjects[among]):
        own = among[windows.subjects[among] == subject]
        yield [own[windows.labels[own] == label] for label in np.unique(windows.labels[own])]


def _balanced(
    windows: Windows, among: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    kept = [
        random.choice(group, min(map(len, groups)), replace=False)
        for groups in _by_subject_and_class(windows, among)
        for group in groups
    ]
    return np.sort(np.concatenate(kept))


def _earlier_and_later(windows: Windows, group: np.ndarray) -> list[np.ndarray]:
    group = group[np.lexsort((windows.times[group], windows.trials[group]))]
    cut = max(1, round(_TRAINING_SHARE * len(group)))
    ends = np.flatnonzero(np.diff(windows.trials[group])) + 1
    if len(ends) and np.abs(ends - cut).min() <= _LEEWAY * len(group):
        cut = ends[np.abs(ends - cut).argmin()]
    earlier, later = group[:cut], group[cut:]
    span = windows.preprocessing.window if windows.preprocessing else 0
    same_trial = windows.trials[later] == windows.trials[earlier[-1]]
    overlaps = same_trial & (windows.times[later] - windows.times[earlier[-1]] <= span)
    return [earlier, later[~overlaps]]

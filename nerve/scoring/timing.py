"""Accuracy against decision time: a vote over more windows is surer, and later."""

from typing import NamedTuple

import numpy as np

from nerve.signals.windows import Windows

_MOST_POINTS = 10


class Curve(NamedTuple):
    seconds: np.ndarray
    """The most signal that a decision covers. The first is one window."""
    accuracy: np.ndarray
    """The mean over the classes, so that long rests do not decide it."""


def accuracy_against_time(windows: Windows, predicted: np.ndarray) -> Curve | None:
    """At each window, a vote over the latest ones of its trial. None if their times are unknown.

    Every point scores the same windows, so a vote early in a trial has fewer voters. The latest
    label breaks a tie.
    """
    if windows.preprocessing is None or not np.isfinite(windows.times).all():
        return None
    order = np.lexsort((windows.times, windows.trials))
    trials = np.split(order, np.flatnonzero(np.diff(windows.trials[order])) + 1)
    window = windows.preprocessing.window
    usual = window + np.median([np.ptp(windows.times[trial]) for trial in trials])
    seconds = window * 2.0 ** np.arange(min(_MOST_POINTS, int(np.log2(usual / window)) + 1))
    classes, said = np.unique(np.asarray(predicted).astype(str), return_inverse=True)
    right = np.zeros((len(seconds), len(windows)), bool)
    for trial in trials:
        times, votes = windows.times[trial], np.eye(len(classes))[said[trial]]
        before = np.cumsum(votes, axis=0) - votes
        for k, span in enumerate(seconds - window + 1e-9):
            tally = before - before[np.searchsorted(times, times - span)] + 1.5 * votes
            right[k, trial] = classes[tally.argmax(axis=1)] == windows.labels[trial]
    by_class = [right[:, windows.labels == label].mean(axis=1) for label in windows.classes]
    return Curve(seconds, np.mean(by_class, axis=0))

"""The demo's nerve half: one simulated rat, from raw samples to a scored decoder."""

from pathlib import Path
from typing import Any

import nerve
import simulate

FILES = ("decoder.h5", "decoder-scores.h5", "decoder-scores.png")
_TRIALS = 60


def recordings(seed: int = 0) -> "list[nerve.Recording]":
    return [*nerve.simulate_cuff(trials=_TRIALS, seed=seed)]


def windows(seed: int = 0) -> "nerve.Windows":
    return nerve.extract(recordings(seed))


def split(seed: int = 0) -> "tuple[nerve.Windows, nerve.Windows]":
    """The training and test sets of `run`."""
    return nerve.split(windows(seed), seed=seed)


def run(folder: Path, seed: int, overwrite: bool) -> tuple[dict[str, Any], list[str]]:
    """Write `FILES` into `folder`, and return the results as JSON values and as lines of text."""
    paths = [folder / name for name in FILES]
    with simulate.writing.claim(*paths, overwrite=overwrite):
        evaluation = nerve.evaluate(windows(seed), seed=seed)
        evaluation.save(*paths)
    return evaluation.to_dict(), str(evaluation).splitlines()

"""Scores of several models on the same windows, as text, as a picture and as an archive."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nerve import plots
from nerve.decoder.labelling import NO_DECISION, Decisions
from nerve.scoring.scores import Result, Scores
from nerve.scoring.timing import Curve
from nerve.scoring.tuning import Search, worded
from simulate.archive import Archive
from simulate.display import Parts, Shown, Table
from simulate.pictures import Picture
from simulate.writing import claim

CONFOUNDED = "Each recording has one class, so a model may be telling recordings apart"
SPLITS = {
    "trial": "split 7:3 by trial or time",
    "random": "split 7:3 at random, which can flatter",
    "given": "tested on the part that is marked for it",
    "named": "tested on the set that was named",
    "cross-trial": "cross-validated by trial",
    "cross-recording": "cross-validated by recording",
    "cross-subject": "cross-validated by subject",
    "adapted": "adapted on the first trials and tested on the others",
}
_BINS = 10


class Confidence(NamedTuple):
    mean: float
    calibration_error: float
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    min_confidence: float
    decided: float
    """The share of the windows that reach `min_confidence`."""
    accuracy_when_decided: float

    @classmethod
    def of(cls, labels: np.ndarray, said: Decisions, min_confidence: float) -> "Confidence":
        """`said` has a class for every window."""
        right, sure = said.labels.astype(str) == labels, said.confidences >= min_confidence
        bins = np.minimum(said.confidences * _BINS, _BINS - 1).astype(int)
        error = abs(np.bincount(bins, right - said.confidences)).sum() / len(labels)
        accuracy = right[sure].mean() if sure.any() else np.nan
        figures = said.confidences.mean(), error, min_confidence, sure.mean(), accuracy
        return cls(*map(float, figures))

    def __str__(self) -> str:
        return (
            f"Mean confidence {self.mean:.3f}, with a calibration error of"
            f" {self.calibration_error:.3f}. With '{NO_DECISION}' under {self.min_confidence:g},"
            f" {self.decided:.1%} are decided, at an accuracy of {self.accuracy_when_decided:.3f}."
        )


@dataclass(eq=False, repr=False, kw_only=True)
class Report(Shown):
    results: list[Result]
    """The first is the decoder's."""
    split: str
    simulated: bool
    confounded: bool = False
    """Whether a model could score by recognising a recording, and not its class."""
    front_end: str = ""
    confidence: Confidence | None = None
    curves: dict[str, Curve] = field(default_factory=dict)
    """Each model's accuracy against decision time."""
    search: Search | None = None
    artefacts: int = 0
    """How many events were left out as too large."""
    seed: int = 0

    @property
    def scores(self) -> Scores:
        return self.results[0].scores

    @property
    def caption(self) -> str:
        data = "Simulated data (the cuff model)" if self.simulated else "Recorded data"
        caveat = f".\n{CONFOUNDED}" if self.confounded else ""
        return f"{data}, {SPLITS[self.split]}{caveat}"

    @property
    def _about(self) -> dict[str, Any]:
        names = "simulated", "split", "confounded", "front_end", "artefacts"
        confidence = self.confidence._asdict() if self.confidence else None
        return {name: getattr(self, name) for name in names} | {"confidence": confidence}

    def to_dict(self) -> dict[str, Any]:
        rows = [result.to_dict() for result in self.results]
        curves = {
            model: {name: values.tolist() for name, values in curve._asdict().items()}
            for model, curve in self.curves.items()
        }
        tries = [each._asdict() for each in self.search.tries] if self.search else []
        return self._about | rows[0] | {"results": rows, "by_time": curves, "search": tries}

    def write(self, scores: str | Path, picture: str | Path, *, overwrite: bool = False) -> None:
        """Write an archive of kind "scores", and its picture."""
        with claim(scores, picture, overwrite=overwrite):
            self._archive().save(scores)
            self.plot().save(picture)

    def _archive(self) -> Archive:
        saved = Archive("scores", self.seed, self._about)
        rows = [result.to_dict() for result in self.results]
        for name in (*Result._fields[:-1], "macro_f1", "accuracy"):
            saved.add(name, [row[name] for row in rows])
        for index, row in enumerate(rows):
            for name in ("classes", "precision", "recall", "f1", "confusion"):
                saved.add(f"rows/{index}/{name}", row[name])
        for model, curve in self.curves.items():
            saved.add("by_time/seconds", curve.seconds, "s")
            saved.add(f"by_time/{model}", curve.accuracy)
        if self.search:
            self.search.add_to(saved)
        return saved

    def _parts(self) -> Parts:
        yield from f"{self.caption}.".splitlines()
        yield from self._notes()
        if self.artefacts:
            yield f"Left out as artefacts: {self.artefacts:,} events."
        yield from ("", *self.scores._parts())
        if self.confidence:
            yield str(self.confidence)
        header = "Protocol", "Tested on", "Model", "Parameters", "Macro F1", "Accuracy"
        rows = [
            (*r[:4], f"{r.scores.macro_f1:.3f}", f"{r.scores.accuracy:.3f}") for r in self.results
        ]
        yield from ("", Table(header, rows))
        if self.curves:
            times = (f"{1000 * x:.3g} ms" if x < 1 else f"{x:.3g} s" for x in self._seconds)
            by_time = [(k, *np.char.mod("%.3f", x.accuracy)) for k, x in self.curves.items()]
            yield from ("", Table(("Accuracy of a vote over", *times), by_time))
        if search := self.search:
            models = dict.fromkeys(each.model for each in search.tries)
            chosen = [(name, len(search.of(name)), worded(search.best(name))) for name in models]
            yield from ("", Table(("Model", "Settings tried", "Chosen on validation"), chosen))

    def _notes(self) -> Parts:
        yield f"Front end: {self.front_end}."

    @property
    def _seconds(self) -> np.ndarray:
        return next(iter(self.curves.values())).seconds

    def plot(self) -> Picture:
        """The decoder's confusion matrix, each model's score, and accuracy against time."""
        first = self.results[0]
        alike = [result for result in self.results if result[:2] == first[:2]]
        return plots.results(alike, self.caption, self.curves)

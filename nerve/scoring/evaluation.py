"""Train and score the decoder and its baselines: pooled, per subject, and on unseen subjects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nerve import plots
from nerve.decoder.estimator import Decoder
from nerve.scoring.baselines import Linear, MatchedFilter
from nerve.scoring.cnn import CNN
from nerve.scoring.scores import Result, Scores, score
from nerve.scoring.splits import Split, split, standardized
from nerve.signals.windows import Windows
from simulate.archive import Archive
from simulate.display import Parts, Shown, Table
from simulate.pictures import Picture
from simulate.writing import claim

BASELINES: dict[str, Callable[..., Any]] = {
    "matched-filter": lambda **_: MatchedFilter(),
    "linear": lambda **_: Linear(),
    "small-cnn": lambda **options: CNN("small", **options),
    "escape-net": lambda **options: CNN("escape-net", epochs=4, learning_rate=1e-3, **options),
}
"""Each makes a classifier from `seed` and `progress`."""
QUICK_BASELINES = ("matched-filter", "linear")


@dataclass(eq=False, repr=False)
class Evaluation(Shown):
    decoder: Decoder
    """Trained on the pooled training set."""
    results: list[Result]
    """The first is that of `decoder`."""
    split: str
    simulated: bool
    confounded: bool
    """Whether a model could score by recognising a recording, and not its class."""

    @property
    def scores(self) -> Scores:
        return self.results[0].scores

    @property
    def caption(self) -> str:
        data = "Simulated data (the cuff model)" if self.simulated else "Recorded data"
        return f"{data}, {SPLITS[self.split]}" + f".\n{CONFOUNDED}" * self.confounded

    @property
    def _about(self) -> dict[str, Any]:
        return {"simulated": self.simulated, "split": self.split, "confounded": self.confounded}

    def to_dict(self) -> dict[str, Any]:
        rows = [result.to_dict() for result in self.results]
        return self._about | rows[0] | {"results": rows}

    def save(
        self,
        decoder: str | Path,
        scores: str | Path,
        picture: str | Path,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write the decoder, an archive of kind "scores", and a picture of the pooled scores."""
        with claim(decoder, scores, picture, overwrite=overwrite):
            self.decoder.save(decoder)
            self._archive().save(scores)
            self.plot().save(picture)

    def _archive(self) -> Archive:
        settings = self._about | {"decoder": self.decoder.get_params()}
        saved = Archive("scores", self.decoder.seed, settings, {"training": self.decoder.seconds_})
        rows = [result.to_dict() for result in self.results]
        for name in (*Result._fields[:-1], "macro_f1", "accuracy"):
            saved.add(name, [row[name] for row in rows])
        for index, row in enumerate(rows):
            for name in ("classes", "precision", "recall", "f1", "confusion"):
                saved.add(f"rows/{index}/{name}", row[name])
        return saved

    def _parts(self) -> Parts:
        yield from f"{self.caption}.".splitlines()
        yield from ("", *self.scores._parts(), "")
        rows = [(*r[:4], f"{r.scores.macro_f1:.3f}") for r in self.results]
        yield Table(("Protocol", "Tested on", "Model", "Parameters", "Macro F1"), rows)

    def plot(self) -> Picture:
        """The pooled scores."""
        return plots.results([r for r in self.results if r.protocol == "pooled"], self.caption)


CONFOUNDED = "Each recording has one class, so a model may be telling recordings apart"
SPLITS = {
    "trial": "split 7:3 by trial or time",
    "random": "split 7:3 at random, which can flatter",
    "given": "split as the files came",
}


def fit_decoder(train: Windows, **options: Any) -> Decoder:
    """A `Decoder(**options)` that carries the windows' pre-processing and origin."""
    known = train.preprocessing.to_dict() if train.preprocessing else {}
    preprocessing = known | {"simulated": train.simulated}
    return Decoder(preprocessing=preprocessing, **options).fit(train.values, train.labels)


def evaluate(
    windows: Windows,
    *,
    by: Split = "trial",
    baselines: Sequence[str] = QUICK_BASELINES,
    per_subject: bool = False,
    leave_one_out: bool = False,
    seed: int = 0,
    progress: bool = False,
    **options: Any,
) -> Evaluation:
    """Every model meets the same split. `options` go to `Decoder`."""
    if unknown := set(baselines) - set(BASELINES):
        raise ValueError(f"baselines must be among {', '.join(BASELINES)}, not {sorted(unknown)}")
    subjects = np.unique(windows.subjects).tolist()
    if leave_one_out and len(subjects) < 2:
        raise ValueError("leaving one out needs two subjects or more; give their common folder")
    train, test = split(windows, by, seed)
    for subject in subjects:
        classes = np.unique(train.labels[train.subjects == subject])
        others = np.unique(train.labels[train.subjects != subject])
        if (per_subject and len(classes) < 2) or (leave_one_out and len(others) < 2):
            raise ValueError(
                f"training on or without subject '{subject}' leaves only one class;"
                " add recordings of the others, or score the subjects pooled"
            )

    def rounds() -> Iterator[tuple[str, str, Windows, Windows]]:
        yield "pooled", "all", train, test
        for subject in subjects:
            own, tested = train.subjects == subject, test[test.subjects == subject]
            if per_subject and len(subjects) > 1:
                yield "per-subject", subject, *standardized(train[own], tested)
            if leave_one_out:
                yield "leave-one-out", subject, *standardized(train[~own], tested)

    results, decoders = [], []
    for protocol, subject, seen, unseen in rounds():
        decoders.append(fit_decoder(seen, seed=seed, progress=progress, **options))
        models = {"decoder": decoders[-1]} | {
            name: BASELINES[name](seed=seed, progress=progress).fit(seen.values, seen.labels)
            for name in baselines
        }
        for name, model in models.items():
            scores = score(unseen.labels, model.predict(unseen.values))
            results.append(Result(protocol, subject, name, model.n_parameters, len(seen), scores))
    kind = "given" if by == "trial" and windows.held_out.any() else by
    return Evaluation(decoders[0], results, kind, windows.simulated, confounded(train, test))


def confounded(train: Windows, test: Windows) -> bool:
    """Each recording has one class, and some recording is on both sides of the split."""
    names = set(train.recordings)
    one_class_each = len(set(zip(train.recordings, train.labels, strict=True))) == len(names)
    return one_class_each and not train.simulated and not names.isdisjoint(test.recordings)

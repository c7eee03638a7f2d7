"""Train and score the decoder beside its baselines, and score or adapt a trained one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nerve.decoder.estimator import Decoder
from nerve.decoder.labelling import Decisions, check_confidence
from nerve.scoring import splits, tuning
from nerve.scoring.models import CNNS, check_baselines, fit_model, quick_baselines
from nerve.scoring.report import Confidence, Report
from nerve.scoring.scores import Result, score
from nerve.scoring.timing import accuracy_against_time
from nerve.signals.windows import Windows
from simulate.archive import Archive
from simulate.display import Parts
from simulate.writing import claim

if TYPE_CHECKING:
    from nerve.hardware.chip import Chip

_SURE = 0.9  # the confidence at which a report counts decisions, unless it is given one


@dataclass(eq=False, repr=False, kw_only=True)
class Evaluation(Report):
    decoder: Decoder
    """That of the first result."""

    def save(
        self,
        decoder: str | Path,
        scores: str | Path,
        picture: str | Path,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write the decoder, an archive of kind "scores", and their picture."""
        with claim(decoder, scores, picture, overwrite=overwrite):
            self.decoder.save(decoder)
            self.write(scores, picture)

    def _archive(self) -> Archive:
        saved = super()._archive()
        saved.settings["decoder"] = self.decoder.options_
        saved.timing["training"] = self.decoder.seconds_
        return saved

    def _notes(self) -> Parts:
        yield f"{self.decoder.front_end_note}."


def evaluate(
    windows: Windows,
    *,
    test: Windows | None = None,
    by: splits.Split = "trial",
    baselines: Sequence[str] | str = "quick",
    per_subject: bool = False,
    leave_one_out: bool = False,
    cross_validate: splits.Grouping | None = None,
    folds: int = 5,
    search: int = 1,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int = 0,
    progress: bool = False,
    **options: Any,
) -> Evaluation:
    """Train a decoder and its baselines on the same windows, and score them on the same others.

    Args:
        windows: From `nerve.extract`. With no `test`, `nerve.split` divides them.
        test: A test set, such as another day's. It is scored whole, and all of `windows` train.
        by: "trial" or "random", as for `nerve.split`.
        baselines: "quick" for those that suit the front end, "all" to add the CNNs, or names from
            "matched-filter", "linear", "lda", "lda-time-domain", "forest-time-domain",
            "small-cnn" and "escape-net".
        per_subject: Whether also to train and score each subject alone.
        leave_one_out: Whether also to score each subject on the others' training.
        cross_validate: "trial", "recording" or "subject" adds `nerve.cross_validate`'s results,
            for the settings as given.
        folds: The most folds of that.
        search: How many settings `nerve.search` tries for each model.
        workers: Local processes for the search.
        cluster: The address of a dask scheduler for the search.
        seed: Of the split and of training.
        progress: Whether to show progress bars.
        options: Those of `Decoder`.
    """
    subjects = np.unique(windows.subjects).tolist()
    if leave_one_out and len(subjects) < 2:
        raise ValueError("leaving one out needs two subjects or more; give their common folder")
    kind, train, tested, whole = _sets(windows, test, by, seed)
    for subject in subjects:
        classes = np.unique(train.labels[train.subjects == subject])
        others = np.unique(train.labels[train.subjects != subject])
        if (per_subject and len(classes) == 1) or (leave_one_out and len(others) < 2):
            raise ValueError(
                f"training on or without subject '{subject}' leaves only one class;"
                " add recordings of the others, or score the subjects pooled"
            )
    common = {"seed": seed, "progress": progress}
    names, crossed = _baseline_names(baselines, train, options), []
    if cross_validate:
        seen = windows if test is not None else windows[~windows.held_out]
        crossed = _cross_validation(seen, cross_validate, folds, names, common, options).results
    settings: dict[str, dict[str, Any]] = {"decoder": options} | {name: {} for name in names}
    found = None
    if search != 1:
        machines: dict[str, Any] = {"workers": workers, "cluster": cluster} | common
        found = tuning.search(train, search, baselines=names, **machines, **options)
        settings = {name: given | found.best(name) for name, given in settings.items()}

    def trained(seen: Windows) -> dict[str, Any]:
        return {name: fit_model(name, seen, **common, **own) for name, own in settings.items()}

    def rounds() -> Iterator[tuple[str, str, Windows, Windows]]:
        for subject in np.unique(tested.subjects).tolist():
            own, unseen = train.subjects == subject, tested[tested.subjects == subject]
            if per_subject and len(subjects) > 1 and own.any():
                yield "per-subject", subject, train[own], unseen
            if leave_one_out:
                yield "leave-one-out", subject, train[~own], unseen

    models = trained(train)
    report = _report(models, tested, whole, kind, len(train), _SURE)
    for protocol, subject, seen, unseen in rounds():
        for name, model in trained(seen).items():
            scores = score(unseen.labels, model.predict(unseen.values))
            row = Result(protocol, subject, name, model.n_parameters, len(seen), scores)
            report.results.append(row)
    report.results += crossed
    report.confounded, report.search, report.seed = confounded(train, tested), found, seed
    report.artefacts = windows.artefacts + (test.artefacts if test is not None else 0)
    return Evaluation(decoder=models["decoder"], **vars(report))


def cross_validate(
    windows: Windows,
    by: splits.Grouping = "trial",
    folds: int = 5,
    *,
    baselines: Sequence[str] | str = "quick",
    seed: int = 0,
    progress: bool = False,
    **options: Any,
) -> Report:
    """Score every window once, by models that saw nothing of its trial, recording or subject.

    Args:
        windows: From `nerve.extract`.
        by: "trial", "recording" or "subject".
        folds: How many times each model is trained, if there are that many groups.
        baselines: As for `nerve.evaluate`.
        seed: Of training.
        progress: Whether to show progress bars.
        options: Those of `Decoder`.
    """
    names = _baseline_names(baselines, windows, options)
    return _cross_validation(
        windows, by, folds, names, {"seed": seed, "progress": progress}, options
    )


def score_decoder(
    decoder: "Decoder | Chip", windows: Windows, min_confidence: float = _SURE
) -> Report:
    """Score a trained decoder or chip on all of these windows, such as another day's.

    Args:
        decoder: It must know every class of the windows.
        windows: From `nerve.windows_for(decoder, recordings)`.
        min_confidence: From 0 to 1: the report says how many windows reach it, and how they score.
    """
    check_confidence(min_confidence)
    splits.check_known(windows, decoder.classes_)
    return _report({"decoder": decoder}, windows, windows, "named", 0, min_confidence)


def adapt(decoder: Decoder, windows: Windows, trials: int = 1, *, seed: int = 0) -> Evaluation:
    """Adapt a decoder to a new day or subject, and measure the gain on the trials that are left.

    Args:
        decoder: It is left as it is. The result's `decoder` is the adapted one.
        windows: From `nerve.windows_for(decoder, recordings)`.
        trials: How many of each class's first trials to adapt on.
        seed: Of training.
    """
    splits.check_known(windows, decoder.classes_)
    first = splits.trial_numbers(windows) < trials
    if trials < 1 or set(windows.labels[~first]) != set(windows.labels):
        raise ValueError(
            f"adapting on {trials} of each class's trials leaves none to adapt or to measure on;"
            " record more, or call decoder.adapt, which does not measure"
        )
    seen, unseen = splits.balanced(windows[first], seed), windows[~first]
    adapted = decoder.adapt(seen.values, seen.labels, seen.trials, seed=seed)
    if decoder.preprocessing and (new := windows.preprocessing) and new.delays:
        old = decoder.preprocessing
        delays = dict(zip(old.get("subjects", ()), old.get("delays", ()), strict=True))
        delays |= dict(zip(new.subjects, new.delays, strict=True))
        known = {"subjects": list(delays), "delays": list(delays.values())}
        adapted.preprocessing = old | known | {"delay": new.delay}
    models = {"decoder": adapted, "before adapting": decoder}
    report = _report(models, unseen, unseen, "adapted", len(seen), _SURE)
    report.confounded, report.seed = confounded(seen, unseen), seed
    return Evaluation(decoder=adapted, **vars(report))


def confounded(train: Windows, test: Windows) -> bool:
    """Each recording has one class, and some recording is on both sides of the split."""
    rest = train.preprocessing and train.preprocessing.rest
    pairs = {pair for pair in zip(train.recordings, train.labels, strict=True) if pair[1] != rest}
    names = {name for name, _ in pairs}
    return (
        len(pairs) == len(names) and not train.simulated and not names.isdisjoint(test.recordings)
    )


def _sets(
    windows: Windows, test: Windows | None, by: splits.Split, seed: int
) -> tuple[str, Windows, Windows, Windows | None]:
    """The kind of split, both sets, and the test set's whole trials if it has such."""
    if test is not None:
        if by != "trial":
            raise ValueError(f"a named test set cannot also be split by '{by}'; give one of them")
        splits.check_labels(windows)
        splits.check_known(test, windows.classes)
        splits.check_apart(windows, test)
        return "named", splits.balanced(windows, seed), test, test
    train, tested = splits.split(windows, by, seed)
    if by == "random":
        return by, train, tested, None
    whole = windows[splits.sides(windows, by, np.random.default_rng(seed))[1]]
    return "given" if windows.held_out.any() else by, train, tested, whole


def _baseline_names(
    baselines: Sequence[str] | str, train: Windows, options: dict[str, Any]
) -> list[str]:
    if baselines in ("quick", "all"):
        front_end = Decoder(**options).front_end_for(train.values, train.labels, train.trials)
        return [*quick_baselines(front_end), *(CNNS if baselines == "all" else ())]
    names = [baselines] if isinstance(baselines, str) else list(baselines)
    check_baselines(names)
    return names


def _cross_validation(
    windows: Windows,
    by: splits.Grouping,
    folds: int,
    baselines: Sequence[str],
    common: dict[str, Any],
    options: dict[str, Any],
) -> Report:
    fold = splits.folds(windows, by, folds)
    said = {name: np.empty_like(windows.labels) for name in ("decoder", *baselines)}
    confidences, sizes, is_confounded = np.empty(len(windows)), {}, False
    for unseen in (fold == k for k in np.unique(fold)):
        train, test = splits.balanced(windows[~unseen], common["seed"]), windows[unseen]
        is_confounded |= confounded(train, test)
        for name in said:
            model = fit_model(name, train, **common, **(options if name == "decoder" else {}))
            sizes[name] = model.n_parameters, len(train)
            if name == "decoder":
                said[name][unseen], confidences[unseen] = model.decide(test.values)
                front_end = model.front_end_.name
            else:
                said[name][unseen] = model.predict(test.values)
    curves = {name: accuracy_against_time(windows, labels) for name, labels in said.items()}
    return Report(
        results=[
            Result(f"cross-{by}", "all", name, *sizes[name], score(windows.labels, labels))
            for name, labels in said.items()
        ],
        split=f"cross-{by}",
        simulated=windows.simulated,
        confounded=is_confounded,
        front_end=front_end,
        confidence=Confidence.of(windows.labels, Decisions(said["decoder"], confidences), _SURE),
        curves={name: curve for name, curve in curves.items() if curve},
        artefacts=windows.artefacts,
        seed=common["seed"],
    )


def _report(
    models: dict[str, Any],
    test: Windows,
    whole: Windows | None,
    kind: str,
    training_windows: int,
    min_confidence: float,
) -> Report:
    decoder, results, curves = models["decoder"], [], {}
    for name, model in models.items():
        predicted = model.predict(test.values).astype(str)
        scores = score(test.labels, predicted)
        results.append(Result("pooled", "all", name, model.n_parameters, training_windows, scores))
        if whole is not None:
            said = predicted if whole is test else model.predict(whole.values)
            curves[name] = accuracy_against_time(whole, said)
    return Report(
        results=results,
        split=kind,
        simulated=test.simulated or bool((decoder.preprocessing or {}).get("simulated")),
        front_end=decoder.front_end_.name,
        confidence=Confidence.of(test.labels, decoder.decide(test.values), min_confidence),
        curves={name: curve for name, curve in curves.items() if curve},
        artefacts=test.artefacts,
    )

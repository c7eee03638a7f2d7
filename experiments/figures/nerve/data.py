"""The nerve figures' recordings, windows and trained decoders."""

from collections.abc import Callable
from typing import Any

import nerve
from experiments.figures.study import Study

PAPER_F1 = 0.89
_PAPER_ARTEFACT = 15.0  # uV


def recordings(study: Study) -> Any:
    if study.use("data"):
        return nerve.read_folder(study.setup.data, **study.setup.reading)  # type: ignore[arg-type]
    return nerve.simulate_cuff(study.use("rats"), study.use("trials"), study.seed)


def signal(study: Study, recording: Any) -> dict[str, Any]:
    """The options of pre-processing, with the paper's artefact limit where units allow it."""
    limit = {"artefact": _PAPER_ARTEFACT} if recording.units == "uV" else {}
    return limit | study.setup.signal


def windows(study: Study) -> Any:
    folder = study.setup.data if study.use("data") else None
    found = study.setup.ready_windows
    if found and (unused := study.setup.reading | study.setup.signal):
        raise ValueError(f"--{next(iter(unused))} is for raw data, and {folder} holds windows")
    if not found:
        raw = recordings(study)
        settings = signal(study, raw[0])
        found = study.remembered("windows", lambda: nerve.extract(raw, progress=True, **settings))
    study.settings["simulated"] = found.simulated
    return found


def subjects(study: Study) -> list[str]:
    return list(dict.fromkeys(windows(study).subjects.tolist()))


def sets(study: Study, subject: str | None) -> tuple[Any, Any]:
    """One subject's training and test sets, or with None those of all."""
    from nerve.scoring.evaluation import confounded
    from nerve.scoring.report import CONFOUNDED, SPLITS

    found = windows(study)
    found = found if subject is None else found[found.subjects == subject]
    # Fixed windows overlap, so a random split would test on the very samples that it trains on.
    overlap = found.preprocessing and found.preprocessing.mode == "fixed"
    kind = "given" if found.held_out.any() else "trial" if overlap else "random"
    train, test = nerve.split(found, "random" if kind == "random" else "trial", study.seed)
    study.note(f"Balanced classes, {SPLITS[kind]}.")
    if confounded(train, test):
        study.note(f"{CONFOUNDED}.")
        study.settings["confounded"] = True
    return train, test


def kept(study: Study, name: str, train: Any, fit: Callable[[], Any]) -> Any:
    """The decoder that `fit` gives, from the work folder if it is there."""
    inputs = study.settings["inputs"]
    key = [inputs.get(part) for part in ("data", "rats", "trials")], sorted(set(train.subjects))
    if not (path := study.path(name, *key)).exists():
        fit().save(path)
    return nerve.Decoder.load(path)


def decoder(study: Study, train: Any, pruned: int = 0) -> Any:
    """The paper's decoder, less `pruned` percent of its weights."""
    # The paper has no fixed windows, so those get the front end that suits them.
    paper = not (train.preprocessing and train.preprocessing.mode == "fixed")
    options = {"seed": study.seed, "paper": paper, "progress": True}
    whole = kept(study, "decoder", train, lambda: nerve.fit_decoder(train, **options))
    if not pruned:
        return whole
    whole.progress, data = True, (train.values, train.labels)
    return kept(
        study,
        f"pruned-{pruned}",
        train,
        lambda: whole.prune(*data, amount=pruned / 100, seed=study.seed),
    )


def first_subject(study: Study) -> tuple[Any, Any]:
    names = subjects(study)
    if len(names) > 1:
        study.note(f"Subject {names[0]}.")
    return sets(study, names[0])


def caveat(study: Study, verdict: str) -> str:
    if study.settings.get("confounded"):
        return f"{verdict}, but class and recording are confounded"
    return verdict + " on simulated data" * study.settings["simulated"]

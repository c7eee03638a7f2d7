"""A small search over settings, on validation data, with as many tries for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid
from tqdm import tqdm

from nerve.decoder.estimator import Decoder
from nerve.scoring.models import BASELINES, check_baselines, decoder_space, fit_model
from nerve.scoring.scores import score
from nerve.scoring.splits import split
from nerve.signals.windows import Windows
from simulate.archive import Archive
from simulate.display import Parts, Shown, Table
from simulate.workers import Workers

MOST_TRIES = 24


class Try(NamedTuple):
    model: str
    settings: dict[str, Any]
    """Those that differ from its defaults."""
    macro_f1: float
    """On the validation windows."""


@dataclass(eq=False, repr=False)
class Search(Shown):
    tries: list[Try]
    seed: int = 0

    def best(self, model: str = "decoder") -> dict[str, Any]:
        """The settings that validated best. A tie goes to the defaults."""
        return max(self.of(model), key=lambda each: each.macro_f1).settings

    def of(self, model: str) -> list[Try]:
        return [each for each in self.tries if each.model == model]

    def _parts(self) -> Parts:
        rows = [(each.model, worded(each.settings), f"{each.macro_f1:.3f}") for each in self.tries]
        yield Table(("Model", "Settings", "Validation macro F1"), rows)

    def add_to(self, saved: Archive) -> None:
        saved.add("search/model", [each.model for each in self.tries])
        saved.add("search/settings", [worded(each.settings) for each in self.tries])
        saved.add("search/macro_f1", [each.macro_f1 for each in self.tries])

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.add_to(saved := Archive("scores", self.seed))
        saved.save(path, overwrite=overwrite)


def search(
    train: Windows,
    tries: int = 8,
    *,
    baselines: Sequence[str] = (),
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
    **options: Any,
) -> Search:
    """Try settings of the decoder, and as many of each baseline, on the last trials of `train`.

    Each model's first try is its defaults. `nerve.fit_decoder(train, **found.best())` then trains
    the winner on all of `train`.

    Args:
        train: The training windows alone.
        tries: For each model, from 1 to 24. The matched filter has no settings, and gets one.
        baselines: Names, as for `nerve.evaluate`.
        seed: Of the settings that are drawn, and of training.
        workers: Local processes; one for every two cores by default.
        cluster: The address of a dask scheduler to use instead.
        progress: Whether to show a progress bar.
        options: Options of `Decoder` that stay as they are given.
    """
    if not 1 <= tries <= MOST_TRIES:
        raise ValueError(f"a search makes from 1 to {MOST_TRIES} tries, not {tries}")
    check_baselines(baselines)
    sets = split(replace(train, held_out=np.zeros(len(train), bool)), seed=seed)
    free = decoder_space(Decoder(**options).front_end_for(train.values, train.labels, train.trials))
    spaces = {"decoder": {name: x for name, x in free.items() if options.get(name) is None}}
    spaces |= {name: BASELINES[name].space for name in baselines}
    tries = min(tries, len(_candidates(spaces["decoder"], tries, seed)))
    jobs = [(name, x) for name, space in spaces.items() for x in _candidates(space, tries, seed)]
    tasks = [
        (name, (options if name == "decoder" else {}) | settings | {"seed": seed})
        for name, settings in jobs
    ]
    with Workers(sets, workers, cluster, tasks=len(tasks)) as pool:
        ended = tqdm(pool.map(_validate, tasks), total=len(tasks), disable=not progress)
        found = dict(iter(ended))
    return Search([Try(*job, found[k]) for k, job in enumerate(jobs)], seed)


def worded(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"


def _candidates(space: dict[str, list[Any]], tries: int, seed: int) -> list[dict[str, Any]]:
    grid = ParameterGrid(space)
    drawn = np.random.default_rng(seed).permutation(len(grid))[: tries - 1] if space else ()
    return [{}, *(grid[k] for k in drawn)]


def _validate(sets: tuple[Windows, Windows], name: str, options: dict[str, Any]) -> float:
    train, validation = sets
    predicted = fit_model(name, train, **options).predict(validation.values)
    return score(validation.labels, predicted).macro_f1

"""Swarm search over a conversion's weight scales."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from conversion import plots
from conversion.breakout.evaluation import check_games, interval, rules_for, visited_states
from conversion.breakout.matches import Rules, play_games
from conversion.converting import converter_for
from conversion.models import AnyModel, Model
from conversion.search.ledger import Ledger, fingerprint
from conversion.search.swarm import Swarm
from conversion.spiking.converter import Converter, as_given
from conversion.spiking.fidelity import spreads
from conversion.spiking.graph import side_by_side
from conversion.spiking.options import Options
from conversion.spiking.policy import Policy
from conversion.spiking.silence import random_decisions
from conversion.states import gather
from simulate.display import Parts, Shown
from simulate.pictures import Picture
from simulate.workers import Workers

_SEARCH_STREAM, _CONFIRMATION_STREAM = 2, 3
_STARTS = {"report": 100.0, "calibrated": 3.0, "beta": 5.0}  # particles start between 0 and this
_RACE_EVERY, _AGREEMENT_STATES = 10, 1000
_EARLY_ROUNDS = (10, 30)
_CONFIRMATION = -1  # stands for the iteration in the keys of the two last evaluations
_MOST_EVALUATIONS = 100_000


@dataclass(repr=False)
class Tuning(Shown):
    """What a swarm found. Values are mean bricks, the share of choices that match the model,
    or for a regressor the share of the outputs' variance that the policy explains."""

    policy: Policy
    """The winner."""
    scales: tuple[float, ...]
    beta: float
    value: float
    """The winner's, in the search. It flatters, since it is the best of many."""
    confirmed: float
    """The winner's, on games or states that the search never used."""
    confirmed_interval: tuple[float, float]
    untuned: float
    """That of the starting scales, on the same fresh games or states."""
    objective: str
    positions: np.ndarray
    """(iterations, particles, scales and perhaps beta)."""
    values: np.ndarray
    game_steps: int
    seconds: float
    random_decisions: int = 0
    """The winner's, out of its `decisions` afresh: those in which no output spiked."""
    decisions: int = 0

    def _parts(self) -> Parts:
        scales, (low, high) = ",".join(f"{x:.6g}" for x in self.scales), self.confirmed_interval
        beta = f", beta {self.beta:.6g}" if self.policy.options.has_beta else ""
        yield f"Best: scales {scales}{beta}"
        yield (
            f"Its {self.objective}: {self.value:.3g} in the search, and {self.confirmed:.3g} afresh"
            f" (95% interval {low:.3g} to {high:.3g}); untuned, {self.untuned:.3g}"
        )
        yield from random_decisions(self.random_decisions, self.decisions)

    def plot(self) -> Picture:
        return plots.tuning(self)


class _Job(NamedTuple):
    converter: Converter
    tunes_beta: bool
    games: int
    rules: Rules | None
    states: Sequence[tuple[list[Tensor], Tensor]]
    """With the model's outputs: for the search, and then for the confirmation."""

    def policy(self, position: np.ndarray) -> Policy:
        if self.tunes_beta:
            return self.converter.policy(position[:-1], float(position[-1]))
        return self.converter.policy(position)


def tune(
    model: AnyModel,
    states: Any = None,
    *,
    objective: str = "reward",
    particles: int = 12,
    iterations: int = 20,
    games: int = 100,
    race: bool = True,
    tune_beta: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
    **conversion: Any,
) -> Tuning:
    """Search for the scales with which `convert(model, states, **conversion)` does best.

    Args:
        model: As for `convert`, and so are `states` and the options in `conversion`.
        objective: "reward" (the default): mean bricks over `games` games, the same for every
            particle. "agreement": the share of 1,000 states on which it makes the model's choice,
            or for a regressor the share of the outputs' variance that it explains.
        particles: In the swarm. Default 12.
        iterations: Of the swarm. Default 20.
        games: For each reward. Default 100.
        race: Stop a particle's games once it is clearly behind its own best position.
        tune_beta: Also search the steepness of exponential escape noise.
        out: An archive that gets each evaluation as it ends. The same call resumes from it.
        overwrite: Replace any other file at `out`.
        workers: As for `play`, and so is `cluster`. Neither changes the result.
        progress: Show a bar.
    """
    options = Options.of(**conversion)
    check_games(games)
    if objective not in ("reward", "agreement"):
        raise ValueError(f"objective must be reward or agreement, not {objective!r}")
    if min(particles, iterations) < 1 or particles * iterations > _MOST_EVALUATIONS:
        raise ValueError(f"particles times iterations must be from 1 to {_MOST_EVALUATIONS:,}")
    if tune_beta and not options.has_beta:
        raise ValueError(
            f"only exponential escape noise has a beta to tune, not {options.neuron!r}"
        )
    if objective == "reward" and not hasattr(model, "state"):
        raise ValueError(
            "only a Breakout agent has a reward; use objective='agreement', or set the model's"
            " attribute `state` to 'binary' or 'grayscale'"
        )
    settings = {"objective": objective, "particles": particles, "iterations": iterations}
    settings |= {
        "games": games,
        "race": race,
        "tune_beta": tune_beta,
        "conversion": options.settings,
    }
    source = Model(model, states)
    examples = [] if states is None else gather(states, source.names)
    settings["model"] = fingerprint(source.module, *(x.float().numpy() for x in examples))
    score = "bricks" if objective == "reward" else "1"
    units = {"position": "1", "value": score, "scores": score, "game_steps": "steps"}
    units |= {"guesses": "1", "decisions": "1"}
    size = particles * iterations + 2
    ledger = Ledger(out, "tuning", options.seed, settings, units, size, overwrite)

    job = _prepare(model, source, examples, options, objective, games, tune_beta)
    start = list(job.converter.scales)
    highest = [_STARTS[options.method]] * len(start)
    if tune_beta:
        start, highest = [*start, options.beta], [*highest, _STARTS["beta"]]
    positions = np.random.default_rng(options.seed).uniform(0, highest, (particles, len(start)))
    positions[0] = start
    swarm, rows = Swarm(positions, options.seed), ledger.rows
    bar = tqdm(total=size, initial=len(rows), unit=" points", disable=not progress)

    with bar, ledger, Workers(job, workers, cluster, tasks=particles) as pool:

        def evaluate(iteration: int, tasks: list[tuple]) -> list[dict[str, Any]]:
            missing = [k for k in range(len(tasks)) if (iteration, k) not in rows]
            for k, row in pool.map(_evaluate, [tasks[k] for k in missing]):
                ledger.record((iteration, missing[k]), **row)
                bar.update()
            return [rows[iteration, k] for k in range(len(tasks))]

        history: list[list[dict[str, Any]]] = []
        for iteration in range(iterations):
            rivals = [_best(own)["scores"] for own in zip(*history, strict=True)] if race else []
            rivals = rivals or [None] * particles
            tasks = [(x, False, rival) for x, rival in zip(swarm.positions, rivals, strict=True)]
            history.append(evaluate(iteration, tasks))
            swarm.tell(np.array([row["value"] for row in history[-1]]))
        winner = _best([row for rows_then in history for row in rows_then])
        fresh, untuned = evaluate(
            _CONFIRMATION, [(x, True, None) for x in (winner["position"], np.array(start))]
        )

    policy = job.policy(winner["position"])
    return Tuning(
        policy,
        policy.options.scales or (),
        policy.options.beta,
        value=float(winner["value"]),
        confirmed=float(fresh["value"]),
        confirmed_interval=interval(fresh["scores"]),
        untuned=float(untuned["value"]),
        objective=objective,
        positions=np.array([[row["position"] for row in each] for each in history]),
        values=np.array([[row["value"] for row in each] for each in history]),
        game_steps=int(sum(row["game_steps"] for row in rows.values())),
        seconds=ledger.archive.timing["evaluations"],
        random_decisions=int(np.sum(fresh["guesses"])),
        decisions=int(np.sum(fresh["decisions"])),
    )


def _best(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return max(rows, key=lambda row: row["value"])


def _prepare(
    model: AnyModel,
    source: Model,
    states: list[Tensor],
    options: Options,
    objective: str,
    games: int,
    tune_beta: bool,
) -> _Job:
    def converter_on(examples: list[Tensor]) -> Converter:
        named = dict(zip(source.names, examples, strict=True)) if examples else None
        return converter_for(model, named, options)

    if objective == "reward":
        converter = converter_on(states)
        return _Job(
            converter, tune_beta, games, rules_for(converter.policy(), None, options.seed), ()
        )
    if states:
        if (count := len(states[0])) < 2:
            raise ValueError("give two states or more, so that some are left to confirm the winner")
        split = count - min(count // 2, _AGREEMENT_STATES)
        converter = converter_on([x[:split] for x in states])
    else:
        converter, split = converter_on([]), 4 * _AGREEMENT_STATES
        other_games = visited_states(source.module, 2 * split, seed=options.seed ^ 1)
        states = [torch.from_numpy(other_games)]
    size, halves = min(_AGREEMENT_STATES, len(states[0]) - split), []
    for first, last in ((0, split - 1), (split, len(states[0]) - 1)):
        chosen = [x[np.linspace(first, last, size).astype(int)] for x in states]
        halves.append((chosen, side_by_side(source(chosen))))
    return _Job(converter, tune_beta, games, None, halves)


def _agreement(policy: Policy, states: list[Tensor], wanted: Tensor) -> tuple[Any, np.ndarray]:
    """Each state's score, and whether its decision was random."""
    decided = policy.decide(as_given(states))
    if policy.options.task == "regression":
        found = side_by_side(policy.in_model_units(decided.values))
        scores = 1 - ((found - wanted) / spreads(wanted)).square().mean(dim=1)
    else:
        first = wanted[:, : policy.network.layers["output"].n]
        scores = (torch.from_numpy(decided.actions) == first.argmax(dim=1)).float()
    return scores.numpy(), decided.guessed


def _evaluate(
    job: _Job, position: np.ndarray, fresh: bool, rival: np.ndarray | None
) -> dict[str, Any]:
    policy = job.policy(position)
    if job.rules is None:
        scores, guessed = _agreement(policy, *job.states[1 if fresh else 0])
        counts = {"guesses": guessed.astype(int), "decisions": np.ones(len(scores), int)}
        value = scores.mean(dtype=float)
        return {"position": position, "value": value, "scores": scores, "game_steps": 0} | counts

    rules = replace(job.rules, stream=_CONFIRMATION_STREAM if fresh else _SEARCH_STREAM)
    scores, behind = np.full(job.games, np.nan, np.float32), None
    counts = {name: np.zeros(job.games, int) for name in ("guesses", "decisions")}
    # Most points that lose do so early, and games begun ahead of the race would be wasted.
    ends = [0, *(_EARLY_ROUNDS if rival is not None else ()), job.games]
    rounds = (play_games(policy, range(job.games)[a:b], rules) for a, b in pairwise(ends))
    for played, game in enumerate((game for each in rounds for game in each), start=1):
        scores[game.number] = game.score
        counts["guesses"][game.number] = game.guesses
        counts["decisions"][game.number] = len(game.actions)
        if rival is not None and played % _RACE_EVERY == 0 and played < job.games:
            differences = scores[:played] - rival[:played]
            if interval(differences)[1] < 0:
                behind = rival.mean(dtype=float) + differences.mean(dtype=float)
                break
    value = scores.mean(dtype=float) if behind is None else behind
    steps = int(counts["decisions"].sum())
    return {"position": position, "value": value, "scores": scores, "game_steps": steps} | counts

"""Swarm search over a conversion's weight scales."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from torch import nn
from tqdm import tqdm

from conversion import plots
from conversion.breakout.evaluation import check_games, interval, rules_for, visited_states
from conversion.breakout.matches import Rules, play_games
from conversion.models import as_floats, model_choices
from conversion.search.ledger import Ledger, fingerprint
from conversion.search.swarm import Swarm
from conversion.spiking.converter import Converter
from conversion.spiking.options import Options
from conversion.spiking.policy import Policy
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
    """What a swarm found. Values are mean bricks, or the share of choices that match the model."""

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

    def _parts(self) -> Parts:
        scales, (low, high) = ",".join(f"{x:.6g}" for x in self.scales), self.confirmed_interval
        yield f"Best: scales {scales}" + f", beta {self.beta:.6g}" * self.policy.options.has_beta
        yield (
            f"Its {self.objective}: {self.value:.3g} in the search, and {self.confirmed:.3g} afresh"
            f" (95% interval {low:.3g} to {high:.3g}); untuned, {self.untuned:.3g}"
        )

    def plot(self) -> Picture:
        return plots.tuning(self)


class _Job(NamedTuple):
    converter: Converter
    tunes_beta: bool
    games: int
    rules: Rules | None
    states: Sequence[tuple[np.ndarray, np.ndarray]]
    """With the model's choices: for the search, and then for the confirmation."""

    def policy(self, position: np.ndarray) -> Policy:
        if self.tunes_beta:
            return self.converter.policy(position[:-1], float(position[-1]))
        return self.converter.policy(position)


def tune(
    model: nn.Module,
    states: ArrayLike | None = None,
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

    :param objective: "reward": mean bricks over `games` games, the same for every particle.
        "agreement": the share of 1,000 states on which it makes the model's choice.
    :param race: Stop a particle's games once it is clearly behind its own best position.
    :param tune_beta: Also search the steepness of exponential escape noise.
    :param out: An archive that gets each evaluation as it ends. The same call resumes from it.
    :param workers: As for `play`, and so is `cluster`. Neither changes the result.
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
        "conversion": asdict(options),
    }
    settings["model"] = fingerprint(model, *([] if states is None else [as_floats(states)]))
    score = "bricks" if objective == "reward" else "1"
    units = {"position": "1", "value": score, "scores": score, "game_steps": "steps"}
    size = particles * iterations + 2
    ledger = Ledger(out, "tuning", options.seed, settings, units, size, overwrite)

    job = _prepare(model, states, options, objective, games, tune_beta)
    start = list(job.converter.scales)
    highest = [_STARTS[options.method]] * len(start)
    if not start:
        raise ValueError("this network has no spiking layer, so it has no scale to tune")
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
    )


def _best(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return max(rows, key=lambda row: row["value"])


def _prepare(
    model: nn.Module, states: Any, options: Options, objective: str, games: int, tune_beta: bool
) -> _Job:
    if objective == "reward":
        converter = Converter(model, states, options)
        rules = rules_for(converter.policy(), None, options.seed)
        return _Job(converter, tune_beta, games, rules, ())
    if states is None:
        converter = Converter(model, None, options)
        other_games = visited_states(model, 8 * _AGREEMENT_STATES, seed=options.seed ^ 1)
        halves = np.array_split(other_games, 2)
    else:
        values = as_floats(states)
        if len(values) < 2:
            raise ValueError("give two states or more, so that some are left to confirm the winner")
        halves = np.split(values, [len(values) - min(len(values) // 2, _AGREEMENT_STATES)])
        converter = Converter(model, halves[0], options)
    size = min(_AGREEMENT_STATES, *map(len, halves))
    chosen = [half[np.linspace(0, len(half) - 1, size).astype(int)] for half in halves]
    return _Job(converter, tune_beta, games, None, [(x, model_choices(model, x)) for x in chosen])


def _evaluate(
    job: _Job, position: np.ndarray, fresh: bool, rival: np.ndarray | None
) -> dict[str, Any]:
    policy = job.policy(position)
    if job.rules is None:
        states, choices = job.states[1 if fresh else 0]
        scores = (policy.act(states) == choices).astype(np.float32)
        return {
            "position": position,
            "value": scores.mean(dtype=float),
            "scores": scores,
            "game_steps": 0,
        }

    rules = replace(job.rules, stream=_CONFIRMATION_STREAM if fresh else _SEARCH_STREAM)
    scores, steps, behind = np.full(job.games, np.nan, np.float32), 0, None
    # Most points that lose do so early, and games begun ahead of the race would be wasted.
    ends = [0, *(_EARLY_ROUNDS if rival is not None else ()), job.games]
    rounds = (play_games(policy, range(job.games)[a:b], rules) for a, b in pairwise(ends))
    for played, game in enumerate((game for each in rounds for game in each), start=1):
        scores[game.number], steps = game.score, steps + len(game.actions)
        if rival is not None and played % _RACE_EVERY == 0 and played < job.games:
            differences = scores[:played] - rival[:played]
            if interval(differences)[1] < 0:
                behind = rival.mean(dtype=float) + differences.mean(dtype=float)
                break
    value = scores.mean(dtype=float) if behind is None else behind
    return {"position": position, "value": value, "scores": scores, "game_steps": steps}

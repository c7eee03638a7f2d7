"""Scores that can be trusted: random starts, common seeds, and every game counted."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from torch import nn
from tqdm import tqdm

import conversion
from conversion.breakout.game import PATIENCE, PIXELS
from conversion.breakout.matches import Played, Rules, play_games
from conversion.breakout.players import Player, as_player
from conversion.spiking.silence import random_decisions
from simulate import archive
from simulate.display import Parts, Shown
from simulate.workers import Workers

if TYPE_CHECKING:
    from conversion.breakout.watching import Replayed
    from simulate.pictures import Picture

MOST_GAMES = 1_000_000
PROTOCOLS: dict[str, dict[str, Any]] = {
    "random": {"epsilon": 0.01, "random_start": True},
    "greedy": {"epsilon": 0.0, "random_start": False},
}
_SAMPLING_STREAM, _SAMPLING_EPSILON, _SAMPLING_STRIDE = 1, 0.03, 2


def interval(scores: ArrayLike) -> tuple[float, float]:
    """Student's 95% confidence interval of the mean. One score has none: NaN."""
    values = np.asarray(scores, float)
    if len(values) < 2:
        return np.nan, np.nan
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)


@dataclass(repr=False)
class Evaluation(Shown):
    """One player's games. A score is the number of bricks broken."""

    player: dict[str, Any]
    rules: Rules
    scores: np.ndarray
    cut: np.ndarray
    """Whether each game was stopped for going too long without a brick or a lost life."""
    actions: list[np.ndarray]
    """Each game's, which replay it."""
    distinct_games: int
    """Games differ if a brick or a life went at a different step of play, openings aside."""
    seconds: float
    random_decisions: int = 0
    """Those that a spiking policy left to chance because no output spiked."""

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        return float(self.scores.std(ddof=len(self.scores) > 1))

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.scores)

    @property
    def steps(self) -> np.ndarray:
        return np.array([len(actions) for actions in self.actions])

    def summary(self) -> dict[str, Any]:
        figures = {"mean": self.mean, "std": self.std, "interval": self.interval}
        games = {"games": len(self.scores), "distinct_games": self.distinct_games}
        work = {"steps": int(self.steps.sum()), "seconds": self.seconds}
        work["random_decisions"] = self.random_decisions
        return figures | games | {"cut": int(self.cut.sum())} | work | {"scores": self.scores}

    def _parts(self) -> Parts:
        low, high = self.interval
        sure = f", 95% interval {low:.1f} to {high:.1f}" if len(self.scores) > 1 else ""
        yield (
            f"{self.mean:.1f} bricks a game (sd {self.std:.1f}{sure}); {len(self.scores)} played,"
            f" {self.distinct_games} distinct, {self.cut.sum()} cut"
        )
        yield from random_decisions(self.random_decisions, int(self.steps.sum()))

    def plot(self) -> "Picture":
        return conversion.plots.scores({self.player.get("network", "").upper(): self})

    def replay(self, game: int = 0, start: int = 0, stop: int | None = None) -> "Replayed":
        """The screens and states of one game's steps. It has `plot` and `animate`."""
        from conversion.breakout.watching import replay

        if game not in range(len(self.actions)):
            raise ValueError(f"game must be from 0 to {len(self.actions) - 1}, not {game}")
        seen = replay(self.actions[game], self.rules.state, start, stop)
        self.rules.hide(seen.states)
        return seen

    def add_to(self, saved: archive.Archive, name: str) -> None:
        figures = {"distinct_games": self.distinct_games, "random_decisions": self.random_decisions}
        saved.settings[name] = {"player": self.player, "rules": asdict(self.rules)} | figures
        saved.timing[name] = self.seconds
        saved.add(f"{name}/scores", self.scores, "bricks")
        saved.add(f"{name}/cut", self.cut)
        saved.add(f"{name}/steps", self.steps, "steps")
        saved.add(f"{name}/actions", np.concatenate(self.actions))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        save_evaluations({self.player["network"]: self}, path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> dict[str, Self]:
        """Every evaluation in a file, by its name there."""
        found = {}
        with archive.reading(path, "evaluation") as saved:
            for name, about in saved.settings.items():
                scores = saved.array(f"{name}/scores", None)
                cut = saved.array(f"{name}/cut", len(scores), of="b")
                steps = saved.array(f"{name}/steps", len(scores))
                actions = saved.array(f"{name}/actions", int(steps.sum()))
                each = np.split(actions, np.cumsum(steps)[:-1])
                games = scores, cut, each, about["distinct_games"]
                work = saved.timing[name], about.get("random_decisions", 0)
                found[name] = cls(about["player"], Rules(**about["rules"]), *games, *work)
        return found


def save_evaluations(
    evaluations: dict[str, Evaluation], path: str | Path, *, overwrite: bool = False
) -> None:
    saved = archive.Archive("evaluation", next(iter(evaluations.values())).rules.seed)
    for name, evaluation in evaluations.items():
        evaluation.add_to(saved, name)
    saved.save(path, overwrite=overwrite)


def rules_for(
    player: Player, state: str | None, seed: int, protocol: str = "random", **changes: Any
) -> Rules:
    archive.check_seed(seed)
    if protocol not in PROTOCOLS:
        raise ValueError(f"protocol must be random or greedy, not {protocol!r}")
    if not (state := state or player.state):
        raise ValueError("say which states this agent takes: state='binary' or 'grayscale'")
    given = {name: value for name, value in changes.items() if value is not None}
    return Rules(state, seed, **PROTOCOLS[protocol] | given)


def check_games(games: int) -> None:
    if not isinstance(games, int | np.integer) or not 1 <= games <= MOST_GAMES:
        raise ValueError(f"games must be a whole number from 1 to {MOST_GAMES:,}, not {games!r}")


def play(
    agent: nn.Module | Player,
    games: int = 100,
    *,
    seed: int = 0,
    protocol: str = "random",
    epsilon: float | None = None,
    occlusion: int | None = None,
    patience: int = PATIENCE,
    state: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Evaluation:
    """Play Breakout with a DQN or a spiking policy. With one seed, all agents get the same games.

    :param protocol: "random": random starts and epsilon 0.01. "greedy": the report's, neither.
    :param epsilon: The chance of a random action, in place of the protocol's.
    :param occlusion: Blank three rows of every state, from this one up, counted from the bottom.
    :param patience: Steps without a brick or a lost life after which a game is cut.
    :param state: "binary" or "grayscale", for an agent that does not know its own.
    :param workers: Local processes. By default, as many as the cores and the job justify.
    :param cluster: The address of a dask scheduler, to use in their place.
    """
    check_games(games)
    player = as_player(agent)
    changes = {"epsilon": epsilon, "occlusion": occlusion, "patience": patience}
    rules = rules_for(player, state, seed, protocol, **changes)
    return evaluate(player, games, rules, workers, cluster, progress)


def evaluate(
    player: Player,
    games: int,
    rules: Rules,
    workers: int | None = 1,
    cluster: str | None = None,
    progress: bool = False,
) -> Evaluation:
    start = time.perf_counter()
    size = 25 if player.forgets else games
    batches = [(range(games)[first : first + size], rules) for first in range(0, games, size)]
    with Workers(player, workers, cluster, tasks=len(batches)) as pool:
        results: Iterator[Played] = (
            play_games(player, range(games), rules)
            if pool.inline
            else (game for _, batch in pool.map(_play_batch, batches) for game in batch)
        )
        bar = tqdm(results, total=games, unit=" games", disable=not progress, leave=False)
        played = sorted(bar, key=lambda game: game.number)
    return Evaluation(
        player.settings,
        rules,
        scores=np.array([game.score for game in played]),
        cut=np.array([game.cut for game in played]),
        actions=[game.actions for game in played],
        distinct_games=len({tuple(game.events) for game in played}),
        seconds=time.perf_counter() - start,
        random_decisions=sum(game.guesses for game in played),
    )


def _play_batch(player: Player, numbers: range, rules: Rules) -> list[Played]:
    return list(play_games(player, numbers, rules))


def visited_states(
    agent: nn.Module | Player, count: int = 20_000, *, seed: int = 0, state: str | None = None
) -> np.ndarray:
    """States that an agent meets, as (count, 6400), from games that `play` never scores.

    They are every other state of whole games, in order, played with epsilon 0.03.
    """
    player = as_player(agent)
    rules = replace(
        rules_for(player, state, seed), stream=_SAMPLING_STREAM, epsilon=_SAMPLING_EPSILON
    )
    if not 1 <= count <= 1_000_000:
        raise ValueError(f"count must be from 1 to 1,000,000, not {count}")
    seen: dict[int, list[np.ndarray]] = {}

    def keep(states: np.ndarray, numbers: list[int]) -> None:
        for number, row in zip(numbers, states, strict=True):
            seen.setdefault(number, []).append((row * 4).astype(np.uint8))

    states, filled, first = np.empty((count, PIXELS), np.float32), 0, 0
    while filled < count:
        numbers = range(first, first := first + max(2, (count - filled) // 600))
        for game in play_games(player, numbers, rules, keep):
            rows = seen.pop(game.number)[::_SAMPLING_STRIDE][: count - filled]
            np.divide(rows, np.float32(4), out=states[filled : filled + len(rows)])
            if (filled := filled + len(rows)) == count:
                break
    return states

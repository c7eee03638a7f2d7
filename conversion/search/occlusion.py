"""The report's robustness test: play with a bar across every state, at each height in turn."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import nn
from tqdm import tqdm

import conversion
from conversion.breakout.evaluation import check_games, interval, rules_for
from conversion.breakout.game import SIDE
from conversion.breakout.matches import BAR, Rules, play_games
from conversion.breakout.players import Player, as_player
from conversion.search.ledger import Ledger, fingerprint
from conversion.spiking.silence import random_decisions
from simulate.display import Parts, Shown
from simulate.workers import Workers

if TYPE_CHECKING:
    from simulate.pictures import Picture

POSITIONS = range(SIDE - BAR + 1)


@dataclass(repr=False)
class Occlusion(Shown):
    positions: np.ndarray
    """Of the bar's lowest row, counted from the bottom."""
    scores: dict[str, np.ndarray]
    """Each player's, as (positions, games)."""
    clear: dict[str, np.ndarray]
    """Each player's scores with no bar, on a multiple of as many games."""
    cut: dict[str, int]
    random_decisions: dict[str, int] = field(default_factory=dict)
    """Each player's decisions under the bars that were left to chance, as no output spiked."""
    decisions: dict[str, int] = field(default_factory=dict)

    def intervals(self, name: str) -> np.ndarray:
        """The 95% confidence interval at each position."""
        return np.array([interval(scores) for scores in self.scores[name]])

    def _changes(self, name: str) -> np.ndarray:
        """What the bars did to each game's score, as a share of the player's clear mean.

        A player that scores nothing has no share to keep: NaN.
        """
        # Games, not positions, are the independent draws: a seed is used at all positions.
        clear = self.clear[name].reshape(-1, self.scores[name].shape[1]).mean(axis=0)
        return (self.scores[name].mean(axis=0) - clear) / (clear.mean() or np.nan)

    def summary(self) -> dict[str, dict[str, Any]]:
        """For each player: its scores, the share that it `kept` under the bars, and how much more
        of its own score it kept than the first player did."""
        first = self._changes(next(iter(self.scores)))
        return {
            name: {
                "clear": float(self.clear[name].mean()),
                "occluded": float(scores.mean()),
                "occluded_interval": interval(scores.mean(axis=0)),
                "kept": float(1 + self._changes(name).mean()),
                "kept_more": float((self._changes(name) - first).mean()),
                "kept_more_interval": interval(self._changes(name) - first),
                "cut": self.cut[name],
                "random_decisions": self.random_decisions.get(name, 0),
                "means": scores.mean(axis=1),
                "intervals": self.intervals(name),
            }
            for name, scores in self.scores.items()
        }

    def _parts(self) -> Parts:
        first = next(iter(self.scores))
        for name, row in self.summary().items():
            kept = f"it keeps {row['kept']:.0%}" if row["clear"] else "it has no score to keep"
            yield (
                f"{name}: {row['clear']:.1f} bricks clear and {row['occluded']:.1f} under the bars,"
                f" so {kept}"
            )
            yield from random_decisions(row["random_decisions"], self.decisions.get(name, 0))
            if name == first or np.isnan(row["kept_more"]):
                continue
            low, high = row["kept_more_interval"]
            if high - low > 1e-9:
                verdict = "more" if low > 0 else "less" if high < 0 else "not clearly more or less"
                yield (
                    f"{name} is {verdict} robust than {first}: it keeps {row['kept_more']:+.0%}"
                    f" (95% interval {low:+.0%} to {high:+.0%})"
                )
            else:
                yield "The games give no interval: there is only one, or all end alike"

    def plot(self) -> "Picture":
        return conversion.plots.occlusion(self)


def occlude(
    agents: Mapping[str, nn.Module | Player],
    games: int = 100,
    *,
    clear_games: int = 100,
    positions: Iterable[int] = POSITIONS,
    seed: int = 0,
    protocol: str = "random",
    state: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Occlusion:
    """Play each of `agents` under the same bars, seeds and rules.

    Each also plays at least `clear_games` with no bar, since all positions are compared with those.
    `out` gets each position as it ends, and the same call resumes from it. The other arguments are
    as for `play`.
    """
    check_games(games)
    check_games(clear_games)
    places = sorted(set(map(int, positions)))
    if not agents or not places or not set(places) <= set(POSITIONS):
        raise ValueError(f"give at least one agent, and positions from 0 to {POSITIONS[-1]}")
    players = [as_player(agent) for agent in agents.values()]
    rules = [rules_for(player, state, seed, protocol) for player in players]
    # Negative places stand for no bar, each with the next games.
    clear = range(-1, -1 + clear_games // -games, -1)
    jobs = {place: (range(games * ~place, games * -place), None) for place in clear}
    bars = jobs | {place: (range(games), place) for place in places}
    tasks = {
        (k, place): (k, numbers, replace(rules[k], occlusion=bar))
        for place, (numbers, bar) in bars.items()
        for k in range(len(players))
    }
    settings: dict[str, Any] = {"games": games, "clear_games": clear_games, "positions": places}
    for k, (name, agent) in enumerate(agents.items()):
        about = {"name": name, "weights": fingerprint(getattr(agent, "network", agent))}  # type: ignore[arg-type]
        settings[f"player {k}"] = about | players[k].settings | {"rules": asdict(rules[k])}
    settings["players"] = len(players)
    units = {"scores": "bricks", "cut": "1", "guesses": "1", "decisions": "1"}
    ledger = Ledger(out, "occlusion", seed, settings, units, len(tasks), overwrite)

    missing = [key for key in tasks if key not in ledger.rows]
    bar = tqdm(total=len(tasks), initial=len(ledger.rows), unit=" positions", disable=not progress)
    with bar, ledger, Workers(players, workers, cluster, tasks=len(missing)) as pool:
        for k, row in pool.map(_play, [tasks[key] for key in missing]):
            ledger.record(missing[k], **row)
            bar.update()

    def column(k: int, name: str, where: Iterable[int] = places) -> np.ndarray:
        return np.array([ledger.rows[k, place][name] for place in where])

    return Occlusion(
        np.array(places),
        {name: column(k, "scores") for k, name in enumerate(agents)},
        {name: column(k, "scores", clear).ravel() for k, name in enumerate(agents)},
        *(
            {name: int(column(k, counted).sum()) for k, name in enumerate(agents)}
            for counted in ("cut", "guesses", "decisions")
        ),
    )


def _play(players: list[Player], index: int, numbers: range, rules: Rules) -> dict[str, list]:
    played = list(play_games(players[index], numbers, rules))
    return {
        "scores": [game.score for game in played],
        "cut": [game.cut for game in played],
        "guesses": [game.guesses for game in played],
        "decisions": [len(game.actions) for game in played],
    }

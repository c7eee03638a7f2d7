"""What the score figures share: playing under both protocols, comparing, and histograms."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import conversion
from experiments.figures.atari import players
from experiments.figures.atari.players import NETWORKS
from experiments.figures.study import Interval, Study, verdict
from simulate.archive import Archive
from simulate.pictures import Picture

PROTOCOLS = {"greedy": "the report's greedy play", "random": "random starts"}


def play(study: Study, *names: str) -> None:
    """Score these networks under both protocols."""
    study.settings["networks"] = " ".join(names)
    for name in names:
        network, games, options = NETWORKS[name], study.use("games"), players.options(study, name)
        key = players.agent(study, network.state).name, options, games
        player = cache(lambda name=name: players.player(study, name))
        if options and "scales" in options:
            study.settings[f"{name} scales"] = options["scales"]
        for protocol, about in PROTOCOLS.items():
            if not (path := study.path(f"{name}-{protocol}", *key)).exists():
                rules: Any = study.machines | {"seed": study.seed, "protocol": protocol}
                conversion.play(player(), games, **rules).save(path)
            (result,) = conversion.Evaluation.load(path).values()
            study.add(f"{name}/{protocol}/scores", result.scores, "bricks")
            study.add(f"{name}/{protocol}/distinct_games", result.distinct_games)
            paper = paper_score(name) if protocol == "greedy" else ""
            interval = (
                _interval(result.scores, name) if result.distinct_games > 1 else (np.nan, np.nan)
            )
            study.measure(f"{network.label}, {about}", result.mean, interval, paper)


def _interval(values: np.ndarray, *names: str) -> Interval:
    """Games that inherit thresholds are not independent, so they are taken in ten blocks."""
    inherit = any((NETWORKS[x].options or {}).get("reset_theta") is False for x in names)
    blocks = np.array_split(values, min(10, len(values)) if inherit else len(values))
    return conversion.interval([block.mean() for block in blocks])


def paper_score(name: str) -> str:
    return "{:g} ± {:g}".format(*paper) if (paper := NETWORKS[name].paper) else ""


def difference(study: Study, first: str, second: str) -> Interval:
    """By how many bricks the first beats the second, under random starts paired by seed."""
    gains = np.subtract(*(study.archive.data[f"{x}/random/scores"] for x in (first, second)))
    interval = _interval(gains, first, second)
    study.measure(f"{NETWORKS[first].label} minus {NETWORKS[second].label}", gains.mean(), interval)
    return interval


def claim_better(study: Study, text: str, first: str, second: str) -> None:
    study.claim(text, verdict(difference(study, first, second)))


def draw(saved: Archive) -> Picture:
    """A histogram for each network and protocol."""
    names = saved.settings["networks"].split()
    picture = Picture(10, 1.4 + 1.7 * len(names))
    grid = picture.subplots(len(names), 2, sharex=True, squeeze=False)
    most = max(11, *(saved.data[f"{x}/{rules}/scores"].max() for x in names for rules in PROTOCOLS))
    for row, name in zip(grid, names, strict=True):
        for axes, protocol in zip(row, PROTOCOLS, strict=True):
            _histogram(axes, saved, name, protocol, most)
    for axes in grid[-1]:
        axes.set_xlabel("Bricks per game")
    return picture


def _histogram(axes: Axes, saved: Archive, name: str, protocol: str, most: int) -> None:
    network, scores = NETWORKS[name], saved.data[f"{name}/{protocol}/scores"]
    distinct = int(saved.data[f"{name}/{protocol}/distinct_games"])
    ours = f"Ours: {scores.mean():.2f} ± {scores.std(ddof=1):.2f} ({distinct} distinct)"
    axes.hist(scores, int(most) + 1, range=(-0.5, most + 0.5), label=ours)
    axes.axvline(scores.mean(), color="black", linewidth=1)
    if network.paper:
        mean, spread = network.paper
        axes.axvline(mean, color="red", linestyle="--", label=f"Report: {paper_score(name)}")
        axes.axvspan(mean - spread, mean + spread, color="red", alpha=0.12, linewidth=0)
    scales = saved.settings.get(f"{name} scales")
    shown = " ({:.3g}, {:.3g})".format(*scales) if scales else ""
    axes.set_title(f"{network.label}{shown}: {PROTOCOLS[protocol]}", size=9, loc="left")
    axes.set(ylabel="Games", ymargin=0.5)
    axes.locator_params(integer=True, nbins=6)
    axes.legend(fontsize=8)

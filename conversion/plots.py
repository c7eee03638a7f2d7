"""Pictures of results, behind each one's `plot`. They need no display."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from simulate.archive import Archive
from simulate.pictures import Picture, plain

if TYPE_CHECKING:
    from conversion.breakout.evaluation import Evaluation
    from conversion.search.occlusion import Occlusion
    from conversion.search.tuning import Tuning
    from conversion.spiking.report import ConversionReport

_BRICKS = "Bricks per game"


def scores(evaluations: Mapping[str, "Evaluation"]) -> Picture:
    """Every game's score, with each player's mean and its 95% confidence interval."""
    figure = Picture(2.5 + 1.8 * len(evaluations), 4.2)
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for x, evaluation in enumerate(evaluations.values()):
        jitter = rng.uniform(-0.2, 0.2, len(evaluation.scores))
        axes.scatter(x + jitter, evaluation.scores, s=14, alpha=0.55, linewidths=0)
        half = evaluation.interval[1] - evaluation.mean
        axes.errorbar(x + 0.3, evaluation.mean, half, fmt="o", color="black", capsize=4)
        axes.annotate(f"{evaluation.mean:.1f}", (x + 0.35, evaluation.mean), va="center")
    axes.set_xticks(range(len(evaluations)), list(map(plain, evaluations)))
    axes.set(xlim=(-0.5, len(evaluations) - 0.3), ylabel=_BRICKS, ylim=(0, None))
    axes.set_title("Breakout: each game, and the mean with its 95% interval", fontsize=10)
    return figure


def score_against_steps(by_steps: Mapping[int, "Evaluation"], ann: "Evaluation") -> Picture:
    figure = Picture(6, 4)
    axes = figure.subplots()
    axes.axhline(ann.mean, color="gray", label="DQN")
    axes.axhspan(*ann.interval, color="gray", alpha=0.2, linewidth=0)
    means, halves = np.array([(e.mean, e.interval[1] - e.mean) for e in by_steps.values()]).T
    axes.errorbar(list(by_steps), means, halves, fmt="o-", capsize=3, label="Spiking")
    axes.set(xscale="log", xlabel="Steps per decision", ylabel=_BRICKS, ylim=(0, None))
    axes.set(xticks=list(by_steps), title=f"{len(ann.scores)} games a point, 95% intervals")
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.minorticks_off()
    axes.legend(loc="lower right")
    return figure


def tuning(result: "Tuning") -> Picture:
    """Where the swarm looked, by its first two dimensions, and how its best value rose."""
    figure = Picture(10, 4)
    where, progress = figure.subplots(1, 2)
    label = _BRICKS if result.objective == "reward" else "Agreement with the model"
    points, values = result.positions.reshape(result.values.size, -1), result.values.ravel()
    names = [*(f"Scale of layer {k + 1}" for k in range(len(result.scales))), "Beta (1/mV)"]
    flat = points.shape[1] == 1
    heights = values if flat else points[:, 1]
    figure.colorbar(where.scatter(points[:, 0], heights, c=values, s=18), label=label)
    best = values.argmax()
    where.scatter(points[best, 0], heights[best], s=180, marker="*", c="red", label="Winner")
    where.set(xlabel=names[0], ylabel=label if flat else names[1])
    where.legend()
    iterations = np.arange(1, len(result.values) + 1)
    progress.plot(
        iterations, np.maximum.accumulate(result.values.max(axis=1)), ".-", label="Best so far"
    )
    progress.plot(iterations, np.median(result.values, axis=1), ".-", label="Median particle")
    progress.axhline(result.confirmed, color="red", linestyle="--", label="Winner, afresh")
    progress.axhline(result.untuned, color="gray", linestyle=":", label="Untuned, afresh")
    progress.set(xlabel="Iteration", ylabel=label)
    progress.xaxis.set_major_locator(MaxNLocator(integer=True))
    progress.legend()
    return figure


def occlusion(result: "Occlusion") -> Picture:
    figure = Picture(8, 4)
    draw_occlusion(figure.subplots(), result)
    return figure


def draw_occlusion(axes: Axes, result: "Occlusion") -> None:
    for name, games in result.scores.items():
        (line,) = axes.plot(result.positions, games.mean(axis=1), ".-", label=plain(name))
        color = line.get_color()
        axes.fill_between(
            result.positions, *result.intervals(name).T, color=color, alpha=0.2, linewidth=0
        )
        axes.axhline(result.clear[name].mean(), color=color, linestyle=":")
    axes.set(xlabel="Lowest hidden row, from the bottom", ylabel=_BRICKS, ylim=(0, None))
    axes.set_title(f"{games.shape[1]} games a position, 95% intervals; dotted: no bar")
    axes.legend(loc="lower right")


def conversion_report(report: "ConversionReport") -> Picture:
    figure = Picture(10, 2 + min(0.4 * len(report.layers), 3 + 0.12 * len(report.layers)))
    figure.suptitle(report.headline)
    errors, health, spikes = figure.subplots(1, 3, sharey=True)
    names, layers, left = list(report.layers), report.layers.values(), 0
    colours = ["C3" if name == report.error_enters else "gray" for name in names]
    errors.barh(names, [100 * x.error for x in layers], color=colours)
    errors.set(xlabel="Error of the activations (%);\nred: where it rises most", ymargin=0.01)
    dead, saturated = (
        np.array([100 * getattr(x, kind) / x.neurons for x in layers])
        for kind in ("dead", "saturated")
    )
    for label, share in {
        "In range": 100 - dead - saturated,
        "Saturated": saturated,
        "Dead": dead,
    }.items():
        health.barh(names, share, left=left, label=label)
        left += share
    health.set(xlabel="Neurons (%)", yinverted=True)
    spikes.barh(names, [x.spikes / x.neurons for x in layers], color="gray")
    spikes.set(xlabel="Spikes a neuron and decision")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def learning_curve(agent: Archive) -> Picture:
    """The score of each training game in an agent's file, and their running mean."""
    figure = Picture(7, 4)
    axes = figure.subplots()
    steps, bricks = agent.data["training/ended_at"], agent.data["training/scores"]
    axes.plot(steps, bricks, ".", ms=2, alpha=0.3, rasterized=True)
    if width := len(bricks) // 30:
        means = np.convolve(bricks, np.ones(width) / width, "valid")
        axes.plot(steps[width - 1 :], means, color="black", label=f"Mean of {width:,} games")
        axes.legend()
    axes.set(xlabel="Training steps", ylabel=_BRICKS, ylim=(0, None))
    return figure

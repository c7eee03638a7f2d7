"""Pictures of signals and results, behind each object's `plot`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from nerve.signals.steps import check_rings
from simulate.pictures import Picture, plain

if TYPE_CHECKING:
    from nerve.scoring.scores import Result, Scores
    from nerve.scoring.timing import Curve
    from nerve.signals.inspection import DetectorTrace


def cuff(windows: ArrayLike | Mapping[str, ArrayLike], rings: int = 7, title: str = "") -> Picture:
    """Each contact's waveform in its place on the unrolled cuff, shaded by its size.

    Give one window of (time, contacts), or several by name, which are drawn over one another.
    """
    named = dict(windows) if isinstance(windows, Mapping) else {"": windows}
    values = np.array(list(named.values()), float)
    if values.ndim != 3:
        raise ValueError(f"a window must have shape (time, contacts), not {values.shape[1:]}")
    _, length, contacts = values.shape
    check_rings(contacts, rings)
    around = contacts // rings
    picture = Picture(8, 1.4 + 0.65 * min(rings, 12))
    axes, (ring, place) = picture.subplots(), np.divmod(np.arange(contacts), around)
    sizes = np.ptp(values, axis=1).mean(axis=0).reshape(rings, around)
    extent = 0.5, around + 0.5, rings + 0.5, 0.5
    shades = axes.imshow(sizes, "Greys", aspect="auto", alpha=0.35, vmin=0, extent=extent)
    picture.colorbar(shades, label="Peak to peak" + " (mean)" * (len(named) > 1))
    x = place + 1 + np.linspace(-0.46, 0.46, length)[:, None]
    for k, window in enumerate(values / (2 * np.abs(values).max() or 1)):
        axes.plot(x, ring + 1 - window, color=f"C{k}", linewidth=0.9)
    if len(named) > 1:
        lines = [Line2D([], [], color=f"C{k}") for k in range(len(named))]
        picture.legend(lines, list(map(plain, named)), loc="outside lower center", ncols=4)
    axes.set(xlabel="Contact of the ring" if rings > 1 else "Input", ylabel="Ring")
    axes.set_title(plain(title))
    axes.locator_params(integer=True)
    axes.set_yticks(range(1, rings + 1))
    return picture


def channels(times: np.ndarray, signal: np.ndarray, units: str, title: str) -> Picture:
    """One trace for each channel, stacked."""
    picture = Picture(9, 2 + min(5, 0.4 * signal.shape[1]))
    axes, unit = picture.subplots(), f" {plain(units)}" * (units != "1")
    axes.set(xlabel="Time (s)", title=plain(title), xmargin=0)
    if signal.shape[1] == 1:
        axes.plot(times, signal, color="black", linewidth=0.4)
        axes.set_ylabel("Signal" + f",{unit}" * bool(unit))
        return picture
    centred = signal - np.median(signal, axis=0)
    gap = float(np.nan_to_num(np.nanmedian(np.ptp(centred, axis=0)))) or 1.0
    axes.plot(times, np.arange(signal.shape[1]) - centred / gap, color="black", linewidth=0.4)
    axes.set(ylabel=f"Channel ({gap:.3g}{unit} apart)", yinverted=True)
    axes.locator_params("y", integer=True)
    return picture


def draw_detection(axes: Axes, found: "DetectorTrace") -> None:
    times = found.start + np.arange(len(found.summed)) / found.rate
    axes.plot(times, found.summed, linewidth=0.5, label="Delayed and added")
    axes.axhline(found.threshold, color="red", linestyle="--", linewidth=1, label="Threshold")
    axes.plot(times[found.events], found.summed[found.events], "k.", ms=4, label="Events")
    axes.set(ylabel="Signal" + f" ({plain(found.units)})" * (found.units != "1"), xmargin=0)


def detection(found: "DetectorTrace") -> Picture:
    picture = Picture(9, 3)
    draw_detection(axes := picture.subplots(), found)
    axes.set(xlabel="Time (s)", title=plain(found.title))
    picture.legend(loc="outside lower center", ncols=3)
    return picture


def labels(times: np.ndarray, names: np.ndarray) -> Picture:
    classes, rows = np.unique(names, return_inverse=True)
    picture = Picture(9, 1.2 + 0.4 * len(classes))
    axes = picture.subplots()
    axes.scatter(times, rows, marker="|", color=[f"C{row}" for row in rows], linewidths=0.8)
    axes.set_yticks(range(len(classes)), list(map(plain, classes)))
    axes.set(xlabel="Time (s)", ylabel="Decoded as", ylim=(max(len(classes), 1) - 0.5, -0.5))
    return picture


def losses(values: Sequence[float], title: str) -> Picture:
    picture = Picture(6, 3.5)
    axes = picture.subplots()
    axes.plot(range(1, len(values) + 1), values)
    axes.set(xlabel="Epoch", ylabel="Training loss", title=title, ylim=(0, None))
    return picture


def confusion(scores: "Scores") -> Picture:
    picture = Picture(5, 4.2)
    _draw_confusion(axes := picture.subplots(), scores)
    axes.set_title(f"Macro F1 {scores.macro_f1:.3f}")
    return picture


def results(rows: Sequence["Result"], caption: str, curves: Mapping[str, "Curve"]) -> Picture:
    """The decoder's confusion matrix, every model's macro F1, and its accuracy against time."""
    picture = Picture(15 if curves else 10, 4.2)
    picture.suptitle(caption)
    matrix, bars, *timing = picture.subplots(1, 3 if curves else 2)
    if curves:
        _draw_curves(timing[0], curves)
    _draw_confusion(matrix, rows[0].scores)
    matrix.set_title("The spiking decoder on the test windows")
    drawn = bars.barh(
        [f"{result.model}\n{result.parameters:,} parameters" for result in rows],
        [result.scores.macro_f1 for result in rows],
        color=["tab:blue" if result.model == "decoder" else "silver" for result in rows],
    )
    bars.bar_label(drawn, fmt="%.3f", padding=3)
    bars.invert_yaxis()
    bars.spines[["top", "right"]].set_visible(False)
    bars.set(xlim=(0, 1), xlabel="Macro F1", title="On the same split")
    return picture


def _draw_curves(axes: Axes, curves: Mapping[str, "Curve"]) -> None:
    for k, (model, (seconds, accuracy)) in enumerate(curves.items()):
        form, order = ("o-", 3) if model == "decoder" else (".--", 2)
        axes.plot(1000 * seconds, accuracy, form, color=f"C{k}", label=model, zorder=order)
    axes.set(xscale="log", xlabel="Decision time (ms)", ylabel="Accuracy")
    axes.set_xticks(1000 * seconds, [f"{float(f'{1000 * x:.3g}'):g}" for x in seconds])
    axes.minorticks_off()
    axes.set_title("A vote over the latest windows")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_confusion(axes: Axes, scores: "Scores") -> None:
    """Counts, shaded by their share of the true class."""
    shares = scores.confusion / scores.support.clip(1)[:, None]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks = range(len(scores.classes))
    size = min(10, 70 / len(ticks))
    for row in ticks:
        for column in ticks:
            color = "white" if shares[row, column] > 0.55 else "black"
            count = f"{scores.confusion[row, column]:,}"
            axes.text(column, row, count, ha="center", va="center", color=color, size=size)
    axes.set_xticks(ticks, scores.classes, rotation=20, ha="right", parse_math=False)
    axes.set_yticks(ticks, scores.classes, parse_math=False)
    axes.set(xlabel="Decoded as", ylabel="True class")

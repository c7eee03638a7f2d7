"""Atari report, figure 16: the swarm's search over both layers' scales."""

import numpy as np

from experiments.figures import run_as_file
from experiments.figures.atari import players, scores
from experiments.figures.study import Study
from simulate.archive import Archive
from simulate.pictures import Picture

_SEARCHES = {"lif-tuned": "LIF", "noisy-tuned": "Exponential noise"}


def compute(study: Study) -> None:
    for name, label in _SEARCHES.items():
        found = players.swarm(study, name)
        study.add(f"{name}/scales", found.positions.reshape(-1, 2))
        study.add(f"{name}/bricks", found.values.ravel(), "bricks")
        study.add(f"{name}/confirmed", found.confirmed, "bricks")
        for layer, scale in enumerate(found.scales):
            theirs = players.NETWORKS[name].options["scales"][layer]  # type: ignore[index]
            study.measure(f"{label}: best scale of layer {layer + 1}", scale, paper=str(theirs))
        fresh = found.confirmed, found.confirmed_interval, scores.paper_score(name)
        study.measure(f"{label}: the winner, on fresh games", *fresh)
        study.measure(f"{label}: the report's scales, on those games", found.untuned)
    study.note("Random starts. A point that fell clearly behind played fewer games.")


def draw(saved: Archive) -> Picture:
    picture = Picture(11, 9)
    for column, (name, label) in enumerate(_SEARCHES.items(), start=1):
        network, bricks = players.NETWORKS[name], saved.data[f"{name}/bricks"]
        x, y = saved.data[f"{name}/scales"].T
        surface = picture.add_subplot(2, 2, column, projection="3d")
        surface.plot_trisurf(x, y, bricks, cmap="viridis", alpha=0.9)
        surface.set(title=label, zlabel="Bricks per game")
        surface.locator_params(nbins=4)
        surface.set_box_aspect(None, zoom=0.88)
        above = picture.add_subplot(2, 2, column + 2, xscale="log", yscale="log")
        above.tick_params(which="minor", labelbottom=False, labelleft=False)
        picture.colorbar(above.scatter(x, y, c=bricks, s=16), label="Bricks per game")
        best, confirmed = np.argmax(bricks), saved.data[f"{name}/confirmed"]
        ours = f"Ours: {bricks[best]:.1f}, and {confirmed:.1f} on fresh games"
        above.plot(x[best], y[best], "k*", ms=15, mfc="none", label=ours)
        theirs = network.options["scales"]  # type: ignore[index]
        above.plot(*theirs, "ro", ms=13, mfc="none", label=f"Report: {scores.paper_score(name)}")
        above.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), fontsize=9)
        for axes in (surface, above):
            axes.set(xlabel="Scale of layer 1", ylabel="Scale of layer 2")
    return picture


if __name__ == "__main__":
    run_as_file("atari-16")

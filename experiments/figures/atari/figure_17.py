"""Atari report, figure 17: the ANN and the best LIF network, with three rows hidden."""

import numpy as np

import conversion
from experiments.figures import run_as_file
from experiments.figures.atari import players
from experiments.figures.atari.scores import PROTOCOLS
from experiments.figures.study import Interval, Study, middle, verdict
from simulate.archive import Archive
from simulate.pictures import Picture

_PLAYERS = {"ANN": "grayscale-ann", "SNN": "lif-tuned"}


def compute(study: Study) -> None:
    agents = {label: players.player(study, name) for label, name in _PLAYERS.items()}
    positions = np.linspace(0, conversion.POSITIONS[-1], study.use("positions")).round().astype(int)
    for protocol, about in PROTOCOLS.items():
        games = study.use("games" if protocol == "greedy" else "occlusion_games")
        job = {"positions": positions.tolist(), "protocol": protocol, "seed": study.seed}
        out = study.path(f"occlusion-{protocol}", agents["SNN"].settings, games, job)
        result = conversion.occlude(
            agents, games, clear_games=games, out=out, **job, **study.machines
        )
        study.add("positions", result.positions, "rows")
        summary = result.summary()
        for label, row in summary.items():
            study.add(f"{protocol}/{label}/scores", result.scores[label], "bricks")
            study.add(f"{protocol}/{label}/clear", result.clear[label], "bricks")
            study.measure(f"{label}, {about}: bricks with no bar", row["clear"])
            study.measure(f"{label}, {about}: share kept under the bars", row["kept"])
        ahead, sure = _ahead(result.scores["SNN"] - result.scores["ANN"], study.seed)
        study.measure(f"Share of positions with the SNN ahead, {about}", ahead, sure, "most")
    more = summary["SNN"]["kept_more"], summary["SNN"]["kept_more_interval"]
    study.measure("Share kept, SNN minus ANN, random starts", *more)
    study.claim("The SNN is more robust", verdict(more[1]))
    study.claim("The SNN scores more at most positions", verdict(sure, 0.5))
    study.note("The report finds the SNN ahead at most positions, and gives no numbers.")


def _ahead(gains: np.ndarray, seed: int) -> tuple[float, Interval]:
    """The share of positions with a gain. Games are resampled alike at all positions."""
    games = gains.shape[1]
    weights = np.random.default_rng(seed).multinomial(games, np.full(games, 1 / games), 2000)
    shares = (weights @ gains.T > 0).mean(axis=1)
    return float(np.mean(gains.sum(axis=1) > 0)), middle(shares)


def draw(saved: Archive) -> Picture:
    picture = Picture(9, 7)
    column = picture.subplots(2, sharex=True, sharey=True)
    for axes, (protocol, about) in zip(column, PROTOCOLS.items(), strict=True):
        scores, clear = (
            {label: saved.data[f"{protocol}/{label}/{part}"] for label in _PLAYERS}
            for part in ("scores", "clear")
        )
        result = conversion.Occlusion(saved.data["positions"], scores, clear, cut={})
        conversion.plots.draw_occlusion(axes, result)
        axes.set_title(f"{about.capitalize()}: {axes.get_title()}", size=10)
        axes.label_outer()
    column[0].set_ylim(0, 1.15 * max(max(x.get_ydata()) for axes in column for x in axes.lines))
    return picture


if __name__ == "__main__":
    run_as_file("atari-17")

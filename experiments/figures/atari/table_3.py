"""Atari report, Table 3: the best scores for both inputs."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study
from experiments.figures.tables import draw_table
from simulate.archive import Archive
from simulate.pictures import Picture

_COLUMNS = ("ANN", "SNN", "Stochastic SNN", "Calibrated, 8 steps")
_ROWS = {
    "Binary": ("binary-ann", "binary-snn", "linear", "binary-calibrated"),
    "Grayscale": ("grayscale-ann", "lif-tuned", "noisy-tuned", "grayscale-calibrated"),
}


def compute(study: Study) -> None:
    scores.play(study, *(name for names in _ROWS.values() for name in names))
    scores.claim_better(study, "On binary input an SNN beats its ANN", "linear", "binary-ann")
    scores.claim_better(
        study, "On grayscale input an SNN beats its ANN", "lif-tuned", "grayscale-ann"
    )
    study.note("Bricks per game: mean ± standard deviation. The last column is our own method.")


def draw(saved: Archive) -> Picture:
    rows = []
    for state, names in _ROWS.items():
        rows.append([state, "Report", *map(scores.paper_score, names)])
        for protocol in scores.PROTOCOLS:
            games = [saved.data[f"{name}/{protocol}/scores"] for name in names]
            cells = [f"{x.mean():.2f} ± {x.std(ddof=1):.2f}" for x in games]
            rows.append(
                ["", "Ours, " + ("greedy" if protocol == "greedy" else "random starts"), *cells]
            )
    return draw_table(("Input", "", *_COLUMNS), rows, [row[1] == "Report" for row in rows])


if __name__ == "__main__":
    run_as_file("atari-table-3")

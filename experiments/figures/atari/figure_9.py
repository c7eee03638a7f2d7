"""Atari report, figure 9: linear escape noise on binary input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "linear", "binary-snn", "binary-ann")
    scores.claim_better(study, "Linear noise improves the SNN", "linear", "binary-snn")
    scores.claim_better(study, "With linear noise it beats the ANN", "linear", "binary-ann")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-9")

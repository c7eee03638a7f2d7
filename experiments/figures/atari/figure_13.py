"""Atari report, figure 13: the ANN on grayscale input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "grayscale-ann", "binary-ann")
    scores.claim_better(study, "Grayscale input beats binary", "grayscale-ann", "binary-ann")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-13")

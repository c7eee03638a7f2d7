"""Atari report, figure 6: the ANN on binary input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "binary-ann")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-6")

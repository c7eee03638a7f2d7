"""Atari report, figure 7: adaptive LIF neurons on binary input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "binary-snn", "binary-ann")
    scores.claim_better(study, "Conversion lowers the score", "binary-ann", "binary-snn")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-7")

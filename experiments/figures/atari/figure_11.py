"""Atari report, figure 11: exponential escape noise on binary input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "exponential", "linear", "binary-ann")
    scores.claim_better(study, "Exponential noise beats the ANN", "exponential", "binary-ann")
    scores.claim_better(study, "Linear noise beats exponential", "linear", "exponential")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-11")

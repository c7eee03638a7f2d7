"""Atari report, figure 15: exponential escape noise on grayscale input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "noisy", "noisy-tuned", "lif-tuned")
    scores.claim_better(study, "On grayscale input, noise does harm", "lif-tuned", "noisy-tuned")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-15")

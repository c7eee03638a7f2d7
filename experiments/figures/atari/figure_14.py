"""Atari report, figure 14: LIF neurons on grayscale input."""

from experiments.figures import run_as_file
from experiments.figures.atari import scores
from experiments.figures.study import Study


def compute(study: Study) -> None:
    scores.play(study, "lif", "lif-tuned", "bernoulli", "grayscale-ann")
    scores.claim_better(study, "The best LIF network beats the ANN", "lif-tuned", "grayscale-ann")
    scores.claim_better(study, "Constant input beats Bernoulli spikes", "lif-tuned", "bernoulli")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-14")

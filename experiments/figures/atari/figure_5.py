"""Atari report, figure 5: a binary input."""

from experiments.figures import run_as_file
from experiments.figures.atari import frames
from experiments.figures.study import Study


def compute(study: Study) -> None:
    frames.add_state(study, "binary")


draw = frames.draw_state


if __name__ == "__main__":
    run_as_file("atari-5")

"""Atari report, figure 2: a screen of Breakout."""

from experiments.figures import run_as_file
from experiments.figures.atari import frames
from experiments.figures.study import Study
from simulate.archive import Archive
from simulate.pictures import Picture


def compute(study: Study) -> None:
    seen, step = frames.moment(study, "grayscale")
    study.add("screen", seen.screens[step], "RGB")


def draw(saved: Archive) -> Picture:
    picture = Picture(4.6, 6)
    axes = picture.subplots()
    axes.imshow(saved.data["screen"], interpolation="nearest")
    axes.set_axis_off()
    return picture


if __name__ == "__main__":
    run_as_file("atari-2")

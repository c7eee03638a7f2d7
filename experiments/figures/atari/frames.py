"""What the figures of single frames share."""

from typing import Any

import numpy as np

import conversion
from experiments.figures.study import Study
from simulate.archive import Archive
from simulate.pictures import Picture

_FIRST_STEP, _LAST_STEP = 150, 250
_PADDLE_ROWS = 4


def moment(study: Study, state: str) -> tuple[Any, int]:
    """Part of a game by a shipped agent, and the step at which ball and paddle both move most."""
    played = conversion.play(conversion.load_agent(state), 1, seed=study.seed)
    seen = played.replay(0, _FIRST_STEP, _LAST_STEP)
    ball, paddle = (np.count_nonzero(x, (1, 2)) for x in np.split(seen.states, [-_PADDLE_ROWS], 1))
    return seen, int(np.argmax(ball * np.minimum(paddle, 20)))


def add_state(study: Study, state: str) -> None:
    seen, step = moment(study, state)
    study.add("state", seen.states[step])
    study.measure("Pixels lit, of 6,400", int(np.count_nonzero(seen.states[step])))


def draw_state(saved: Archive) -> Picture:
    picture = Picture(6, 5.4)
    axes = picture.subplots()
    picture.colorbar(axes.imshow(saved.data["state"], "gray"), label="Input", shrink=0.8)
    axes.set(xlabel="Column", ylabel="Row")
    return picture

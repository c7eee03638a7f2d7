"""A played game, seen again frame by frame."""

from dataclasses import dataclass

import ale_py
import gymnasium
import numpy as np
from matplotlib.animation import FuncAnimation

import encoders
from simulate.display import Parts, Shown, count
from simulate.pictures import Picture

ACTION_NAMES = ("wait", "fire", "right", "left")
MILLISECONDS = 70  # four frames at 60 Hz
_MOST_SHOWN = 64


class _Animation(FuncAnimation):
    def _repr_html_(self) -> str:
        return self.to_jshtml()


@dataclass(eq=False, repr=False)
class Replayed(Shown):
    """One entry for each step of a game."""

    screens: np.ndarray
    """In colour, before the action: (steps, 210, 160, 3)."""
    states: np.ndarray
    """What the agent saw: (steps, 80, 80)."""
    actions: np.ndarray
    first: int = 0
    """The number of the first of these steps."""

    def _parts(self) -> Parts:
        yield f"{count(len(self.actions), 'step')} of a game of Breakout, from step {self.first}"

    def plot(self, frames: int = 8) -> Picture:
        """Evenly spaced screens, above the states that they made."""
        if not 1 <= frames <= _MOST_SHOWN:
            raise ValueError(f"frames must be from 1 to {_MOST_SHOWN}; `animate` shows every step")
        shown = np.unique(np.linspace(0, len(self.actions) - 1, frames).astype(int))
        picture = Picture(1.5 * len(shown), 3.8)
        grid = picture.subplots(2, len(shown), squeeze=False, height_ratios=(21, 16))
        for pair, step in zip(grid.T, shown, strict=True):
            self._draw(pair, step)
        return picture

    def animate(self) -> FuncAnimation:
        """Every step in turn. In a notebook it has buttons to step back and forth."""
        picture = Picture(4.4, 2.8)
        picture.set_dpi(80)
        pair = picture.subplots(1, 2)
        self._draw(pair, 0)
        picture.draw_without_rendering()
        picture.set_layout_engine("none")  # laying out each frame would take most of the time

        def show(step: int) -> list:
            pair[0].images[0].set_data(self.screens[step])
            pair[1].images[0].set_data(self.states[step])
            pair[0].title.set_text(self._title(step))
            return []

        return _Animation(picture, show, len(self.actions), interval=MILLISECONDS)

    def _draw(self, pair: np.ndarray, step: int) -> None:
        pair[0].imshow(self.screens[step], interpolation="nearest")
        pair[0].set_title(self._title(step), size=9)
        pair[1].imshow(self.states[step], "gray", vmin=0, vmax=1, interpolation="nearest")
        for axes in pair:
            axes.set_axis_off()

    def _title(self, step: int) -> str:
        return f"Step {self.first + step}: {ACTION_NAMES[self.actions[step]]}"


def replay(actions: np.ndarray, state: str, start: int, stop: int | None) -> Replayed:
    """Steps `start` up to `stop` of the game that these actions played."""
    steps = range(len(actions))[start:stop]
    if not steps:
        raise ValueError(f"the game has {len(actions)} steps, and none from {start} to {stop}")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    with gymnasium.make("ALE/Breakout-v5", repeat_action_probability=0.0) as emulator:
        screens = [emulator.reset(seed=0)[0]] * 5
        for step, action in enumerate(actions[: steps[-1]]):
            screens.append(emulator.step(action)[0])
            if step < steps[0]:
                del screens[0]
    lit = encoders.binary_frame(np.array(screens))
    states = np.array([encoders.STATES[state](lit[k : k + 5]) for k in range(len(steps))])
    return Replayed(np.array(screens[4:]), states, actions[steps], steps[0])

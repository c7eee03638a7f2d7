"""Atari screens to the report's 80 x 80 states, which show only what has just moved."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from encoders.compiling import compiled

_SCREEN = (210, 160)
_TOP, _SIDE = 34, 80


def binary_frame(screens: ArrayLike, background: ArrayLike = 0) -> NDArray[np.bool_]:
    """Crop Atari screens to the playing field, and halve them to 80 x 80.

    A pixel is on where any of the four that it covers differs from the background.

    Args:
        screens: Gray as (..., 210, 160), or in colour as (..., 210, 160, 3).
        background: The empty field's gray level or colour. Breakout's is 0, the default.

    Raises:
        ValueError: If most of a field is not background, so that nothing would be seen to move.
    """
    screens = np.asarray(screens)
    in_colour = screens.shape[-3:] == (*_SCREEN, 3)
    if not in_colour and screens.shape[-2:] != _SCREEN:
        raise ValueError(
            f"screens must end in shape (210, 160) or (210, 160, 3), not {screens.shape}"
        )
    lit = screens != background
    lit = np.ascontiguousarray(lit.any(axis=-1) if in_colour else lit)
    pairs = lit.view(np.uint16).reshape(-1, _SCREEN[0], _SIDE)  # two neighbours at a time
    frames, most_on = _halve(pairs)
    if most_on > _SIDE**2 // 2:
        pixels = screens.reshape(len(pairs), -1, 3 if in_colour else 1)
        fullest = pixels[frames.sum(axis=(1, 2)).argmax()]
        colours, counts = np.unique(fullest, return_counts=True, axis=0)
        raise ValueError(
            f"most of the screen is not the background, {background!r}, so nothing would be seen"
            f" to move; give background={colours[counts.argmax()].squeeze().tolist()}"
        )
    return frames.reshape(*lit.shape[:-2], _SIDE, _SIDE)


def binary_state(frames: ArrayLike) -> NDArray[np.float32]:
    """1 where a pixel came on in any of the last four steps.

    `frames` holds the last five binary frames, oldest first: (..., 5, height, width).
    """
    return _state(frames, binary=True)


def grayscale_state(frames: ArrayLike) -> NDArray[np.float32]:
    """The last four differences weighted 0.25, 0.5, 0.75 and 1, oldest first (equation 5).

    `frames` is as for `binary_state`. A pixel that came on twice can reach 1.5.
    """
    return _state(frames, binary=False)


def _state(frames: ArrayLike, binary: bool) -> NDArray[np.float32]:
    frames = np.asarray(frames)
    if frames.ndim < 3 or frames.shape[-3] != 5:
        raise ValueError(f"frames must have shape (..., 5, height, width), not {frames.shape}")
    if frames.dtype != np.bool_ and not np.isin(frames, (0, 1)).all():
        raise ValueError("frames must hold only 0 and 1; make them with binary_frame")
    *lead, _, height, width = frames.shape
    flat = np.ascontiguousarray(frames, np.bool_).view(np.uint8).reshape(-1, 5, height * width)
    return _weigh_differences(flat, binary).reshape(*lead, height, width)


@compiled
def _halve(pairs: np.ndarray) -> tuple[np.ndarray, int]:
    """The frames, and the most pixels that are on in any of them."""
    frames, most_on = np.empty((len(pairs), _SIDE, _SIDE), np.bool_), 0
    for k in range(len(pairs)):
        for y in range(_SIDE):
            for x in range(_SIDE):
                frames[k, y, x] = (pairs[k, _TOP + 2 * y, x] | pairs[k, _TOP + 2 * y + 1, x]) != 0
        most_on = max(most_on, frames[k].sum())
    return frames, most_on


@compiled
def _weigh_differences(frames: np.ndarray, binary: bool) -> np.ndarray:
    states = np.empty((len(frames), frames.shape[2]), np.float32)
    for k in range(len(frames)):
        for i in range(frames.shape[2]):
            value = np.float32(0)
            for age in range(1, 5):  # equation 5
                value += np.float32(age / 4) * np.float32(frames[k, age, i] > frames[k, age - 1, i])
            states[k, i] = np.float32(value > 0) if binary else value
    return states


STATES = {"binary": binary_state, "grayscale": grayscale_state}

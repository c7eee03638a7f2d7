"""A GIF of a game beside the spikes of the policy that played it."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from conversion.breakout.evaluation import Evaluation
from conversion.breakout.watching import ACTION_NAMES, MILLISECONDS
from conversion.spiking.policy import Policy
from simulate.writing import write

_WIDTH, _HEIGHT, _MARGIN = 360, 420, 24
_SHOWN_NEURONS, _SHOWN_STEPS = 250, 312


def save_movie(
    policy: Policy,
    evaluation: Evaluation,
    path: str | Path,
    *,
    game: int = 0,
    frames: int = 400,
    overwrite: bool = False,
) -> None:
    """Replay the start of one of the evaluation's games, with a scrolling raster of its spikes.

    The spikes are those of each state run from rest for all the policy's steps. The raster
    shows the first hidden layer's busiest neurons.
    """
    seen = evaluation.replay(game, stop=frames)
    spikes = np.concatenate(
        [
            policy.record(states).spikes["hidden1"].transpose(1, 0, 2) != 0
            for states in np.array_split(seen.states, -(-len(seen.states) * policy.steps // 1000))
            if len(states)
        ]
    )
    busiest = np.sort(np.argsort(-spikes.sum(axis=(0, 1)), kind="stable")[:_SHOWN_NEURONS])
    # One long train, with each decision's steps in turn. Long decisions scroll by in full.
    train = np.pad(
        spikes[:, :, busiest].reshape(-1, len(busiest)),
        ((max(_SHOWN_STEPS, policy.steps), 0), (0, 0)),
    )
    shown = len(train) - len(spikes) * policy.steps
    pictures = [
        _picture(
            screen, train[(k + 1) * policy.steps :][:shown].T, action, policy.steps, spikes.shape[2]
        )
        for k, (screen, action) in enumerate(zip(seen.screens, seen.actions, strict=True))
    ]
    palette = pictures[0].quantize(64)
    first, *rest = (
        picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures
    )
    movie = io.BytesIO()
    first.save(
        movie,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=MILLISECONDS,
        loop=0,
        optimize=False,
    )
    write(path, movie.getbuffer(), overwrite=overwrite)


def _picture(
    screen: np.ndarray, raster: np.ndarray, action: int, steps: int, neurons: int
) -> Image.Image:
    game = Image.fromarray(screen).resize((320, _HEIGHT), Image.Resampling.NEAREST)
    picture = Image.new("RGB", (game.width + _WIDTH, _HEIGHT))
    picture.paste(game)
    left, top, size = game.width + _MARGIN, 60, (_WIDTH - 2 * _MARGIN, _SHOWN_NEURONS)
    dots = Image.fromarray(raster).resize(size, Image.Resampling.NEAREST)
    picture.paste((120, 230, 255), (left, top), dots)
    draw = ImageDraw.Draw(picture)
    draw.fontmode = "1"
    draw.rectangle((left - 1, top - 1, left + size[0], top + size[1]), outline="gray")
    draw.text(
        (left, 22), f"Spikes of the busiest {len(raster)} of {neurons} hidden neurons", font_size=13
    )
    caption = f"last {raster.shape[1]} steps, {steps} a decision; newest at right"
    draw.text((left, top + size[1] + 8), caption, fill="gray", font_size=13)
    for k, name in enumerate(ACTION_NAMES):
        x, colour = left + k * 80, (255, 200, 60) if k == action else "gray"
        draw.rectangle((x, 360, x + 70, 390), outline=colour)
        draw.text((x + 35, 375), name, fill=colour, anchor="mm", font_size=14)
    return picture

"""The Breakout half of `ranvier demo`."""

from pathlib import Path
from typing import Any

import conversion

FILES = ("breakout.h5", "breakout.png", "breakout.gif")
_GAMES = 20


def run(folder: Path, seed: int, overwrite: bool) -> tuple[dict[str, Any], list[str]]:
    results, picture, movie = (folder / name for name in FILES)
    dqn = conversion.load_agent("grayscale")
    policy = conversion.convert(dqn, seed=seed)
    ann, snn = (conversion.play(agent, _GAMES, seed=seed, progress=True) for agent in (dqn, policy))
    conversion.save_evaluations({"ann": ann, "snn": snn}, results, overwrite=overwrite)
    named = {"DQN": ann, f"Spiking, {policy.steps} steps": snn}
    conversion.plots.scores(named).save(picture, overwrite=overwrite)
    conversion.save_movie(policy, snn, movie, overwrite=overwrite)
    lines = [f"Breakout, {name}: {result!r}" for name, result in named.items()]
    return {"ann": ann.summary(), "snn": snn.summary()}, lines

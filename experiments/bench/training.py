"""DQN training beside Stable-Baselines3, with the same network, batch and updates a step."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from joblib.externals import loky

from conversion.breakout.game import ACTIONS, PIXELS, Game
from conversion.dqn.recipe import Recipe
from conversion.dqn.run import Run
from experiments.bench.timing import Row, installed, peak_megabytes

_RECIPE = Recipe(warmup_steps=2000)
_GAMES = 8


def rows(seed: int) -> Iterator[Row]:
    with loky.ProcessPoolExecutor(1) as fresh:  # so that its peak memory is training's alone
        ours, peak = fresh.submit(_ours, seed).result()
    theirs = _stable_baselines(seed) if installed("stable_baselines3") else None
    yield Row("A step of DQN training", ours, "Stable-Baselines3", theirs, 2)
    yield Row("A step of DQN training", ours, "limit (2,000 steps/s)", 1 / 2000, 1)
    yield Row("Peak memory of training, with a checkpoint", peak, "limit", 2000, 1, "MB")


def _ours(seed: int) -> tuple[float, float]:
    run = Run(_RECIPE, seed)
    while run.steps < 2 * _RECIPE.warmup_steps:
        run.advance()
    start, first = time.perf_counter(), run.steps
    while run.steps < first + 20_000:
        run.advance()
    each = (time.perf_counter() - start) / (run.steps - first)
    for array in run.replay.arrays().values():
        array *= array.dtype.type(1)  # takes the pages that a full replay memory would
    with TemporaryDirectory() as folder:
        run.checkpoint().save(Path(folder, "checkpoint.h5"), compress=False)
    return each, peak_megabytes()


class _Breakout(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 2, (PIXELS,), np.float32)
    action_space = gymnasium.spaces.Discrete(len(ACTIONS))

    def __init__(self) -> None:
        self.game = Game(_RECIPE.state)

    def reset(self, **_: Any) -> tuple[np.ndarray, dict]:
        self.game.start()
        return self.game.state, {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.game.send(action)
        reward = self.game.receive().reward
        return self.game.state, reward, self.game.ended, False, {}


def _stable_baselines(seed: int) -> float:
    from stable_baselines3 import DQN
    from stable_baselines3.common.vec_env import DummyVecEnv

    model = DQN(
        "MlpPolicy",
        DummyVecEnv([_Breakout] * _GAMES),
        buffer_size=4000,
        learning_starts=200,
        batch_size=_RECIPE.batch_size,
        train_freq=_RECIPE.update_every // _GAMES,
        policy_kwargs={"net_arch": [_RECIPE.hidden], "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    ).learn(400)
    start = time.perf_counter()
    model.learn(1600, reset_num_timesteps=False)
    return (time.perf_counter() - start) / 1600

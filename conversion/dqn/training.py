"""Training as a job: progress, checkpoints, Ctrl-C and the finished agent's file."""

import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from conversion.dqn.recipe import Recipe
from conversion.dqn.run import Run, TrainedAgent
from simulate import archive, writing
from simulate.interrupts import deferred_interrupt
from simulate.resuming import check_same_job


def checkpoint_path(out: str | Path) -> Path:
    return archive.beside(out, ".checkpoint.h5")


def train(
    recipe: Recipe,
    out: str | Path,
    *,
    seed: int = 0,
    checkpoint_every: float = 120.0,
    overwrite: bool = False,
    progress: bool = True,
) -> TrainedAgent:
    """Train a DQN and write the agent to `out`, where `load_agent` reads it.

    A checkpoint is kept beside `out`, renewed every `checkpoint_every` seconds and on Ctrl-C. The
    same call resumes from it, and ends with the very weights of an unbroken run.
    """
    archive.check_seed(seed)
    checkpoint = checkpoint_path(out)
    with writing.claim(out, overwrite=overwrite) as result:
        run = _resume(recipe, seed, checkpoint) if checkpoint.exists() else Run(recipe, seed)
        _finish(run, checkpoint, checkpoint_every, progress)
        agent = run.agent()
        agent.save(out)
        result.commit()
        checkpoint.unlink()
    return agent


def _finish(run: Run, checkpoint: Path, checkpoint_every: float, progress: bool) -> None:
    recipe = run.recipe
    bar = tqdm(
        total=recipe.length,
        initial=run.done,
        unit=f" {recipe.unit}",
        unit_scale=True,
        smoothing=0.02,
        mininterval=1,
        disable=not progress,
    )
    with bar, deferred_interrupt() as interrupted:
        while run.done < recipe.length and not interrupted():
            start = time.perf_counter()
            while run.done < recipe.length and not interrupted():
                run.advance()
                if bar.update(min(run.done, recipe.length) - bar.n) and run.scores:
                    bar.set_postfix(bricks=f"{np.mean(run.scores[-100:]):.1f}")
                if time.perf_counter() - start >= checkpoint_every:
                    break
            run.seconds += time.perf_counter() - start
            run.checkpoint().save(checkpoint, overwrite=True, compress=False)


def _resume(recipe: Recipe, seed: int, path: Path) -> Run:
    with archive.reading(path, "checkpoint") as saved:
        then = dict(saved.settings["recipe"], seed=saved.seed)
    check_same_job(path, then, asdict(recipe) | {"seed": seed}, cure="or delete it")
    run = Run(recipe, seed)
    with archive.blaming(path):
        run.restore(saved)
    return run

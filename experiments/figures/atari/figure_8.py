"""Atari report, figure 8: the first-spike readout on binary input."""

import time

import numpy as np

import conversion
from experiments.figures import run_as_file
from experiments.figures.atari import players, scores
from experiments.figures.study import Study, verdict

_SIMILAR, _FASTER = 0.15, 3  # a share of the score; a ratio
_TIMED_GAMES = 4


def compute(study: Study) -> None:
    scores.play(study, "first-spike", "binary-snn")
    margin = _SIMILAR * study.archive.data["binary-snn/random/scores"].mean()
    change = scores.difference(study, "first-spike", "binary-snn")
    study.claim(f"The score is similar (within {_SIMILAR:.0%})", verdict(change, -margin, margin))

    steps, seconds = _costs(study, "first-spike", study.use("games"))
    all_steps, all_seconds = _costs(study, "binary-snn", _TIMED_GAMES)
    fewer = all_steps / steps
    study.measure("Steps of a first-spike decision", steps)
    study.measure("Times fewer steps", fewer, paper="3")
    study.measure("Times less processor time", all_seconds / seconds, paper="3")
    study.claim(f"It takes {_FASTER} times fewer steps", verdict((fewer, fewer), _FASTER))
    study.note(f"First spike takes {fewer:.1f} times fewer steps; the report is 3 times faster.")


def _costs(study: Study, name: str, games: int) -> tuple[float, float]:
    """A decision's steps and processor time in play, where the thresholds have adapted."""
    policy, costs = players.player(study, name), []

    def act(states: np.ndarray, memories: list) -> np.ndarray:
        start = time.thread_time()
        decided = policy.decide(states, memories)
        costs.append((decided.steps[0], time.thread_time() - start))
        return decided.actions

    policy.act = act
    conversion.play(policy, games, seed=study.seed, workers=1, progress=True)
    return np.mean(costs[1:], axis=0).tolist()  # the first decision compiles


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-8")

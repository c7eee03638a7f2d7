"""Atari report, figure 8: the first-spike readout on binary input."""

import time

import numpy as np

import conversion
from experiments.figures import run_as_file
from experiments.figures.atari import players, scores
from experiments.figures.study import Study, verdict

_SIMILAR, _FASTER = 0.15, 3  # a share of the score; a ratio


def compute(study: Study) -> None:
    scores.play(study, "first-spike", "binary-snn")
    margin = _SIMILAR * study.archive.data["binary-snn/random/scores"].mean()
    change = scores.difference(study, "first-spike", "binary-snn")
    study.claim(f"The score is similar (within {_SIMILAR:.0%})", verdict(change, -margin, margin))

    rate, first = (players.player(study, name) for name in ("binary-snn", "first-spike"))
    states, seconds = conversion.visited_states(first, 1000, seed=study.seed), []
    for policy in (rate, first):
        policy.decide(states[:1])  # compiles
        start = time.process_time()
        steps = policy.decide(states).steps
        seconds.append(time.process_time() - start)
    fewer = rate.steps / np.mean(steps)
    study.measure("Steps of a first-spike decision", np.mean(steps))
    study.measure("Times fewer steps", fewer, paper="3")
    study.measure("Times less processor time", seconds[0] / seconds[1], paper="3")
    study.claim(f"It takes {_FASTER} times fewer steps", verdict((fewer, fewer), _FASTER))
    study.note(f"First spike takes {fewer:.1f} times fewer steps; the report is 3 times faster.")


draw = scores.draw


if __name__ == "__main__":
    run_as_file("atari-8")

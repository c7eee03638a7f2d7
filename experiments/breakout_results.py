"""The Breakout figures in the docs: `python -m experiments.breakout_results [AGENT...]`."""

import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor

import conversion

_SEED, _UNSEEN_SEED = 0, 1
_CALIBRATED: list[tuple[int, dict[str, Any]]] = [
    (200, {"steps": 4}),
    (0, {}),
]
_VARIANTS = {
    "binary": _CALIBRATED,
    "grayscale": [
        *_CALIBRATED,
        (50, {"method": "report"}),
        (50, {"method": "report", "readout": "first-spike"}),
    ],
}
"""The games to play with each conversion."""


def main(agents: list[str]) -> None:
    say = partial(print, flush=True)
    for name in agents:
        dqn = conversion.load_agent(name)
        say(f"{name}, ANN: {conversion.play(dqn, 200, seed=_SEED)!r}")
        for games, options in _VARIANTS[name]:
            policy = conversion.convert(dqn, seed=_SEED, **options)
            visited = conversion.visited_states(policy, 5000, seed=_UNSEEN_SEED)
            say(f"\n{name}, {options}:\n{conversion.conversion_report(dqn, policy, visited)!r}")
            if games:
                say(conversion.play(policy, games, seed=_SEED))
            if options in ({}, {"method": "report"}):
                some = visited[:: 1 if policy.steps < 100 else 10]
                say(
                    f"Same as stock run on {_same_as_stock(policy, some):.2%} of {len(some)} states"
                )


def stock_values(policy: conversion.Policy, states: Any) -> np.ndarray:
    """The outputs that `policy.decide` reads, from BindsNET's own `run`."""
    network, steps = policy.network.clone(), policy.steps
    network.add_monitor(monitor := Monitor(network.layers["output"], ["s"]), "output")
    inputs = torch.as_tensor(states).clone().view(1, -1, *network.layers["input"].shape)
    Network.run(network, {"input": inputs.expand(steps, *inputs.shape[1:])}, steps, one_step=True)
    values = monitor.get("s").sum(0) if policy.options.counts_spikes else network.layers["output"].v
    return values.flatten(1).numpy()


def _same_as_stock(policy: conversion.Policy, states: np.ndarray) -> float:
    """The share of states with the same leading output, or with no output spike in either."""
    ours, theirs = (
        np.where(values.any(axis=1), values.argmax(axis=1), -1)
        for values in (policy.decide(states).values, stock_values(policy, states))
    )
    return float(np.mean(ours == theirs))


if __name__ == "__main__":
    main(sys.argv[1:] or list(_VARIANTS))

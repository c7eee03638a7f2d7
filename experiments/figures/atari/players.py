"""The report's agents and networks, and the scores that it gives for them."""

from functools import partial
from typing import Any, NamedTuple

import conversion
from experiments.figures.study import Study

_STATES = 2000  # given scales need states only for the warning about silent outputs


class Network(NamedTuple):
    state: str
    label: str
    options: dict[str, Any] | None = None
    """Of its conversion. None for the ANN itself."""
    paper: tuple[float, float] | None = None
    """The report's mean score and its spread."""
    tuned_by: str = ""
    """The network whose swarm replaces the scales."""


def _report(neuron: str, scales: tuple[int, int], **more: Any) -> dict[str, Any]:
    return {"method": "report", "neuron": neuron, "scales": scales, "reset_theta": False} | more


_binary = partial(_report, scales=(10, 100))
_LIF, _NOISY = _report("lif", (5, 1)), _report("adaptive-exponential-escape", (180, 180))
_EACH_GAME = {"reset_theta": True}  # games can then run side by side; LIF has no theta at all
NETWORKS = {
    "binary-ann": Network("binary", "Binary ANN", paper=(6.0, 0)),
    "binary-snn": Network("binary", "Adaptive LIF", _binary("adaptive"), (5.25, 2.14)),
    "first-spike": Network("binary", "First spike", _binary("adaptive", readout="first-spike")),
    "linear": Network("binary", "Linear noise", _binary("adaptive-linear-escape"), (7.58, 1.88)),
    "exponential": Network("binary", "Exponential noise", _binary("adaptive-exponential-escape")),
    "binary-calibrated": Network("binary", "Binary, calibrated", {}),
    "grayscale-ann": Network("grayscale", "Grayscale ANN", paper=(9.32, 0.6)),
    "lif": Network("grayscale", "LIF, the report's scales", _LIF | _EACH_GAME, (10.05, 0.6)),
    "lif-tuned": Network("grayscale", "LIF, tuned", _LIF | _EACH_GAME, (10.05, 0.6), "lif-tuned"),
    "bernoulli": Network(
        "grayscale",
        "LIF, tuned, Bernoulli input",
        _LIF | _EACH_GAME | {"feed": "bernoulli"},
        tuned_by="lif-tuned",
    ),
    "noisy": Network("grayscale", "Noisy, the report's scales", _NOISY, (5.37, 1.52)),
    "noisy-tuned": Network(
        "grayscale", "Noisy, tuned", _NOISY | _EACH_GAME, (5.37, 1.52), "noisy-tuned"
    ),
    "grayscale-calibrated": Network("grayscale", "Grayscale, calibrated", {}),
}


def agent(study: Study, state: str) -> Any:
    """Trained by the report's Table 1."""
    games = study.use("training_games")
    return study.remembered(("agent", state), lambda: _trained(study, state, games))


def _trained(study: Study, state: str, games: int) -> Any:
    if not games:
        return conversion.load_agent(state)
    path = study.path(f"{state}-agent", games)
    if not path.exists():
        recipe = conversion.Recipe.preset("report", state=state, length=games)
        conversion.train(recipe, path, seed=study.seed)
    dqn = conversion.load_agent(path)
    dqn.name = path.stem  # type: ignore[assignment]
    return dqn


def states(study: Study, state: str) -> Any:
    dqn = agent(study, state)
    return study.remembered(
        ("states", state), lambda: conversion.visited_states(dqn, _STATES, seed=study.seed)
    )


def swarm(study: Study, name: str) -> Any:
    """The search over a network's scales, which starts one particle at the report's."""
    network = NETWORKS[name]
    job = {key: study.use(key) for key in ("particles", "iterations")}
    job |= {"games": study.use("swarm_games"), "seed": study.seed, **(network.options or {})}
    dqn, seen = agent(study, network.state), states(study, network.state)
    out = study.path(f"{name}-swarm", dqn.name, job)
    return study.remembered(
        out, lambda: conversion.tune(dqn, seen, out=out, **job, **study.machines)
    )


def options(study: Study, name: str) -> dict[str, Any] | None:
    """Of a network's conversion, with the scales that it plays with."""
    network = NETWORKS[name]
    if network.options and network.tuned_by:
        return network.options | {"scales": swarm(study, network.tuned_by).scales}
    return network.options


def player(study: Study, name: str) -> Any:
    state, chosen = NETWORKS[name].state, options(study, name)
    dqn = agent(study, state)
    if chosen is None:
        return dqn
    seen = states(study, state) if chosen else None  # the calibrated method plays for its own
    return conversion.convert(dqn, seen, seed=study.seed, **chosen)

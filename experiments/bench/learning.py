"""Each of BindsNET's learning rules, on each kind of connection that it supports."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import nodes, topology
from bindsnet.network.topology_features import Weight

import encoders
from experiments.bench.examples import SIZES, Example, chain, digits
from experiments.bench.stock import example_row
from experiments.bench.timing import Row

_STEPS, _KERNEL, _STRIDE, _POSITIONS = 100, 8, 4, 6
_NAMES = ("PostPre", "Hebbian", "MSTDP", "MSTDPET")
_ANYWHERE = [getattr(learning, name) for name in (*_NAMES, "WeightDependentPostPre")]
RULES = {
    "dense": [*_ANYWHERE, learning.DiehlAndCook, learning.Rmax],
    "convolutional": _ANYWHERE,
    "local": _ANYWHERE,
    "multicompartment": [getattr(MCC_learning, name) for name in (*_NAMES, "DiehlAndCook")],
}


def rows(seed: int) -> Iterator[Row]:
    for kind, rules in RULES.items():
        for rule, size in product(rules, SIZES):
            torch.manual_seed(seed)
            yield example_row(f"{rule.__name__}, {kind}, {size}", build(rule, kind, size), 10)


def build(rule: type, kind: str, size: str) -> Example:
    """A digit into 288 neurons, or 8 filters at 36 positions. A large one has 16 times as many."""
    x = nodes.Input(shape=[1, 28, 28], traces=True, traces_additive=rule is learning.Rmax)
    neurons = nodes.SRM0Nodes if rule is learning.Rmax else nodes.LIFNodes
    filters = 8 * SIZES[size] ** 2
    y = neurons(shape=[filters, _POSITIONS, _POSITIONS], traces=True)
    options: dict[str, Any] = {"update_rule": rule, "nu": (1e-4, 1e-3), "wmin": 0.0, "wmax": 1.0}
    w = 0.1 * torch.rand(x.n, y.n)
    if kind == "dense":
        connection = topology.Connection(x, y, w=w, **options)
    elif kind == "convolutional":
        connection = topology.Conv2dConnection(x, y, _KERNEL, _STRIDE, **options)
    elif kind == "local":
        connection = topology.LocalConnection2D(x, y, _KERNEL, _STRIDE, filters, **options)
    else:
        weight = Weight("weight", w, range=[0.0, 1.0], learning_rule=rule, nu=options["nu"])
        connection = topology.MulticompartmentConnection(x, y, "cpu", [weight])
    inputs = {"X": encoders.poisson(128 * digits(1), _STEPS)}
    return Example(chain({"X": x, "Y": y}, connection), inputs, _STEPS, {"reward": 0.5})

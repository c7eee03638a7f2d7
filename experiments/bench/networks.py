"""The networks that BindsNET's users already have, under `accelerate` and under stock `run`."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import product

import torch
from bindsnet.models import DiehlAndCook2015
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from bindsnet.network.nodes import Input, LIFNodes
from bindsnet.network.topology import Connection, Conv2dConnection

import simulate
from experiments.bench.timing import Row, seconds

_STEPS = 100
_FIRST_CALL = """
import time, torch, bindsnet.models, numba, simulate
accelerate = simulate.accelerate
network = bindsnet.models.DiehlAndCook2015(784, n_neurons=400)
inputs = {"X": torch.rand(100, 1, 784) < 0.02}
start = time.perf_counter()
accelerate(network).run(inputs, 100)
print(time.perf_counter() - start)
"""


def rows(seed: int) -> Iterator[Row]:
    torch.manual_seed(seed)
    kinds: dict[str, Callable[[int, float], Network]] = {
        "Feed-forward": lambda size, rate: _dense(size, rate, recurrent=False),
        "Recurrent": lambda size, rate: _dense(size, rate, recurrent=True),
        "Convolutional": _convolutional,
    }
    for (kind, make), size, rate in product(kinds.items(), (400, 4000), (0.01, 0.2)):
        network = make(size, rate)
        firing = _set_firing(network, rate)
        for batch in (1, 64):
            target = 20 if batch == 1 and kind != "Convolutional" else 3
            work = f"{kind}, {network.layers['Y'].n} neurons, {firing:.0%} firing, batch {batch}"
            yield _compare(work, network, _spikes(network, batch, rate), target)
    for size, batch in product((400, 4000), (1, 64)):
        network = DiehlAndCook2015(784, n_neurons=size, inh=120, reduction=torch.sum)
        work = f"DiehlAndCook2015 with STDP, 784-{size}, batch {batch}"
        yield _compare(work, network, _spikes(network, batch, 0.02), 20 if batch == 1 else 3)
    for side, batch in ((8, 1), (32, 16)):
        network = _convolutional(64 * side**2, 0.2, channels=64)
        firing = _set_firing(network, 0.2)
        work = f"Convolution of 64 channels, {side} x {side}, {firing:.0%} firing, batch {batch}"
        yield _compare(work, network, _spikes(network, batch, 0.2), 3)
    run = [sys.executable, "-c", _FIRST_CALL]
    first = [float(subprocess.run(run, capture_output=True, check=True).stdout) for _ in range(2)]
    yield Row("First call in a new process, warm cache", first[1], "limit", 1, 1)


def _compare(work: str, network: Network, spikes: torch.Tensor, target: float) -> Row:
    def time(network: Network) -> float:
        network.run({"X": spikes[:2].clone()}, 2)
        return seconds(
            lambda: network.run({"X": spikes}, _STEPS), 0.25, isinstance(network, type(fast))
        )

    fast = simulate.accelerate(network.clone())
    return Row(work, time(fast), "stock BindsNET", time(network.clone()), target)


def _spikes(network: Network, batch: int, rate: float) -> torch.Tensor:
    return torch.rand(_STEPS, batch, *network.layers["X"].shape) < rate


def _two_layers(source: Input, target: LIFNodes) -> Network:
    network = Network(learning=False)
    network.add_layer(source, "X")
    network.add_layer(target, "Y")
    return network


def _dense(size: int, rate: float, recurrent: bool) -> Network:
    """As many inputs as neurons or, if it is recurrent, a tenth as many."""
    x, y = Input(size // 10 if recurrent else size), LIFNodes(size, refrac=0)
    network, spread = _two_layers(x, y), (size * rate) ** -0.5
    w = spread * torch.randn(x.n, size)
    network.add_connection(Connection(x, y, w=w, b=torch.zeros(size)), "X", "Y")
    if recurrent:
        network.add_connection(Connection(y, y, w=spread * torch.randn(size, size)), "Y", "Y")
    return network


def _convolutional(size: int, rate: float, channels: int = 16) -> Network:
    side = round((size / channels) ** 0.5)
    x, y = Input(shape=(channels, side, side)), LIFNodes(shape=(channels, side, side), refrac=0)
    network = _two_layers(x, y)
    w, b = (
        torch.randn(channels, channels, 3, 3) * (9 * channels * rate) ** -0.5,
        torch.zeros(channels),
    )
    network.add_connection(Conv2dConnection(x, y, 3, padding=1, w=w, b=b), "X", "Y")
    return network


def _set_firing(network: Network, rate: float) -> float:
    """Find the bias at which `rate` of the neurons fire a step, as the inputs do."""
    probe, spikes = simulate.accelerate(network.clone()), _spikes(network, 1, rate)
    probe.add_monitor(monitor := Monitor(probe.layers["Y"], ["s"]), "Y")
    low, high = -4.0, 6.0
    for _ in range(12):
        probe.connections["X", "Y"].b.fill_(bias := (low + high) / 2)
        for _ in range(5):  # the last is in the steady state
            probe.run({"X": spikes}, _STEPS)
            firing = float(monitor.get("s").float().mean())
        low, high = (bias, high) if firing < rate else (low, bias)
    network.connections["X", "Y"].b.fill_(bias)
    return firing

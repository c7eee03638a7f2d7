"""The same work under stock BindsNET and on the engine."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from bindsnet.network import Network

import simulate
from experiments.bench.examples import Example
from experiments.bench.timing import Row

Work = Callable[[Network], object]
_BUDGET, _FEWEST = 0.5, 3


def against_stock(
    name: str, network: Network, work: Work, target: float, our_work: Work | None = None
) -> Row:
    """Both start from a copy and repeat the work equally often, since learning changes its cost."""
    our_work = our_work or work
    our_work(simulate.accelerate(network.clone()))  # compiles
    torch.manual_seed(0)
    stock, theirs = network.clone(), list[float]()
    while sum(theirs) < _BUDGET or (len(theirs) < _FEWEST and sum(theirs) < 10 * _BUDGET):
        theirs.append(_timed(work, stock))
    time.sleep(0.02)  # lets torch's idle threads stop spinning
    torch.manual_seed(0)
    fast = simulate.accelerate(network.clone())
    ours = [_timed(our_work, fast) for _ in range(max(len(theirs), _FEWEST))]
    return Row(name, statistics.median(ours), "stock BindsNET", statistics.median(theirs), target)


def example_row(name: str, example: Example, target: float) -> Row:
    """Times a run and the reset after it. A control loop of single steps has no resets."""
    return against_stock(name, example.network, partial(_trial, example), target)


def _trial(example: Example, network: Network) -> None:
    example.run(network)
    if example.time > 1:
        network.reset_state_variables()


def _timed(work: Work, network: Network) -> float:
    start = time.perf_counter()
    work(network)
    return time.perf_counter() - start

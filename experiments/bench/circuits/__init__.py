"""The Vogels-Abbott and Brunel networks against Brian2 and NEST, each in a process of its own."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from experiments.bench.circuits.trial import BRUNEL, VOGELS_ABBOTT, Outcome, Trial
from experiments.bench.timing import Row, installed

TRIALS = [
    Trial(name, neurons, inputs, stdp, milliseconds)
    for name, neurons, inputs, milliseconds in [
        (VOGELS_ABBOTT, 4000, 80, 2000),
        (VOGELS_ABBOTT, 100_000, 80, 200),
        (BRUNEL, 4000, 400, 1000),
        (BRUNEL, 100_000, 400, 100),
    ]
    for stdp in (False, True)
]
_PEERS = {
    "Brian2 C++ standalone": ("brian2", "on_brian", (0, 2)),
    "NEST": ("nest", "on_nest", (2,)),
}
"""Each one's package, its module here, and the numbers of threads of which the best counts."""


def rows(seed: int) -> Iterator[Row]:
    for trial in TRIALS:
        yield from compare(trial._replace(seed=seed))


def compare(trial: Trial) -> Iterator[Row]:
    _apart("on_ranvier", trial._replace(neurons=4000, milliseconds=20))  # compiles
    ours = _apart("on_ranvier", trial)
    for peer, (package, module, threads) in _PEERS.items():
        if not installed(package):
            yield Row(str(trial), ours.seconds, peer, None)
            continue
        theirs = min((_apart(module, trial, n) for n in threads), key=lambda each: each.seconds)
        yield Row(str(trial), ours.seconds, peer, theirs.seconds, 2)
        mine, other = (each.activity.rate(trial) for each in (ours, theirs))
        yield Row(f"{trial}: rate", mine, peer, other, units="Hz")
        yield Row(f"{trial}: peak memory", ours.megabytes, peer, theirs.megabytes, 1, "MB")
        mine, other = (each.megabytes - each.idle_megabytes for each in (ours, theirs))
        yield Row(f"{trial}: of that, beyond imports", mine, peer, other, units="MB")


def _apart(module: str, trial: Trial, *threads: int) -> Outcome:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_run, module, trial, *threads).result()


def _run(module: str, trial: Trial, *threads: int) -> Outcome:
    return import_module(f"{__name__}.{module}").run(trial, *threads)

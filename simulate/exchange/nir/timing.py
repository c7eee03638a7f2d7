"""What NIR leaves to its reader: the length of a step, and where a loop waits for the next."""

import math
from collections.abc import Collection, Iterable
from numbers import Real


def check_step(dt: float) -> None:
    if not isinstance(dt, Real) or not 0 < dt < math.inf:
        raise ValueError(f"dt must be a positive number of seconds, not {dt!r}")


def signal_order(inputs: Iterable[str], edges: Collection[tuple[str, str]]) -> list[str]:
    """The layers that the inputs reach. Only an edge that closes a loop points backwards."""
    seen, finished = set(), []

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for target in sorted((end for start, end in edges if start == name), reverse=True):
                visit(target)
            finished.append(name)

    for name in sorted(inputs, reverse=True):
        visit(name)
    return finished[::-1]


def only_lags(edges: Collection[tuple[str, str]]) -> bool:
    """Whether a step of delay on each edge merely makes each layer late by some number of steps."""
    steps: dict[str, list[tuple[str, int]]] = {}
    for source, target in edges:
        if source != target:  # a layer hears itself a step later under either timing
            steps.setdefault(source, []).append((target, 1))
            steps.setdefault(target, []).append((source, -1))
    lags: dict[str, int] = {}

    def fits(name: str, lag: int) -> bool:
        if name in lags:
            return lags[name] == lag
        lags[name] = lag
        return all(fits(other, lag + step) for other, step in steps[name])

    return all(name in lags or fits(name, 0) for name in steps)

"""One line of the benchmark, and how it is timed."""

import statistics
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float | None
    """None if the peer is not installed."""
    target: float | None = None
    """The least `ratio` that is aimed for."""
    units: str = "s"
    """Of both figures, of which less is better."""

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    def __str__(self) -> str:
        line = f"{self.work}: {self._show(self.ours)}"
        if self.theirs is None or self.ratio is None:
            return f"{line}; {self.peer} is not installed" if self.peer else line
        line += f"; {self.peer} {self._show(self.theirs)}; {_figure(self.ratio)}x"
        if self.target is None:
            return line
        return f"{line} ({'meets' if self.ratio >= self.target else 'MISSES'} {self.target:g}x)"

    def _show(self, value: float) -> str:
        if self.units != "s" or value >= 1:
            return f"{_figure(value)} {self.units}"
        return f"{_figure(value * 1e3)} ms" if value >= 1e-3 else f"{_figure(value * 1e6)} us"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(work: Callable[[], object], budget: float = 0.5, warm_up: bool = True) -> float:
    """The median time of `work`, repeated until `budget` seconds have gone."""
    if warm_up:
        work()
    time.sleep(0.02)  # lets torch's idle threads stop spinning
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def installed(package: str) -> bool:
    return find_spec(package) is not None


def peak_megabytes() -> float:
    if sys.platform == "linux":  # there, getrusage also counts the parent that forked
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

"""`verify`: a network's run on the engine, against the same run on BindsNET's own loop."""

import copy
import time as clock
from dataclasses import dataclass
from pathlib import Path
from types import CellType, FunctionType
from typing import Any

import numpy as np
import torch
from bindsnet.network import Network

from simulate.archive import Archive
from simulate.display import Parts, Shown, Table
from simulate.engine.explanation import explain
from simulate.engine.network import accelerate, stock_class
from simulate.monitors import SpikeMonitor


@dataclass(frozen=True, repr=False)
class Verification(Shown):
    """What `verify` found. It is true if every spike was the same."""

    spikes: dict[str, int]
    """Of each layer, on BindsNET's loop."""
    differing: dict[str, int]
    """Of each layer: spikes that only one of the two runs had."""
    weight_error: float
    """The largest difference between the two runs' weights at the end."""
    same_draws: bool
    """Whether both left torch's generator in the same state."""
    stock_seconds: float
    engine_seconds: float
    explanation: str
    """As `explain` gives it."""

    @property
    def equal(self) -> bool:
        return not any(self.differing.values())

    @property
    def speedup(self) -> float:
        return self.stock_seconds / self.engine_seconds

    def __bool__(self) -> bool:
        return self.equal

    def _parts(self) -> Parts:
        spikes = "The same spikes" if self.equal else "Some spikes differ"
        yield (
            f"{spikes}, at {self.speedup:.1f} times BindsNET's speed"
            f" ({self.engine_seconds:.3g} s against {self.stock_seconds:.3g} s)."
        )
        rows = [
            (name, f"{count:,}", f"{self.differing[name]:,}") for name, count in self.spikes.items()
        ]
        yield Table(("Layer", "Spikes", "Differing"), rows)
        draws = "is left in the same state" if self.same_draws else "is left in another state"
        yield f"Weights differ by {self.weight_error:.2g} at most. torch's generator {draws}."
        yield self.explanation.splitlines()[0]

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the findings to an archive of kind "verification"."""
        found: dict[str, Any] = vars(self) | {
            "layers": list(self.spikes),
            "explanation": str(self.explanation),
        }
        counts = {name: list(found.pop(name).values()) for name in ("spikes", "differing")}
        archive = Archive("verification", 0, found)
        for name, values in counts.items():
            archive.add(name, values)
        archive.save(path, overwrite=overwrite)


def verify(
    network: Network, inputs: dict[str, torch.Tensor], time: float, **options: Any
) -> Verification:
    """Run copies of a network on BindsNET's own loop and on the engine, and compare them.

    ```python
    import simulate, torch
    from bindsnet.models import DiehlAndCook2015

    result = simulate.verify(DiehlAndCook2015(784), {"X": torch.rand(250, 1, 784) < 0.02}, 250)
    print(result.equal, result.speedup)
    ```

    Both runs start from the same state of torch's generator. The network, the inputs and the
    generator are left as they were. The engine's time leaves out compiling and planning.

    Args:
        network: Any BindsNET network that can be copied, accelerated or not.
        inputs: As for `run`: a tensor of (time, batch, ...) for each input layer.
        time: How long to run (ms).
        options: Passed to `run`, such as `one_step` or `reward`.
    """
    if not isinstance(network, Network):
        raise TypeError(f"verify takes a bindsnet Network, not a {type(network).__name__}")

    def run(twin: Network) -> tuple[float, torch.Tensor]:
        given = {name: x.clone() for name, x in inputs.items()}
        with torch.random.fork_rng(devices=[]):
            start = clock.perf_counter()
            twin.run(given, time, **options)
            return clock.perf_counter() - start, torch.get_rng_state()

    stock, fast, timed = (copied(network) for _ in range(3))
    stock.__class__, fast, timed = stock_class(stock), accelerate(fast), accelerate(timed)
    logs = [_watch(each) for each in (stock, fast, timed)]
    _, engine_draws = run(fast)
    stock_seconds, stock_draws = run(stock)
    run(timed)
    timed.reset_state_variables()
    engine_seconds, _ = run(timed)
    spikes = {name: logs[0][name].places for name in network.layers}
    return Verification(
        {name: len(places) for name, places in spikes.items()},
        {name: len(np.setxor1d(places, logs[1][name].places)) for name, places in spikes.items()},
        max(map(_largest_difference, _weights(stock), _weights(fast)), default=0.0),
        stock_draws.equal(engine_draws),
        stock_seconds,
        engine_seconds,
        explain(fast, inputs, **options),
    )


def copied(network: Network) -> Network:
    """A deep copy, also of sparse weights and of closures, which `copy.deepcopy` gets wrong."""
    sparse = [x for x in _weights(network) if x.is_sparse and isinstance(x, torch.nn.Parameter)]
    memo: dict[int, Any] = {
        id(x): torch.nn.Parameter(x.detach().clone(), x.requires_grad) for x in sparse
    }
    twin = copy.deepcopy(network, memo)
    for attributes in [
        vars(x) for x in memo.values() if type(getattr(x, "__dict__", None)) is dict
    ]:
        for name, f in attributes.items():
            if isinstance(f, FunctionType) and f.__closure__:
                held = [cell.cell_contents for cell in f.__closure__]
                cells = tuple(CellType(memo.get(id(x), x)) for x in held)
                attributes[name] = FunctionType(
                    f.__code__, f.__globals__, None, f.__defaults__, cells
                )
                attributes[name].__kwdefaults__ = f.__kwdefaults__
    return twin


def _watch(network: Network) -> dict[str, SpikeMonitor]:
    logs = {name: SpikeMonitor(layer) for name, layer in network.layers.items()}
    for name, log in logs.items():
        network.add_monitor(log, f"verify {name}")
    return logs


def _weights(network: Network) -> list[torch.Tensor]:
    found = []
    for connection in network.connections.values():
        found += [getattr(x, "value", None) for x in getattr(connection, "pipeline", ())]
        found.append(getattr(connection, "w", None))
    return [x for x in found if torch.is_tensor(x) and x.numel()]


def _largest_difference(one: torch.Tensor, other: torch.Tensor) -> float:
    difference = one.detach().float() - other.detach().float()
    values = difference.coalesce().values() if difference.is_sparse else difference
    return float(values.abs().max()) if values.numel() else 0.0

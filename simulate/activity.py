"""Spikes and voltages over time: recording them, and drawing them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from bindsnet.network.nodes import Nodes
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from simulate.display import Parts, Shown, Table, count
from simulate.engine.network import accelerate
from simulate.pictures import Picture, plain

_TRACES = 6
_MOST_MARKS, _SPARSE = 50_000, 0.05  # more marks, or denser analog input, make an image


@dataclass(eq=False, repr=False)
class Activity(Shown):
    """Each layer's values as (steps, samples, neurons). `a + b` joins two runs end to end."""

    spikes: dict[str, np.ndarray]
    voltages: dict[str, np.ndarray]
    dt: float = 1.0
    unit: str = "ms"
    """Of `dt`."""

    @classmethod
    def of(cls, monitors: Iterable[tuple[str, Monitor]], dt: float = 1.0) -> Self:
        """What these named monitors hold of layers. Unlike `Monitor.get`, it leaves them full."""
        found: dict[str, dict[str, np.ndarray]] = {"s": {}, "v": {}}
        for name, monitor in monitors:
            for variable in found if isinstance(getattr(monitor, "obj", None), Nodes) else ():
                if pieces := list(filter(torch.is_tensor, monitor.recording.get(variable, ()))):
                    found[variable][name] = torch.cat(pieces).to_dense().flatten(2).cpu().numpy()
        return cls(found["s"], found["v"], dt)

    def __add__(self, later: "Activity") -> "Activity":
        if not (self.spikes and later.spikes):  # a run of no time
            return self if self.spikes else later
        if (list(self.spikes), self.dt) != (list(later.spikes), later.dt):
            raise ValueError("only records of one network can be joined")
        spikes, voltages = (
            {name: np.concatenate([values, then[name]]) for name, values in first.items()}
            for first, then in ((self.spikes, later.spikes), (self.voltages, later.voltages))
        )
        return Activity(spikes, voltages, self.dt, self.unit)

    def _parts(self) -> Parts:
        steps, samples, _ = next(iter((self.spikes | self.voltages).values()), _NOTHING).shape
        yield f"Activity over {steps * self.dt:g} {self.unit}, for {count(samples, 'sample')}"
        rows = [
            (name, x.shape[2], int(np.count_nonzero(x.any(axis=(0, 1)))), int(np.count_nonzero(x)))
            for name, x in self.spikes.items()
        ]
        yield Table(("Layer", "Neurons", "Active", "Spikes"), rows, most=12)

    def plot(self, sample: int = 0) -> Picture:
        """The raster, above the last layer's voltages."""
        last = list(self.voltages)[-1:]
        return self._draw(self._spiking(), last, sample)

    def _spiking(self) -> list[str]:
        """Layers with no spike are left out, unless there are no others."""
        return [name for name, x in self.spikes.items() if x.any()] or list(self.spikes)

    def _draw(
        self, rasters: Sequence[str], traces: Sequence[str], sample: int, neurons: Any = None
    ) -> Picture:
        panels = [(name, self.spikes) for name in rasters] + [(x, self.voltages) for x in traces]
        if not panels:
            raise ValueError(
                "nothing is recorded; use simulate.record, or run with a Monitor (not a"
                " NetworkMonitor) of a layer's 's' or 'v'"
            )
        picture = Picture(8, 0.8 + 1.8 * len(panels))
        column = picture.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (name, recorded) in zip(column, panels, strict=True):
            if name not in recorded:
                raise ValueError(f"no layer {name!r} is recorded; choose from {list(recorded)}")
            if sample not in range(samples := recorded[name].shape[1]):
                raise ValueError(f"sample must be from 0 to {samples - 1}, not {sample}")
            values = recorded[name][:, sample]
            if recorded is self.spikes:
                _draw_raster(axes, values, self.dt)
            else:
                _draw_traces(axes, values, self.dt, neurons)
            axes.set_title(plain(name), loc="left", size=10)
        column[-1].set(
            xlabel=f"Time ({self.unit})", xlim=(self.dt / 2, (len(values) + 0.5) * self.dt)
        )
        return picture


_NOTHING = np.empty((0, 0, 0))
Source: TypeAlias = Activity | Monitor | Network


def record(
    network: Network, inputs: Mapping[str, ArrayLike], time: float, **options: Any
) -> Activity:
    """`network.run` on the engine, keeping every layer's spikes and voltages.

    The network goes on from its present state, so short calls in turn step through a long run.
    """
    if not isinstance(inputs, Mapping) or not set(inputs) <= set(network.layers):
        raise ValueError(
            f"give inputs as {{layer: values}}, with layers among {list(network.layers)}"
        )
    fast, theirs = accelerate(network), network.monitors
    ours = {
        name: Monitor(layer, [x for x in ("s", "v") if hasattr(layer, x)])
        for name, layer in network.layers.items()
    }
    tensors = {name: x if torch.is_tensor(x) else torch.tensor(x) for name, x in inputs.items()}
    fast.monitors = theirs | {("record", name): monitor for name, monitor in ours.items()}
    try:
        fast.run(tensors, time, **options)
    finally:
        fast.monitors = theirs
    return Activity.of(ours.items(), float(network.dt))


def raster(source: Source, *layers: str, sample: int = 0) -> Picture:
    """The spikes of a record, or of a network's monitors. Dense analog input is drawn in shades."""
    activity = _as_activity(source)
    return activity._draw(layers or activity._spiking(), (), sample)


def voltages(
    source: Source, *layers: str, sample: int = 0, neurons: ArrayLike | None = None
) -> Picture:
    """Voltage traces of `neurons`. By default, of the six in each layer that peak highest."""
    activity = _as_activity(source)
    return activity._draw((), layers or list(activity.voltages), sample, neurons)


class Watched:
    """Gives a model pictures of how it responds to one input, from rest."""

    network: Network

    def _series(self, inputs: ArrayLike) -> np.ndarray:
        """What the layer "input" gets for these inputs: (steps, samples, ...)."""
        raise NotImplementedError

    def record(self, inputs: ArrayLike) -> Activity:
        """Every step of the response to each of `inputs`. The model is left as it was."""
        network, series = self.network.clone(), self._series(inputs)
        network.reset_state_variables()
        activity = record(network, {"input": series}, len(series), one_step=True)
        return replace(activity, unit="steps")

    def raster(self, one_input: ArrayLike, *layers: str) -> Picture:
        return raster(self.record(np.asarray(one_input)[None]), *layers)

    def voltages(
        self, one_input: ArrayLike, *layers: str, neurons: ArrayLike | None = None
    ) -> Picture:
        return voltages(self.record(np.asarray(one_input)[None]), *layers, neurons=neurons)


def _as_activity(source: Source) -> Activity:
    if isinstance(source, Activity):
        return source
    if isinstance(source, Monitor):
        return Activity.of([("", source)], float(getattr(source, "dt", 1)))
    if not isinstance(source, Network):
        raise TypeError(
            f"give a record, a Monitor or a Network, not {type(source)};"
            " a policy or a decoder has its own `raster` and `voltages`"
        )
    names = {layer: name for name, layer in source.layers.items()}
    watching = [x for x in source.monitors.values() if getattr(x, "obj", None) in names]
    return Activity.of([(names[x.obj], x) for x in watching], float(source.dt))


def _draw_raster(axes: Axes, values: np.ndarray, dt: float) -> None:
    steps, neurons = values.shape
    when, who = np.nonzero(values)
    sparse = len(when) < _SPARSE * values.size or (values[when, who] == 1).all()
    if sparse and len(when) <= _MOST_MARKS:
        height = np.clip(100 / neurons, 1.5, 12)
        axes.plot(
            (when + 1) * dt, who, "|", color="black", ms=height, mew=min(8, 200 / steps + 0.5)
        )
    else:
        extent, most = (dt / 2, (steps + 0.5) * dt, -0.5, neurons - 0.5), float(abs(values).max())
        low, colours = (-most, "RdBu_r") if values.min() < 0 else (0, "Greys")
        axes.imshow(
            values.T, colours, aspect="auto", vmin=low, vmax=most, origin="lower", extent=extent
        )
    axes.set(ylabel="Neuron", ylim=(-0.5, neurons - 0.5))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))


def _draw_traces(axes: Axes, values: np.ndarray, dt: float, neurons: ArrayLike | None) -> None:
    highest = np.sort(np.argsort(-values.max(axis=0), kind="stable")[:_TRACES])
    chosen = highest if neurons is None else np.ravel(neurons)
    if not np.isin(chosen, range(values.shape[1])).all():
        raise ValueError(f"neurons must be from 0 to {values.shape[1] - 1}, not {chosen.tolist()}")
    times = np.arange(1, len(values) + 1) * dt
    axes.plot(times, values[:, chosen], label=chosen.tolist(), linewidth=1)
    axes.set_ylabel("Voltage")
    if len(chosen) <= 2 * _TRACES:
        axes.legend(title="Neuron", loc="center left", bbox_to_anchor=(1, 0.5), fontsize=7)

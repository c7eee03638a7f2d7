"""A monitor whose memory follows the spikes."""

from pathlib import Path

import numpy as np
import torch
from bindsnet.network.monitors import AbstractMonitor
from bindsnet.network.nodes import Nodes

from simulate.archive import Archive
from simulate.display import Parts, Shown, count
from simulate.pictures import Picture

_MOST_MARKS = 100_000


class SpikeMonitor(Shown, AbstractMonitor):
    """Records when each neuron of a layer spikes, in 8 bytes a spike.

    Add it with `network.add_monitor(SpikeMonitor(layer), name)`. `times`, `samples` and `neurons`
    then have one entry for each spike, in order of time. Runs add to the record until a reset.
    """

    def __init__(self, layer: Nodes) -> None:
        self.obj = layer
        self.dt = 1.0
        """The network's step (ms), which `add_monitor` sets."""
        self.reset_state_variables()

    def reset_state_variables(self) -> None:
        self.steps = 0
        """How many steps are recorded."""
        self._pieces = [np.empty(0, np.int64)]

    def record(self) -> None:
        self.extend(self.obj.s.flatten().nonzero()[:, 0].numpy(force=True), 1)

    def extend(self, places: np.ndarray, steps: int) -> None:
        """Add spikes, given as rising flat indices into an array of (steps, batch, neurons)."""
        if len(places):
            self._pieces.append(places.astype(np.int64) + self.steps * self._batch * self.obj.n)
        self.steps += steps

    @property
    def _batch(self) -> int:
        return self.obj.batch_size or 1

    @property
    def places(self) -> np.ndarray:
        """Each spike's flat index in an array of (steps, batch, neurons)."""
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    @property
    def times(self) -> np.ndarray:
        """Of each spike, from the start of the record (ms)."""
        return self.places // (self._batch * self.obj.n) * float(self.dt)

    @property
    def samples(self) -> np.ndarray:
        """Each spike's row of the batch."""
        return self.places // self.obj.n % self._batch

    @property
    def neurons(self) -> np.ndarray:
        """Each spike's neuron, numbered along the flattened layer."""
        return self.places % self.obj.n

    @property
    def rates(self) -> np.ndarray:
        """Each neuron's firing rate over the record, averaged over the batch (Hz)."""
        seconds = max(self.steps, 1) * self._batch * float(self.dt) / 1000
        return np.bincount(self.neurons, minlength=self.obj.n) / seconds

    def get(self, variable: str = "s") -> torch.Tensor:
        """The spikes as a sparse tensor of (steps, batch, *layer.shape). The record stays."""
        if variable != "s":
            raise ValueError(f"a SpikeMonitor records only 's'; use a Monitor for {variable!r}")
        shape = self.steps, self._batch, *self.obj.shape
        indices = torch.from_numpy(np.stack(np.unravel_index(self.places, shape)))
        values = torch.ones(indices.shape[1], dtype=torch.bool)
        return torch.sparse_coo_tensor(
            indices, values, shape, is_coalesced=True, check_invariants=False
        )

    def _parts(self) -> Parts:
        yield (
            f"{count(len(self.places), 'spike')} of {count(self.obj.n, 'neuron')} in"
            f" {self.steps * float(self.dt):g} ms: {self.rates.mean():.3g} Hz on average"
        )

    def plot(self, sample: int = 0) -> Picture:
        """A raster of one row of the batch. Of a long record it shows the first neurons only."""
        if sample not in range(self._batch):
            raise ValueError(f"sample must be from 0 to {self._batch - 1}, not {sample}")
        chosen, neurons = self.samples == sample, self.neurons
        shown = max(1, min(self.obj.n, self.obj.n * _MOST_MARKS // max(1, int(chosen.sum()))))
        chosen &= neurons < shown
        picture = Picture(8, 3.5)
        axes = picture.subplots()
        size = float(np.clip(300 / shown, 1, 6))
        axes.plot(self.times[chosen], neurons[chosen], "k.", markersize=size, markeredgewidth=0)
        axes.set(xlim=(0, max(self.steps, 1) * float(self.dt)), ylim=(-0.5, shown - 0.5))
        axes.set(xlabel="Time (ms)", ylabel=f"Neuron, of {self.obj.n:,}")
        return picture

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the record to an archive of kind "spikes"."""
        settings = {"dt": float(self.dt), "steps": self.steps, "neurons": int(self.obj.n)}
        archive = Archive("spikes", 0, settings | {"batch": self._batch})
        archive.add("times", self.times, "ms")
        archive.add("samples", self.samples)
        archive.add("neurons", self.neurons)
        archive.save(path, overwrite=overwrite)

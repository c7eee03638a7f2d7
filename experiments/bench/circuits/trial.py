"""What each simulator is asked to run, and what it reports."""

from typing import NamedTuple

import numpy as np

VOGELS_ABBOTT, BRUNEL = "Vogels-Abbott", "Brunel"


class Trial(NamedTuple):
    name: str
    neurons: int
    inputs: int
    """Synapses onto a neuron."""
    stdp: bool
    milliseconds: int
    seed: int = 0

    @property
    def excitatory(self) -> int:
        return round(0.8 * self.neurons)

    def __str__(self) -> str:
        name = f"{self.name} with STDP" if self.stdp else self.name
        return f"{name}, {self.neurons:,} neurons, {self.inputs:,} inputs, {self.milliseconds} ms"


class Activity(NamedTuple):
    times: np.ndarray
    neurons: np.ndarray
    """Of each excitatory spike, in ms and from 0."""
    weights: np.ndarray | None = None
    """Some of those that learn, at the end."""

    def rate(self, trial: Trial) -> float:
        """The mean over the excitatory neurons (Hz)."""
        return 1000 * len(self.times) / trial.excitatory / trial.milliseconds

    def intervals(self) -> np.ndarray:
        """Between all successive spikes of one neuron (ms)."""
        order = np.lexsort((self.times, self.neurons))
        return np.diff(self.times[order])[np.diff(self.neurons[order]) == 0]


class Outcome(NamedTuple):
    seconds: float
    """Of the simulation, without building or compiling."""
    megabytes: float
    """Peak memory."""
    idle_megabytes: float
    """Peak memory once the simulator is imported."""
    activity: Activity

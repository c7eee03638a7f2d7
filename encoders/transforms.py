"""The encoders as objects, for BindsNET's data sets and environments, or any torch transform.

Each holds the settings of the function of its name, and calls it on one sample.
"""

from dataclasses import KW_ONLY, dataclass

import torch

from encoders import spikes


@dataclass
class PoissonEncoder:
    """`encoders.poisson`: rates (Hz) to spikes for `time` ms, in steps of `dt` ms."""

    time: float
    dt: float = 1.0
    _: KW_ONLY
    device: spikes.Device = "cpu"

    def __call__(self, rates: spikes.Values) -> torch.Tensor:
        return spikes.poisson(rates, **vars(self))


@dataclass
class BernoulliEncoder:
    """`encoders.bernoulli`: chances to spikes for `time` ms, in steps of `dt` ms."""

    time: float | None
    dt: float = 1.0
    _: KW_ONLY
    max_prob: float = 1.0
    device: spikes.Device = "cpu"

    def __call__(self, chances: spikes.Values) -> torch.Tensor:
        return spikes.bernoulli(chances, **vars(self))


@dataclass
class RankOrderEncoder:
    """`encoders.rank_order`: intensities to spikes within `time` ms, the strongest first."""

    time: float
    dt: float = 1.0
    _: KW_ONLY
    device: spikes.Device = "cpu"

    def __call__(self, values: spikes.Values) -> torch.Tensor:
        return spikes.rank_order(values, **vars(self))


@dataclass
class LatencyEncoder:
    """`encoders.latency`: intensities up to `maximum` to one spike each, within `time` ms."""

    time: float
    dt: float = 1.0
    _: KW_ONLY
    maximum: float = 1.0
    device: spikes.Device = "cpu"

    def __call__(self, values: spikes.Values) -> torch.Tensor:
        return spikes.latency(values, **vars(self))


@dataclass
class DeltaEncoder:
    """`encoders.delta`: a signal of (steps, ...) to a spike for each change of `threshold`."""

    threshold: float
    _: KW_ONLY
    device: spikes.Device = "cpu"

    def __call__(self, signal: spikes.Values) -> torch.Tensor:
        return spikes.delta(signal, **vars(self))

"""Further training under a constraint, which pruning and quantisation share."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from bindsnet.network import Network
from numpy.typing import ArrayLike

from nerve.decoder.estimator import Decoder
from nerve.decoder.training import Draw, Schedule, Tensors, train
from simulate.archive import check_seed


class Retraining(NamedTuple):
    inputs: np.ndarray
    """Of the network, after the front end."""
    targets: np.ndarray
    noise: Draw | None
    schedule: Schedule
    seed: int
    progress: bool

    @classmethod
    def of(
        cls,
        decoder: Decoder,
        windows: ArrayLike | None,
        labels: ArrayLike | None,
        epochs: int | None,
        share: float,
        seed: int,
    ) -> Self:
        """Without `epochs`, it lasts for `share` of the decoder's own training."""
        if windows is None or labels is None:
            raise ValueError("retraining needs both windows and labels")
        check_seed(seed)
        inputs, targets = decoder.examples(windows, labels)
        schedule = decoder.schedule(inputs)
        if epochs is None:
            epochs = max(1, round(share * schedule.epochs))
        if not isinstance(epochs, int | np.integer) or epochs < 0:
            raise ValueError(f"epochs must be a whole number, 0 or more, not {epochs!r}")
        noise = decoder.training_noise(inputs, targets)
        schedule = schedule._replace(epochs=int(epochs))
        if schedule.anneals:  # it goes on from the end of `fit`, at that rate
            schedule = schedule._replace(learning_rate=schedule.learning_rate / 5)
        return cls(inputs, targets, noise, schedule, seed, decoder.progress)

    def through(self, convert: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The same, with every input converted."""
        noise = self.noise
        converted = (lambda batch, rng: convert(noise(batch, rng))) if noise else None
        return self._replace(inputs=convert(self.inputs), noise=converted)

    @property
    def updates(self) -> int:
        return self.schedule.epochs * -(-len(self.inputs) // self.schedule.batch_size)

    def run(self, network: Network, constrain: Callable[[Tensors], Tensors]) -> list[float]:
        rng = np.random.default_rng([self.seed, 1])
        data = self.inputs, self.targets, self.schedule
        return train(
            network, *data, rng, constrain=constrain, draw=self.noise, progress=self.progress
        )

"""Adam on the engine's surrogate gradients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from bindsnet.network import Network
from tqdm import trange

from nerve.decoder.chain import parameters_of
from simulate.engine.gradients import gradients

Tensors = list[torch.Tensor]
Draw = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From the indices of a batch to its inputs: (batch, steps, inputs)."""
INPUT_SPREAD = 0.4  # about that of the paper's windows


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float
    logit_scale: float
    """Logits are the output's spike counts times this."""
    spike_cost: float
    """Added to a window's loss for each hidden spike."""
    anneals: bool = False
    """Whether the rate falls to zero over the second half."""


class Units:
    """Training works on standardised channels and thresholds of 1, whatever the network's own."""

    def __init__(self, network: Network, windows: np.ndarray) -> None:
        some = windows[:: max(1, len(windows) // 2000)]
        spread = some.std(axis=(0, 1), dtype=np.float64)
        spread = np.where(spread > 1e-6 * spread.max(), spread, spread.max() or 1)
        self._mean = torch.tensor(some.mean(axis=(0, 1), dtype=np.float64), dtype=torch.float32)
        self._gain = torch.tensor(INPUT_SPREAD / spread[:, None], dtype=torch.float32)
        self._gaps = [link.target.surrogate.gap for link in network.connections.values()]

    def to_network(self, standard: Tensors) -> Tensors:
        w, b, *later = (values * self._gaps[k // 2] for k, values in enumerate(standard))
        return [w * self._gain, b - self._mean @ (w * self._gain), *later]

    def from_network(self, own: Tensors) -> Tensors:
        w, b, *later = (values / self._gaps[k // 2] for k, values in enumerate(own))
        return [w / self._gain, b + self._mean @ w, *later]


def train(
    network: Network,
    windows: np.ndarray,
    targets: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
    *,
    constrain: Callable[[Tensors], Tensors] = list,
    draw: Draw | None = None,
    among: np.ndarray | None = None,
    progress: bool = False,
) -> list[float]:
    """Train a `chain` in place, from its present weights, and return each epoch's loss.

    `constrain` is a differentiable map from free parameters to those that the network gets, in the
    order and units of `parameters_of`: a pruning mask, say, or rounding. `draw` gives a batch's
    windows with noise, and `among` the indices of those to train on.
    """
    units, own = Units(network, windows), parameters_of(network)
    standard = [values.requires_grad_() for values in units.from_network(own)]
    optimiser = torch.optim.Adam(standard, schedule.learning_rate, fused=True)

    def publish() -> Tensors:
        constrained = constrain(units.to_network(standard))
        for target, values in zip(own, constrained, strict=True):
            target.numpy()[...] = values.detach().numpy()
        return constrained

    losses, seen = [], 0
    among = np.arange(len(windows)) if among is None else among
    batches = -(-len(among) // schedule.batch_size)
    with torch.enable_grad():
        for _ in (bar := trange(schedule.epochs, unit=" epochs", disable=not progress)):
            loss = 0.0
            for batch in np.array_split(rng.permutation(among), batches):
                constrained = publish()
                if schedule.anneals:
                    left = 1 - seen / (schedule.epochs * len(among))
                    optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(1, 2 * left)
                found = gradients(
                    network,
                    (draw(batch, rng) if draw else windows[batch]).transpose(1, 0, 2),
                    targets[batch],
                    logit_scale=schedule.logit_scale,
                    spike_cost=schedule.spike_cost,
                    first_sample=(seen := seen + len(batch)),
                )
                optimiser.zero_grad()
                torch.autograd.backward(constrained, list(map(torch.from_numpy, found.parameters)))
                optimiser.step()
                loss += found.loss * len(batch) / len(among)
            losses.append(loss)
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        publish()
    return losses

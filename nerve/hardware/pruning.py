"""Gradual magnitude pruning: the smallest weights go while training lets the others make up."""

import time
from copy import deepcopy

import torch
from numpy.typing import ArrayLike
from torch.nn.utils.prune import L1Unstructured

from nerve.decoder.chain import nonzero_weights as nonzero_weights  # public in nerve.hardware
from nerve.decoder.chain import parameters_of
from nerve.decoder.estimator import Decoder
from nerve.decoder.training import Tensors, Units
from nerve.hardware.retraining import Retraining

_RETRAINING = 0.5  # of the length of the decoder's own training
_RAMP = 0.6  # of the retraining, after which no more weights go
_CUTS = 30


def prune(
    decoder: Decoder,
    windows: ArrayLike,
    labels: ArrayLike,
    *,
    amount: float,
    epochs: int | None = None,
    seed: int = 0,
) -> Decoder:
    """A retrained copy in which `amount` of all the weights are zero. Biases stay."""
    start, pruned = time.perf_counter(), deepcopy(decoder)
    weights = parameters_of(pruned.network)[::2]
    check_amount(amount)
    retraining = Retraining.of(decoder, windows, labels, epochs, _RETRAINING, seed)
    units = Units(pruned.network, retraining.inputs)
    masks = _Masks(units, weights, amount, int(_RAMP * retraining.updates))
    pruned.losses_ = [*decoder.losses_, *retraining.run(pruned.network, masks)]
    if not all(w.any() for w in weights):
        raise ValueError(f"pruning {amount:.2%} leaves a layer with no weights; prune less")
    pruned.seconds_ += time.perf_counter() - start
    return pruned


def check_amount(amount: float) -> None:
    if not 0 <= amount < 1:
        raise ValueError(f"amount must be at least 0 and below 1, such as 0.8, not {amount}")


class _Masks:
    """Called once an update. It reaches `amount` at call `ramp`, and cuts most at the start."""

    def __init__(self, units: Units, weights: Tensors, amount: float, ramp: int) -> None:
        self._units, self._amount, self._ramp, self._calls = units, amount, ramp, 0
        self._masks = [(w != 0).float() for w in weights]

    def __call__(self, parameters: Tensors) -> Tensors:
        # In standard units a loud channel's weights are not the first to go, and removing a
        # weight leaves its neuron's mean input as it was.
        standard, left = self._units.from_network(parameters), self._ramp - self._calls
        if left >= 0 and left % max(1, self._ramp // _CUTS) == 0:
            share = self._amount * (1 - (left / (self._ramp + 1)) ** 3)
            self._cut(share, [w.detach().abs() for w in standard[::2]])
        self._calls += 1
        standard[::2] = [w * mask for w, mask in zip(standard[::2], self._masks, strict=True)]
        return self._units.to_network(standard)

    def _cut(self, share: float, sizes: Tensors) -> None:
        for size, onward in zip(sizes, self._masks[1:], strict=False):
            size *= onward.any(dim=1)  # a neuron that feeds none needs no input
        for size, kept in zip(sizes, self._masks, strict=True):
            size /= (size * kept).norm() + 1e-12  # or a layer of small weights would go whole
        scores, mask = (torch.cat([x.flatten() for x in xs]) for xs in (sizes, self._masks))
        # The tiny term ranks a useless weight after those that are gone already.
        mask = L1Unstructured(float(share)).compute_mask((scores + 1e-12) * mask, mask)
        parts = mask.split([size.numel() for size in sizes])
        self._masks = [part.view_as(size) for part, size in zip(parts, sizes, strict=True)]

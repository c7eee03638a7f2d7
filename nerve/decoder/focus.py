"""Where the first layer should learn fastest.

This shapes training alone: the network that comes out is an ordinary one.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from sklearn.covariance import ledoit_wolf

from nerve.decoder.training import INPUT_SPREAD, Tensors

_HALF_GAIN = 10  # a mixture whose class means have this many times the power that chance gives
_LEAST_GAIN, _MOST_GAIN = 0.2, 8
_WHITE_SPREAD = 0.25  # of a whitened input


class Focus:
    def __init__(self, matrix: np.ndarray, mean: np.ndarray) -> None:
        self._matrix, self._mean = (torch.tensor(x, dtype=torch.float32) for x in (matrix, mean))

    @classmethod
    def on_waveforms(cls, windows: np.ndarray, targets: np.ndarray) -> Self:
        """Most mixtures of a cuff's contacts hold only noise, which a dense layer learns by heart.

        A CNN is kept from that by its small kernels. Here, the training set's class means say
        which mixtures hold signal.
        """
        some = windows[:: max(1, len(windows) // 1000)].reshape(-1, windows.shape[2])
        mean, spread = some.mean(axis=0, dtype=np.float64), spread_of(some)
        counts = np.bincount(targets)
        class_means = [windows[targets == k].mean(axis=0) for k in range(len(counts))]
        scores = np.concatenate((class_means - mean) / spread * np.sqrt(counts)[:, None, None])
        power, mixtures = np.linalg.eigh(scores.T @ scores / len(scores))
        variance = ((some - mean) / spread @ mixtures).var(axis=0) + 1e-3
        # A Wiener gain, and then less for the few loud mixtures that would drown the others.
        gain = _MOST_GAIN * power / (power + _HALF_GAIN * variance) / variance.clip(1) ** 0.25
        return cls(
            (mixtures * gain.clip(_LEAST_GAIN)) @ mixtures.T * spread / spread[:, None], mean
        )

    @classmethod
    def on_features(cls, features: np.ndarray, targets: np.ndarray) -> Self:
        """Whitens by the covariance within classes, as LDA does."""
        mean, spread = features.mean(axis=0, dtype=np.float64), spread_of(features)
        residuals = residuals_of(features, targets).astype(float)
        within = spread_of(residuals).clip(1)  # the features are whole numbers
        covariance = ledoit_wolf(residuals / within, assume_centered=True)[0]
        white = _power(covariance + 1e-3 * np.eye(len(mean)), -0.5) / within[:, None]
        # Less for the few mixtures along which the classes lie far apart.
        total = np.atleast_2d(np.cov((features @ white).T, bias=True)) + 2 * np.eye(len(mean))
        return cls(white @ _power(total, -0.25) * spread * _WHITE_SPREAD / INPUT_SPREAD, mean)

    def __call__(self, parameters: Tensors, start: torch.Tensor | float = 0.0) -> Tensors:
        """Reweigh how far the first weights are from `start`. A mean input keeps its effect."""
        w, b, *later = parameters
        focused = start + self._matrix @ (w - start)
        return [focused, b + self._mean @ (w - focused), *later]

    def onward(self, parameters: Tensors) -> Callable[[Tensors], Tensors]:
        """A `constrain` for `train` that reweighs every change to `parameters` from now on."""
        start = parameters[0].detach().clone()
        return lambda changed: self(changed, start)


def residuals_of(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row less the mean of its class."""
    classes, places = np.unique(targets, return_inverse=True)
    return features - np.stack([features[targets == k].mean(axis=0) for k in classes])[places]


def spread_of(rows: np.ndarray) -> np.ndarray:
    """Each column's standard deviation. A flat one gets the largest, to be safe to divide by."""
    spread = rows.std(axis=0, dtype=np.float64)
    return np.where(spread > 1e-6 * spread.max(), spread, spread.max() or 1)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T

"""Training noise, drawn from the ways in which the training windows themselves vary."""

import numpy as np
from sklearn.decomposition import PCA

from nerve.decoder.choice import folds, leads, validate
from nerve.decoder.focus import residuals_of, spread_of
from nerve.decoder.training import Draw
from nerve.signals.front_ends import held, some

_OWN_SHARE = 0.5  # of the noise's variance
_COMPONENTS = 60
_SIGNAL_POWER = 5  # times that of the last of those components
_MOST_VALUES = 2**24


def feature_noise(inputs: np.ndarray, targets: np.ndarray, size: float) -> Draw:
    """Adds how far two other windows lie from their classes' means: one of its class, and any.

    Each window's noise has a random strength, since on another day a few stray far.
    """
    features, order = inputs[:, 0], np.argsort(targets, kind="stable")
    residuals = residuals_of(features, targets) * np.float32(size)
    counts = np.bincount(targets)
    firsts = np.cumsum(counts) - counts

    def draw(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        own = order[firsts[targets[batch]] + rng.integers(counts[targets[batch]])]
        other = rng.integers(len(features), size=len(batch))
        noise = _OWN_SHARE**0.5 * residuals[own] + (1 - _OWN_SHARE) ** 0.5 * residuals[other]
        strength = rng.standard_normal((len(batch), 1), np.float32)
        return held(features[batch] + strength * noise, inputs.shape[1])

    return draw


def waveform_noise(windows: np.ndarray, targets: np.ndarray, share: float) -> Draw | None:
    """Gives a window's signal another window's noise, so that noise cannot be learnt by heart.

    The signal is the principal components that stand out. It is None unless there are such, and
    a linear model does as well on them as on many more.
    """
    flat, chosen = windows.reshape(len(windows), -1), some(windows, _MOST_VALUES)
    if min(flat[chosen].shape) < 3 * _COMPONENTS:
        return None
    spread = np.tile(spread_of(np.concatenate(windows[chosen])), windows.shape[1]).astype("f")
    analysis = PCA(_COMPONENTS, svd_solver="randomized", random_state=0).fit(flat[chosen] / spread)
    power = analysis.explained_variance_
    rank = int(np.sum(power > _SIGNAL_POWER * power[-1]))
    scores, fold = flat @ (analysis.components_ / spread).T, folds(targets, None)
    if not rank or (fold < 0).any():
        return None
    few, many = (validate(x, targets, fold) for x in (scores[:, :rank], scores))
    chance = np.bincount(targets).max() / len(targets)
    if leads(many, few) or few.mean() < chance + (1 - chance) / 4:
        return None
    shapes, scores = analysis.components_[:rank] * spread, scores[:, :rank]

    def draw(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        swapped = rng.random(len(batch)) < share
        other = np.where(swapped, rng.integers(len(flat), size=len(batch)), batch)
        mixed = flat[other] + (scores[batch] - scores[other]) @ shapes
        return mixed.reshape(len(batch), *windows.shape[1:])

    return draw

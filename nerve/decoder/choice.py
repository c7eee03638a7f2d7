"""What `fit` decides from the training set alone: the front end, and which windows validate."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nerve.decoder.focus import spread_of
from nerve.signals.front_ends import Amplitudes, FrontEnd

FOLDS = 4
_MOST_VALUES, _LEAST_WINDOWS, _MOST_WINDOWS = 2**23, 20, 400  # the windows are of each class
_COMPONENTS = 30


def folds(targets: np.ndarray, trials: ArrayLike | None) -> np.ndarray:
    """Each window's fold, from 0 to 3, or -1 in a class of too few windows.

    Neighbouring windows overlap, so a class is divided by whole trials, or else in time.
    """
    found = np.full(len(targets), -1)
    trials = np.zeros(len(targets)) if trials is None else np.asarray(trials)
    if trials.shape != targets.shape:
        raise ValueError(f"give one trial for each of {len(targets)} windows, not {trials.shape}")
    for target in np.unique(targets):
        own = np.flatnonzero(targets == target)
        numbers = np.unique(trials[own], return_inverse=True)[1]
        if FOLDS - 1 <= numbers.max() < len(own) - 1:
            found[own] = numbers % FOLDS
        elif len(own) >= FOLDS:
            found[own] = np.arange(len(own)) * FOLDS // len(own)
    return found


def choose_front_end(
    windows: np.ndarray, targets: np.ndarray, fold: np.ndarray
) -> tuple[FrontEnd, dict[str, float]]:
    """The front end under which a linear model validates best, and that model's accuracies.

    The paper's direct input is kept unless amplitudes win by more than a standard error.
    """
    direct, classes = FrontEnd.fitted(windows), np.unique(targets[fold >= 0])
    if len(classes) < 2 or windows.shape[1] < 2:
        return direct, {}
    most = np.clip(_MOST_VALUES // windows[0].size // len(classes), _LEAST_WINDOWS, _MOST_WINDOWS)
    groups = [np.flatnonzero(targets == target) for target in classes]
    chosen = np.concatenate([own[:: -(-len(own) // most)] for own in groups])
    sample = windows[chosen]
    if not sample.std(axis=0).any():
        return direct, {}

    amplitudes, spread = Amplitudes.fitted(windows), spread_of(np.concatenate(sample))
    flat = (sample / spread.astype(np.float32)).reshape(len(sample), -1)
    components = PCA(min(_COMPONENTS, *flat.shape), svd_solver="randomized", random_state=0)
    inputs = components.fit_transform(flat - flat.mean(axis=0)), amplitudes(sample)[:, 0]
    right = [validate(x, targets[chosen], fold[chosen]) for x in inputs]
    scores = {direct.name: float(right[0].mean()), amplitudes.name: float(right[1].mean())}
    return (amplitudes if leads(right[1], right[0]) else direct), scores


def validate(features: np.ndarray, targets: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Whether LDA gets each row right, when it is trained on the other folds."""
    model = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", shrinkage=0.01))
    said = cross_val_predict(model, features.astype(float), targets, cv=PredefinedSplit(fold))
    return said == targets


def leads(right: np.ndarray, rival: np.ndarray) -> bool:
    """Whether one model is right more often than its rival, by over a standard error."""
    return bool(right.sum() - rival.sum() > np.sqrt(np.sum(right != rival)))

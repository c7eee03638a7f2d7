"""What the decoder is compared with. All are scikit-learn classifiers on (n, time, channels)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from nerve.signals.front_ends import Amplitudes, as_windows


def _flat(windows: ArrayLike) -> np.ndarray:
    values = np.asarray(windows, np.float32)
    return values.reshape(len(values), -1)


def peak(windows: ArrayLike) -> float:
    """Dividing by this makes a model's settings hold in any units."""
    return max(float(np.max(windows)), -float(np.min(windows))) or 1.0


def time_domain(windows: ArrayLike) -> np.ndarray:
    """Hudgins's four features of each channel, per sample: (n, 4 * channels).

    They are the mean magnitude, the waveform length, the zero crossings and the slope's changes
    of sign, with no dead zone.
    """
    values = as_windows(windows)
    features = []
    for x in np.array_split(values, 1 + values.size // 2**22):
        slope = np.diff(x, axis=1)
        turns = [(np.sign(y[:, 1:]) * np.sign(y[:, :-1]) < 0).sum(axis=1) for y in (x, slope)]
        features.append(np.hstack([abs(x).sum(axis=1), abs(slope).sum(axis=1), *turns]))
    return np.concatenate(features) / values.shape[1]


class MatchedFilter(ClassifierMixin, BaseEstimator):
    """Picks the class whose mean window correlates best."""

    def fit(self, windows: ArrayLike, labels: ArrayLike) -> Self:
        values, self.classes_ = _flat(windows), np.unique(labels)
        means = [values[np.asarray(labels) == label].mean(axis=0) for label in self.classes_]
        self.templates_ = normalize(means).astype(np.float32)
        return self

    def predict(self, windows: ArrayLike) -> np.ndarray:
        return self.classes_[(_flat(windows) @ self.templates_.T).argmax(axis=1)]

    @property
    def n_parameters(self) -> int:
        return self.templates_.size


class Linear(ClassifierMixin, BaseEstimator):
    """Logistic regression on every sample of a window. `penalty` is the weight of its L2 term."""

    def __init__(self, penalty: float = 300.0) -> None:
        self.penalty = penalty

    def fit(self, windows: ArrayLike, labels: ArrayLike) -> Self:
        self.model_ = LogisticRegression(C=1 / self.penalty, tol=1e-3, max_iter=1000)
        self.peak_ = peak(windows)
        self.classes_ = self.model_.fit(_flat(windows) / self.peak_, labels).classes_
        return self

    def predict(self, windows: ArrayLike) -> np.ndarray:
        return self.model_.predict(_flat(windows) / self.peak_)

    @property
    def n_parameters(self) -> int:
        return self.model_.coef_.size + self.model_.intercept_.size


class LDA(ClassifierMixin, BaseEstimator):
    """Linear discriminant analysis.

    Args:
        features: "amplitudes" for those of the decoder's own front end, or "time-domain".
        shrinkage: Of the covariance towards its diagonal, from 0 to 1.
    """

    def __init__(self, features: str = "amplitudes", shrinkage: float = 0.0) -> None:
        self.features = features
        self.shrinkage = shrinkage

    def fit(self, windows: ArrayLike, labels: ArrayLike) -> Self:
        if self.features not in ("amplitudes", "time-domain"):
            raise ValueError(f"features must be amplitudes or time-domain, not {self.features!r}")
        own = self.features == "amplitudes"
        self.front_end_ = Amplitudes.fitted(as_windows(windows)) if own else None
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=self.shrinkage)
        self.model_ = make_pipeline(StandardScaler(), model).fit(self._features(windows), labels)
        self.classes_, self.n_parameters = model.classes_, model.coef_.size + model.intercept_.size
        return self

    def predict(self, windows: ArrayLike) -> np.ndarray:
        return self.model_.predict(self._features(windows))

    def _features(self, windows: ArrayLike) -> np.ndarray:
        values = self.front_end_(windows)[:, 0] if self.front_end_ else time_domain(windows)
        return values.astype(float)


class Forest(ClassifierMixin, BaseEstimator):
    """A random forest of 100 trees on `time_domain` features.

    Args:
        seed: The same seed gives the same trees.
        feature_share: Of the features, how many a split chooses among. By default their root.
        least_leaf: The fewest windows in a leaf.
    """

    def __init__(
        self, seed: int = 0, feature_share: float | None = None, least_leaf: int = 1
    ) -> None:
        self.seed = seed
        self.feature_share = feature_share
        self.least_leaf = least_leaf

    def fit(self, windows: ArrayLike, labels: ArrayLike) -> Self:
        forest = RandomForestClassifier(
            max_features=self.feature_share or "sqrt",
            min_samples_leaf=self.least_leaf,
            random_state=self.seed % 2**32,
        )
        self.model_ = make_pipeline(StandardScaler(), forest).fit(time_domain(windows), labels)
        self.classes_ = forest.classes_
        self.n_parameters = sum(tree.tree_.node_count for tree in forest.estimators_)
        return self

    def predict(self, windows: ArrayLike) -> np.ndarray:
        return self.model_.predict(time_domain(windows))

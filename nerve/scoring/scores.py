"""Each class's precision, recall and F1, as in the paper's Table I."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import nerve
from simulate.display import Parts, Shown, Table

if TYPE_CHECKING:
    from simulate.pictures import Picture

_RESAMPLES = 2000


@dataclass(eq=False, repr=False)
class Scores(Shown):
    classes: list[str]
    confusion: np.ndarray
    """Windows of each true class (rows) that got each label (columns)."""
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray

    @property
    def macro_f1(self) -> float:
        return float(self.f1.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The macro F1's 95% bootstrap interval, over test windows taken as independent."""
        pairs = np.repeat(
            np.indices(self.confusion.shape).reshape(2, -1), self.confusion.ravel(), 1
        )
        low, high = np.quantile(resampled_f1(*pairs), [0.025, 0.975])
        return float(low), float(high)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def support(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    def to_dict(self) -> dict[str, Any]:
        names = ("macro_f1", "accuracy", "classes", "precision", "recall", "f1", "support")
        return {name: np.asarray(getattr(self, name)).tolist() for name in (*names, "confusion")}

    def _parts(self) -> Parts:
        shares = np.char.mod("%.2f", [self.precision, self.recall, self.f1])
        rows = zip(self.classes, *shares, self.support.tolist(), strict=True)
        yield Table(("Class", "Precision", "Recall", "F1", "Test windows"), rows)
        yield f"Macro F1 {self.macro_f1:.3f}"

    def plot(self) -> "Picture":
        """The confusion matrix."""
        return nerve.plots.confusion(self)


class Result(NamedTuple):
    protocol: str
    """Such as "pooled", "per-subject", "leave-one-out" or "cross-trial"."""
    subject: str
    """Whose windows were the test set, or "all"."""
    model: str
    parameters: int
    training_windows: int
    scores: Scores

    def to_dict(self) -> dict[str, Any]:
        return {k: v for k, v in self._asdict().items() if k != "scores"} | self.scores.to_dict()


def resampled_f1(labels: ArrayLike, *predictions: ArrayLike) -> np.ndarray:
    """Macro F1 on bootstrap draws of the windows, the same for every model: (models, draws)."""
    classes, codes = np.unique([labels, *predictions], return_inverse=True)
    kinds, counts = np.unique(codes.reshape(len(predictions) + 1, -1), axis=1, return_counts=True)
    draws = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), _RESAMPLES)
    true, *said = np.eye(len(classes))[kinds]
    f1 = [2 * draws @ (true * each) / (draws @ (true + each)).clip(1) for each in said]
    return np.mean(f1, axis=2)


def score(labels: ArrayLike, predicted: ArrayLike) -> Scores:
    """Each class's precision, recall and F1, from the true labels and the predicted ones."""
    classes = np.union1d(labels, predicted)
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=0
    )
    confusion = confusion_matrix(labels, predicted, labels=classes)
    return Scores(classes.astype(str).tolist(), confusion, precision, recall, f1)

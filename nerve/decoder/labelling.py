"""From windows to labels and confidences, for a decoder and for its chip alike."""

from typing import Any, NamedTuple

import numpy as np
from bindsnet.network import Network
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from nerve.decoder.chain import parameters_of
from nerve.signals.front_ends import FrontEnd
from simulate import archive

NO_DECISION = "no decision"


class Decisions(NamedTuple):
    labels: np.ndarray
    confidences: np.ndarray
    """The estimated chance that each window's likeliest class is right."""


class Labelling:
    front_end_: FrontEnd
    classes_: np.ndarray
    network: Network
    logit_scale: float
    """What one output spike adds to its class's log odds."""

    def spike_counts(self, windows: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    @property
    def window_shape_(self) -> tuple[int, ...]:
        """The time and channels of the windows that it takes."""
        return self.front_end_.window_shape

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The network's steps and inputs."""
        return self.front_end_.input_shape

    @property
    def n_parameters(self) -> int:
        return sum(values.numel() for values in parameters_of(self.network))

    def predict(self, windows: ArrayLike) -> np.ndarray:
        """The class of each window of (n, time, channels). A tie goes to the first in `classes_`.

        It raises if most of the windows are far outside the range that it was trained on.
        """
        winners = self._checked_counts(windows).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, windows: ArrayLike) -> np.ndarray:
        """The chance of each of `classes_`, for each window: (n, classes)."""
        return self._chances(self._checked_counts(windows))

    def decide(self, windows: ArrayLike, min_confidence: float = 0.0) -> Decisions:
        """Each window's label and its confidence.

        Args:
            windows: Raw samples, (n, time, channels).
            min_confidence: From 0 to 1. Under it, the label is "no decision".
        """
        check_confidence(min_confidence)
        return self.decisions(self._checked_counts(windows), min_confidence)

    def decisions(self, counts: np.ndarray, min_confidence: float) -> Decisions:
        """`decide`, from `spike_counts`."""
        labels = self.classes_[counts.argmax(axis=1)]
        confidences = self._chances(counts).max(axis=1)
        if min_confidence:
            labels = labels if labels.dtype.kind == "U" else labels.astype(object)
            labels = np.where(confidences < min_confidence, NO_DECISION, labels)
        return Decisions(labels, confidences)

    def _checked_counts(self, windows: ArrayLike) -> np.ndarray:
        counts = self.spike_counts(windows)
        self.front_end_.check(self.front_end_.sizes(windows))
        return counts

    def _chances(self, counts: np.ndarray) -> np.ndarray:
        # SciPy's softmax takes longer to start than a live chunk takes to filter.
        odds = np.exp((counts - counts.max(axis=1, keepdims=True)) * np.float64(self.logit_scale))
        return odds / odds.sum(axis=1, keepdims=True)


def check_confidence(min_confidence: float) -> None:
    if not 0 <= min_confidence <= 1:
        raise ValueError(f"min_confidence must be from 0 to 1, such as 0.9, not {min_confidence}")


def fit_logit_scale(counts: np.ndarray, targets: np.ndarray) -> float:
    """Temperature scaling, on the spike counts of windows that the network has not learnt.

    As in Platt's method, one more window is taken to be wrong, so that a set with no mistakes
    does not give certainty.
    """
    doubt = 1 / (len(targets) + 2)
    wanted = np.full(counts.shape, doubt / (counts.shape[1] - 1))
    wanted[np.arange(len(targets)), targets] = 1 - doubt

    def loss(log_scale: float) -> float:
        return -float((wanted * log_softmax(counts * np.exp(log_scale), axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-6, 2), method="bounded").x))


def parameter_name(k: int) -> str:
    return f"layer{k // 2 + 1}/{'bias' if k % 2 else 'weight'}"


def stored_layers(saved: archive.Archive, inputs: int, layers: int) -> list[np.ndarray]:
    """Each layer's weights and biases, checked to lead from the inputs to the classes."""
    parameters: list[Any] = []
    for k in range(layers):
        neurons = len(saved.array("classes", None, of="iufbU")) if k == layers - 1 else None
        weights = saved.array(parameter_name(2 * k), inputs, neurons)
        inputs = weights.shape[1]
        parameters += [weights, saved.array(parameter_name(2 * k + 1), inputs)]
    if parameter_name(2 * layers) in saved.data:
        raise ValueError(f"it has more than the {layers} layers that its settings name")
    if not all(np.isfinite(values).all() for values in parameters):
        raise ValueError("its weights hold NaN or infinity")
    return parameters

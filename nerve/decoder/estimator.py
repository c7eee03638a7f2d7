"""`Decoder`: the paper's network as a scikit-learn classifier."""

import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from bindsnet.network import Network
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nerve import plots
from nerve.decoder.chain import NEURONS, chain, outline, parameters_of, spike_counts
from nerve.decoder.focus import Focus
from nerve.decoder.training import Schedule, Units, train
from simulate import archive
from simulate.activity import Watched
from simulate.display import Parts, Shown
from simulate.pictures import Picture

if TYPE_CHECKING:
    from nerve.hardware.chip import Chip

_UPDATES, _LEAST_EPOCHS, _MOST_EPOCHS = 300, 20, 200
_LOGIT_RANGE = 20  # the logit of an output that fires at every step
_OUTPUT_BIAS = 0.2  # outputs start out firing, so that their counts can move both ways


class Decoder(Shown, Watched, ClassifierMixin, BaseEstimator):
    """Labels windows of (time, channels) by the output neuron that spikes most.

    :param neuron: "algorithm1" (the paper's), "lif", "adaptive", "linear-escape" or
        "exponential-escape".
    :param hidden: The size of each hidden layer.
    :param epochs: Passes over the windows. By default enough for 300 updates, from 20 to 200.
    :param batch_size: The most windows in one update.
    :param learning_rate: Adam's. The last quarter of the epochs use a fifth of it.
    :param spike_cost: Added to a window's loss for each hidden spike, to save energy.
    :param preprocessing: Settings that made the windows, kept in the decoder's file.
    :param progress: Whether `fit` shows a progress bar.
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        neuron: str = "algorithm1",
        hidden: Sequence[int] = (200, 200),
        epochs: int | None = None,
        batch_size: int = 512,
        learning_rate: float = 7.2e-4,
        spike_cost: float = 0.0,
        preprocessing: dict[str, Any] | None = None,
        progress: bool = False,
    ) -> None:
        self.seed = seed
        self.neuron = neuron
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.spike_cost = spike_cost
        self.preprocessing = preprocessing
        self.progress = progress

    _repr_mimebundle_ = None  # scikit-learn's would come before `_parts`

    def _parts(self) -> Parts:
        usual = Decoder().get_params() | {"preprocessing": self.preprocessing}
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(usual[k])]
        yield f"Decoder({', '.join(changed)})"
        if "network_" in vars(self):
            yield from outline(self.network, self.classes_, self.preprocessing)

    def _series(self, inputs: ArrayLike) -> np.ndarray:
        return as_windows(inputs, self.window_shape_).transpose(1, 0, 2)

    def plot(self) -> Picture:
        """The loss of each epoch, with any retraining."""
        check_is_fitted(self, "network_")
        simulated = bool((self.preprocessing or {}).get("simulated"))
        return plots.losses(self.losses_, "Training" + " on simulated data" * simulated)

    def fit(self, windows: ArrayLike, labels: ArrayLike) -> Self:
        start = time.perf_counter()
        self._check_settings()
        windows, labels = as_windows(windows), np.asarray(labels)
        if labels.shape != windows.shape[:1]:
            raise ValueError(
                f"give one label for each of {len(windows)} windows, not {labels.shape}"
            )
        if not np.isfinite(windows).all():
            raise ValueError("the windows hold NaN or infinity")
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"the labels must hold two classes or more, not {classes.tolist()}")
        delay = len(self.hidden) + 1 if self.neuron == "algorithm1" else 0
        if windows.shape[1] <= delay:
            raise ValueError(
                f"windows of {windows.shape[1]} steps end before any spike reaches the output;"
                f" give {delay + 1} steps or more"
            )

        rng = np.random.default_rng(self.seed)
        first = _first_parameters(rng, [windows.shape[2], *self.hidden, len(classes)])
        network = self._chain(first)
        standard = [torch.tensor(values, dtype=torch.float32) for values in first]
        focus = Focus(windows, targets)
        focused = focus(Units(network, windows).to_network(standard))
        network, self.losses_ = self._chain([x.numpy() for x in focused]), []
        for stage in _stages(self.schedule(windows)):
            onward = focus.onward(parameters_of(network))
            self.losses_ += train(
                network, windows, targets, stage, rng, constrain=onward, progress=self.progress
            )
        self.network_, self.classes_, self.window_shape_ = network, classes, windows.shape[1:]
        self.input_range_ = usual_range(windows)
        self.seconds_ = time.perf_counter() - start
        return self

    def schedule(self, windows: np.ndarray) -> Schedule:
        """How `fit` trains on these windows."""
        enough = _UPDATES // -(-len(windows) // self.batch_size)
        epochs = self.epochs or int(np.clip(enough, _LEAST_EPOCHS, _MOST_EPOCHS))
        scale = _LOGIT_RANGE / windows.shape[1]
        return Schedule(epochs, self.batch_size, self.learning_rate, scale, self.spike_cost)

    @property
    def network(self) -> Network:
        """The BindsNET network. Run it with `one_step=True` on (time, windows, channels)."""
        if "network_" not in vars(self):
            check_is_fitted(self, "network_")
        return self.network_

    @property
    def n_parameters(self) -> int:
        return sum(values.numel() for values in parameters_of(self.network))

    @property
    def logit_scale(self) -> float:
        return _LOGIT_RANGE / self.window_shape_[0]

    def spike_counts(self, windows: ArrayLike) -> np.ndarray:
        """Each output neuron's spikes: (windows, classes)."""
        network = self.network
        return spike_counts(network, as_windows(windows, self.window_shape_))

    def predict(self, windows: ArrayLike) -> np.ndarray:
        """A tie goes to the class that comes first in `classes_`."""
        winners = self.spike_counts(windows).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, windows: ArrayLike) -> np.ndarray:
        counts = self.spike_counts(windows).astype(np.float64)
        return softmax(counts * self.logit_scale, axis=1)

    def quantize(
        self,
        windows: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        *,
        bits: int = 8,
        epochs: int | None = None,
        seed: int = 0,
        **widths: Any,
    ) -> "Chip":
        """The decoder in integers, fine-tuned if windows and labels are given.

        :param widths: The other fields of `nerve.hardware.Widths`, such as `first_layer="shift"`.
        """
        from nerve.hardware.quantization import quantize

        return quantize(self, windows, labels, epochs=epochs, seed=seed, bits=bits, **widths)

    def prune(
        self,
        windows: ArrayLike,
        labels: ArrayLike,
        *,
        amount: float = 0.8,
        epochs: int | None = None,
        seed: int = 0,
    ) -> "Decoder":
        """A retrained copy without the smallest weights: `amount=0.8` zeroes 80% of them."""
        from nerve.hardware.pruning import prune

        return prune(self, windows, labels, amount=amount, epochs=epochs, seed=seed)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write one HDF5 file with the weights, the class names and the pre-processing."""
        parameters = parameters_of(self.network)
        options = {k: v for k, v in self.get_params().items() if k not in ("seed", "progress")}
        settings = {"decoder": options, "window_shape": self.window_shape_}
        saved = archive.Archive("decoder", self.seed, settings, {"training": self.seconds_})
        for k, values in enumerate(parameters):
            saved.add(parameter_name(k), values.numpy())
        saved.add("classes", self.classes_.tolist())
        saved.add("input_range", self.input_range_, "those of the windows")
        saved.add("losses", self.losses_)
        saved.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        saved = archive.load(path, "decoder")
        decoder = cls(seed=saved.seed, **saved.settings["decoder"])
        decoder.hidden = tuple(decoder.hidden)
        parameters = [saved.data[parameter_name(k)] for k in range(2 * len(decoder.hidden) + 2)]
        if not all(np.isfinite(values).all() for values in parameters):
            raise ValueError(f"the weights in {path} hold NaN or infinity; train it again")
        decoder.network_ = decoder._chain(parameters)
        decoder.classes_, decoder.losses_ = saved.data["classes"], saved.data["losses"].tolist()
        decoder.window_shape_ = tuple(saved.settings["window_shape"])
        decoder.input_range_ = saved.data["input_range"]
        decoder.seconds_ = saved.timing["training"]
        return decoder

    def _chain(self, parameters: Sequence[np.ndarray]) -> Network:
        seeds = np.random.default_rng(self.seed).integers(2**62, size=len(parameters) // 2)
        kind = NEURONS[self.neuron]
        layers = [
            kind(len(b), seed=int(seed)) for b, seed in zip(parameters[1::2], seeds, strict=True)
        ]
        return chain(layers, parameters)

    def _check_settings(self) -> None:
        archive.check_seed(self.seed)
        if self.neuron not in NEURONS:
            raise ValueError(f"neuron must be one of {', '.join(NEURONS)}, not {self.neuron!r}")
        if np.ndim(self.hidden) != 1:
            raise ValueError(
                f"hidden must list each layer's size, like (200, 200), not {self.hidden}"
            )
        counts = [("batch_size", self.batch_size), *(("hidden", size) for size in self.hidden)]
        for name, value in counts + [("epochs", self.epochs)] * (self.epochs is not None):
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
        if not (0 < self.learning_rate < np.inf and 0 <= self.spike_cost < np.inf):
            raise ValueError("learning_rate must be positive, and spike_cost must not be negative")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def as_windows(windows: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    values = np.asarray(windows, np.float32)
    if values.ndim != 3 or 0 in values.shape[1:] or values.shape[1:] != (shape or values.shape[1:]):
        wanted = "(n, time, channels)" + (f" = (n, {shape[0]}, {shape[1]})" if shape else "")
        raise ValueError(f"windows must have shape {wanted}, not {values.shape}")
    return values


def usual_range(windows: np.ndarray) -> np.ndarray:
    """Each channel's least and most, bar the rarest: what `quantize` fits its converter to."""
    return np.quantile(windows[:: max(1, len(windows) // 500)], [1e-4, 1 - 1e-4], axis=(0, 1))


def _stages(schedule: Schedule) -> list[Schedule]:
    """The last quarter goes at a fifth of the rate, so that the weights settle."""
    slow = schedule._replace(epochs=schedule.epochs // 4, learning_rate=schedule.learning_rate / 5)
    return [schedule._replace(epochs=schedule.epochs - slow.epochs), *[slow] * bool(slow.epochs)]


def _first_parameters(rng: np.random.Generator, sizes: Sequence[int]) -> list[np.ndarray]:
    parameters = [
        rng.uniform(-1, 1, shape) / np.sqrt(sources)
        for sources, targets in pairwise(sizes)
        for shape in ((sources, targets), targets)
    ]
    parameters[0] /= 2  # `Focus` raises them again, where there is signal
    for biases in parameters[1:-1:2]:
        biases /= 5  # a bias adds up over many steps, and would drown the input
    parameters[-1] += _OUTPUT_BIAS
    return parameters


def parameter_name(k: int) -> str:
    return f"layer{k // 2 + 1}/{'bias' if k % 2 else 'weight'}"

"""`Decoder`: a front end and a spiking network, as a scikit-learn classifier."""

import time
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from bindsnet.network import Network
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nerve import plots
from nerve.decoder import choice
from nerve.decoder.chain import NEURONS, chain, outline, parameters_of, spike_counts
from nerve.decoder.focus import Focus
from nerve.decoder.labelling import Labelling, fit_logit_scale, parameter_name, stored_layers
from nerve.decoder.noise import feature_noise, waveform_noise
from nerve.decoder.recipes import PAPER, Recipe, recipe_for
from nerve.decoder.training import Draw, Schedule, Units, train
from nerve.signals.amplitudes import LIMIT
from nerve.signals.front_ends import (
    Amplitudes,
    Envelopes,
    FrontEnd,
    as_windows,
    stored_front_end,
)
from simulate import archive
from simulate.activity import Watched
from simulate.display import Parts, Shown
from simulate.pictures import Picture

if TYPE_CHECKING:
    from nerve.hardware.chip import Chip

_MOST_EPOCHS = 200
_MOST_WEIGHTS, _MOST_ASKED_EPOCHS = 50_000_000, 100_000
_OUTPUT_BIAS = 0.2  # outputs start out firing, so that their counts can move both ways
_CALIBRATING = 200  # the most windows of a class that are set aside for the confidence
_ADAPTING_UPDATES, _ADAPTING_SLACK = 150, 0.01


class Decoder(Shown, Watched, Labelling, ClassifierMixin, BaseEstimator):
    """Learns to label windows of raw samples, in any units, with a spiking network.

    The label is that of the output neuron that spikes most.

    Example:
        >>> import nerve, numpy as np
        >>> labels = np.repeat(["weak", "strong"], 100)
        >>> windows = np.random.default_rng(0).normal(size=(200, 50, 4))
        >>> windows[labels == "strong"] *= 3
        >>> decoder = nerve.Decoder().fit(windows, labels)
        >>> decoder.front_end_.name, decoder.predict(windows[:1]).tolist()
        ('amplitudes', ['weak'])

    Args:
        seed: The same seed gives the same weights.
        front_end: "direct" feeds each sample to the network, as the paper does. "amplitudes" is for
            signals whose class is in their size, such as EMG. "auto" picks one on the training set.
        paper: Whether to train as for the paper's figures: direct input, the paper's batch and
            rate, no noise, and a confidence that is not calibrated.
        neuron: "algorithm1" (the paper's), "lif", "adaptive", "linear-escape" or
            "exponential-escape".
        hidden: The size of each hidden layer. By default (200, 200), or (64,) for amplitudes.
        epochs: Passes over the windows. By default fitted to their number, and at most 200.
        batch_size: The most windows in one update. By default 64, or 128 for amplitudes.
        learning_rate: Adam's. By default 0.002, or 0.003 to 0.005 for amplitudes.
        noise: Of training; 0 for none. On amplitudes it is in standard deviations within a class,
            1 to 1.5 by default. On direct input it is the share of the windows that get another's
            noise, 1 by default.
        spike_cost: Added to a window's loss for each hidden spike, to save energy.
        preprocessing: The settings that made the windows, which `nerve.decode` needs.
            `nerve.fit_decoder` fills them in.
        progress: Whether `fit` shows a progress bar.
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        front_end: str = "auto",
        paper: bool = False,
        neuron: str = "algorithm1",
        hidden: Sequence[int] | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        noise: float | None = None,
        spike_cost: float = 0.0,
        preprocessing: dict[str, Any] | None = None,
        progress: bool = False,
    ) -> None:
        self.seed = seed
        self.front_end = front_end
        self.paper = paper
        self.neuron = neuron
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.noise = noise
        self.spike_cost = spike_cost
        self.preprocessing = preprocessing
        self.progress = progress

    _repr_mimebundle_ = None  # scikit-learn's would come before `_parts`

    def _parts(self) -> Parts:
        usual = Decoder().get_params() | {"preprocessing": self.preprocessing}
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(usual[k])]
        yield f"Decoder({', '.join(changed)})"
        if "network_" in vars(self):
            yield self.front_end_note
            yield from outline(self.network, self.classes_, self.preprocessing)

    @property
    def front_end_note(self) -> str:
        """Which front end it has, and why."""
        scores = ", ".join(f"{score:.2f} {name}" for name, score in self.front_end_scores_.items())
        why = f" (a linear model validates at {scores})" if scores else ""
        return f"Front end: {self.front_end_.name}{why}"

    def _series(self, inputs: ArrayLike) -> np.ndarray:
        return np.array(self.front_end_(inputs).transpose(1, 0, 2))

    def plot(self) -> Picture:
        """The loss of each epoch, with any retraining."""
        check_is_fitted(self, "network_")
        simulated = bool((self.preprocessing or {}).get("simulated"))
        return plots.losses(self.losses_, "Training" + " on simulated data" * simulated)

    def fit(self, windows: ArrayLike, labels: ArrayLike, trials: ArrayLike | None = None) -> Self:
        """Choose the front end, train the network and calibrate its confidence.

        Args:
            windows: Raw samples, (n, time, channels), in the order of their recording.
            labels: One for each window.
            trials: Each window's trial, if known. Validation then keeps trials whole.
        """
        start = time.perf_counter()
        self.check_settings()
        windows, labels = labelled_windows(windows, labels)
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"the labels must hold two classes or more, not {classes.tolist()}")
        fold = choice.folds(targets, trials)
        # A copy is trained, so that a failure leaves this one as it was.
        new = type(self)(**self.get_params())
        new.options_, new.classes_, new.losses_ = deepcopy(self.get_params()), classes, []
        new.front_end_, new.front_end_scores_ = self._front_end(windows, targets, fold)
        inputs, rng = new.front_end_(windows), np.random.default_rng(self.seed)
        new.input_range_, new.input_moments_ = usual_range(inputs), None
        if isinstance(new.front_end_, Amplitudes):
            new.input_range_ = np.outer([-LIMIT, LIMIT], np.ones(inputs.shape[2]))
        focus = new._focus(inputs, targets)
        new.network_ = new._first_network(inputs, focus, rng)
        new._learn(inputs, targets, fold, new.schedule(inputs), focus, rng)
        new.seconds_ = time.perf_counter() - start
        self.__dict__.update(vars(new))
        return self

    def adapt(
        self,
        windows: ArrayLike,
        labels: ArrayLike,
        trials: ArrayLike | None = None,
        *,
        seed: int = 0,
    ) -> "Decoder":
        """A copy that is trained further on a few trials of a new day or a new subject.

        Args:
            windows: Raw samples, (n, time, channels), with some of every class.
            labels: One for each window.
            trials: Each window's trial, if known.
            seed: Of the training noise and order.
        """
        start, (inputs, targets) = time.perf_counter(), self.examples(windows, labels)
        archive.check_seed(seed)
        if missing := np.delete(self.classes_, targets).tolist():
            raise ValueError(
                f"adapting without {missing} would make the decoder forget them;"
                " give a trial of every class"
            )
        adapted, schedule = deepcopy(self), self.schedule(inputs)
        enough = _ADAPTING_UPDATES // -(-len(inputs) // schedule.batch_size)
        schedule = schedule._replace(epochs=int(np.clip(enough, 4, _MOST_EPOCHS)))
        rng, fold = np.random.default_rng([seed, 2]), choice.folds(targets, trials)
        adapted._learn(inputs, targets, fold, schedule, self._focus(inputs, targets), rng)
        _shorten_change(self.network, adapted.network, inputs, targets)
        # A few trials agree with one another too well to justify more confidence.
        adapted.logit_scale = min(adapted.logit_scale, self.logit_scale)
        adapted.seconds_ += time.perf_counter() - start
        return adapted

    def examples(self, windows: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """For further training: the network's inputs, and each label's place in `classes_`."""
        check_is_fitted(self, "network_")
        _, labels = labelled_windows(windows, labels)
        inputs = self.front_end_(windows)
        self.front_end_.check(self.front_end_.sizes(windows))
        places = {str(name): k for k, name in enumerate(self.classes_.tolist())}
        if unknown := set(map(str, labels.tolist())) - set(places):
            raise ValueError(
                f"the decoder's classes are {list(places)}, without {sorted(unknown)};"
                " give windows of the classes that it was trained on"
            )
        return inputs, np.array([places[str(label)] for label in labels.tolist()])

    @property
    def recipe(self) -> Recipe:
        """The options that it was fitted with, and the front end's defaults for the others."""
        own = recipe_for(self.front_end_.name, self.front_end_scores_)
        usual = PAPER if self.options_["paper"] else own
        chosen = {name: self.options_.get(name) for name in Recipe._fields}
        return usual._replace(**{name: x for name, x in chosen.items() if x is not None})

    def schedule(self, windows: np.ndarray) -> Schedule:
        """How `fit` trains on this many windows."""
        recipe, options = self.recipe, self.options_
        enough = recipe.updates // -(-len(windows) // recipe.batch_size)
        epochs = options["epochs"] or int(np.clip(enough, recipe.least_epochs, _MOST_EPOCHS))
        scale, cost = recipe.logit_range / self.input_shape[0], options["spike_cost"]
        anneals = not options["paper"]
        return Schedule(epochs, recipe.batch_size, recipe.learning_rate, scale, cost, anneals)

    def training_noise(self, inputs: np.ndarray, targets: np.ndarray) -> Draw | None:
        if not self.recipe.noise:
            return None
        kind = feature_noise if isinstance(self.front_end_, Amplitudes) else waveform_noise
        return kind(inputs, targets, self.recipe.noise)

    def front_end_for(
        self, windows: ArrayLike, labels: ArrayLike, trials: ArrayLike | None = None
    ) -> str:
        """The name of the front end that `fit` would pick."""
        self.check_settings()
        windows, labels = labelled_windows(windows, labels)
        targets = np.unique(labels, return_inverse=True)[1]
        return self._front_end(windows, targets, choice.folds(targets, trials))[0].name

    def _front_end(
        self, windows: np.ndarray, targets: np.ndarray, fold: np.ndarray
    ) -> tuple[FrontEnd, dict[str, float]]:
        if stored := Envelopes.of(windows.shape[1:], self.preprocessing):
            return stored, {}
        if self.paper or self.front_end == "direct":
            return FrontEnd.fitted(windows), {}
        chosen, scores = choice.choose_front_end(windows, targets, fold)
        return (chosen if self.front_end == "auto" else Amplitudes.fitted(windows)), scores

    def _focus(self, inputs: np.ndarray, targets: np.ndarray) -> Focus:
        if isinstance(self.front_end_, Amplitudes):
            return Focus.on_features(inputs[:, 0], targets)
        return Focus.on_waveforms(inputs, targets)

    def _first_network(self, inputs: np.ndarray, focus: Focus, rng: np.random.Generator) -> Network:
        (steps, channels), hidden = self.input_shape, self.recipe.hidden
        delay, sizes = len(hidden) + 1, [channels, *hidden, len(self.classes_)]
        if self.neuron == "algorithm1" and steps <= delay:
            raise ValueError(
                f"windows of {steps} steps end before any spike reaches the output;"
                f" give {delay + 1} steps or more"
            )
        if sum(int(a) * int(b) for a, b in pairwise(sizes)) > _MOST_WEIGHTS:
            raise ValueError(f"hidden={hidden} makes over {_MOST_WEIGHTS:,} weights; give less")
        first = _first_parameters(rng, sizes)
        standard = [torch.tensor(values, dtype=torch.float32) for values in first]
        focused = focus(Units(self._chain(first), inputs).to_network(standard))
        return self._chain([x.numpy() for x in focused])

    def _learn(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        fold: np.ndarray,
        schedule: Schedule,
        focus: Focus,
        rng: np.random.Generator,
    ) -> None:
        """Some windows are kept out of the first stage, to calibrate the confidence on."""
        aside = np.zeros(len(targets), bool)
        for target in () if self.options_["paper"] else range(len(self.classes_)):
            own = np.flatnonzero((targets == target) & (fold == choice.FOLDS - 1))
            aside[own[-_CALIBRATING:]] = True
        noise = self.training_noise(inputs, targets)

        def stage(part: Schedule, among: np.ndarray) -> None:
            onward = focus.onward(parameters_of(self.network_))
            how: dict[str, Any] = {"draw": noise, "among": among, "progress": self.progress}
            self.losses_ += train(
                self.network_, inputs, targets, part, rng, constrain=onward, **how
            )

        last = schedule.epochs // 4
        stage(schedule._replace(epochs=schedule.epochs - last), np.flatnonzero(~aside | (not last)))
        self.logit_scale = schedule.logit_scale
        if last and aside.any():
            counts = spike_counts(self.network_, inputs[aside])
            self.logit_scale = fit_logit_scale(counts, targets[aside])
        if last:
            slower = schedule.learning_rate / 5
            stage(schedule._replace(epochs=last, learning_rate=slower), np.arange(len(targets)))
        if isinstance(self.front_end_, Amplitudes):
            extended = np.column_stack([inputs[:, 0], np.ones(len(inputs))])
            self.input_moments_ = extended.T @ extended / len(inputs)

    @property
    def network(self) -> Network:
        """The BindsNET network. Run with `one_step=True` on `front_end_`'s output, time first."""
        if "network_" not in vars(self):
            check_is_fitted(self, "network_")
        return self.network_

    def spike_counts(self, windows: ArrayLike) -> np.ndarray:
        """Each output neuron's spikes: (windows, classes)."""
        return spike_counts(self.network, self.front_end_(windows))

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
        """Write one HDF5 file with all that it needs to go from raw samples to labels."""
        parameters = parameters_of(self.network)
        options = {k: v for k, v in self.options_.items() if k not in ("seed", "progress")}
        settings = {
            "decoder": options | {"preprocessing": self.preprocessing},
            "window_shape": self.window_shape_,
            "front_end_scores": self.front_end_scores_,
            "logit_scale": self.logit_scale,
        }
        seed, timing = self.options_["seed"], {"training": self.seconds_}
        saved = archive.Archive("decoder", seed, settings, timing)
        saved.settings["front_end"] = self.front_end_.to_dict()
        for k, values in enumerate(parameters):
            saved.add(parameter_name(k), values.numpy())
        saved.add("classes", self.classes_.tolist())
        saved.add("input_range", self.input_range_, "those of the network's input")
        if self.input_moments_ is not None:
            saved.add("input_moments", self.input_moments_)
        saved.add("losses", self.losses_)
        saved.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with archive.reading(path, "decoder") as saved:
            settings = saved.settings
            first_version = {"paper": "front_end" not in settings}
            decoder = cls(seed=saved.seed, **first_version | settings["decoder"])
            decoder.hidden = None if decoder.hidden is None else tuple(decoder.hidden)
            decoder.check_settings()
            decoder.options_ = deepcopy(decoder.get_params())
            decoder.input_range_ = reach = saved.array("input_range", 2, None)
            decoder.front_end_ = stored_front_end(settings, decoder.preprocessing, reach)
            decoder.front_end_scores_ = settings.get("front_end_scores", {})
            (steps, inputs), hidden = decoder.input_shape, decoder.recipe.hidden
            saved.array("input_range", 2, inputs)
            decoder.network_ = decoder._chain(stored_layers(saved, inputs, len(hidden) + 1))
            decoder.classes_ = saved.data["classes"]
            decoder.logit_scale = float(settings.get("logit_scale", PAPER.logit_range / steps))
            decoder.input_moments_ = saved.data.get("input_moments")
            decoder.losses_ = saved.array("losses", None).tolist()
            decoder.seconds_ = float(saved.timing["training"])
        return decoder

    def _chain(self, parameters: Sequence[np.ndarray]) -> Network:
        seeds = np.random.default_rng(self.seed).integers(2**62, size=len(parameters) // 2)
        kind = NEURONS[self.neuron]
        layers = [
            kind(len(b), seed=int(seed)) for b, seed in zip(parameters[1::2], seeds, strict=True)
        ]
        return chain(layers, parameters)

    def check_settings(self) -> None:
        archive.check_seed(self.seed)
        if self.neuron not in NEURONS:
            raise ValueError(f"neuron must be one of {', '.join(NEURONS)}, not {self.neuron!r}")
        if self.front_end not in ("auto", "direct", "amplitudes"):
            raise ValueError(
                f"front_end must be auto, direct or amplitudes, not {self.front_end!r}"
            )
        if self.paper and self.front_end == "amplitudes":
            raise ValueError("the paper's decoder has direct input; give paper or amplitudes")
        hidden = () if self.hidden is None else self.hidden
        if np.ndim(hidden) != 1:
            raise ValueError(f"hidden must list each layer's size, like (200, 200), not {hidden}")
        counts = [("batch_size", self.batch_size), ("epochs", self.epochs)]
        for name, value in counts + [("hidden", size) for size in hidden]:
            if value is not None and (not isinstance(value, int | np.integer) or value < 1):
                raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
        if (self.epochs or 0) > _MOST_ASKED_EPOCHS:
            raise ValueError(f"epochs must be at most {_MOST_ASKED_EPOCHS:,}, not {self.epochs:,}")
        if self.learning_rate is not None and not 0 < self.learning_rate < np.inf:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate}")
        if not (0 <= self.spike_cost < np.inf and 0 <= (self.noise or 0) < np.inf):
            raise ValueError("spike_cost and noise must be numbers that are not negative")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def labelled_windows(windows: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    windows, labels = as_windows(windows), np.asarray(labels)
    if labels.shape != windows.shape[:1] or not len(labels):
        raise ValueError(
            f"give one label for each of {len(windows)} windows, and at least one,"
            f" not {labels.shape}"
        )
    if not np.isfinite(windows).all():
        raise ValueError("the windows hold NaN or infinity")
    return windows, labels


def usual_range(windows: np.ndarray) -> np.ndarray:
    """Each channel's least and most, bar the rarest: what `quantize` fits its converter to."""
    return np.quantile(windows[:: max(1, len(windows) // 500)], [1e-4, 1 - 1e-4], axis=(0, 1))


def _shorten_change(old: Network, new: Network, inputs: np.ndarray, targets: np.ndarray) -> None:
    """Move `new` back towards `old`, as far as it can go and still label these windows as well.

    A few trials are learnt at the cost of the many before them, so no more is changed than helps.
    """

    def accuracy() -> float:
        return float(np.mean(spike_counts(new, inputs).argmax(axis=1) == targets))

    starts, own = parameters_of(old), parameters_of(new)
    ends, enough = [values.clone() for values in own], accuracy() - _ADAPTING_SLACK
    for share in (0.25, 0.5, 0.75, 1.0):
        for values, start, end in zip(own, starts, ends, strict=True):
            values.copy_(start.lerp(end, share))
        if accuracy() >= enough:
            return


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

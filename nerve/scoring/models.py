"""The decoder and its baselines by name, with the settings that a search may try for each."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nerve.decoder.estimator import Decoder
from nerve.scoring.baselines import LDA, Forest, Linear, MatchedFilter
from nerve.scoring.cnn import CNN
from nerve.signals.windows import Windows


class Model(NamedTuple):
    make: Callable[..., Any]
    """A classifier from `seed`, `progress` and any of the settings in `space`."""
    space: dict[str, list[Any]]

    def __call__(self, **options: Any) -> Any:
        return self.make(**options)


def _plain(kind: Callable[..., Any], /, *, seed: int, progress: bool = False, **own: Any) -> Any:
    return kind(**own)


def _forest(*, progress: bool = False, **own: Any) -> Forest:
    return Forest(**own)


_SHRINKAGES = {"shrinkage": np.geomspace(1e-4, 0.5, 24).round(5).tolist()}
BASELINES = {
    "matched-filter": Model(partial(_plain, MatchedFilter), {}),
    "linear": Model(
        partial(_plain, Linear), {"penalty": np.geomspace(3, 10_000, 24).round().tolist()}
    ),
    "lda": Model(partial(_plain, LDA), _SHRINKAGES),
    "lda-time-domain": Model(partial(_plain, LDA, features="time-domain"), _SHRINKAGES),
    "forest-time-domain": Model(
        _forest, {"feature_share": [0.05, 0.1, 0.2, 0.35, 0.5, 0.8], "least_leaf": [1, 2, 4, 8]}
    ),
    "small-cnn": Model(
        partial(CNN, "small"),
        {"epochs": [6, 9, 12, 18, 24], "learning_rate": [1e-3, 2e-3, 3e-3, 6e-3, 1e-2]},
    ),
    "escape-net": Model(
        partial(CNN, "escape-net", epochs=4, learning_rate=1e-3),
        {"epochs": [2, 3, 4, 6, 8], "learning_rate": [3e-4, 5e-4, 1e-3, 2e-3, 3e-3]},
    ),
}
CNNS = ("small-cnn", "escape-net")
_DECODER_SPACES: dict[str, dict[str, list[Any]]] = {
    "direct": {
        "hidden": [(64, 64), (128, 128), (200, 200)],
        "learning_rate": [1e-3, 2e-3, 4e-3],
        "batch_size": [32, 64, 128],
    },
    "amplitudes": {
        "hidden": [(32,), (64,), (128,)],
        "learning_rate": [1e-3, 3e-3, 1e-2],
        "noise": [0.5, 1.0, 1.5, 2.5],
    },
}


def quick_baselines(front_end: str) -> tuple[str, ...]:
    """Those that take seconds, and suit the signals that get this front end."""
    if front_end == "amplitudes":
        return "lda", "lda-time-domain", "forest-time-domain"
    return "matched-filter", "linear"


def decoder_space(front_end: str) -> dict[str, list[Any]]:
    return _DECODER_SPACES.get(front_end, _DECODER_SPACES["direct"])


def fit_decoder(train: Windows, **options: Any) -> Decoder:
    """A trained `Decoder(**options)` that also knows how its windows were cut from recordings.

    `nerve.decode` and `nerve.StreamingDecoder` need that.
    """
    known = train.preprocessing.to_dict() if train.preprocessing else {}
    preprocessing = known | {"simulated": train.simulated}
    decoder = Decoder(preprocessing=preprocessing, **options)
    return decoder.fit(train.values, train.labels, train.trials)


def fit_model(name: str, train: Windows, **options: Any) -> Any:
    if name == "decoder":
        return fit_decoder(train, **options)
    return BASELINES[name](**options).fit(train.values, train.labels)


def check_baselines(names: Any) -> None:
    if unknown := set(names) - set(BASELINES):
        raise ValueError(f"baselines must be among {', '.join(BASELINES)}, not {sorted(unknown)}")

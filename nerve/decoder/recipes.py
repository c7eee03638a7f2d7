"""The defaults of training, which depend on the front end (docs/nerve.md)."""

from typing import NamedTuple


class Recipe(NamedTuple):
    hidden: tuple[int, ...]
    batch_size: int
    learning_rate: float
    noise: float
    updates: int
    """About how many there are by default."""
    least_epochs: int
    logit_range: float = 20
    """In training, the logit of an output that fires at every step."""


PAPER = Recipe((200, 200), 512, 7.2e-4, 0.0, 300, 20)
_DIRECT = Recipe((200, 200), 64, 2e-3, 1.0, 2500, 10)
_ENVELOPES = _DIRECT._replace(noise=0.0, updates=500)
# Where a linear model already parts the classes, the risk is another day's shift: a short, noisy
# training stays near that model. Where it does not, the gain is in a longer and closer fit.
_SEPARATE = Recipe((64,), 128, 3e-3, 1.5, 500, 10, logit_range=8)
_OVERLAPPING = _SEPARATE._replace(learning_rate=5e-3, noise=1.0, updates=2000)
_SEPARATE_ACCURACY = 0.9


def recipe_for(front_end: str, linear_accuracies: dict[str, float]) -> Recipe:
    if front_end == "amplitudes":
        overlap = linear_accuracies.get(front_end, 1) < _SEPARATE_ACCURACY
        return _OVERLAPPING if overlap else _SEPARATE
    return _ENVELOPES if front_end == "envelopes" else _DIRECT

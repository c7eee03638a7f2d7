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
RECIPES = {
    "direct": Recipe((200, 200), 64, 2e-3, 1.0, 2500, 10),
    "amplitudes": Recipe((64,), 128, 3e-3, 1.5, 500, 10, logit_range=8),
}
RECIPES["envelopes"] = RECIPES["direct"]._replace(noise=0.0, updates=500)

"""A replay memory that keeps only each state's lit pixels: about 150 bytes a transition."""

from typing import NamedTuple

import numpy as np

from conversion.breakout.game import PIXELS
from simulate.jit import compiled

_LEVELS = 4  # states hold multiples of a quarter
_PIXELS_PER_STATE = 64  # on average; past that the oldest transitions go early


class Sparse(NamedTuple):
    """States as compressed rows: state k is `values` at `pixels`, from `starts[k]` on."""

    starts: np.ndarray
    pixels: np.ndarray
    values: np.ndarray


class Batch(NamedTuple):
    states: Sparse
    actions: np.ndarray
    returns: np.ndarray
    """Discounted reward between a state and its later state."""
    later_states: Sparse
    discounts: np.ndarray
    """Weight of the later state's value: 0 if the episode ended first."""


class Replay:
    """Transitions of `slots` games played in step, so that each is followed `slots` further on."""

    def __init__(self, capacity: int, slots: int) -> None:
        self.capacity = capacity
        self.slots = slots
        self.pixels = np.zeros(capacity * _PIXELS_PER_STATE + PIXELS, np.uint16)
        self.levels = np.zeros(len(self.pixels), np.uint8)
        self.spans = np.zeros((capacity, 2), np.int64)  # in pixels ever written
        self.actions = np.zeros(capacity, np.uint8)
        self.rewards = np.zeros(capacity, np.float32)
        self.terminal = np.zeros(capacity, np.bool_)
        self.held = np.zeros(2, np.int64)  # oldest and next transition, in transitions ever added

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything that a checkpoint must hold."""
        return {name: item for name, item in vars(self).items() if isinstance(item, np.ndarray)}

    def check(self) -> None:
        """Raise if arrays that came from a file would lead compiled code astray."""
        lengths = self.spans[:, 1] - self.spans[:, 0]
        spans_fit = self.spans.min() >= 0 and lengths.min() >= 0 and lengths.max() <= PIXELS
        held_fit = 0 <= self.held[0] <= self.held[1] <= self.held[0] + self.capacity
        if not (spans_fit and held_fit and self.pixels.max() < PIXELS):
            raise ValueError("the replay memory points outside itself")

    def add(
        self, states: Sparse, actions: np.ndarray, rewards: np.ndarray, terminal: np.ndarray
    ) -> None:
        """Add one transition for each slot."""
        places = (self.held[1] + np.arange(self.slots)) % self.capacity
        self.actions[places] = actions
        self.rewards[places] = rewards
        self.terminal[places] = terminal
        _store(states, self.pixels, self.levels, self.spans, self.held)

    def sample(self, rng: np.random.Generator, size: int, steps: int, discount: float) -> Batch:
        """Draw `size` transitions, each with its return over `steps` steps."""
        first = rng.integers(self.held[0], self.held[1] - steps * self.slots, size)
        path = (first[:, None] + self.slots * np.arange(steps + 1)) % self.capacity
        weights = np.ones(path.shape, np.float32)
        weights[:, 1:] = np.cumprod(discount * ~self.terminal[path[:, :-1]], axis=1)
        return Batch(
            states=_gather(path[:, 0], self.pixels, self.levels, self.spans),
            actions=self.actions[path[:, 0]],
            returns=(weights * self.rewards[path])[:, :-1].sum(axis=1),
            later_states=_gather(path[:, -1], self.pixels, self.levels, self.spans),
            discounts=weights[:, -1],
        )


def sparse(states: np.ndarray) -> Sparse:
    """Compress dense states, one to a row."""
    lit = np.flatnonzero(states != 0)
    starts = np.searchsorted(lit, states.shape[1] * np.arange(len(states) + 1))
    return Sparse(starts, lit % states.shape[1], states.ravel()[lit])


@compiled
def _store(
    states: Sparse, pixels: np.ndarray, levels: np.ndarray, spans: np.ndarray, held: np.ndarray
) -> None:
    capacity = len(spans)
    for k in range(len(states.starts) - 1):
        start = end = spans[(held[1] - 1) % capacity, 1]
        for i in range(states.starts[k], states.starts[k + 1]):
            pixels[end % len(pixels)] = states.pixels[i]
            levels[end % len(pixels)] = states.values[i] * _LEVELS
            end += 1
        spans[held[1] % capacity] = start, end
        held[1] += 1
        while held[1] - held[0] > capacity or end - spans[held[0] % capacity, 0] > len(pixels):
            held[0] += 1


@compiled
def _gather(
    places: np.ndarray, pixels: np.ndarray, levels: np.ndarray, spans: np.ndarray
) -> Sparse:
    starts = np.zeros(len(places) + 1, np.int64)
    starts[1:] = np.cumsum(spans[places, 1] - spans[places, 0])
    states = Sparse(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1], np.float32))
    for k, place in enumerate(places):
        source = spans[place, 0] % len(pixels)
        for i in range(starts[k], starts[k + 1]):
            states.pixels[i] = pixels[source]
            states.values[i] = levels[source] / _LEVELS
            source = source + 1 if source + 1 < len(pixels) else 0
    return states

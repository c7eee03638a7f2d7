"""Q-learning that reads and updates only the weight rows of a batch's lit pixels."""

from typing import NamedTuple

import numpy as np

from conversion.breakout.game import ACTIONS, PIXELS
from conversion.dqn.recipe import Recipe
from conversion.dqn.replay import Batch, Sparse
from simulate.jit import compiled
from simulate.jit.memory import prefetch
from simulate.jit.rows import add_rows


class Layer(NamedTuple):
    """Weights with RMSProp's running averages. The last row of each array is the bias."""

    weights: np.ndarray
    mean: np.ndarray
    """Of the gradient. It has no columns unless RMSProp is centred."""
    square: np.ndarray
    updated: np.ndarray
    """The update that last touched each row."""


class Learner:
    """A one-hidden-layer Q-network, its target network and its optimiser."""

    def __init__(self, recipe: Recipe, rng: np.random.Generator) -> None:
        self.recipe = recipe
        # A dueling head is linear too, so it folds into four plain outputs.
        actions = np.eye(len(ACTIONS), dtype=np.float32)
        dueling = np.vstack([actions - 1 / len(ACTIONS), np.ones_like(actions[0])])
        self._fold = dueling if recipe.dueling else actions
        self.hidden = self._layer(_uniform(rng, PIXELS, recipe.hidden))
        self.head = self._layer(_uniform(rng, recipe.hidden, len(self._fold)))
        self.target = tuple(weights.copy() for weights in self.weights())
        self.updates = np.zeros((), np.int64)

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything that a checkpoint must hold."""
        return {
            **{f"hidden/{name}": array for name, array in self.hidden._asdict().items()},
            **{f"head/{name}": array for name, array in self.head._asdict().items()},
            "target/hidden": self.target[0],
            "target/output": self.target[1],
            "updates": self.updates,
        }

    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Both layers as (inputs + 1, outputs), with the bias last."""
        return self.hidden.weights, self.head.weights @ self._fold

    def values(self, states: Sparse) -> np.ndarray:
        return forward(states, *self.weights())[1]

    def update(self, batch: Batch, learning_rate: float) -> None:
        """One RMSProp step on the batch's summed Huber loss."""
        recipe, online = self.recipe, self.weights()
        activity, values = forward(batch.states, *online)
        chosen = np.arange(len(values)), batch.actions
        errors = np.zeros_like(values)
        errors[chosen] = np.clip(values[chosen] - self._targets(batch), -1, 1)
        self.updates += 1
        rule = (
            np.array([learning_rate, recipe.rms_decay, recipe.rms_epsilon], np.float32),
            int(self.updates),
        )
        head_gradient, hidden_errors = _backward(activity, errors, online[1])
        _descend_sparse(self.hidden, batch.states, hidden_errors, *rule)
        rule[0][0] *= recipe.head_rate
        _descend_dense(self.head, head_gradient @ self._fold.T, *rule)
        if self.updates % recipe.target_every == 0:
            for target, weights in zip(self.target, self.weights(), strict=True):
                target[...] = weights

    def _targets(self, batch: Batch) -> np.ndarray:
        each = np.arange(len(batch.actions))
        later = forward(batch.later_states, *self.target)[1]
        targets = batch.returns + batch.discounts * later.max(axis=1)
        if self.recipe.action_gap:
            now = forward(batch.states, *self.target)[1]
            targets -= self.recipe.action_gap * (now.max(axis=1) - now[each, batch.actions])
        return targets

    def _layer(self, weights: np.ndarray) -> Layer:
        rows, columns = weights.shape
        mean = np.zeros((rows, columns if self.recipe.centred else 0), np.float32)
        return Layer(weights, mean, np.zeros_like(weights), np.zeros(rows, np.int64))


def _uniform(rng: np.random.Generator, inputs: int, outputs: int) -> np.ndarray:
    """The start of a `torch.nn.Linear`."""
    return (rng.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs)).astype(np.float32)


@compiled(fastmath=True)
def forward(
    states: Sparse, hidden: np.ndarray, output: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Hidden activity and action values, for layers laid out as `Learner.weights` gives them."""
    count, width = len(states.starts) - 1, hidden.shape[1]
    activity = np.empty((count, width), np.float32)
    values = np.empty((count, output.shape[1]), np.float32)
    by_action = output.T.copy()
    for k in range(count):
        lit, row = slice(states.starts[k], states.starts[k + 1]), activity[k]
        for i in range(width):
            row[i] = hidden[len(hidden) - 1, i]
        add_rows(row, hidden, states.pixels[lit], states.values[lit])
        for i in range(width):
            row[i] = max(row[i], np.float32(0))
        for action in range(len(by_action)):
            value = by_action[action, width]
            for i in range(width):
                value += row[i] * by_action[action, i]
            values[k, action] = value
    return activity, values


@compiled
def _backward(
    activity: np.ndarray, errors: np.ndarray, output: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the output layer's weights and of the hidden layer's input."""
    by_action = output.T.copy()
    gradient = np.zeros_like(by_action)
    hidden_errors = np.zeros_like(activity)
    for k, action in zip(*np.nonzero(errors)):  # noqa: B905 (Numba's zip has no `strict`)
        error = errors[k, action]
        gradient[action, -1] += error
        for i in range(activity.shape[1]):
            gradient[action, i] += error * activity[k, i]
            hidden_errors[k, i] += error * by_action[action, i] * np.float32(activity[k, i] > 0)
    return gradient.T.copy(), hidden_errors


@compiled
def _descend_sparse(
    layer: Layer, states: Sparse, errors: np.ndarray, rule: np.ndarray, update: int
) -> None:
    bias = len(layer.weights) - 1
    # Transpose the batch by a counting sort: for each pixel, the states that light it.
    starts = np.zeros(bias + 1, np.int64)
    for pixel in states.pixels:
        starts[pixel + 1] += 1
    starts = np.cumsum(starts)
    ends = starts.copy()
    owners, values = np.empty_like(states.pixels), np.empty_like(states.values)
    for k in range(len(errors)):
        for i in range(states.starts[k], states.starts[k + 1]):
            pixel = states.pixels[i]
            owners[ends[pixel]], values[ends[pixel]] = k, states.values[i]
            ends[pixel] += 1

    gradient = np.empty_like(errors[0])
    touched = np.append(np.flatnonzero(ends > starts), bias)
    for k, pixel in enumerate(touched[:-1]):
        lit = slice(starts[pixel], ends[pixel])
        for averages in (layer.mean[touched[k + 1]], layer.square[touched[k + 1]]):
            for i in range(0, len(averages), 16):
                prefetch(np.int64(averages.ctypes.data) + 4 * i)
        gradient[:] = 0
        add_rows(gradient, errors, owners[lit], values[lit])
        _rmsprop(layer, pixel, gradient, rule, update)
    gradient[:] = 0
    add_rows(gradient, errors, np.arange(len(errors)), np.ones(len(errors), np.float32))
    _rmsprop(layer, bias, gradient, rule, update)


def _descend_dense(layer: Layer, gradient: np.ndarray, rule: np.ndarray, update: int) -> None:
    """All rows move together, so they can be one long row."""
    weights, mean, square = (array.reshape(1, -1) for array in layer[:3])
    _rmsprop(Layer(weights, mean, square, layer.updated), 0, gradient.ravel(), rule, update)


@compiled(fastmath=True)
def _rmsprop(layer: Layer, row: int, gradient: np.ndarray, rule: np.ndarray, update: int) -> None:
    """Update one row. A zero gradient moves no weight, so skipped updates only decay averages."""
    rate, decay, epsilon = rule[0], rule[1], rule[2]
    kept, fresh = np.float32(decay ** (update - layer.updated[row])), np.float32(1) - decay
    layer.updated[row] = update
    weights, mean, square = layer.weights[row], layer.mean[row], layer.square[row]
    centred = len(mean) > 0
    for i in range(len(weights)):
        square[i] = spread = kept * square[i] + fresh * gradient[i] * gradient[i]
        if centred:
            mean[i] = kept * mean[i] + fresh * gradient[i]
            spread -= mean[i] * mean[i]
        weights[i] -= rate * gradient[i] / np.sqrt(spread + epsilon)

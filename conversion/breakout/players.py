"""What evaluation asks of an agent, and a torch module made to fit."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn.modules import module as modules

from conversion.breakout.game import PIXELS, SIDE
from conversion.dqn.learner import forward
from conversion.dqn.replay import sparse
from conversion.models import frozen

_STATE_SHAPES = (PIXELS,), (1, SIDE, SIDE), (SIDE, SIDE), (SIDE, SIDE, 1)


class Player(Protocol):
    state: str | None
    """The encoding that it expects, if it knows."""

    @property
    def settings(self) -> dict[str, Any]:
        """What an archive should say of it."""

    @property
    def forgets(self) -> bool:
        """Whether each game starts afresh. If not, games are played one after another."""

    def new_game(self, number: int, previous: Any = None) -> Any:
        """Its memory for a game, which `act` gets back with each of that game's states."""

    def act(self, states: np.ndarray, games: Sequence[Any]) -> np.ndarray: ...

    def by_chance(self, game: Any) -> bool:
        """Whether any of that game's actions may have rested on a random number."""


class ModulePlayer:
    """Plays a module's highest output. No state's action depends on the others in its batch."""

    forgets = True

    def __init__(self, module: nn.Module) -> None:
        self.state: str | None = getattr(module, "state", None)
        self.settings = {"network": "ann", "agent": getattr(module, "name", type(module).__name__)}
        module = frozen(module)
        self._shape = state_shape(module)
        self._layers = _plain_layers(module)
        self._module = None if self._layers else module

    def new_game(self, number: int, previous: None = None) -> None:
        return None

    def by_chance(self, game: None) -> bool:
        return self._module is not None  # any other module may draw its own

    def act(self, states: np.ndarray, games: Sequence[None] = ()) -> np.ndarray:
        if self._module is None:  # reads the rows of some 50 lit pixels, not all 6,400
            return forward(sparse(states), *self._layers)[1].argmax(axis=1)
        singles = torch.tensor(states).view(-1, 1, *self._shape)
        with torch.no_grad():
            return np.array([int(self._module(single).argmax()) for single in singles])


def as_player(agent: nn.Module | Player) -> Player:
    if isinstance(agent, nn.Module):
        return ModulePlayer(agent)
    if not hasattr(agent, "new_game"):
        raise TypeError(
            f"give a torch module or a converted policy, not a {type(agent).__name__};"
            " of a Stable-Baselines3 DQN, give its q_net"
        )
    return agent


@torch.no_grad()
def state_shape(module: nn.Module) -> tuple[int, ...]:
    """The shape in which a module takes a Breakout state."""
    for shape in _STATE_SHAPES:
        with suppress(RuntimeError, ValueError):
            values = module(torch.zeros(2, *shape))
            if torch.is_tensor(values) and values.ndim == 2 and len(values) == 2:
                return shape
    raise ValueError(
        "the agent does not take Breakout states to action values; it must take (n, 6400),"
        " (n, 1, 80, 80), (n, 80, 80) or (n, 80, 80, 1) and give (n, 4)"
    )


def _plain_layers(module: nn.Module) -> list[np.ndarray]:
    """The two matrices of a module that is Linear, ReLU, Linear and nothing more. Else none."""
    parts: list[Any] = list(module) if type(module) is nn.Sequential else []
    parts = [part for part in parts if type(part) is not nn.Flatten]
    if [type(part) for part in parts] != [nn.Linear, nn.ReLU, nn.Linear]:
        return []
    hooks: list[Any] = [modules._global_forward_hooks, modules._global_forward_pre_hooks]
    for part in module.modules():
        hooks += [part._forward_hooks, part._forward_pre_hooks, vars(part).get("forward")]
    if any(hooks) or parts[0].in_features != PIXELS:
        return []
    return [_with_bias(part) for part in parts[::2]]


def _with_bias(layer: nn.Linear) -> np.ndarray:
    bias = np.zeros(layer.out_features) if layer.bias is None else layer.bias.numpy(force=True)
    return np.ascontiguousarray(np.vstack([layer.weight.numpy(force=True).T, bias]), np.float32)

"""What evaluation asks of an agent, and a torch module made to fit."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from torch import nn

from conversion.breakout.game import PIXELS
from conversion.dqn.learner import forward
from conversion.dqn.replay import sparse
from conversion.models import frozen, outputs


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
        outputs(module, np.zeros((1, PIXELS)))  # refuses a module that takes something else
        parts: list[Any] = list(module) if type(module) is nn.Sequential else []
        parts = [part for part in parts if type(part) is not nn.Flatten]
        self._module, self._layers = None, []
        if [type(part) for part in parts] == [nn.Linear, nn.ReLU, nn.Linear] and parts[
            0
        ].in_features == PIXELS:
            self._layers = [_with_bias(part) for part in parts[::2]]
        else:
            self._module = module

    def new_game(self, number: int, previous: None = None) -> None:
        return None

    def by_chance(self, game: None) -> bool:
        return self._module is not None  # any other module may draw its own

    def act(self, states: np.ndarray, games: Sequence[None] = ()) -> np.ndarray:
        if self._module is None:  # reads the rows of some 50 lit pixels, not all 6,400
            return forward(sparse(states), *self._layers)[1].argmax(axis=1)
        return np.array([int(outputs(self._module, row[None]).argmax()) for row in states])


def as_player(agent: nn.Module | Player) -> Player:
    return ModulePlayer(agent) if isinstance(agent, nn.Module) else agent


def _with_bias(layer: nn.Linear) -> np.ndarray:
    bias = np.zeros(layer.out_features) if layer.bias is None else layer.bias.numpy(force=True)
    return np.ascontiguousarray(np.vstack([layer.weight.numpy(force=True).T, bias]), np.float32)

"""Plays numbered games. A game depends on its player, rules, seed and number, and nothing else."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import encoders
from conversion.breakout.game import ACTIONS, LIVES, PATIENCE, SIDE, Game, random_opening
from conversion.breakout.players import Player

BAR = 3
"""Rows that an occlusion hides."""
_TEAMS, _TEAM_SIZE = 2, 10  # one team's emulators run while the player decides for the other
_idle: dict[tuple[int, str], list[Game]] = {}  # an emulator takes 65 ms to load


@dataclass(frozen=True)
class Rules:
    state: str
    """The encoding that the player sees: "binary" or "grayscale"."""
    seed: int = 0
    epsilon: float = 0.01
    """The chance of a random action at each step."""
    random_start: bool = True
    """Whether the paddle makes 1 to 30 random moves before each serve."""
    patience: int = PATIENCE
    occlusion: int | None = None
    """The lowest of the rows that are blanked in every state, counted from the bottom."""
    stream: int = 0
    """Keeps games apart that share a seed: 0 is for reporting, and others are for tuning."""

    def __post_init__(self) -> None:
        if self.state not in encoders.STATES:
            raise ValueError(f"state must be binary or grayscale, not {self.state!r}")
        if not 0 <= self.epsilon <= 1:
            raise ValueError(f"epsilon must be from 0 to 1, not {self.epsilon}")
        if self.patience < 1:
            raise ValueError(f"patience must be 1 step or more, not {self.patience}")
        if self.occlusion is not None and self.occlusion not in range(SIDE - BAR + 1):
            raise ValueError(f"occlusion must be from 0 to {SIDE - BAR}, not {self.occlusion}")

    def hide(self, states: np.ndarray) -> None:
        """Blank the bar's rows, in place."""
        if self.occlusion is not None:
            bottom = SIDE - self.occlusion
            states.reshape(-1, SIDE, SIDE)[:, bottom - BAR : bottom] = 0


class Played(NamedTuple):
    number: int
    score: int
    cut: bool
    actions: np.ndarray
    events: list[int]
    by_chance: bool
    """Whether the player drew a random number."""
    guesses: int
    """Decisions that silent outputs left to chance."""


class _Seat:
    def __init__(self, game: Game, number: int, player: Player, rules: Rules, before: Any) -> None:
        self.game, self.number = game, number
        self.rng = np.random.default_rng([rules.seed, 0, rules.stream, number])
        self.memory = player.new_game(int(self.rng.integers(2**62)), before)
        game.patience = rules.patience
        # A good agent steers most first openings to the same few games, so every life has one.
        openings = [random_opening(self.rng) if rules.random_start else [] for _ in range(LIVES)]
        game.start(openings[0], openings[1:])


def play_games(
    player: Player,
    numbers: Iterable[int],
    rules: Rules,
    watch: Callable[[np.ndarray, list[int]], None] | None = None,
) -> Iterator[Played]:
    """Yield each game in the order of `numbers`. Stop reading, and the rest are not played.

    `watch` is called with the states that the player is shown, and their games' numbers.
    """
    waiting = deque(numbers)
    if waiting and player.forgets and not (rules.epsilon or rules.random_start or watch):
        # The emulator is deterministic, so with no chance in the player all games are one game.
        (first,) = _play_together(player, deque([waiting.popleft()]), rules, None)
        yield first
        if not first.by_chance:
            yield from (first._replace(number=number) for number in waiting)
            return
    yield from _play_together(player, waiting, rules, watch)


def _play_together(
    player: Player, waiting: deque[int], rules: Rules, watch: Any
) -> Iterator[Played]:
    order, finished, memory = waiting.copy(), {}, None
    idle = _idle.setdefault((os.getpid(), rules.state), [])
    teams: list[list[_Seat]] = [[] for _ in range(_TEAMS if player.forgets else 1)]
    size = min(_TEAM_SIZE, -(-len(waiting) // _TEAMS)) if player.forgets else 1
    while order:
        for team in teams:
            for seat in list(team):
                game = seat.game
                game.receive()
                if game.ended:
                    memory = seat.memory
                    result = game.score, game.cut, np.array(game.actions, np.uint8), game.events
                    chance = player.by_chance(memory), getattr(memory, "guesses", 0)
                    finished[seat.number] = Played(seat.number, *result, *chance)
                    team.remove(seat)
                    idle.append(game)
            while waiting and len(team) < size:
                game = idle.pop() if idle else Game(rules.state)
                team.append(_Seat(game, waiting.popleft(), player, rules, memory))
            if team:
                _move(team, player, rules, watch)
        try:
            while order and order[0] in finished:
                yield finished.pop(order.popleft())
        except GeneratorExit:
            for seat in (seat for team in teams for seat in team):
                seat.game.receive()
                idle.append(seat.game)
            raise


def _move(team: list[_Seat], player: Player, rules: Rules, watch: Any) -> None:
    states = np.array([seat.game.state for seat in team])
    rules.hide(states)
    if watch:
        watch(states, [seat.number for seat in team])
    for seat, action in zip(
        team, player.act(states, [seat.memory for seat in team]).tolist(), strict=True
    ):
        if action not in ACTIONS:
            raise ValueError(f"the agent chose action {action}; Breakout has actions 0 to 3")
        chance = seat.rng.random()
        seat.game.send(
            int(chance / rules.epsilon * len(ACTIONS)) if chance < rules.epsilon else action
        )

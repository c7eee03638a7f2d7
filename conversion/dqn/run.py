"""A training run in memory: games, replay and learner, advanced one round at a time."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

import conversion
from conversion.breakout.game import ACTIONS, Game, random_opening
from conversion.dqn.learner import Learner
from conversion.dqn.recipe import SLOTS, Recipe
from conversion.dqn.replay import Replay, sparse
from simulate.archive import Archive

if TYPE_CHECKING:
    from simulate.pictures import Picture

_TRAINING_STREAM = 1  # evaluation draws from another, so it never meets a training game


class TrainedAgent(Archive):
    def plot(self) -> "Picture":
        """The learning curve."""
        return conversion.plots.learning_curve(self)


class Run:
    """Fully set by its recipe and seed, whatever the number of cores."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.recipe = recipe
        self.seed = seed
        self.rng = np.random.default_rng([seed, _TRAINING_STREAM])
        self.learner = Learner(recipe, self.rng)
        self.replay = Replay(recipe.replay_size, SLOTS)
        self.games = [Game(recipe.state) for _ in range(SLOTS)]
        for game in self.games:
            game.start(random_opening(self.rng))
        self.scores: list[int] = []
        self.ended_at: list[int] = []
        """The training step at which each scored game ended."""
        self.seconds = 0.0

    @property
    def steps(self) -> int:
        return int(self.replay.held[1])

    @property
    def done(self) -> int:
        """How much of the recipe's length is behind us, in its unit."""
        return self.steps if self.recipe.unit == "steps" else len(self.scores)

    def advance(self) -> None:
        """Play one round, and learn while the emulators are busy with it."""
        recipe = self.recipe
        states = sparse(np.stack([game.state for game in self.games]))
        trained_steps = self.steps - recipe.warmup_steps
        epsilon = np.interp(trained_steps, [0, recipe.epsilon_steps], [1, recipe.final_epsilon])
        choices = np.where(
            self.rng.random(SLOTS) < epsilon,
            self.rng.integers(len(ACTIONS), size=SLOTS),
            self.learner.values(states).argmax(axis=1),
        )
        for game, choice in zip(self.games, choices, strict=True):
            game.send(choice)

        rate = recipe.learning_rate * (1 - recipe.anneal * self.done / recipe.length)
        while self.learner.updates < trained_steps // recipe.update_every:
            batch = self.replay.sample(
                self.rng, recipe.batch_size, recipe.return_steps, recipe.discount
            )
            self.learner.update(batch, rate)

        actions, rewards, lost = np.array([game.receive() for game in self.games]).T
        ended = np.array([game.ended for game in self.games])
        terminal = ended | (recipe.life_is_episode & (lost > 0))
        self.replay.add(states, actions, rewards, terminal)
        for game in self.games:
            if game.ended:
                self.scores.append(game.score)
                self.ended_at.append(self.steps)
                game.start(random_opening(self.rng))

    def agent(self) -> TrainedAgent:
        """The network, in half precision, with its recipe and learning curve."""
        settings = {"recipe": asdict(self.recipe), "steps": self.steps}
        archive = TrainedAgent("agent", self.seed, settings, {"training": self.seconds})
        for name, layer in zip(("hidden", "output"), self.learner.weights(), strict=True):
            archive.add(f"{name}/weight", layer[:-1].T.astype(np.float16))
            archive.add(f"{name}/bias", layer[-1].astype(np.float16))
        archive.add("training/scores", np.array(self.scores, np.int32), "bricks")
        archive.add("training/ended_at", np.array(self.ended_at, np.int64), "steps")
        return archive

    def checkpoint(self) -> Archive:
        """The agent so far, and all else that `restore` needs."""
        archive = self.agent()
        archive.kind = "checkpoint"
        archive.settings["generator"] = json.dumps(self.rng.bit_generator.state)
        for name, array in self._arrays().items():
            archive.add(name, array)
        for slot, game in enumerate(self.games):
            archive.add(f"games/{slot}/opening", np.array(game.opening, np.uint8))
            archive.add(f"games/{slot}/actions", np.array(game.actions, np.uint8))
        return archive

    def restore(self, checkpoint: Archive) -> None:
        """Go back to a checkpoint of the same recipe and seed."""
        data = checkpoint.data
        self.rng.bit_generator.state = json.loads(checkpoint.settings["generator"])
        self.scores = checkpoint.array("training/scores", None).tolist()
        self.ended_at = checkpoint.array("training/ended_at", len(self.scores)).tolist()
        self.seconds = checkpoint.timing["training"]
        for name, array in self._arrays().items():
            array[...] = checkpoint.array(name, *array.shape, of=array.dtype.kind)
        self.replay.check()
        for slot, game in enumerate(self.games):
            game.start(data[f"games/{slot}/opening"].tolist())
            for action in data[f"games/{slot}/actions"]:
                game.send(action)
                game.receive()

    def _arrays(self) -> dict[str, np.ndarray]:
        parts = {"learner": self.learner.arrays(), "replay": self.replay.arrays()}
        return {f"{part}/{name}": array for part in parts for name, array in parts[part].items()}

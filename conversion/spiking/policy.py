"""A spiking network with its way of taking states and giving decisions."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from bindsnet.network import Network
from numpy.typing import ArrayLike

import encoders
from conversion.models import as_floats
from conversion.spiking.options import Options
from simulate import archive
from simulate.activity import Watched
from simulate.display import Parts, Shown
from simulate.engine.respond import Response, Variable, respond
from simulate.exchange import storage
from simulate.overview import describe

_SPIKES_AT_ONCE = 2**21


@dataclass
class Memory:
    """What a policy carries from one frame of a game to the next."""

    sample: int
    """Keys the game's noise."""
    frames: int = 0
    guesses: int = 0
    """Actions that silent outputs have left to chance."""
    theta: dict[str, np.ndarray] = field(default_factory=dict, repr=False)


class Decisions(NamedTuple):
    actions: np.ndarray
    values: np.ndarray
    """The output layer's spike counts or voltages: (states, outputs)."""
    steps: np.ndarray
    """How many each decision took."""
    extra: list[np.ndarray]


@dataclass(eq=False, repr=False)
class Policy(Shown, Watched):
    network: Network
    """A BindsNET network from "input" to "output". Run it with `one_step=True`."""
    options: Options
    lead: float | None = None
    """The lead of one output over all others at which a decision ends early."""
    state: str | None = None
    """The Breakout encoding that it takes, if any."""
    agent: str = ""
    decided: int = 0
    """States seen outside games. It numbers them, so each meets new noise at any batch size."""

    @property
    def steps(self) -> int:
        return self.options.steps

    @property
    def settings(self) -> dict[str, Any]:
        return {"network": "snn", "agent": self.agent} | asdict(self.options)

    @property
    def forgets(self) -> bool:
        return self.options.reset_theta

    def new_game(self, number: int, previous: Memory | None = None) -> Memory:
        """The memory to pass to `act` with each state of a game. `number` keys its noise."""
        return Memory(number, theta=previous.theta if previous and not self.forgets else {})

    def by_chance(self, game: Memory) -> bool:
        return self.options.noisy or game.guesses > 0

    def _parts(self) -> Parts:
        scales = ", ".join(f"{scale:.3g}" for scale in self.options.scales or ())
        yield (
            "Policy by the {method} method: {steps} steps of {neuron} neurons, {readout} readout,"
            " {feed} feed".format(**asdict(self.options))
            + f", scales {scales}" * bool(scales)
        )
        yield from describe(self.network).parts[1:]

    def _series(self, inputs: ArrayLike) -> np.ndarray:
        rows = self.rows(inputs)
        if self.options.feed == "constant":
            series = encoders.constant_intensity(rows, self.steps)
        else:
            trains = self._spike_trains(rows, range(len(rows)), [0] * len(rows))
            series = trains.to_dense().bool().numpy()
        return series.reshape(*series.shape[:2], *self.network.layers["input"].shape)

    def _spike_trains(self, rows: np.ndarray, samples: Any, clocks: Any) -> torch.Tensor:
        seeds = np.array([[self.options.seed] * len(rows), samples, clocks])
        return encoders.bernoulli_batch(rows, self.steps, seeds.T)

    def act(self, states: ArrayLike, games: Sequence[Memory] | None = None) -> np.ndarray:
        """One action for each row of `states`: the output that leads.

        Each state starts from rest. Adaptive thresholds carry over within each of `games`, one for
        each row, and otherwise not at all. If no output spikes, the action is random.
        """
        return self.decide(states, games).actions

    def decide(
        self,
        states: ArrayLike,
        games: Sequence[Memory] | None = None,
        read: Sequence[Variable] = (),
    ) -> Decisions:
        """As `act`, with what the actions rest on. `extra` holds the variables in `read`."""
        rows, options = self.rows(states), self.options
        if games is None:
            keys = np.arange(self.decided, self.decided + len(rows)), np.zeros(len(rows), np.int64)
        elif len(games) == len(rows):
            samples, frames = (
                np.array([(game.sample, game.frames) for game in games]).reshape(-1, 2).T
            )
            keys = samples, frames * options.steps
        else:
            raise ValueError(f"give one game for each of {len(rows)} states, not {len(games)}")
        carried = self._thresholds(games) if games else {}
        wanted = [("output", "count" if options.counts_spikes else "v"), *read, *carried]
        (values, *extra), steps = self._respond(rows, wanted, carried, keys)

        actions = values.argmax(axis=1)
        for k in np.flatnonzero(~values.any(axis=1)).tolist() if options.counts_spikes else ():
            # Outside games a network without noise stays a function of the state.
            key = (
                (keys[0][k], keys[1][k])
                if games or options.noisy
                else (zlib.crc32(rows[k].tobytes()),)
            )
            actions[k] = np.random.default_rng([options.seed, *key]).integers(values.shape[1])
            if games:
                games[k].guesses += 1
        self.decided += len(rows) * (games is None)
        for k, game in enumerate(games or ()):
            game.frames += 1
            game.theta = {
                name: theta[k] for (name, _), theta in zip(carried, extra[len(read) :], strict=True)
            }
        return Decisions(actions, values, steps, extra[: len(read)])

    def rows(self, states: ArrayLike) -> np.ndarray:
        """States as (n, inputs)."""
        values, layer = as_floats(states), self.network.layers["input"]
        sizes = [size for size in values.shape[1:] if size != 1]
        fits = (
            len(sizes) < 2 or len(layer.shape) == 1 or sizes == [n for n in layer.shape if n != 1]
        )
        if values.ndim < 2 or values[:1].size != layer.n * len(values[:1]) or not fits:
            shape = ", ".join(map(str, layer.shape))
            raise ValueError(f"states must have shape (n, {shape}), not {values.shape}")
        return values.reshape(len(values), layer.n)

    def _thresholds(self, games: Sequence[Memory]) -> dict[Variable, np.ndarray]:
        found = {}
        for name, layer in self.network.layers.items():
            if vars(layer).get("adaptive"):
                fresh = np.zeros(layer.n, np.float32)
                rows = np.array([game.theta.get(name, fresh) for game in games])
                found[name, "theta"] = rows.reshape(-1, *layer.shape)
        return found

    def _respond(
        self, rows: np.ndarray, read: list[Variable], carried: dict[Variable, np.ndarray], keys: Any
    ) -> Response:
        steps = self.steps
        run = partial(respond, self.network, steps=steps, read=read, lead=self.lead)
        if self.options.feed == "constant" or not len(rows):
            return run(rows[None], carried=carried, keys=keys)
        parts, size = [], max(1, int(_SPIKES_AT_ONCE / steps / rows.sum(axis=1).max(initial=1)))
        for first in range(0, len(rows), size):
            part = slice(first, first + size)
            samples, clocks = keys[0][part], keys[1][part]
            trains = self._spike_trains(rows[part], samples, clocks)
            thetas = {name: values[part] for name, values in carried.items()}
            parts.append(run(trains, carried=thetas, keys=(samples, clocks)))
        values = [
            np.concatenate(each) for each in zip(*(part.values for part in parts), strict=True)
        ]
        return Response(values, np.concatenate([part.steps for part in parts]))

    def save(self, path: str | Path, *, overwrite: bool = False, **notes: Any) -> None:
        """Write one HDF5 file. `notes` go among its settings."""
        saved = storage.to_archive(self.network)
        saved.kind, saved.seed = "policy", self.options.seed
        saved.settings = notes | saved.settings | {"options": asdict(self.options)}
        saved.settings |= {"lead": self.lead, "state": self.state, "agent": self.agent}
        saved.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        saved = archive.load(path, "policy")
        about = {name: saved.settings[name] for name in ("lead", "state", "agent")}
        return cls(storage.from_archive(saved), Options(**saved.settings["options"]), **about)

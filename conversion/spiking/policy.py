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
from torch import Tensor

import encoders
from conversion.spiking.options import Options
from conversion.spiking.ports import Port, finish, packed
from conversion.states import batches
from simulate import archive
from simulate.activity import Watched
from simulate.decisions import DecisionNetwork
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
    """The output layers' spike counts or voltages, side by side: (states, outputs)."""
    steps: np.ndarray
    """How many each decision took."""
    extra: list[np.ndarray]
    guessed: np.ndarray
    """Whether each action is random because no output spiked."""


@dataclass(eq=False, repr=False)
class Policy(Shown, Watched):
    """A converted model. `predict` gives its outputs, and `act` the index of the highest."""

    network: Network
    """A BindsNET network from "input" to "output". Any more are "input2", "output2" and so on."""
    options: Options
    lead: float | None = None
    """The lead of one output over all others at which a decision ends early."""
    state: str | None = None
    """The name of the encoding that it takes, if its model had one."""
    agent: str = ""
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    units: dict[str, Tensor] = field(default_factory=dict)
    """For each hidden layer, the activation that a unit of `sent`, or a spike, stands for."""
    decided: int = 0
    """States seen outside games. It numbers them, so each meets new noise at any batch size."""

    def __post_init__(self) -> None:
        layers = self.network.layers
        self.inputs = self.inputs or [Port("input", layers["input"].shape, "input")]
        self.outputs = self.outputs or [Port("output", (layers["output"].n,))]

    @property
    def steps(self) -> int:
        return self.options.steps

    @property
    def settings(self) -> dict[str, Any]:
        return {"network": "snn", "agent": self.agent} | self.options.settings

    @property
    def forgets(self) -> bool:
        return self.options.reset_theta

    def new_game(self, number: int, previous: Memory | None = None) -> Memory:
        """The memory to pass to `act` with each state of a game. `number` keys its noise."""
        return Memory(number, theta=previous.theta if previous and not self.forgets else {})

    def by_chance(self, game: Memory) -> bool:
        return self.options.noisy or game.guesses > 0

    def _parts(self) -> Parts:
        options = self.options
        line = (
            f"Policy by the {options.method} method: {self.steps} steps of {options.neuron}"
            f" neurons, {options.readout} readout, {options.feed} feed"
        )
        if options.bits:
            line += f", {options.bits}-bit weights"
        if options.scales and set(options.scales) != {1}:
            line += ", scales " + ", ".join(f"{scale:.3g}" for scale in options.scales)
        yield line
        yield from describe(self.network).parts[1:]

    def _series(self, inputs: ArrayLike) -> np.ndarray:
        if len(self.inputs) > 1:
            raise ValueError("for several inputs, use simulate.record on the policy's network")
        (rows,) = self.rows(inputs)
        if self.options.feed == "constant":
            series = encoders.constant_intensity(rows, self.steps)
        else:
            trains = self._spike_trains(rows, range(len(rows)), [0] * len(rows))
            series = trains.to_dense().bool().numpy()
        return series.reshape(*series.shape[:2], *self.network.layers["input"].shape)

    def _spike_trains(self, rows: np.ndarray, samples: Any, clocks: Any) -> torch.Tensor:
        seeds = np.array([[self.options.seed] * len(rows), samples, clocks])
        return encoders.bernoulli_batch(rows, self.steps, seeds.T)

    def predict(self, states: Any) -> Any:
        """The outputs in the model's own units and shapes, as NumPy arrays.

        Args:
            states: In any form that `convert` takes.
        """
        if self.options.readout != "voltage":
            raise ValueError(
                f"the {self.options.readout} readout only chooses; use `act`, or convert with the"
                " voltage readout"
            )
        outputs = self.in_model_units(self.decide(states).values)
        return packed(self.outputs, [x.numpy() for x in outputs])

    def in_model_units(self, voltages: np.ndarray) -> list[Tensor]:
        """Each output, from the `values` of decisions by the voltage readout."""
        return finish(self.outputs, torch.from_numpy(voltages) / self.steps)

    def act(self, states: Any, games: Sequence[Memory] | None = None) -> np.ndarray:
        """One action for each state: the index of the highest value of the first output.

        Each state starts from rest. If spikes are counted and there are none, the action is random.

        Args:
            states: In any form that `convert` takes.
            games: One from `new_game` for each state. Adaptive thresholds carry over within
                each game, and otherwise not at all.
        """
        if self.options.task == "regression":
            raise ValueError("a regressor has no action to choose; use `predict` for its values")
        return self.decide(states, games).actions

    def decide(
        self, states: Any, games: Sequence[Memory] | None = None, read: Sequence[Variable] = ()
    ) -> Decisions:
        """As `act`, with what the actions rest on. `extra` holds the variables in `read`."""
        inputs, options = self.rows(states), self.options
        count = len(inputs[0])
        if games is None:
            keys = np.arange(self.decided, self.decided + count), np.zeros(count, np.int64)
            self.decided += count
        elif len(games) == count:
            samples, frames = (
                np.array([(game.sample, game.frames) for game in games]).reshape(-1, 2).T
            )
            keys = samples, frames * options.steps
        else:
            raise ValueError(f"give one game for each of {count} states, not {len(games)}")
        carried = self._thresholds(games) if games else {}
        ends = [(port.layer, "count" if options.counts_spikes else "v") for port in self.outputs]
        found, steps = self._respond(inputs, [*ends, *read, *carried], carried, keys)
        values, extra = np.hstack(found[: len(ends)]), found[len(ends) :]

        actions = found[0].argmax(axis=1)
        guessed = np.logical_and(options.counts_spikes, ~values.any(axis=1))
        for k in np.flatnonzero(guessed).tolist():
            # Outside games a network without noise stays a function of the state.
            key = (
                (keys[0][k], keys[1][k])
                if games or options.noisy
                else (zlib.crc32(inputs[0][k].tobytes()),)
            )
            actions[k] = np.random.default_rng([options.seed, *key]).integers(values.shape[1])
        for k, game in enumerate(games or ()):
            game.frames += 1
            game.guesses += int(guessed[k])
            game.theta = {
                name: theta[k] for (name, _), theta in zip(carried, extra[len(read) :], strict=True)
            }
        return Decisions(actions, values, steps, extra[: len(read)], guessed)

    def rows(self, states: Any) -> list[np.ndarray]:
        """Each input's states as (n, neurons)."""
        parts = [
            [port.rows(x) for port, x in zip(self.inputs, batch, strict=True)]
            for batch in batches(states, [port.key for port in self.inputs])
        ]
        if not parts:
            raise ValueError("the loader gives no states")
        return parts[0] if len(parts) == 1 else list(map(np.vstack, zip(*parts, strict=True)))

    def _thresholds(self, games: Sequence[Memory]) -> dict[Variable, np.ndarray]:
        found = {}
        for name, layer in self.network.layers.items():
            if vars(layer).get("adaptive"):
                fresh = np.zeros(layer.n, np.float32)
                rows = np.array([game.theta.get(name, fresh) for game in games])
                found[name, "theta"] = rows.reshape(-1, *layer.shape)
        return found

    def _respond(
        self,
        inputs: list[np.ndarray],
        read: list[Variable],
        carried: dict[Variable, np.ndarray],
        keys: Any,
    ) -> Response:
        steps, rows = self.steps, inputs[0]
        run = partial(respond, self.network, steps=steps, read=read, lead=self.lead)
        if self.options.feed == "constant" or not len(rows):
            held = {port.layer: x[None] for port, x in zip(self.inputs, inputs, strict=True)}
            return run(held, carried=carried, keys=keys)
        if not self.state and rows.max() > 1:
            raise ValueError(f"the Bernoulli feed needs states from 0 to 1, not {rows.max():g}")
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
        for kind, ports in (("inputs", self.inputs), ("outputs", self.outputs)):
            saved.settings[kind] = {str(k): asdict(port) for k, port in enumerate(ports)}
        for name, unit in self.units.items():
            saved.add(f"units/{name}", unit.numpy())
        saved.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The policy in a file from `save`."""
        with archive.reading(path, "policy") as saved:
            about = {name: saved.settings[name] for name in ("lead", "state", "agent")}
            for kind in ("inputs", "outputs"):
                ports = saved.settings.get(kind, {})
                about[kind] = [Port(**ports[str(k)]) for k in range(len(ports))]
            about["units"] = {
                name.removeprefix("units/"): torch.tensor(unit)
                for name, unit in saved.data.items()
                if name.startswith("units/")
            }
            options, network = Options(**saved.settings["options"]), storage.from_archive(saved)
            if type(network) is Network and options.neuron == "fading":  # stored before 0.3.0
                network = DecisionNetwork.of(network, options.steps)
            return cls(network, options, **about)

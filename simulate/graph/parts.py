"""What a graph is made of. Its tensors are the network's own, unless they had to be derived."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import torch

from simulate.graph.watch import Watch
from simulate.graph.windows import Window
from simulate.neurons.stock import Model
from simulate.rules.updates import Rule

Number = float | torch.Tensor
"""One value for all, or a tensor that broadcasts to the part's neurons or synapses."""
Key = tuple[str, str]
"""The names of a connection's source and target."""


class Unknown(ValueError):
    """The graph cannot say exactly what this part does, so only the part's own code may run it."""


class Run(NamedTuple):
    """The arguments of `Network.run` that decide what a step does."""

    inputs: Mapping[str, torch.Tensor]
    options: Mapping[str, Any]
    """Its keyword arguments: `masks`, `reward`, `clamp` and so on."""


@dataclass(frozen=True, eq=False)
class Variable:
    """State that a step changes."""

    home: dict[str, Any]
    """The dictionary in which its owner keeps it."""
    name: str
    shape: tuple[int, ...]
    """Of one sample."""
    batched: bool = True
    """False if the whole batch has one value."""
    in_place: bool = False
    """Whether a step writes into the tensor. If not, it puts a new one in its place."""
    rest: Number = 0.0
    """Its value in a new network."""
    mend: Callable[[Any, tuple[int, ...]], torch.Tensor | None] | None = None
    """Given what the owner holds and the shape needed, the tensor that the owner would use."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    def shape_for(self, batch: int) -> tuple[int, ...]:
        return (batch, *self.shape) if self.batched else self.shape

    def value(self, batch: int) -> Any:
        """What the next step would start from."""
        held = self.home.get(self.name)
        return self.mend(held, self.shape_for(batch)) if self.mend else held


class Trace(NamedTuple):
    """A fading record of spikes: at a spike it rises by `scale` or, if not additive, to it."""

    variable: Variable
    decay: Number
    scale: Number
    additive: bool = True


class Filter(NamedTuple):
    """A weighted sum of the last steps' spikes, which `history` holds, oldest first."""

    history: Variable
    kernel: torch.Tensor


@dataclass(eq=False)
class Layer:
    part: Any
    shape: tuple[int, ...]
    spikes: Variable
    unknown: str | None = None
    """Why only its own code can run it. The fields below are then not filled in."""
    model: Model | None = None
    """None if it passes its input on."""
    spike_type: torch.dtype | None = None
    """None if `s` is the run's input itself."""
    state: dict[str, Variable] = field(default_factory=dict)
    """The model's, in the order of its step function."""
    parameters: dict[str, Number | bool] = field(default_factory=dict)
    trace: Trace | None = None
    summed: Variable | None = None
    theta_plus: Number | None = None
    """How far each spike of any sample raises the one `theta` of the batch."""
    one_spike: bool = False
    """Whether a draw from torch's generator keeps one of each sample's spikes."""
    lateral: torch.Tensor | None = None
    """Weights among its own neurons, as (sources, targets)."""
    afterpotential: Filter | None = None
    """What its own past spikes add to its input."""
    seed: int | None = None
    """Keys its noise, with the sample numbers and clocks in `keys`."""
    keys: tuple[Variable, Variable] | None = None
    takes_clamps: bool = True
    tensors: list[torch.Tensor] = field(default_factory=list)
    """All that were read of it."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def variables(self) -> list[Variable]:
        """All that its step changes, but for its clock."""
        trace = self.trace and self.trace.variable
        history = self.afterpotential and self.afterpotential.history
        found = self.spikes, *self.state.values(), trace, self.summed, history
        return list(dict.fromkeys(filter(None, found)))


class Dense(NamedTuple):
    weights: torch.Tensor
    """(sources, targets). They are stored sparse if a rule may add synapses to them."""


class Factor(NamedTuple):
    values: torch.Tensor
    drawn: bool = False
    """Whether it is the chance of a 1, drawn from torch's generator at each step."""
    norm: Number | None = None
    """What each target's values are scaled to sum to, after each step's use."""


class Product(NamedTuple):
    """Dense weights that are the product of factors which change during a run."""

    factors: tuple[Factor, ...]


class Sparse(NamedTuple):
    """Synapses that are listed, or that have delays."""

    weights: torch.Tensor
    """(sources, targets), as a COO tensor whose indices are in range, or dense."""
    delays: torch.Tensor | None = None
    """In ms: one for all, or one for each stored weight."""
    dt: float = 1.0
    pending: Variable | None = None
    """What is on its way, as (steps from now, excitation and perhaps inhibition, targets)."""
    inhibition: Variable | None = None
    """The target's variable that takes the size of each negative weight."""


class Convolution(NamedTuple):
    weights: torch.Tensor
    """(target channels, source channels / groups, *kernel)."""
    window: Window
    groups: int = 1


class Local(NamedTuple):
    weights: torch.Tensor
    """(source channels, filters * places, places of a window)."""
    window: Window


class Pooling(NamedTuple):
    window: Window
    rates: Variable
    decay: float
    by_count: bool
    """Whether it passes on the rise of a window's highest rate, not its busiest neuron's spike."""


class MeanField(NamedTuple):
    weights: torch.Tensor
    """What the mean spike of the whole batch is multiplied by."""


Synapses = Dense | Product | Sparse | Convolution | Local | Pooling | MeanField


class AllPairs(NamedTuple):
    """Weight (i, j) joins source i to target j."""


class ListedPairs(NamedTuple):
    """The neurons that each weight joins, in the order in which the weights are stored."""

    indices: torch.Tensor
    """A row of sources, and one of targets."""


class SharedPairs(NamedTuple):
    """Weight (filter, k) joins source `windows[place, k]` to target (filter, place), or -1."""

    windows: torch.Tensor


class LocalPairs(NamedTuple):
    """Weight (filter, place, k) joins source `windows[place, k]` to target (filter, place)."""

    windows: torch.Tensor


Pairs = AllPairs | ListedPairs | SharedPairs | LocalPairs


class End(NamedTuple):
    """What a rule sees of the layer at one end of its connection."""

    trace: Variable | None = None
    """None if the rule reads no trace here, and so no spikes at the other end."""
    own: Trace | None = None
    """Set if that trace is the rule's own, which it must keep up."""
    copies: torch.Tensor | None = None
    """If the rule stores its trace once for each weight, the neuron of each copy."""
    offset: float = 0.0
    """Taken off the trace."""
    earlier: Variable | None = None
    """Set if the rule learns a step late: last step's spikes, to go with last step's trace."""
    chance: tuple[Variable, float] | None = None
    """Set if spikes count by their `surprise`: their chance, and that function's `bias`."""


@dataclass(eq=False)
class Learning:
    """What each step does to one tensor of weights."""

    weights: torch.Tensor
    rule: Rule
    parameters: dict[str, Number | bool | None]
    """Those of the rule and of `limit`. A reward of None is the one number that a run is given."""
    pairs: Pairs | None = None
    """None if the rule reads no spikes."""
    source: End = field(default_factory=End)
    target: End = field(default_factory=End)
    state: tuple[Variable, ...] = ()
    """Of each synapse. If it is batched, the samples' changes are made one after another."""
    fills_in: bool = False
    """Whether the weights are stored sparse, and yet the rule changes all of them."""


@dataclass(eq=False)
class Connection:
    part: Any
    unknown: str | None = None
    """Why only its own code can run it. The fields below are then not filled in."""
    source: Any = None
    target: Any = None
    """Both are `Layer`s."""
    synapses: Synapses | None = None
    bias: torch.Tensor | None = None
    """It broadcasts to the target's shape, or has one value for each target."""
    bias_gain: float = 1.0
    filter: Filter | None = None
    """What its synapses carry in place of the source's spikes."""
    output: Variable | None = None
    """Where it keeps what it last sent."""
    learning: tuple[Learning, ...] = ()
    normalize: Callable[[], None] | None = None
    """To call after each run."""
    tensors: list[torch.Tensor] = field(default_factory=list)
    """All that were read of it."""


class Probe(NamedTuple):
    """One thing that a monitor records at each step."""

    subject: Variable | torch.Tensor
    keep: Callable[..., None]
    """Takes a run's (steps, ...) tensor, or its spikes' flat indices, and its number of steps."""
    window: int | None = None
    """It needs only this many last steps."""
    as_indices: bool = False


@dataclass(eq=False)
class Monitor:
    part: Any
    unknown: str | None = None
    probes: tuple[Probe, ...] = ()
    """Only of use if all the graph's parts are known. If not, a monitor records for itself."""


@dataclass(eq=False)
class Graph:
    layers: dict[str, Layer]
    connections: dict[Key, Connection]
    monitors: dict[str, Monitor]
    watch: Watch
    """Says whether the network is still as it was read."""
    unknown: str | None = None
    """Why only BindsNET's own loop can run the network."""

    def parts(self) -> dict[str, Layer | Connection | Monitor]:
        """Every part, under the words that name it in a message."""
        kinds: dict[str, Mapping[Any, Layer | Connection | Monitor]] = {
            "layer": self.layers,
            "connection": self.connections,
            "monitor": self.monitors,
        }
        return {
            f"{kind} {name!r}": part
            for kind, parts in kinds.items()
            for name, part in parts.items()
        }

    def reasons(self) -> list[str]:
        """Of all that is unknown."""
        found = [f"{name}: {part.unknown}" for name, part in self.parts().items() if part.unknown]
        return [self.unknown] if self.unknown else found

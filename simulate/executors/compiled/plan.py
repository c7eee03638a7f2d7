"""Writes a step, or a stretch of one, as a program, in the order of BindsNET's `Network.run`."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.connections import Link
from simulate.executors.compiled.kernels import rows
from simulate.executors.compiled.layers import Block
from simulate.executors.compiled.learning import Learner
from simulate.executors.compiled.program import NEVER, STEP, Program
from simulate.executors.compiled.workspace import Workspace
from simulate.graph.actions import Action, Verb
from simulate.graph.parts import Connection, Dense, Factor, Graph, Layer, Product, Unknown

_LEAST = float(np.finfo(np.float32).min)


class Uncompilable(Exception):
    """The graph describes `part`, and yet no program can do its work."""

    def __init__(self, part: Layer | Connection, reason: str) -> None:
        super().__init__(reason)
        self.part = part


@contextmanager
def _compiling(part: Layer | Connection) -> Iterator[None]:
    try:
        yield
    except Unknown as reason:
        raise Uncompilable(part, str(reason)) from None
    except (NumbaError, UnsupportedBytecodeError, RecursionError) as error:
        causes = [x.strip() for x in str(error).splitlines() if not x.startswith("Failed in")]
        cause = next(filter(None, causes), "")
        raise Uncompilable(part, f"Numba cannot compile its function ({cause})") from error


@dataclass
class Feeds:
    """What a run gives to one layer. Each array is one sample's, as (steps or 1, neurons)."""

    given: Array | None = None
    injected: Array | None = None
    clamps: list[tuple[Array, float]] = field(default_factory=list)
    """Masks, each with the spike that it forces."""
    events: tuple[Array, Array] | None = None
    """In place of `given`: each step's span, and the entries that they are of."""
    current: Array | None = None
    """A row that earlier actions of the step, outside this program, have sent to the layer."""


class Plan:
    """Make one, fill in `feeds` and each noisy block's `keys`, and call `add_step`.

    Its `space` then says which variables must be started and stored.
    """

    def __init__(
        self, graph: Graph, actions: Sequence[Action], program: Program, one_step: bool
    ) -> None:
        self.graph, self.actions, self.program, self.one_step = graph, actions, program, one_step
        self.space = space = Workspace(program, graph.watch)
        fired = {graph.layers[name] for verb, name in actions if verb is Verb.FIRE}
        self._blocks = {
            layer: Block(space, layer, layer in fired) for layer in graph.layers.values()
        }
        self.blocks = {name: self._blocks[layer] for name, layer in graph.layers.items()}
        self.feeds = {name: Feeds() for name in graph.layers}
        self.before_step: Callable[[Block], None] | None = None
        """Adds operations between a layer's current and its step."""
        self.links = {
            key: self._link(graph.connections[key])
            for verb, key in actions
            if verb is Verb.TRANSMIT
        }
        self.incoming: dict[str, list[Link]] = {name: [] for name in graph.layers}
        for key, link in self.links.items():
            self.incoming[key[1]].append(link)
        self._connected = {key[1] for key in graph.connections}
        self._settles: dict[str, int] = {}
        """The step from which each layer's current stays the same, once it is begun."""

    def _link(self, connection: Connection) -> Link:
        return Link(connection, self._blocks[connection.source], self._blocks[connection.target])

    def add_step(self, may_sift: Container[str] = ()) -> None:
        """Layers in `may_sift` must start at rest, and their state is lost."""
        for verb, name in self.actions:
            if verb is Verb.FIRE:
                self._find_steady_input(name)
            elif verb is not Verb.RECORD:
                self._claim_weights(self.graph.connections[name])
        stepped: list[Block] = []
        for verb, name in self.actions:
            if verb is Verb.TRANSMIT:
                if name[1] not in self._settles:
                    self._begin_current(name[1], stepped)
                if self.links[name].steady == NEVER:
                    with _compiling(self.graph.connections[name]):
                        self.links[name].add_to(self.blocks[name[1]].current)
            elif verb is Verb.FIRE:
                with _compiling(self.graph.layers[name]):
                    self._fire(name, stepped, name in may_sift)
                stepped.append(self.blocks[name])
            elif verb is Verb.LEARN:
                with _compiling(self.graph.connections[name]):
                    self._learn(self.graph.connections[name])

    def _find_steady_input(self, name: str) -> None:
        block, feeds = self.blocks[name], self.feeds[name]
        if not (block.model or name in self._connected or feeds.clamps or feeds.events):
            block.known = feeds.given
            block.steady = 0 if feeds.given is None or len(feeds.given) == 1 else NEVER

    def _claim_weights(self, connection: Connection) -> None:
        """Weights that change must be known as such before any operation uses them."""
        for learning in connection.learning:
            self.space.changing(learning.weights, learning.fills_in)
        for factor in _normalized(connection):
            self.space.changing(factor.values)

    def _given(self, name: str) -> Array | None:
        """With `one_step`, BindsNET drops the input of a layer that has connections."""
        return None if self.one_step and name in self._connected else self.feeds[name].given

    def _begin_current(self, name: str, stepped: list[Block]) -> None:
        """Start a layer's current from the links whose output settles."""
        program, block, links = self.program, self.blocks[name], self.incoming[name]
        for link in links:
            link.delay = int(link.source not in stepped)
            if link.is_memoryless:
                link.steady = min(NEVER, link.source.steady + link.delay)
        fixed, given = [link for link in links if link.steady < NEVER], self._given(name)
        settled = max((link.steady for link in fixed), default=0)
        is_recurrent = block.layer.lateral is not None or block.layer.afterpotential
        varies = len(fixed) < len(links) or (given and len(given) > 1) or is_recurrent
        self._settles[name] = NEVER if varies else settled

        # They are summed until they settle: apart, if more is added at every step.
        base = program.scratch(block.size) if fixed and varies else block.current
        last = settled if fixed else self._settles[name]
        if (earlier := self.feeds[name].current) is not None:
            program.add(STEP, rows.copy, base, earlier, last=last)
        else:
            program.add(STEP, rows.fill, base, 0, last=last)
        for link in fixed:
            link.steady = settled
            link.add_to(base)
        if base is not block.current:
            program.add(STEP, rows.copy, block.current, base)

    def _fire(self, name: str, stepped: list[Block], may_sift: bool) -> None:
        program, block, feeds = self.program, self.blocks[name], self.feeds[name]
        given, layer = self._given(name), block.layer
        complaint = f"the input to layer {name!r} holds NaN or infinity"
        if feeds.events:
            block.take_events(*feeds.events)
        elif not (block.model or name in self._connected):
            block.relay(given and program.each_step(given))
            if given and given.dtype.kind == "f":
                program.add(
                    STEP,
                    rows.check_at_least,
                    block.spikes,
                    _LEAST,
                    last=block.steady,
                    complaint=complaint,
                )
        else:
            if name not in self._settles:
                self._begin_current(name, stepped)
            settles = self._settles[name]
            if given:
                program.add(STEP, rows.add, block.current, program.each_step(given), last=settles)
                program.add(
                    STEP,
                    rows.check_at_least,
                    block.current,
                    _LEAST,
                    last=settles,
                    complaint=complaint,
                )
            if feeds.injected:
                program.add(
                    STEP,
                    rows.add,
                    self.space.update(layer.state["v"]),
                    program.each_step(feeds.injected),
                )
            if layer.lateral is not None:
                Link(Connection(None, synapses=Dense(layer.lateral)), block, block).add_to(
                    block.current
                )
            if not block.model:
                block.relay(block.current)
            else:
                if may_sift and settles == 0 and self._can_sift(block, stepped):
                    block.sift()
                if self.before_step:
                    self.before_step(block)
                block.step()
        clamps = feeds.clamps if layer.takes_clamps else []
        block.finish([(program.each_step(mask), value) for mask, value in clamps])

    def _can_sift(self, block: Block, stepped: list[Block]) -> bool:
        assert block.model
        outgoing = [link for link in self.links.values() if link.source is block]
        return block.model.dynamics.silent is not None and all(
            link.takes_events and link.target not in stepped and link.target is not block
            for link in outgoing
        )

    def _learn(self, connection: Connection) -> None:
        ends = self._blocks[connection.source], self._blocks[connection.target]
        for learning in connection.learning:
            Learner(learning, *ends, restless=bool(_normalized(connection))).add()


def _normalized(connection: Connection) -> list[Factor]:
    factors = connection.synapses.factors if isinstance(connection.synapses, Product) else ()
    return [factor for factor in factors if factor.norm is not None]

"""Backpropagation through time for a chain of dense layers, with surrogate gradients.

The forward pass is the engine's own. Each sample's backward pass follows at once, while its
history is still in cache. A spike's slope is `1 / (1 + (pi * excess)**2)`.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from bindsnet.network import Network

from simulate.engine.arguments import check_finite_weights
from simulate.engine.kept import kept
from simulate.engine.respond import checked_batch, graph_at_rest
from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import backward, rows
from simulate.executors.compiled.layers import Block
from simulate.executors.compiled.program import END, STEP, Fault, Port
from simulate.executors.compiled.rest import FromRest, Given, laid_out, layout
from simulate.graph import Graph
from simulate.graph.parts import Dense
from simulate.jit.lanes import NARROW

_SHARDS = 8  # of a batch, summed in order, so that the number of threads changes nothing


class Gradients(NamedTuple):
    loss: float
    """The mean cross-entropy."""
    parameters: list[np.ndarray]
    """Of each connection's `w` and then its `b`, from the input on."""


def gradients(
    network: Network,
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    logit_scale: float,
    spike_cost: float = 0.0,
    first_sample: int = 0,
) -> Gradients:
    """Differentiate the cross-entropy of `logit_scale` times the last layer's spike counts.

    :param inputs: (steps, samples, neurons). Each sample starts from rest, with `one_step` timing.
    :param targets: The index of each sample's right output.
    :param spike_cost: Added to the loss for each hidden spike of a sample.
    :param first_sample: Numbers the samples, for noise.
    """
    given, programs = {next(iter(network.layers)): laid_out(inputs)}, kept(network)
    key = *map(layout, given.values()), logit_scale, spike_cost
    chain = programs.take("gradients", key)
    chain = chain or _Chain(graph_at_rest(network), given, len(inputs), logit_scale, spike_cost)
    try:
        found = chain.differentiate(given, targets, first_sample)
    except Fault as fault:
        check_finite_weights(network)
        raise ValueError(str(fault)) from None
    programs.put("gradients", key, chain.graph.watch, chain)
    return found


class _Chain(FromRest):
    def __init__(
        self,
        graph: Graph,
        inputs: dict[str, Given],
        steps: int,
        logit_scale: float,
        spike_cost: float,
    ) -> None:
        is_dense = all(isinstance(each.synapses, Dense) for each in graph.connections.values())
        if list(graph.connections) != list(pairwise(graph.layers)) or not is_dense:
            raise ValueError("the network must be a chain, each layer connected to the next alone")
        super().__init__(graph, inputs, batch := checked_batch(graph, inputs, steps), steps)
        program, blocks = self.program, list(self.plan.blocks.values())
        spikes, excess, errors = (self._histories(blocks) for _ in range(3))

        def note_excess(block: Block) -> None:
            block.measure(block.layer.part.surrogate.excess, program.each_step(excess[block]))

        self.plan.before_step = note_excess
        self.plan.add_step()
        for block in blocks:
            program.add(
                STEP, rows.copy, program.each_step(spikes[block])[: block.size], block.spikes
            )
        self.start({})

        self._outputs, program.group, program.share = blocks[-1].size, 1, -(-batch // _SHARDS)
        self._targets, self._losses = (
            np.zeros((batch, 1), np.int64),
            np.zeros((batch, 1), np.float32),
        )
        own = [program.each_sample(program.hold(each)) for each in (self._targets, self._losses)]
        last = errors[blocks[-1]], spikes[blocks[-1]]
        program.add(END, backward.cross_entropy, *last, *own, self._outputs, logit_scale)
        self._shards: list[tuple[np.ndarray, int]] = []
        self._transposed: list[tuple[Port, np.ndarray]] = []
        for link in reversed(self.plan.links.values()):
            source, target, error = link.source, link.target, errors[link.target]
            _, gap, decay, subtracts = target.layer.part.surrogate
            through = spikes[target], excess[target], program.scratch(error.shape[1])
            program.add(END, backward.through_time, error, *through, gap, decay, subtracts)
            sums = np.zeros((_SHARDS, source.size + 1, error.shape[1]), np.float32)
            self._shards.insert(0, (sums, target.size))
            work = program.scratch(steps, dtype=np.uint32), program.scratch(steps)
            given = (
                error,
                spikes[source],
                program.hold(sums),
                *work,
                program.share,
                bool(source.model),
            )
            program.add(END, backward.weight_gradient, *given, cost=0.02 * steps * sums[0].size)
            if source.model:
                weights = link.connection.synapses.weights.numpy(force=True).T  # type: ignore[union-attr]
                self._transposed.append((port := program.port(weights.copy()), weights))
                program.add(END, backward.to_source, error, errors[source], port.array, spike_cost)

    def _histories(self, blocks: list[Block]) -> dict[Block, Array]:
        """Room for each step's row of each layer, in whole vectors."""
        program = self.program
        return {x: program.scratch(program.steps, -(-x.size // NARROW) * NARROW) for x in blocks}

    def differentiate(
        self, inputs: dict[str, Given], targets: np.ndarray, first_sample: int
    ) -> Gradients:
        batch = self.program.batch
        if targets.shape != (batch,) or not 0 <= targets.min() <= targets.max() < self._outputs:
            raise ValueError("targets must hold the index of one output for each sample")
        self._targets[:, 0] = targets
        for port, weights in self._transposed:
            port.bind(weights.copy())
        for sums, _ in self._shards:
            sums[:] = 0
        self.run(inputs, first_sample + np.arange(batch), 0)
        parameters = []
        for sums, size in self._shards:
            mean = sums.sum(axis=0)[:, :size] / np.float32(batch)
            parameters += [mean[:-1], mean[-1]]
        return Gradients(float(self._losses.mean()), parameters)

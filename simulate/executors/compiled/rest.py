"""A whole network as a program in which each sample starts from rest, and leaves no trace."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import rows
from simulate.executors.compiled.plan import Plan
from simulate.executors.compiled.program import BEGIN, Port, Program
from simulate.graph.actions import Verb, actions
from simulate.graph.parts import Graph, Variable
from simulate.jit import compiled
from simulate.jit.events import EVENT

_DIRECT = np.float32, np.uint8, np.bool_


class Events:
    """A sparse input of (steps, samples, neurons), as each step's span of a list of events."""

    def __init__(self, spikes: torch.Tensor) -> None:
        self.shape = tuple(spikes.shape)
        if spikes.sparse_dim() != 3 or spikes.dense_dim() or not spikes.is_cpu:
            raise ValueError("a sparse input must be on the CPU, and sparse along its three axes")
        self.spans = np.empty((*self.shape[:2], 2), np.int64)
        # Room that doubles, so that inputs with about as many spikes can share a program.
        self.entries = np.empty(max(2**16, 1 << spikes._nnz().bit_length()), EVENT)
        indices, values = spikes._indices(), spikes._values().detach().float()
        if not _gather(self.spans, self.entries, indices.numpy(), values.numpy(), self.shape[2]):
            if indices.min() < 0 or (indices.amax(dim=1) >= torch.tensor(self.shape)).any():
                raise ValueError(f"a sparse input has an index outside its shape {self.shape}")
            spikes = torch.sparse_coo_tensor(
                indices, values, self.shape, check_invariants=False
            ).coalesce()
            if not _gather(
                self.spans,
                self.entries,
                spikes.indices().numpy(),
                spikes.values().numpy(),
                self.shape[2],
            ):
                raise ValueError("a sparse input holds NaN or infinity")


@compiled
def _gather(
    spans: np.ndarray, entries: np.ndarray, indices: np.ndarray, values: np.ndarray, size: int
) -> bool:
    """False unless the indices are in range and in order, and the values finite."""
    k = 0
    for step in range(spans.shape[0]):
        for sample in range(spans.shape[1]):
            spans[step, sample, 0], least = k, 0
            while k < len(values) and indices[0, k] == step and indices[1, k] == sample:
                if indices[2, k] < least or indices[2, k] >= size or not np.isfinite(values[k]):
                    return False
                entries[k].neuron, entries[k].amount, least = (
                    indices[2, k],
                    values[k],
                    indices[2, k] + 1,
                )
                k += 1
            spans[step, sample, 1] = k
    return k == len(values)


Given = np.ndarray | Events


def laid_out(values: Any) -> Given:
    """An input in a form that a port takes."""
    if torch.is_tensor(values) and values.is_sparse:
        return Events(values)
    values = np.asarray(values)
    values = values if values.dtype in _DIRECT else values.astype(np.float32)
    is_usable = values.ndim and values.strides[-1] == values.itemsize and min(values.strides) >= 0
    return values if is_usable else values.copy()


def layout(given: Given) -> tuple[Any, ...]:
    """Inputs with equal layouts can share a program."""
    if isinstance(given, Events):
        return given.shape, len(given.entries)
    return given.dtype, given.shape, given.strides


class FromRest:
    """With `one_step` timing. Add to its `plan`, call `add_step` and `start`, and then `run`."""

    def __init__(self, graph: Graph, inputs: Mapping[str, Given], batch: int, steps: int) -> None:
        self.graph = graph
        self.program = program = Program(batch, steps, graph.watch.setting(torch.get_num_threads))
        order = [
            action for action in actions(graph, one_step=True) if action.verb is not Verb.LEARN
        ]
        self.plan = Plan(graph, order, program, one_step=True)
        self._ports: dict[str, list[Port]] = {}
        for name, given in inputs.items():
            feeds = self.plan.feeds[name]
            if isinstance(given, Events):
                spans, entries = self._ports[name] = [
                    program.port(given.spans),
                    program.port(given.entries),
                ]
                feeds.events = program.each_sample(spans.array, axis=1), entries.array
            else:
                self._ports[name] = [program.port(given)]
                feeds.given = program.each_sample(self._ports[name][0].array, axis=1)
        self._keys = np.zeros((2, batch, 1), np.int64)
        for block in self.plan.blocks.values():
            block.keys = [program.each_sample(program.hold(key)) for key in self._keys]

    def start(self, carried: Mapping[Variable, Array]) -> None:
        """Start each variable that the step reads, from `carried` or else as in a new network."""
        space = self.plan.space
        for variable in space.needed:
            if variable in carried:
                self.program.add(BEGIN, rows.copy, space.rows[variable], carried[variable])
            else:
                space.start(space.rows[variable], variable.rest, variable.shape)

    def run(self, inputs: Mapping[str, Given], samples: Any, clocks: Any) -> None:
        """`samples` and `clocks` key the noise."""
        for name, given in inputs.items():
            arrays = (given.spans, given.entries) if isinstance(given, Events) else (given,)
            for port, array in zip(self._ports[name], arrays, strict=True):
                port.bind(array)
        self._keys[0, :, 0], self._keys[1, :, 0] = samples, clocks
        for hook in self.plan.space.before:
            hook()
        self.program.run()
        for hook in self.plan.space.after:
            hook()

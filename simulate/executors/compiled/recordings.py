"""What a program keeps of each step for a monitor."""

from math import prod

import numpy as np
import torch

from simulate.executors.compiled.arrays import Array
from simulate.executors.compiled.kernels import rows, spikes
from simulate.executors.compiled.program import STEP, Program
from simulate.graph.parts import Probe

_LOG_ENTRIES = 2**18


class Recording:
    """Copies `source` at each step that the probe needs, to a tensor whose steps are as `like`."""

    def __init__(self, program: Program, probe: Probe, source: Array, like: torch.Tensor) -> None:
        self._keep, self._steps = probe.keep, program.steps
        count = min(program.steps, probe.window or program.steps)
        self._port = program.port(like.new_empty(count, *like.shape))
        copies = prod(like.shape) // len(source)
        by_sample = program.each_sample(
            self._port.array.reshape(count, copies, len(source)), axis=1
        )
        first = program.steps - count
        program.add(
            STEP,
            rows.copy,
            program.each_step(by_sample, first),
            source,
            first=first,
            once=copies < program.batch,
        )

    def bind(self) -> None:
        self._values: torch.Tensor | None = self._port.fresh()

    def hand_back(self) -> None:
        self._keep(self._values, self._steps)
        self._values = None


class Repetition:
    """For a tensor that no step changes."""

    def __init__(self, program: Program, probe: Probe) -> None:
        self._probe, self._steps = probe, program.steps

    def bind(self) -> None:
        pass

    def hand_back(self) -> None:
        subject, count = self._probe.subject, min(self._steps, self._probe.window or self._steps)
        assert isinstance(subject, torch.Tensor)
        self._probe.keep(torch.stack([subject.detach()] * count), self._steps)


class SpikeLog:
    """Lists spikes in a small log for each sample, which is drained whenever it fills."""

    def __init__(self, program: Program, probe: Probe, active: Array) -> None:
        self._keep, self._steps = probe.keep, program.steps
        room = max(len(active), _LOG_ENTRIES // program.batch)
        self._logs, self._used = (
            np.empty((program.batch, room), np.int64),
            np.zeros((program.batch, 8), np.int64),
        )
        own = (program.each_sample(program.hold(array)) for array in (self._logs, self._used))
        program.add(
            STEP,
            spikes.log_spikes,
            *own,
            active,
            program.callback(self._drain),
            program.batch,
            cost=50,
        )

    def _drain(self, sample: int) -> None:
        self._pieces.append(self._logs[sample, : self._used[sample, 0]].copy())
        self._used[sample, 0] = 0

    def bind(self) -> None:
        self._pieces: list[np.ndarray] = []

    def hand_back(self) -> None:
        for sample in range(len(self._logs)):
            self._drain(sample)
        places, self._pieces = np.concatenate(self._pieces), []
        self._keep(np.sort(places) if len(self._logs) > 1 else places, self._steps)

"""Lends the state of torch's generator to a program, and hands it back."""

from functools import cache

import numpy as np
import torch

from simulate.executors.compiled.kernels import draws, rows, spikes
from simulate.executors.compiled.program import STEP, Program
from simulate.jit.events import EVENT

_LAYOUT = np.dtype(
    [("seed", "u8"), ("left", "i4"), ("seeded", "i4"), ("next", "u8"), ("words", "u8", draws.WORDS)]
)
"""Of the start of `torch.get_rng_state()`. `left` is one more than the words that are unused."""


class Generator:
    def __init__(self, program: Program) -> None:
        program.coupled = True  # torch draws for the whole batch at once
        self._state = np.zeros(draws.WORDS + 1, np.uint32)
        self.array = program.hold(self._state)

    def borrow(self) -> None:
        self._torch = torch.get_rng_state()
        self._fields = self._torch.numpy()[: _LAYOUT.itemsize].view(_LAYOUT)[0]
        self._state[:-1] = self._fields["words"]
        self._state[-1] = self._position = draws.WORDS + 1 - self._fields["left"]

    def hand_back(self) -> None:
        if self._state[-1] != self._position or self._state[0] != self._fields["words"][0]:
            self._fields["words"], self._fields["next"] = self._state[:-1], self._state[-1]
            self._fields["left"] = draws.WORDS + 1 - self._state[-1]
            torch.set_rng_state(self._torch)


@cache
def draws_as_torch_does() -> bool:
    """torch does not promise how it draws, so each process tries it once."""
    steps, size = 12, 70
    program = Program(1, steps, threads=1)
    generator, results = Generator(program), np.empty((2, steps, size), np.float32)
    row, active = program.scratch(size), program.scratch(size + 1, dtype=EVENT)
    kept = [program.each_step(program.hold(result)) for result in results]
    program.add(STEP, draws.uniform, generator.array, row)
    program.add(STEP, rows.copy, kept[0], row)
    program.add(STEP, rows.fill, row, 1)
    program.add(STEP, spikes.list_events, active, row)
    program.add(STEP, draws.keep_one_spike, generator.array, row, active)
    program.add(STEP, rows.copy, kept[1], row)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        generator.borrow()
        program.run()
        for step, (uniform, winner) in enumerate(zip(*torch.from_numpy(results), strict=True)):
            half = torch.full_like(uniform, 0.5)
            same = (
                half.bernoulli().bool().equal(uniform < half)
                if step % 2
                else torch.rand_like(half).equal(uniform)
            )
            if not (same and torch.multinomial(torch.ones_like(half)[None], 1) == winner.argmax()):
                return False
    return True

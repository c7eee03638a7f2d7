"""Draws from a copy of torch's own generator, a Mersenne Twister, in the order that torch would.

Its state is the 624 words and then the position of the next one to use.
"""

import numpy as np
from numba import uint32, uint64

from simulate.executors.compiled.operations import Cursor, operation
from simulate.jit import inlined
from simulate.jit.events import listed
from simulate.jit.memory import row

WORDS, _SHIFT = 624, 397
_STATE = f"uint32[{WORDS + 1}]"


@inlined
def _mixed(word: int, following: int) -> int:
    joined = uint32(uint32(word & uint32(0x80000000)) | uint32(following & uint32(0x7FFFFFFF)))
    return uint32(
        uint32(joined >> uint32(1)) ^ (uint32(0x9908B0DF) if following & uint32(1) else uint32(0))
    )


@inlined
def _twist(state: np.ndarray) -> None:
    for i in range(WORDS - _SHIFT):
        state[i] = state[i + _SHIFT] ^ _mixed(state[i], state[i + 1])
    for i in range(_SHIFT - 1):
        late = i + WORDS - _SHIFT
        state[late] = state[i] ^ _mixed(state[late], state[late + 1])
    state[WORDS - 1] = state[_SHIFT - 1] ^ _mixed(state[WORDS - 1], state[0])


@inlined
def _tempered(y: int) -> int:
    y = uint32(y ^ (y >> uint32(11)))
    y = uint32(y ^ (uint32(y << uint32(7)) & uint32(0x9D2C5680)))
    y = uint32(y ^ (uint32(y << uint32(15)) & uint32(0xEFC60000)))
    return uint32(y ^ (y >> uint32(18)))


@inlined
def _skip(state: np.ndarray, count: int) -> None:
    position = np.int64(state[WORDS]) + count
    while position > WORDS:
        _twist(state)
        position -= WORDS
    state[WORDS] = position


@inlined
def _next(state: np.ndarray) -> int:
    _skip(state, 1)
    return uint64(_tempered(state[np.int64(state[WORDS]) - 1]))


@inlined
def _uniforms(state: np.ndarray, result: np.ndarray) -> None:
    done = 0
    while done < len(result):
        _skip(state, 1)
        words = state[np.int64(state[WORDS]) - 1 : WORDS][: len(result) - done]
        part = result[done:]
        for i in range(len(words)):
            part[i] = np.float32(np.int32(_tempered(words[i]) & uint32(0xFFFFFF))) * np.float32(
                2.0**-24
            )
        _skip(state, len(words) - 1)
        done += len(words)


@operation(state=_STATE, draws="float32[members*, n]")
def uniform(at: Cursor, state: np.ndarray, draws: np.ndarray) -> None:
    """`torch.rand`."""
    for member in range(at.members):
        _uniforms(state, row(draws, member))


@operation(
    state=_STATE,
    product="float32[m, n]",
    chances="float32[m, n]",
    used="float32[m]",
    draws="float32[n]",
)
def multiply_by_draws(
    at: Cursor,
    state: np.ndarray,
    product: np.ndarray,
    chances: np.ndarray,
    used: np.ndarray,
    draws: np.ndarray,
    first: int,
) -> None:
    """`dense.multiply_rows` by `torch.bernoulli(chances)`."""
    for i in range(len(product)):
        if used[i]:
            _uniforms(state, draws)
            for j in range(len(draws)):
                drawn = np.float32(draws[j] < chances[i, j])
                product[i, j] = drawn if first else product[i, j] * drawn
        else:
            _skip(state, len(draws))


@operation(state=_STATE, spikes="float32[members*, n]", lists="event[members*, n + 1]")
def keep_one_spike(at: Cursor, state: np.ndarray, spikes: np.ndarray, lists: np.ndarray) -> None:
    """`torch.multinomial`, in which every neuron draws a waiting time and the shortest wins."""
    for member in range(at.members):
        neurons = listed(row(lists, member))[0]
        best, winner, passed = np.float32(-1), np.int64(0), 0
        for neuron in neurons:
            _skip(state, 2 * (neuron - passed))
            bits = ((_next(state) << uint64(32)) | _next(state)) & uint64(2**53 - 1)
            speed = np.float32(1) / np.float32(-np.log1p(-np.float64(bits) * 2.0**-53))
            best, winner = (speed, np.int64(neuron)) if speed > best else (best, winner)
            spikes[member, neuron], passed = 0, neuron + 1
        if len(neurons):
            _skip(state, 2 * (spikes.shape[1] - passed))
            spikes[member, winner] = 1

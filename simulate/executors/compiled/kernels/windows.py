"""Operations for connections that slide a window: convolution, local connections and pooling."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simulate.executors.compiled.operations import Cursor, Split, operation, share
from simulate.jit import inlined
from simulate.jit.events import active_bits, listed
from simulate.jit.lanes import (
    NARROW,
    WIDE,
    add_pieces,
    add_transposed,
    multiply_add,
    take,
    width,
    zeros,
)

TILES = 4, 8, 9
"""How many vectors of `NARROW` sums `convolve` can keep in registers."""
_SMALL, _MIDDLE = NARROW * TILES[0], NARROW * TILES[1]


@operation(Split.WORK, lists="event[places, channels + 1]", spikes="float32[channels, places]")
def list_by_place(at: Cursor, lists: np.ndarray, spikes: np.ndarray) -> None:
    """For each place of the plane, the channels that are active there."""
    low, high = share(at, len(lists))
    for first in range(low, high, WIDE):
        for place in range(first, min(high, first + WIDE)):
            lists[place, 0].neuron = 0
        for channel in range(len(spikes)):
            bits = active_bits(spikes[channel], first, high)
            while bits:
                spot = np.uint64(first + trailing_zeros(bits))
                lists[spot, 0].neuron = count = lists[spot, 0].neuron + np.uint32(1)
                lists[spot, count].neuron, lists[spot, count].amount = (
                    channel,
                    spikes[channel, spot],
                )
                bits &= bits - 1


@operation(
    Split.WORK,
    current="float32[filters, area]",
    lists="event[places, channels + 1]",
    phases="uint32[places]",
    starts="uint32[places, passes, vectors]",
    weights="float32[bands, kinds, passes, channels, tile]",
    sums="float32[parts, room, depth]",
)
def convolve(
    at: Cursor,
    current: np.ndarray,
    lists: np.ndarray,
    phases: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Spread each place's spikes over the outputs that see it, a band of `depth` filters at a time.

    A pass sums the active channels' weights for several pairs of a kernel's place and `NARROW`
    filters, and adds them to `sums` at its `starts`. A place's phase, which follows from the
    stride, says which places of the kernel can meet it.
    """
    by_place, depth = sums[at.part], sums.shape[2]
    flat = by_place.reshape(-1)
    for band in range(len(weights) * at.part // at.parts, len(weights) * (at.part + 1) // at.parts):
        work = lists, phases, starts, weights[band], flat
        if weights.shape[4] == _SMALL:
            _spread_places(zeros(_SMALL), False, work)
        elif weights.shape[4] == _MIDDLE:
            _spread_places(zeros(_MIDDLE), False, work)
        else:
            _spread_places(zeros(_MIDDLE), True, work)
        add_transposed(current[band * depth : (band + 1) * depth], by_place)
        flat[:] = 0


@inlined
def _spread_places(empty: Any, one_more: bool, work: Any) -> None:
    """LLVM keeps lanes in registers only by powers of two, so a ninth vector is `one_more`."""
    lists, phases, starts, weights, sums = work
    for place in range(len(lists)):
        count = np.uint64(lists[place, 0].neuron)
        for each in range(starts.shape[1] if count else 0):
            tile, extra, kernel = empty, zeros(NARROW), weights[phases[place], each]
            for k in range(np.uint64(1), count + np.uint64(1)):
                own, amount = kernel[lists[place, k].neuron], lists[place, k].amount
                tile = multiply_add(amount, take(tile, own, 0, None), tile)
                if one_more:
                    extra = multiply_add(amount, take(extra, own, width(tile), None), extra)
            add_pieces(tile, sums, starts[place, each])
            if one_more:
                add_pieces(extra, sums, starts[place, each, width(tile) // NARROW :])


@operation(
    Split.WORK,
    current="float32[filters, area]",
    active="event[m + 1]",
    starts="int64[places + 1]",
    taps="uint32[all, 2]",
    weights="float32[channels, reached, size]",
)
def scatter(
    at: Cursor,
    current: np.ndarray,
    active: np.ndarray,
    starts: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    groups: int,
) -> None:
    """Add each spike's weights one by one, for depthwise and local connections.

    For each source place, `taps` lists a weight of a filter, and the output place that it feeds.
    A channel reaches the filters of its own group.
    """
    sources, amounts = listed(active)
    places, reached = len(starts) - 1, weights.shape[1]
    channel = 0
    for k in range(len(sources)):
        while sources[k] >= (channel + 1) * places:
            channel += 1
        place, first = sources[k] - channel * places, channel * groups // len(weights) * reached
        own = taps[starts[place] : starts[place + 1]]
        for each in range(reached * at.part // at.parts, reached * (at.part + 1) // at.parts):
            result, kernel = current[first + each], weights[channel, each]
            for tap in range(len(own)):
                result[own[tap, 1]] += amounts[k] * kernel[own[tap, 0]]


@operation(
    Split.WORK,
    current="float32[channels, area]",
    spikes="float32[channels, places]",
    rates="float32[channels, places]",
    previous="float32[parts, places]",
    windows="uint32[area, size]",
)
def max_pool(
    at: Cursor,
    current: np.ndarray,
    spikes: np.ndarray,
    rates: np.ndarray,
    previous: np.ndarray,
    windows: np.ndarray,
    decay: float,
    by_count: int,
) -> None:
    """Pass on the spike of each window's busiest neuron or, `by_count`, the rise of its rate."""
    before, kept = previous[at.part], np.float32(1) - decay
    for channel in range(len(rates) * at.part // at.parts, len(rates) * (at.part + 1) // at.parts):
        s, now, result = spikes[channel], rates[channel], current[channel]
        spiked = False
        for i in range(len(now)):
            before[i] = now[i] * kept if by_count else now[i] - decay * now[i]
            now[i] = before[i] + s[i]
            spiked |= s[i] != 0
        for target in range(len(result) if spiked else 0):
            best = windows[target, 0]
            highest, highest_before = now[best], before[best]
            for k in range(1, windows.shape[1]):
                place = windows[target, k]
                best = place if now[place] > highest else best
                highest, highest_before = (
                    max(highest, now[place]),
                    max(highest_before, before[place]),
                )
            result[target] += highest - highest_before if by_count else s[best]

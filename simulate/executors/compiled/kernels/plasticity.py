"""Operations that find each synapse's `pre` and `post`, and have the rule's own loop apply them.

They hand synapses over in a thread's `work`: the request and the three buffers of
`loops.update_loop`.
"""

from typing import Any

import numpy as np

from simulate.executors.compiled.operations import GO, Cursor, Split, operation, perform, share
from simulate.jit import inlined
from simulate.jit.events import listed
from simulate.jit.lanes import add_transposed
from simulate.jit.memory import row
from simulate.jit.rows import add_rows, add_scaled, fetch_ahead, pick

_WORK = {
    "update": "operation",
    "requests": "request[parts]",
    "synapses": "uint32[parts, room]",
    "pres": "float32[parts, room]",
    "posts": "float32[parts, room]",
}
_ENDS = {
    "source_spikes": "float32[members*, m]",
    "source_traces": "float32[members*, m]",
    "target_spikes": "float32[members*, n]",
    "target_traces": "float32[members*, n]",
}
_COLUMN_COST = 10  # of a synapse in a column, against one in a row


@inlined
def _begin(request: Any, turn: int, turns: int) -> None:
    """If samples take turns, the limits apply after the last."""
    request.sample, request.limited, request.pre, request.post = turn, turn == turns - 1, 1, 1


@inlined
def _apply(at: Cursor, update: int, request: Any, start: int, count: int) -> int:
    request.start, request.count = start, count
    return perform(at, update)


@operation(Split.VALUES, recent="float32[n]", totals="float32[n]")
def mark_recent(at: Cursor, recent: np.ndarray, totals: np.ndarray, steps: float) -> None:
    """Keep `recent` above zero for so many `steps` from each spike."""
    for i in range(len(recent)):
        recent[i] = steps if totals[i] else max(recent[i] - np.float32(1), np.float32(0))


@operation(
    Split.WORK,
    **_WORK,
    **_ENDS,
    by_source="event[m, batch + 1]",
    by_target="event[n, batch + 1]",
    rows="float32[m]",
    traced="float32[m]",
    columns="event[n + 1]",
    moving="bool[m]",
)
def learn_dense(
    at: Cursor,
    update: int,
    requests: np.ndarray,
    synapses: np.ndarray,
    pres: np.ndarray,
    posts: np.ndarray,
    source_spikes: np.ndarray,
    source_traces: np.ndarray,
    target_spikes: np.ndarray,
    target_traces: np.ndarray,
    by_source: np.ndarray,
    by_target: np.ndarray,
    rows: np.ndarray,
    traced: np.ndarray,
    columns: np.ndarray,
    moving: np.ndarray,
    drifts: int,
    one_by_one: int,
) -> int:
    """Update the marked `rows`, and the marked `columns` of the rows that have a trace.

    A row is `moving` at a run's first step, since a norm or the user may have left it out of
    bounds. If the rule `drifts` without spikes, it stays so until a step changes nothing in it.
    With `one_by_one` each sample has a turn. If not, a batch needs the lists of `list_members`.
    A buffer must hold a row, and two columns.
    """
    size, marked, request = target_spikes.shape[1], listed(columns)[0], requests[at.part]
    by_rows = drifts or len(marked) * _COLUMN_COST > size
    pre, post, numbers = pres[at.part], posts[at.part], synapses[at.part]
    low, high = len(rows) * at.part // at.parts, len(rows) * (at.part + 1) // at.parts
    turns, status = at.members if one_by_one else 1, GO
    spikes = 0
    for j in marked:
        spikes += by_target[j, 0].neuron
    is_busy = spikes * _COLUMN_COST > size * at.members
    for turn in range(turns):
        _begin(request, turn, turns)
        members = (turn, turn + 1) if one_by_one else (0, at.members)
        alone = members[1] - members[0] == 1
        _set(pre, row(target_traces, turn), alone)
        _set(post, row(target_spikes, turn), alone)
        others = 0
        for i in range(low, high):
            crossed = traced[i] != 0 and len(marked) > 0
            if not (at.step == 0 or moving[i] or rows[i] or (crossed and by_rows)):
                numbers[others] = i
                others += crossed
                continue
            if alone:  # then a row is two numbers times the target's own rows
                request.pre, request.post = source_spikes[turn, i], source_traces[turn, i]
                status &= _apply(at, update, request, i * size, size)
            else:
                pre[:size] = 0
                add_rows(pre[:size], target_traces, *listed(by_source[i]))
                if is_busy:
                    post[:size] = 0
                    _add_products(post[:size], source_traces, i, target_spikes, members)
                for j in marked[: 0 if is_busy else len(marked)]:
                    post[j] = _paired(by_target[j], source_traces, i)
                status &= _apply(at, update, request, i * size, size)
            if drifts:  # with turns, the state of any one sample may still be changing
                moving[i] = request.changed or crossed or rows[i] != 0 or turns > 1
        if others:
            status &= _learn_columns(
                at,
                (update, request, numbers, pre, post),
                others,
                marked,
                source_traces,
                target_spikes,
                members,
            )
    return status


@inlined
def _learn_columns(
    at: Cursor,
    work: Any,
    count: int,
    columns: np.ndarray,
    traces: np.ndarray,
    spikes: np.ndarray,
    members: Any,
) -> int:
    """Update those columns of the `count` rows that are listed in `numbers`."""
    update, request, numbers, pre, post = work
    size, status, last = spikes.shape[1], GO, 0
    request.pre, request.post = 0, 1
    sources = numbers[len(numbers) - count :]
    for k in range(count - 1, -1, -1):
        sources[k] = numbers[k]
    for k in range(count):
        numbers[k], pre[k] = sources[k] * size, 0
    for j in columns:
        for k in range(count):
            numbers[k], post[k] = numbers[k] + np.uint32(j - last), 0
        for member in range(members[0], members[1]):
            spike, trace = spikes[member, j], row(traces, member)
            for k in range(count if spike else 0):
                post[k] += spike * trace[sources[k]]
        status &= _apply(at, update, request, -1, count)
        last = j
    return status


@inlined
def _set(buffer: np.ndarray, values: np.ndarray, copies: bool) -> None:
    """Start a buffer from `values`, or from zeros."""
    for i in range(len(values)):
        buffer[i] = values[i] if copies else np.float32(0)


@inlined
def _add_products(
    total: np.ndarray, amounts: np.ndarray, neuron: int, values: np.ndarray, members: Any
) -> None:
    """Add each member's row of `values`, times its amount for the neuron."""
    for member in range(members[0], members[1]):
        amount, own = amounts[member, neuron], row(values, member)
        for i in range(len(total) if amount else 0):
            total[i] += amount * own[i]


@inlined
def _paired(members: np.ndarray, traces: np.ndarray, source: int) -> np.float32:
    """The sum of a target's spikes, listed by member, times that member's trace of a source."""
    total = np.float32(0)
    for k in range(1, members[0].neuron + 1):
        total += traces[members[k].neuron, source] * members[k].amount
    return total


@operation(lists="event[n, batch + 1]", totals="float32[n]", events="event[members*, n + 1]")
def list_members(at: Cursor, lists: np.ndarray, totals: np.ndarray, events: np.ndarray) -> None:
    """For each neuron, list and count the members in which it spikes."""
    for neuron in range(len(lists)):
        if totals[neuron]:
            lists[neuron, 0].neuron, totals[neuron] = 0, 0
    for member in range(at.members):
        neurons, amounts = listed(row(events, member))
        for k in range(len(neurons)):
            own = lists[neurons[k]]
            own[0].neuron = count = own[0].neuron + np.uint32(1)
            own[count].neuron, own[count].amount, totals[neurons[k]] = member, amounts[k], count


@operation(
    Split.WORK,
    **_WORK,
    **_ENDS,
    windows="int32[places, size]",
    cuts="float32[members*, room_for_cuts]",
    rows="float32[n]",
    sources="float32[m]",
)
def learn_local(
    at: Cursor,
    update: int,
    requests: np.ndarray,
    synapses: np.ndarray,
    pres: np.ndarray,
    posts: np.ndarray,
    source_spikes: np.ndarray,
    source_traces: np.ndarray,
    target_spikes: np.ndarray,
    target_traces: np.ndarray,
    windows: np.ndarray,
    cuts: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    drifts: int,
    one_by_one: int,
) -> int:
    """Each target has a row of weights for its place's window. Update it if the target is marked
    in `rows`, or one of the window's `sources` is.

    Each thread takes two windows' room of each member's `cuts`. A buffer must hold a window.
    """
    (places, size), request = windows.shape, requests[at.part]
    pre, post = pres[at.part][:size], posts[at.part][:size]
    spikes, traces = cuts[:, 2 * at.part * size :], cuts[:, (2 * at.part + 1) * size :]
    turns, status = at.members if one_by_one else 1, GO
    for place in range(places * at.part // at.parts, places * (at.part + 1) // at.parts):
        window, whole = windows[place], drifts != 0 or at.step == 0
        for i in range(size):
            whole |= sources[np.uint32(window[i])] != 0
        for member in range(at.members):
            pick(row(spikes, member), row(source_spikes, member), window)
            pick(row(traces, member), row(source_traces, member), window)
        for turn in range(turns):
            _begin(request, turn, turns)
            alone = one_by_one or at.members == 1
            _set(pre, row(spikes, turn)[:size], alone)
            _set(post, row(traces, turn)[:size], alone)
            for j in range(place, len(rows), places):
                if alone and (whole or rows[j]):
                    request.pre, request.post = target_traces[turn, j], target_spikes[turn, j]
                    status &= _apply(at, update, request, j * size, size)
                elif whole or rows[j]:
                    _add_products(pre, target_traces, j, spikes, (0, at.members))
                    _add_products(post, target_spikes, j, traces, (0, at.members))
                    status &= _apply(at, update, request, j * size, size)
                    pre[:], post[:] = 0, 0
    return status


@operation(
    Split.WORK,
    **_WORK,
    **_ENDS,
    source_starts="int64[m, 2]",
    targets="uint32[size]",
    target_starts="int64[n + 1]",
    by_target="uint32[size, 2]",
    rows="event[m + 1]",
    spiking="float32[m]",
    columns="event[n + 1]",
    weights="float32[1, size]",
)
def learn_listed(
    at: Cursor,
    update: int,
    requests: np.ndarray,
    synapses: np.ndarray,
    pres: np.ndarray,
    posts: np.ndarray,
    source_spikes: np.ndarray,
    source_traces: np.ndarray,
    target_spikes: np.ndarray,
    target_traces: np.ndarray,
    source_starts: np.ndarray,
    targets: np.ndarray,
    target_starts: np.ndarray,
    by_target: np.ndarray,
    rows: np.ndarray,
    spiking: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Update the synapses of the sources and targets that spike in any sample.

    `rows` and `columns` list those, and `spiking` marks the sources. A buffer must hold all the
    synapses of one neuron.
    """
    pre, post, numbers, request = (
        pres[at.part],
        posts[at.part],
        synapses[at.part],
        requests[at.part],
    )
    _begin(request, 0, 1)
    status = GO
    for i in listed(rows)[0][at.part :: at.parts]:
        reached = targets[source_starts[i, 0] : source_starts[i, 1]]
        pre[: len(reached)], post[: len(reached)] = 0, 0
        for member in range(at.members):
            spike, trace = source_spikes[member, i], source_traces[member, i]
            spikes, traces = row(target_spikes, member), row(target_traces, member)
            for k in range(len(reached)):
                pre[k] += spike * traces[reached[k]]
                post[k] += trace * spikes[reached[k]]
        status &= _apply(at, update, request, source_starts[i, 0], len(reached))
    request.pre = 0
    for j in listed(columns)[0][at.part :: at.parts]:
        pairs, count = by_target[target_starts[j] : target_starts[j + 1]], np.uint64(0)
        for k in range(len(pairs)):
            fetch_ahead(weights, 0, pairs[k, 0], 1)
            total = np.float32(0)
            for member in range(at.members):
                total += target_spikes[member, j] * source_traces[member, pairs[k, 1]]
            numbers[count], post[count] = pairs[k, 0], total
            count += np.uint64(spiking[pairs[k, 1]] == 0)
        status &= _apply(at, update, request, -1, np.int64(count))
    return status


@operation(Split.WORK, **_WORK, pre="float32[samples, size]", post="float32[samples, size]")
def learn_all(
    at: Cursor,
    update: int,
    requests: np.ndarray,
    synapses: np.ndarray,
    pres: np.ndarray,
    posts: np.ndarray,
    pre: np.ndarray,
    post: np.ndarray,
) -> int:
    """Update every synapse, for each row of `pre` and `post` in turn, and make those zero again."""
    low, high = share(at, pre.shape[1])
    status, room = GO, pres.shape[1]
    for start in range(low, high, room):
        end = min(high, start + room)
        for turn in range(len(pre)):
            _begin(requests[at.part], turn, len(pre))
            _move(pres[at.part], pre[turn][start:end])
            _move(posts[at.part], post[turn][start:end])
            status &= _apply(at, update, requests[at.part], start, end - start)
    return status


@inlined
def _move(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[i], source[i] = source[i], 0


@operation(Split.WORK, **_WORK)
def learn_unpaired(
    at: Cursor,
    update: int,
    requests: np.ndarray,
    synapses: np.ndarray,
    pres: np.ndarray,
    posts: np.ndarray,
    size: int,
) -> int:
    """Update all `size` synapses as if no neuron had spiked."""
    low, high = share(at, size)
    pres[at.part], posts[at.part] = 0, 0
    _begin(requests[at.part], 0, 1)
    status, room = GO, pres.shape[1]
    for start in range(low, high, room):
        status &= _apply(at, update, requests[at.part], start, min(room, high - start))
    return status


@operation(
    sums="float32[samples, size]",
    events="event[members*, m + 1]",
    traces="float32[members*, n]",
    starts="int64[m + 1]",
    pairs="uint32[size, 2]",
)
def pair_listed(
    at: Cursor,
    sums: np.ndarray,
    events: np.ndarray,
    traces: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Add each spike at one end times the trace at the other, to one row or the member's own."""
    for member in range(at.members):
        neurons, amounts = listed(row(events, member))
        total, trace = sums[member if len(sums) > 1 else 0], row(traces, member)
        for k in range(len(neurons)):
            for entry in range(np.uint64(starts[neurons[k]]), np.uint64(starts[neurons[k] + 1])):
                total[pairs[entry, 0]] += amounts[k] * trace[pairs[entry, 1]]


@operation(
    pre="float32[filters, size]",
    events="event[members*, m + 1]",
    traces="float32[members*, n]",
    starts="int64[m + 1]",
    taps="uint32[all, 2]",
    by_place="float32[places, filters]",
    by_tap="float32[size, filters]",
)
def pair_shared_pre(
    at: Cursor,
    pre: np.ndarray,
    events: np.ndarray,
    traces: np.ndarray,
    starts: np.ndarray,
    taps: np.ndarray,
    by_place: np.ndarray,
    by_tap: np.ndarray,
) -> None:
    """A convolution's `pre`. For each source, `taps` lists a weight of a filter and its place.

    The last two are room for the traces and the sums, turned so that filters are adjacent.
    """
    by_tap[:] = 0
    for member in range(at.members):
        sources, amounts = listed(row(events, member))
        if len(sources):
            by_place[:] = 0
            add_transposed(by_place, row(traces, member).reshape(len(pre), len(by_place)))
        for k in range(len(sources)):
            for tap in range(np.uint64(starts[sources[k]]), np.uint64(starts[sources[k] + 1])):
                add_scaled(by_tap[taps[tap, 0]], by_place[taps[tap, 1]], amounts[k])
    add_transposed(pre, by_tap)


@operation(
    post="float32[filters, size]",
    events="event[members*, n + 1]",
    traces="float32[members*, m]",
    windows="int32[places, size]",
    cut="float32[places, size]",
    is_cut="bool[places]",
)
def pair_shared_post(
    at: Cursor,
    post: np.ndarray,
    events: np.ndarray,
    traces: np.ndarray,
    windows: np.ndarray,
    cut: np.ndarray,
    is_cut: np.ndarray,
) -> None:
    """A convolution's `post`. A window of traces is `cut` out when a spike first needs it."""
    for member in range(at.members):
        targets, amounts = listed(row(events, member))
        trace, each = row(traces, member), 0
        is_cut[:] = False
        for k in range(len(targets)):
            while targets[k] >= (each + 1) * len(windows):
                each += 1
            place = targets[k] - each * len(windows)
            if not is_cut[place]:
                is_cut[place] = True
                pick(cut[place], trace, windows[place])
            add_scaled(post[each], cut[place], amounts[k])

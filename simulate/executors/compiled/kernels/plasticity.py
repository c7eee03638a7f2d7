"""Operations that find each synapse's `pre` and `post`, and have the rule's own loop apply them.

They hand synapses over in a thread's `work`: the request and the three buffers of
`loops.update_loop`.
"""

from typing import Any

import numpy as np

from simulate.executors.compiled.loops import COUNT, LIMITED, SAMPLE, START
from simulate.executors.compiled.operations import GO, Cursor, operation, perform, share
from simulate.jit import inlined
from simulate.jit.events import listed
from simulate.jit.lanes import add_transposed
from simulate.jit.memory import row
from simulate.jit.rows import add_scaled

_WORK = {
    "update": "operation",
    "requests": "int64[parts, 8]",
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
_LISTS = {
    "source_starts": "int64[m + 1]",
    "by_source": "uint32[size, 2]",
    "target_starts": "int64[n + 1]",
    "by_target": "uint32[size, 2]",
}
_EVENTS = {"source_events": "event[members*, m + 1]", "target_events": "event[members*, n + 1]"}
_COLUMN_COST = 10  # of a synapse in a column, against one in a row


@inlined
def _apply(at: Cursor, update: int, requests: np.ndarray, start: int, count: int) -> int:
    requests[at.part, START], requests[at.part, COUNT] = start, count
    return perform(at, update)


@operation("n", recent="float32[n]", totals="float32[n]")
def mark_recent(at: Cursor, recent: np.ndarray, totals: np.ndarray, steps: float) -> None:
    """Keep `recent` above zero for so many `steps` from each spike."""
    for i in range(len(recent)):
        recent[i] = steps if totals[i] else max(recent[i] - np.float32(1), np.float32(0))


@operation(
    True,
    **_WORK,
    **_ENDS,
    target_events=_EVENTS["target_events"],
    rows="float32[m]",
    columns="event[n + 1]",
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
    target_events: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    always_whole: int,
    one_by_one: int,
) -> int:
    """Update the marked `rows` and `columns`. A buffer must hold a whole row or column.

    At a run's first step it updates all, since a norm or the user may have left any weight out of
    bounds. With `one_by_one` each sample has a turn, and the limits apply after the last.
    """
    size, marked = target_spikes.shape[1], listed(columns)[0]
    whole = always_whole or at.step == 0 or len(marked) * _COLUMN_COST > size
    pre, post, numbers = pres[at.part], posts[at.part], synapses[at.part]
    low, high = len(rows) * at.part // at.parts, len(rows) * (at.part + 1) // at.parts
    turns, status = at.members if one_by_one else 1, GO
    for turn in range(turns):
        members = (turn, turn + 1) if one_by_one else (0, at.members)
        requests[at.part, SAMPLE], requests[at.part, LIMITED] = turn, turn == turns - 1
        pre[:size], post[:size] = 0, 0
        for i in range(low, high):
            if whole or rows[i]:
                has_pre = _add_products(pre[:size], source_spikes, i, target_traces, members)
                _set_post(
                    post[:size], source_traces, i, target_spikes, target_events, members, True
                )
                status &= _apply(at, update, requests, i * size, size)
                _set_post(
                    post[:size], source_traces, i, target_spikes, target_events, members, False
                )
                if has_pre:
                    pre[:size] = 0
        pre[: high - low] = 0
        for j in marked[: 0 if whole else len(marked)]:
            post[: high - low] = 0
            _add_products(post[: high - low], target_spikes, j, source_traces[:, low:], members)
            count = np.uint64(0)
            for i in range(np.uint64(low), np.uint64(high)):
                numbers[count], post[count] = i * np.uint64(size) + j, post[i - np.uint64(low)]
                count += np.uint64(rows[i] == 0)
            status &= _apply(at, update, requests, -1, np.int64(count))
    return status


@inlined
def _add_products(
    total: np.ndarray, amounts: np.ndarray, neuron: int, values: np.ndarray, members: Any
) -> bool:
    """Add each member's row of `values`, times its amount for the neuron. False if all are 0."""
    added = False
    for member in range(members[0], members[1]):
        amount = amounts[member, neuron]
        if amount:
            added, own = True, row(values, member)
            for i in range(len(total)):
                total[i] += amount * own[i]
    return added


@inlined
def _set_post(
    post: np.ndarray,
    traces: np.ndarray,
    source: int,
    spikes: np.ndarray,
    events: np.ndarray,
    members: Any,
    sets: bool,
) -> None:
    """Add a row's `post` to zeros or, unless it `sets`, make them zeros again."""
    for member in range(members[0], members[1]):
        trace = traces[member, source]
        if trace:
            targets, amounts = listed(row(events, member))
            if len(targets) * _COLUMN_COST <= len(post):
                for k in range(len(targets)):
                    post[targets[k]] = (
                        post[targets[k]] + trace * amounts[k] if sets else np.float32(0)
                    )
            elif sets:
                _add_products(post, traces, source, spikes, (member, member + 1))
            else:
                post[:] = 0


@operation(
    True,
    **_WORK,
    **_ENDS,
    **_LISTS,
    sources="event[m + 1]",
    source_totals="float32[m]",
    targets="event[n + 1]",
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
    by_source: np.ndarray,
    target_starts: np.ndarray,
    by_target: np.ndarray,
    sources: np.ndarray,
    source_totals: np.ndarray,
    targets: np.ndarray,
) -> int:
    """Update the synapses of the `sources` and `targets` that spike in any sample.

    A buffer must hold all the synapses of one neuron.
    """
    pre, post, numbers = pres[at.part], posts[at.part], synapses[at.part]
    requests[at.part, SAMPLE], requests[at.part, LIMITED] = 0, True
    status = GO
    for i in listed(sources)[0][at.part :: at.parts]:
        pairs = by_source[source_starts[i] : source_starts[i + 1]]
        for k in range(len(pairs)):
            numbers[k], pre[k], post[k] = pairs[k, 0], 0, 0
        for member in range(at.members):
            spike, trace = source_spikes[member, i], source_traces[member, i]
            spikes, traces = row(target_spikes, member), row(target_traces, member)
            for k in range(len(pairs)):
                pre[k] += spike * traces[pairs[k, 1]]
                post[k] += trace * spikes[pairs[k, 1]]
        status &= _apply(at, update, requests, -1, len(pairs))
    for j in listed(targets)[0][at.part :: at.parts]:
        pairs, count = by_target[target_starts[j] : target_starts[j + 1]], np.uint64(0)
        pre[: len(pairs)], post[: len(pairs)] = 0, 0
        for member in range(at.members):
            spike, traces = target_spikes[member, j], row(source_traces, member)
            for k in range(len(pairs) if spike else 0):
                post[k] += spike * traces[pairs[k, 1]]
        for k in range(len(pairs)):
            numbers[count], post[count] = pairs[k, 0], post[k]
            count += np.uint64(source_totals[pairs[k, 1]] == 0)
        status &= _apply(at, update, requests, -1, np.int64(count))
    return status


@operation(True, **_WORK, pre="float32[samples, size]", post="float32[samples, size]")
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
            requests[at.part, SAMPLE], requests[at.part, LIMITED] = turn, turn == len(pre) - 1
            _move(pres[at.part], pre[turn][start:end])
            _move(posts[at.part], post[turn][start:end])
            status &= _apply(at, update, requests, start, end - start)
    return status


@inlined
def _move(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[i], source[i] = source[i], 0


@operation(True, **_WORK)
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
    requests[at.part, SAMPLE], requests[at.part, LIMITED] = 0, True
    status, room = GO, pres.shape[1]
    for start in range(low, high, room):
        status &= _apply(at, update, requests, start, min(room, high - start))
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
            window, seen = cut[place], windows[place]
            if not is_cut[place]:
                is_cut[place] = True
                for i in range(len(window)):
                    window[i] = trace[np.uint32(seen[i])] if seen[i] >= 0 else np.float32(0)
            add_scaled(post[each], window, amounts[k])

"""Neurodata Without Borders files, read as the HDF5 that the NWB 2 schema lays down."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..options import Options
from . import vocabulary
from .arrays import dataset
from .clock import is_even, read_clock
from .track import Event, Input, Source, Track, listing, parsing

_KIND = "an NWB file"


def tracks(path: Path, options: Options) -> list[Track]:
    with parsing(path, _KIND):
        file = h5py.File(path, "r")
    with file:
        with parsing(path, _KIND):
            tops = (file[top] for top in ("acquisition", "processing", "stimulus") if top in file)
            series = [each for top in tops for each in _series_under(top)]
        electrical = [each for each in series if "electrodes" in each]
        acquired = [each for each in electrical if each.parent.name == "/acquisition"]
        wanted = options.variables or ([options.stream] if options.stream else [])
        chosen = [each for each in series if {_name(each), each.name.strip("/")} & set(wanted)]
        if not wanted:
            chosen = acquired or electrical or series
        if len(chosen) != max(len(wanted), 1):
            raise ValueError(
                f"{path} does not hold exactly one such series; name one as the variable:"
                f" {listing(sorted(map(_name, series)))}"
            )
        return [_track(path, file, each, series, options.rate) for each in chosen]


def _series_under(group: h5py.Group) -> Iterator[h5py.Group]:
    if "data" in group and ("starting_time" in group or "timestamps" in group):
        is_spikes = _text(group.attrs.get("neurodata_type", "")) == "SpikeEventSeries"
        data = group["data"]
        if not is_spikes and data.ndim in (1, 2) and data.size and data.dtype.kind in "biuf":
            yield group
        return
    for name in group:
        own = isinstance(group.get(name, getlink=True), h5py.HardLink)
        if own and isinstance(member := group[name], h5py.Group):
            yield from _series_under(member)


def _track(
    path: Path, file: h5py.File, signal: h5py.Group, series: list[h5py.Group], given: float | None
) -> Track:
    if "timestamps" in signal:
        rate, basis, start, _ = read_clock(signal["timestamps"][:], "s", given, path)
    else:
        (rate, start), basis = _clock(signal), "header"
    track = _values(signal)
    track.rate, track.rate_from, track.stream = rate, basis, _name(signal)
    for other in (each for each in series if each != signal):
        if (values := _values(other)).channels == 1 and values.samples > 1:
            track.inputs[_name(other)] = _input(other, values, start)
        else:
            track.left_out.append(_name(other))
    if "general/subject/subject_id" in file:
        track.subject = _text(file["general/subject/subject_id"][()])
    if trials := file.get("intervals/trials"):
        spans = zip(_spans(trials, start), _labels(trials, path), strict=True)
        track.events = [Event(*span, label) for span, label in spans]
    if invalid := file.get("intervals/invalid_times"):
        track.invalid = _spans(invalid, start)
    return track


def _values(series: h5py.Group) -> Track:
    """The schema's value is `data * conversion * channel_conversion + offset`."""
    data = series["data"]
    stored = dataset(Path(data.file.filename), data)
    gain = float(data.attrs.get("conversion", 1.0))
    gains = gain * series.get("channel_conversion", np.ones(1))[()].astype(float)
    return Track(
        lambda start, stop: stored[start:stop].reshape(stop - start, -1),
        len(data),
        (*data.shape, 1)[1],
        gain=gains,
        zero=-float(data.attrs.get("offset", 0.0)) / gains,
        units=_text(data.attrs.get("unit", "")),
    )


def _input(series: h5py.Group, values: Track, origin: float) -> Input:
    source: Source = values.channel(0).source
    if "timestamps" not in series:
        rate, start = _clock(series)
        return Input(source, values.samples, rate, lambda at: start - origin + at / rate)
    stamps = series["timestamps"]
    stored = dataset(Path(stamps.file.filename), stamps)
    some = np.unique(np.linspace(0, len(stamps) - 1, 50).astype(int))
    rate = (len(stamps) - 1) / max(stamps[-1] - stamps[0], 1e-9)
    # Uneven stamps list changes, each of which holds until the next.
    last = 1 / rate if is_even(stamps[some], some) else np.inf
    return Input(source, values.samples, rate, partial(_stamped, stored, origin, last))


def _stamped(stamps: Any, origin: float, last: float, at: np.ndarray) -> np.ndarray:
    times = stamps[()]
    return np.append(times, times[-1] + last)[at] - origin


def _clock(series: h5py.Group) -> tuple[float, float]:
    start = series["starting_time"]
    return float(start.attrs["rate"]), float(start[()])


def _spans(table: h5py.Group, origin: float) -> list[tuple[float, float]]:
    starts, stops = ((table[name][:] - origin).tolist() for name in ("start_time", "stop_time"))
    return list(zip(starts, stops, strict=True))


def _labels(table: h5py.Group, path: Path) -> list[str]:
    named = [name for name in table if vocabulary.is_named(name, vocabulary.LABEL)]
    if len(named) > 1:
        raise ValueError(
            f"{path} has several label columns ({listing(named)}); give an events table"
        )
    return list(map(_text, table[named[0]][:])) if named else [""] * len(table["start_time"])


def _name(series: h5py.Group) -> str:
    return series.name.rpartition("/")[2]


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)

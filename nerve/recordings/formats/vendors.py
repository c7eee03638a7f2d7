"""Vendors' formats, through Neo's `rawio`. A format is one line of `formats.FORMATS`."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import neo.rawio
import numpy as np

from ..options import Options
from . import format_of
from .arrays import latest
from .comments import trials_between
from .track import Event, Track, numbered, parsing, select

Opener = Callable[[Path], Any]

_BOARD_INPUT = re.compile(r"(.*[ _-])?(ADC|AUX|DIN|DOUT|SYNC|SY|ANALOG-|DIGITAL-)[\w-]*")
_SIDE_STREAM = re.compile(r"USB board|DC Amplifier|Stim channel|auxiliary input|supply voltage")
_EPISODIC = 5
"""Axon's mode of operation with sweeps of one length."""
_ARGUMENTS: dict[str, dict[str, Any]] = {"PlexonRawIO": {"progress_bar": False}}


def tracks(path: Path, options: Options) -> list[Track]:
    found, mend = [], _MENDS.get(path.suffix.lower(), lambda tracks, path: tracks)
    for track in mend(list(streams(path, _open).values()), path):
        inputs = [bool(_BOARD_INPUT.fullmatch(name)) for name in track.names]
        track.spare = all(inputs) or bool(_SIDE_STREAM.search(track.stream))
        found.append(track if track.spare else track.without(inputs))
    return select(found, options.variables, path)


def streams(path: Path, opener: Opener) -> dict[tuple[int, int, int], Track]:
    """A track for each block, segment and stream. None of them keeps the file open."""
    with reading(path, opener) as reader:
        segments = [
            (b, s) for b in range(reader.block_count()) for s in range(reader.segment_count(b))
        ]
        return {
            (*segment, stream): _track(
                path, opener, reader, (*segment, stream), numbered("segment", index, len(segments))
            )
            for index, segment in enumerate(segments)
            for stream in range(reader.signal_streams_count())
        }


@contextmanager
def reading(path: Path, opener: Opener) -> Iterator[Any]:
    """Neo's reader. What it warns of is units that it cannot tell, which a track says too."""
    kind = format_of(path)
    with parsing(path, f"a whole {kind and kind.name} recording"), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Cannot rescale|The units|Could not identify|The tbk .* group \\[]"
        )
        yield latest(opener, path)


def _open(path: Path) -> Any:
    kind = format_of(path)
    assert kind
    reader_class = getattr(neo.rawio, kind.rawio)
    place = (
        path.parent if kind.whole_folder and kind.rawio not in ("TdtRawIO", "IntanRawIO") else path
    )
    reader = reader_class(str(place), **_ARGUMENTS.get(kind.rawio, {}))
    reader.logger.setLevel(logging.ERROR)
    reader.parse_header()
    return reader


def _track(path: Path, opener: Opener, reader: Any, at: tuple[int, int, int], part: str) -> Track:
    block, segment, stream = at

    def source(start: int, stop: int) -> np.ndarray:
        with reading(path, opener) as opened:
            return np.array(opened.get_analogsignal_chunk(block, segment, start, stop, stream))

    about, channels = reader.header["signal_streams"][stream], reader.header["signal_channels"]
    channels = channels[channels["stream_id"] == about["id"]]
    track = Track(
        source,
        int(reader.get_signal_size(*at)),
        len(channels),
        float(reader.get_signal_sampling_rate(stream)),
        gain=channels["gain"],
        zero=-channels["offset"] / np.where(channels["gain"], channels["gain"], 1),
        units=channels["units"].tolist(),
        names=channels["name"].tolist(),
        part=part,
        stream=str(about["name"]),
        start=float(reader.get_signal_t_start(*at)),
    )
    for channel, name in enumerate(reader.header["event_channels"]["name"].tolist()):
        track.marks[name] = partial(_marks, path, opener, (block, segment, channel), track)
    return track


def _marks(path: Path, opener: Opener, at: tuple[int, int, int], track: Track) -> list[Event]:
    with reading(path, opener) as reader:
        ticks, lengths, texts = reader.get_event_timestamps(*at)
        times = reader.rescale_event_timestamp(ticks, event_channel_index=at[2]) - track.start
        end = track.samples / (track.rate or 1)
        if lengths is None:
            return trials_between(times, texts, end)
        stops = times + reader.rescale_epoch_duration(lengths, event_channel_index=at[2])
    spans = zip(np.clip(times, 0, end), np.clip(stops, 0, end), texts, strict=True)
    return [Event(start, stop, str(text)) for start, stop, text in spans if start < stop]


def _without_units(tracks: list[Track], path: Path) -> list[Track]:
    """Neo says uV of every TDT store, but the files do not say, and most are in volts."""
    return [replace(track, units="") for track in tracks]


def _by_rate(tracks: list[Track], path: Path) -> list[Track]:
    """Neo parts Spike2's channels wherever their units, scales or first ticks differ."""
    joined: dict[tuple[str, float], Track] = {}
    for track in tracks:
        key = track.part, track.rate or 1
        if key not in joined:
            joined[key] = replace(track, stream=f"{track.rate:g} Hz")
        elif abs(track.start - joined[key].start) * key[1] <= 1:
            joined[key] = joined[key].beside(track)
        else:
            joined[track.part + track.stream, key[1]] = track
    return list(joined.values())


def _by_sweep(tracks: list[Track], path: Path) -> list[Track]:
    """Neo joins the sweeps of an ABF 1 file that does not list when each began."""
    with reading(path, _open) as reader:
        info = reader._axon_info
    sweeps = int(info["lActualEpisodes"]) if info.get("nOperationMode") == _EPISODIC else 1
    if len(tracks) > 1 or sweeps < 2:
        return tracks
    size = tracks[0].samples // sweeps
    return [
        tracks[0].piece(at * size, (at + 1) * size, numbered("segment", at, sweeps))
        for at in range(sweeps)
    ]


_MENDS = {".tsq": _without_units, ".smr": _by_rate, ".smrx": _by_rate, ".abf": _by_sweep}

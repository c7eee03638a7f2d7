"""Blackrock .nsX files, with the comments of the .nev file beside them."""

from pathlib import Path
from typing import Any

import numpy as np
from neo.rawio import BlackrockRawIO

from ..options import Options
from . import vendors
from .comments import trials_between
from .track import Event, Track, select

_FIRST_ANALOG_INPUT = 129
"""Of the electrode numbers. Larger systems have electrodes there too, but those are in uV."""
_CHARACTER_SETS = {0: "latin-1", 1: "utf-16-le"}
"""Of comments. Others are the tracking system's."""
_HAS_START = 1
"""A comment's flag: its data is the time at which typing began, and not a colour."""


def tracks(path: Path, options: Options) -> list[Track]:
    """A stream for each .nsX file of this name, and a part for each stretch between pauses."""
    siblings = (path.with_suffix(f"{path.suffix[:-1]}{number}") for number in range(6, 0, -1))
    named = options.stream == path.suffix[1:].lower() and not options.trigger
    found: list[Track] = []
    covered: set[str] = set()
    for sibling in [path] if named else filter(Path.exists, siblings):
        streams = vendors.streams(sibling, _open)
        with vendors.reading(sibling, _open) as reader:
            channels = reader.header["signal_channels"]
            for (_, segment, _), track in streams.items():
                track.events, track.marks = _comments(reader, segment, track), {}
        analog = np.char.startswith(channels["name"], "ainp")
        analog |= (channels["id"].astype(int) >= _FIRST_ANALOG_INPUT) & (channels["units"] == "mV")
        electrodes = set(channels["id"][~analog])
        spare = not electrodes or bool(electrodes & covered)  # a slower copy of a faster file
        for track in streams.values():
            track.stream, track.spare = sibling.suffix[1:].lower(), spare
            found.append(track if analog.all() else track.without(analog))
        covered |= electrodes
    if not covered:  # a cuff on an amplifier of its own
        for track in found:
            track.spare = track.stream != found[0].stream
    return select(found, options.variables, path)


def _open(path: Path) -> BlackrockRawIO:
    number = int(path.suffix[-1])
    reader = BlackrockRawIO(path.with_suffix(""), nsx_to_load=number, gap_tolerance_ms=1.0)
    reader.parse_header()
    # These tables of its own methods are cycles, which would keep its files open.
    for table in ("_waveform_size", "_channel_labels", "_nonneural_evdicts", "_comment_evdict"):
        getattr(reader, table).clear()
    return reader


def _comments(reader: Any, segment: int, track: Track) -> list[Event]:
    """From the packets, since Neo's events have only the time at which typing ended."""
    if "Comments" not in getattr(reader, "nev_data", ()):
        return []
    packets, segments = reader.nev_data["Comments"]
    packets = packets[(segments == segment) & np.isin(packets["char_set"], list(_CHARACTER_SETS))]
    ended = packets["timestamp"].astype(np.int64)
    typing = (ended - packets["color"]) % 2**32  # the start keeps only the clock's low 32 bits
    ticks = np.where(
        (packets["flag"] == _HAS_START) & (packets["color"] > 0), ended - typing, ended
    )
    texts = [
        (packet["comment"] + b"\0\0\0").decode(_CHARACTER_SETS[packet["char_set"]], "ignore")
        for packet in packets
    ]
    times = reader.rescale_event_timestamp(ticks) - track.start
    return trials_between(times, texts, track.samples / (track.rate or 1))

"""Of the signals that a file recorded side by side at several rates, the one to read."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from simulate.display import count

from .formats import vocabulary
from .formats.track import NoRecording, Track, listing
from .options import Options


def choose_streams(tracks: list[Track], options: Options, path: Path) -> list[Track]:
    """One track for each part of the file. The other streams' channels become its inputs."""
    if not tracks:
        raise NoRecording(f"{path} holds no sampled signal; leave it out")
    parts: dict[str, list[Track]] = {}
    for track in tracks:
        auxiliary = (vocabulary.is_named(name, vocabulary.AUXILIARY) for name in track.names)
        parts.setdefault(track.part, []).append(track.without(auxiliary))
    if len(options.variables) > 1 and list(parts) == [""]:  # NWB series, each asked for by name
        return parts[""]
    return [_with_inputs(_choose(each, options, path), each) for each in parts.values()]


def _choose(streams: list[Track], options: Options, path: Path) -> Track:
    signals = [track for track in streams if track.channels and track.samples] or streams
    if options.stream:
        found = [track for track in signals if _answers_to(track, options.stream)]
    else:
        usual = [track for track in signals if not track.spare] or signals
        at_rate = [track for track in usual if _has_rate(track, options.rate)]
        # Motion and force sensors are not what a decoder of nerves and muscles reads.
        in_volts = [track for track in usual if any(map(vocabulary.microvolts, track.units))]
        found = at_rate or in_volts or usual
    if len(found) == 1:
        return found[0]
    if options.stream and len(signals) == 1 and not signals[0].stream:
        raise ValueError(f"{path} has only one stream; give none")
    cause = f"no one stream '{options.stream}'" if options.stream else "several streams"
    raise ValueError(f"{path} has {cause}; give one as the stream: {listing(map(_about, signals))}")


def _answers_to(track: Track, name: str) -> bool:
    """By its name or its rate."""
    rate = re.fullmatch(r"(\d+\.?\d*) ?(hz)?", name, re.I)
    return track.stream.casefold() == name.casefold() or _has_rate(track, rate and float(rate[1]))


def _has_rate(track: Track, rate: float | None) -> bool:
    return bool(rate and track.rate and math.isclose(rate, track.rate, rel_tol=1e-3))


def _about(track: Track) -> str:
    rate = f" at {track.rate:g} Hz" if track.rate and not track.stream.endswith(" Hz") else ""
    return f"'{track.stream}' ({count(track.channels, 'channel')}{rate})"


def _with_inputs(chosen: Track, streams: list[Track]) -> Track:
    if len(streams) == 1 and chosen.stream.endswith(" Hz"):
        chosen.stream = ""
    for other in (track for track in streams if track is not chosen):
        channels = {name: other.channel(at) for at, name in enumerate(other.names)}
        lag, rate = other.start - chosen.start, other.rate or 1.0
        for name, found in (channels | other.inputs).items():
            if name not in chosen.names:
                timed = replace(found, rate=rate, times=partial(_seconds, lag, rate))
                chosen.inputs.setdefault(name, timed)
    return chosen


def _seconds(lag: float, rate: float, samples: np.ndarray) -> np.ndarray:
    return lag + samples / rate

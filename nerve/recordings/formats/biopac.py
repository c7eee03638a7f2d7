"""BIOPAC AcqKnowledge files, through bioread."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import bioread
import numpy as np

from ..options import Options
from .arrays import whole
from .comments import trials_between
from .track import Track, numbered, parsing, select
from .vocabulary import is_named

_KIND = "an AcqKnowledge file"
_APPENDED = "apnd"
"""The type of the marker at which recording began again."""


def tracks(path: Path, options: Options) -> list[Track]:
    """A stream for each rate, and a part for each appended segment."""
    with parsing(path, _KIND):
        file = bioread.read_headers(path)
        markers = file.event_markers or []
        dividers = np.array([channel.frequency_divider for channel in file.channels])
        length = max(channel.point_count * channel.frequency_divider for channel in file.channels)
        appended = {marker.sample_index for marker in markers if marker.type_code == _APPENDED}
        spans = list(pairwise(sorted({0, length, *(at for at in appended if at < length)})))
        found = []
        for index, span in enumerate(spans):
            notes = [
                m for m in markers if m.type_code != _APPENDED and m.sample_index in range(*span)
            ]
            times = [(note.sample_index - span[0]) / file.samples_per_second for note in notes]
            for divider in np.unique(dividers):
                track = _track(path, file, np.flatnonzero(dividers == divider), span)
                track.part = numbered("segment", index, len(spans))
                if notes:
                    texts, end = [note.text for note in notes], track.samples / (track.rate or 1)
                    track.marks["markers"] = partial(trials_between, times, texts, end)
                found.append(track)
    return select(found, options.variables, path)


def _track(path: Path, file: Any, columns: np.ndarray, span: tuple[int, int]) -> Track:
    channels = [file.channels[at] for at in columns]
    first, last = (-(-edge // channels[0].frequency_divider) for edge in span)

    def source(start: int, stop: int) -> np.ndarray:
        loaded = whole(_load, path)
        return np.stack([loaded[at][first + start : first + stop] for at in columns], axis=1)

    track = Track(
        source,
        min(last, *(channel.point_count for channel in channels)) - first,
        len(channels),
        float(channels[0].samples_per_second),
        units=[channel.units for channel in channels],
        names=[channel.name for channel in channels],
        stream=f"{channels[0].samples_per_second:g} Hz",
    )
    return track.without(is_named(name, r"digital (input|output).*") for name in track.names)


def _load(path: Path) -> list[np.ndarray]:
    with parsing(path, _KIND):
        return [channel.data for channel in bioread.read_file(path).channels]

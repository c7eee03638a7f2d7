"""LabChart's MATLAB export, in which one array holds every channel of every block, end to end."""

from pathlib import Path, PurePosixPath

import numpy as np

from .arrays import along_time
from .track import Track, numbered, parsing
from .variables import Variables

_NEEDED = ("data", "datastart", "dataend", "samplerate")


def is_export(found: Variables) -> bool:
    return all(PurePosixPath(name) in found for name in _NEEDED)


def tracks(found: Variables, path: Path, transposed: bool) -> list[Track]:
    """A track for each block and rate. Version 7.3 stores arrays `transposed`."""

    def texts(name: str) -> list[str]:
        value = found.get(PurePosixPath(name), "")
        return [text.strip() for text in np.ravel(value if isinstance(value, str) else value[()])]

    def table(name: str, absent: float) -> np.ndarray:
        """(channels, blocks)."""
        value = found.get(PurePosixPath(name))
        if value is None:
            return np.full(starts.shape, absent)
        return np.reshape(value[()].T if transposed else value[()], (len(titles), -1))

    def track(block: int, channels: np.ndarray) -> Track:
        firsts = starts[channels, block].astype(int) - 1
        return Track(
            lambda start, stop: np.hstack([data(at + start, at + stop) for at in firsts]),
            int(lengths[channels, block].min()),
            len(channels),
            float(rate := rates[channels[0], block]),
            # Only 16-bit exports have a scale.
            gain=table("scaleunits", 1)[channels, block],
            zero=-table("scaleoffset", 0)[channels, block],
            units=[units[int(at) - 1] for at in table("unittextmap", 1)[channels, block]],
            names=[titles[at] for at in channels],
            part=numbered("block", block, starts.shape[1]),
            stream=f"{rate:g} Hz",
        )

    with parsing(path, "a LabChart export"):
        data = along_time(found[PurePosixPath("data")])[0]
        titles, units = texts("titles"), texts("unittext")
        starts = table("datastart", 0)
        lengths, rates = table("dataend", 0) - starts + 1, table("samplerate", 0)
        return [
            track(block, np.flatnonzero(used & (rates[:, block] == rate)))
            for block, used in enumerate(starts.T > 0)  # a channel that was off starts at -1
            for rate in np.unique(rates[used, block])
        ]

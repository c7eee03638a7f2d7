"""Intan .rhd and .rhs files in the traditional format, where samples follow the header.

Neo parses the header and gives the layout of a data block. Its reader is not used for the blocks:
it fails on temperature channels, and its memory map of the whole file stays resident.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from neo.rawio import intanrawio

from ..options import Options
from .arrays import records
from .track import Input, Source, Track, parsing, select

_KINDS = {
    ".rhd": (0xC6912702, intanrawio.read_rhd, intanrawio.stream_id_to_stream_name_rhd),
    ".rhs": (0xD69127AC, intanrawio.read_rhs, intanrawio.stream_id_to_stream_name_rhs),
}
_AMPLIFIER = 0
_NOTCHES = {1: 50.0, 2: 60.0}
_NOTCH_WIDTH = 10.0
"""Hz, as in Intan's readers."""
_NOTCH_SETTLING = 0.5
"""Seconds, after which the filter has forgotten all but 1e-7 of how it began."""

_last_header: list[tuple[bytes, tuple]] = []


def tracks(path: Path, options: Options) -> list[Track]:
    magic, read_header, streams = _KINDS[path.suffix.lower()]
    with parsing(path, "an Intan file"):
        if np.fromfile(path, "<u4", 1).tolist() != [magic]:
            raise ValueError("it does not start as one")
        header, inputs, fields, offset, block_size, _ = _header(path, read_header)
        block = np.dtype(fields)
    blocks, count = records(path, block, offset)
    amplifiers = [channel for channel in inputs if channel["signal_type"] == _AMPLIFIER]
    if not count or not amplifiers:
        raise ValueError(f"{path} holds no amplifier samples; leave it out")

    def samples(pick: Callable[[np.ndarray], np.ndarray], start: int, stop: int) -> np.ndarray:
        # One block more than is needed, so that a jump between two reads is seen too.
        first = max(start // block_size - 1, 0)
        found = blocks(first, -(-stop // block_size))
        if (jumps := np.flatnonzero(np.diff(found["timestamp"].ravel()) != 1)).size:
            raise ValueError(
                f"{path} has a jump in its timestamps after sample {first * block_size + jumps[0]},"
                " so samples are lost or damaged; copy it again or leave it out"
            )
        return pick(found)[start - first * block_size : stop - first * block_size]

    def amplified(found: np.ndarray) -> np.ndarray:
        values = np.stack([found[channel["native_channel_name"]] for channel in amplifiers], -1)
        return values.reshape(-1, len(amplifiers))

    track = Track(
        partial(samples, amplified),
        count * int(block_size),
        len(amplifiers),
        float(header["sampling_rate"]),
        gain=amplifiers[0]["gain"],
        zero=round(-amplifiers[0]["offset"] / amplifiers[0]["gain"]),
        units="uV",
        names=[channel["custom_channel_name"] for channel in amplifiers],
    )
    for channel in inputs:
        if (stream := streams.get(str(channel["signal_type"]), "")).startswith("USB board"):
            found = Input(partial(samples, partial(_board_input, channel, stream)), track.samples)
            track.inputs[channel["native_channel_name"]] = found
            track.inputs[channel["custom_channel_name"]] = found
        elif channel["signal_type"] != _AMPLIFIER:
            track.left_out.append(channel["native_channel_name"])
    # Before version 3, the notch was shown on screen and left to the reader to apply.
    if header["major_version"] < 3 and (notch := _NOTCHES.get(header["notch_filter_mode"])):
        track.source = _notched(track.source, notch, header["sampling_rate"])
    return select([track], options.variables, path)


def _header(path: Path, read_header: Callable[[Path, str], tuple]) -> tuple:
    """Neo takes 10 ms over a header, and all the files of a session have the same one."""
    for content, parsed in _last_header:
        if np.fromfile(path, np.uint8, len(content)).tobytes() == content:
            return parsed
    parsed = read_header(path, "header-attached")
    _last_header[:] = [(np.fromfile(path, np.uint8, parsed[3]).tobytes(), parsed)]
    return parsed


def _board_input(channel: dict[str, Any], stream: str, blocks: np.ndarray) -> np.ndarray:
    if "digital" in stream:
        return blocks[stream].ravel() >> int(channel["native_order"]) & 1
    return blocks[channel["native_channel_name"]].ravel() * channel["gain"] + channel["offset"]


def _notched(raw: Source, frequency: float, rate: float) -> Source:
    from scipy.signal import lfilter, lfiltic  # most of a second, which few files need

    radius = np.exp(-np.pi * _NOTCH_WIDTH / float(rate))
    cosine, gain = np.cos(2 * np.pi * frequency / float(rate)), (1 + radius**2) / 2
    b, a = gain * np.array([1, -2 * cosine, 1]), [1, -2 * gain * cosine, radius**2]

    def source(start: int, stop: int) -> np.ndarray:
        first = max(start - round(_NOTCH_SETTLING * rate), 0)
        values = np.array(raw(first, max(stop, first + 3)).T, float, order="C")
        # As in Intan's readers, the first two samples pass as they are.
        state = [lfiltic(b, a, past, past) for past in values[:, 1::-1]]
        values[:, 2:] = lfilter(b, a, values[:, 2:], zi=state)[0]
        return values.T[start - first : stop - first]

    return source

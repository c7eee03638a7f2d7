"""Writers of small files in the labs' formats, from the formats' own specifications."""

import struct
from pathlib import Path

import h5py
import numpy as np
import pytest

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def counts(samples=600, channels=3, seed=0):
    return np.random.default_rng(seed).integers(-2000, 2000, (samples, channels), np.int16)


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_npy(path, values=None):
    np.save(made(path), counts() if values is None else values)
    return path


def write_rhd(path, values, rate=30000, digital=None, timestamps=None, notch=0, temperature=True):
    """Version 1.5, with one temperature sensor. `digital` is the state of DIN-02."""

    def text(value):
        return struct.pack("<I", 2 * len(value)) + value.encode("utf-16-le")

    def channel(name, order, kind):
        return 2 * text(name) + struct.pack("<10h2f", order, order, kind, 1, *[0] * 8)

    samples, amplifiers = values.shape
    inputs = [channel(f"A-{n:03}", n, 0) for n in range(amplifiers)]
    inputs += [channel("DIN-02", 2, 4)] * (digital is not None)
    header = struct.pack("<I2hfh6fh2f", 0xC6912702, 1, 5, rate, *[0] * 7, notch, 0, 0) + 3 * text(
        ""
    )
    header += struct.pack("<3h", temperature, 0, 1) + text("Port A") + text("A")
    header += struct.pack("<3h", 1, len(inputs), amplifiers) + b"".join(inputs)
    timestamps = np.arange(samples) if timestamps is None else timestamps
    with made(path).open("wb") as stream:
        stream.write(header)
        for start in range(0, samples, 60):
            block = slice(start, start + 60)
            stream.write(timestamps[block].astype("<i4").tobytes())
            stream.write((values[block].T.astype(int) + 32768).astype("<u2").tobytes())
            stream.write(struct.pack("<h", 3700) if temperature else b"")
            if digital is not None:
                stream.write((digital[block] * 4 + 1).astype("<u2").tobytes())
    return path


def write_nsx(path, segments, names=None, period=1, first=1, unit=b"uV"):
    """Specification 2.3, in steps of 0.25 uV. `segments` maps first ticks to values."""
    channels = next(iter(segments.values())).shape[1]
    size = 314 + 66 * channels
    content = struct.pack(
        "<8s2BI16s256s2I8HI", b"NEURALCD", 2, 3, size, b"", b"", period, 30000, *_DATE, channels
    )
    for number, name in enumerate(names or [f"chan{n}" for n in range(channels)], first):
        ranges = (-32764, 32764, -8191, 8191)
        content += struct.pack(
            "<2sH16s2B4h16s20x", b"CC", number, name.encode(), 1, 1, *ranges, unit
        )
    for tick, values in segments.items():
        content += struct.pack("<B2I", 1, tick, len(values)) + values.astype("<i2").tobytes()
    made(path).write_bytes(content)
    return path


_DATE = (2020, 1, 3, 1, 12, 0, 0, 0)


def write_nev(path, comments):
    """`comments` maps ticks of 30 kHz to text."""
    content = struct.pack(
        "<8s2BH4I8H288xI", b"NEURALEV", 2, 3, 1, 336 + 32, 104, 30000, 30000, *_DATE, 1
    )
    content += struct.pack("<8s24s", b"ECOMMENT", b"")
    for tick, text in comments.items():
        content += struct.pack("<IH2BI92s", tick, 0xFFFF, 0, 0, 0, text.encode())
    path.write_bytes(content)


def write_mat73(path, variables):
    """As MATLAB stores them: after a 512-byte header, transposed, with text as 16-bit codes."""

    def add(group, items):
        for name, value in items.items():
            if isinstance(value, dict):
                add(group.create_group(name), value)
                kind = "struct"
            elif isinstance(value, str):
                group[name], kind = np.array([[ord(c)] for c in value], np.uint16), "char"
            else:
                group[name], kind = np.atleast_2d(value).T.astype(float), "double"
            group[name].attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(made(path), "w", userblock_size=512) as file:
        add(file, variables)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")

"""Writers of small files in vendors' formats for which no library has one."""

import json
import struct

import numpy as np

from .sample_files import made


def write_rhs(path, values, rate=30000, digital=None):
    """Version 1.0, with stimulation words. `digital` is the state of DIGITAL-IN-01."""

    def text(value):
        return struct.pack("<I", 2 * len(value)) + value.encode("utf-16-le")

    def channel(name, order, kind):
        return 2 * text(name) + struct.pack("<11h2f", order, order, kind, 1, *[0] * 9)

    samples, amplifiers = values.shape
    inputs = [channel(f"A-{n:03}", n, 0) for n in range(amplifiers)]
    inputs += [channel("DIGITAL-IN-01", 1, 5)]
    header = struct.pack("<I2hfh8fh2f2h3f", 0xD69127AC, 1, 0, rate, *[0] * 14, 1e-6, 0, 0)
    header += 3 * text("") + struct.pack("<2h", 0, 14) + text("n/a") + struct.pack("<h", 1)
    header += text("Port A") + text("A") + struct.pack("<3h", 1, len(inputs), amplifiers)
    digital = np.zeros(samples, int) if digital is None else digital
    with made(path).open("wb") as stream:
        stream.write(header + b"".join(inputs))
        for start in range(0, samples, 128):
            block = slice(start, start + 128)
            stream.write(np.arange(samples, dtype="<i4")[block].tobytes())
            stream.write((values[block].T.astype(int) + 32768).astype("<u2").tobytes())
            stream.write(bytes(2 * 128 * amplifiers))
            stream.write((digital[block] * 2).astype("<u2").tobytes())
    return path


def write_open_ephys(folder, values, adc, ttl=(), rate=30000):
    """The binary format of version 0.6. `ttl` lists the samples at which line 1 rises and falls."""
    root, stream, first = folder / "Record Node 101/experiment1/recording1", "Board-100.Rhythm", 900
    channels = [(f"CH{n + 1}", 0.195, "uV") for n in range(values.shape[1])] + [("ADC1", 1e-3, "V")]
    common = {"sample_rate": rate, "stream_name": "Rhythm", "source_processor": "Board"}
    continuous = common | {
        "folder_name": f"{stream}/",
        "num_channels": len(channels),
        "channels": [{"channel_name": n, "bit_volts": b, "units": u} for n, b, u in channels],
    }
    events = common | {"folder_name": f"{stream}/TTL/", "channel_name": "TTL", "type": "int16"}
    structure = {"GUI version": "0.6.7", "continuous": [continuous], "events": [events]}
    made(root / "structure.oebin").write_text(json.dumps(structure | {"spikes": []}))
    (root / "sync_messages.txt").write_text(f"Start Time for Board (100) - Rhythm: {first}\n")
    np.c_[values, adc].astype("<i2").tofile(made(root / "continuous" / stream / "continuous.dat"))
    edges, states = np.array(ttl, int), np.resize([1, -1], len(ttl)).astype("i2")
    for place, samples in {
        root / "continuous" / stream: np.arange(len(values)),
        root / "events" / stream / "TTL": edges,
    }.items():
        np.save(made(place / "sample_numbers.npy"), first + samples)
        np.save(place / "timestamps.npy", (first + samples) / rate)
    np.save(place / "states.npy", states)
    np.save(place / "full_words.npy", (states > 0).astype("u8"))
    return folder


def write_open_ephys_legacy(folder, values, rate=30000):
    """A .continuous file for each channel, in records of 1,024 big-endian samples."""
    for number, channel in enumerate(values.T, 1):
        fields = {"format": "'Open Ephys Data Format'", "version": 0.4, "header_bytes": 1024}
        fields |= {"date_created": "'1-Jan-2020 120000'", "channel": f"'CH{number}'"}
        fields |= {"sampleRate": rate, "blockLength": 1024, "bitVolts": 0.195}
        content = "".join(f"header.{k} = {v};\n" for k, v in fields.items()).encode().ljust(1024)
        for start in range(0, len(channel), 1024):
            content += struct.pack("<q2H", start, 1024, 0)
            content += channel[start : start + 1024].astype(">i2").tobytes()
            content += bytes([*range(9), 255])
        made(folder / f"100_CH{number}.continuous").write_bytes(content)
    return folder


def write_tdt(folder, stores):
    """A block. `stores` maps names of four letters to a rate and float32 values."""
    stream, points, start = 0x8101, 64, 1.6e9
    record, notes, samples, index = struct.Struct("<2i4s2Hdqif"), "", b"", []
    for name, (rate, values) in stores.items():
        fields = {"StoreName": name, "HeadName": name, "Enabled": 1, "CircType": 0}
        fields |= {"NumChan": values.shape[1], "StrobeMode": 0, "TankEvType": stream}
        fields |= {"NumPoints": points, "DataFormat": 0, "SampleFreq": rate}
        notes += "[STOREHDRITEM]" + "".join(
            f"NAME={k};TYPE=T;VALUE={v};\n" for k, v in fields.items()
        )
        for at in range(0, len(values), points):
            for number, channel in enumerate(values.T, 1):
                time = start + at / rate
                about = (10 + points, stream, name.encode(), number, 0, time, len(samples), 0, rate)
                index.append((time, record.pack(*about)))
                samples += channel[at : at + points].astype("<f4").tobytes()
    marks = [
        record.pack(10, 0x8801, bytes([n]), 0, 0, start + 9 * (n - 1), 0, 0, 0) for n in (1, 2)
    ]
    events = b"".join(packed for _, packed in sorted(index, key=lambda each: each[0]))
    stem = made(folder / f"tank_{folder.name}")
    stem.with_suffix(".tsq").write_bytes(bytes(40) + marks[0] + events + marks[1])
    stem.with_suffix(".tev").write_bytes(samples)
    stem.with_suffix(".Tdx").write_bytes(b"")
    stem.with_suffix(".Tbk").write_text(notes + "[USERNOTEDELIMITER]" * 3)
    return folder


def write_smr(path, channels):
    """Version 6 of CED's SON. `channels` maps titles to (microseconds a sample, unit, values)."""

    def text(value, size):
        return (bytes([len(value)]) + value.encode()).ljust(size, b"\0")

    first = 512 * (1 + -(-140 * len(channels) // 512))
    header = struct.pack("<h18x3hi5hid", 6, 1, 1, 0, first, len(channels), 140, 0, 0, 0, 0, 1e-6)
    headers, blocks = b"", b""
    for number, (title, (ticks, unit, values)) in enumerate(channels.items()):
        at, end = first + len(blocks), ticks * (len(values) - 1)
        headers += struct.pack("<h3i6h72x2ih", 0, -1, at, at, 1, 0, 0, 0, 0, 0, end, ticks, number)
        headers += text(title, 10) + struct.pack("<f2B2f", 1e6 / ticks, 1, 0, 6553.6, 2.0)
        headers += text(unit, 6) + struct.pack("<h", 1)
        blocks += struct.pack("<4i2h", -1, -1, 0, end, number + 1, len(values))
        blocks += values.astype("<i2").tobytes()
    made(path).write_bytes((header.ljust(512, b"\0") + headers).ljust(first, b"\0") + blocks)
    return path

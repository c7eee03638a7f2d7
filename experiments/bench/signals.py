"""Speed and memory of the path from raw samples to windows and labels."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import nerve
from experiments.bench.timing import Row, peak_megabytes
from nerve.cuff import SimulatedRecording

_LOOP_SECONDS = 10
_STEP = 0.195
"""The microvolts of one count in the file."""


def rows(seed: int) -> Iterator[Row]:
    file, stream = file_to_windows(), streaming()
    work = "A second of a raw 56-channel file, to windows"
    yield Row(work, 1 / file["times_real_time"], "real time", 1, 20)
    long, short = file["long_peak_megabytes"], file["peak_megabytes"]
    yield Row("Peak memory for a 10-minute file", long, "a 1-minute file", short, units="MB")
    work = f"A second of streaming in 10 ms chunks, {stream['events_per_second']:.0f} events"
    yield Row(work, 1 / stream["times_real_time"], "real time", 1, 30)


def file_to_windows(seconds: float = 60, longer: int = 10) -> dict[str, float]:
    """A raw 56-channel 30 kHz file to an archive of windows, then a file `longer` times as long.

    Each runs in a process of its own, which gives its peak memory. The defaults need 3 GB of disk.
    """
    figures = {"seconds": seconds, "long_seconds": seconds * longer}
    loop = nerve.simulate_cuff(trials=2 * _LOOP_SECONDS)[0].signal
    counts = np.rint(loop / _STEP).astype(np.int16)
    spawn = multiprocessing.get_context("spawn")
    for prefix, length in (("", seconds), ("long_", seconds * longer)):
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as process:
            raw = Path(folder, "raw.npy")
            _write_looped(raw, counts, round(length * 30_000))
            wall, cpu, peak = process.submit(_extract, raw).result()
        figures[f"{prefix}times_real_time"] = length / wall
        figures[f"{prefix}times_real_time_cpu"] = length / cpu
        figures[f"{prefix}peak_megabytes"] = peak
    return figures


def streaming(seconds: float = 10, chunk: float = 0.01) -> dict[str, float]:
    """Raw chunks to labels, through the paper's network, at about 200 events a second."""
    recordings = nerve.simulate_cuff(trials=10)
    decoder = nerve.fit_decoder(nerve.split(nerve.extract(recordings))[0], epochs=10)
    signal, rate = _busy_signal(recordings[0], seconds), recordings[0].rate
    stream, size = nerve.StreamingDecoder(decoder), round(chunk * rate)
    events, times, cpu = 0, [], time.process_time()
    for start in range(0, len(signal), size):
        began = time.perf_counter()
        events += len(stream.push(signal[start : start + size]))
        stream.vote()
        times.append(time.perf_counter() - began)
    return {
        "events_per_second": events / seconds,
        "times_real_time": seconds / sum(times),
        "times_real_time_cpu": seconds / (time.process_time() - cpu),
        "median_chunk_milliseconds": 1000 * float(np.median(times)),
    }


def _busy_signal(recording: SimulatedRecording, seconds: float) -> np.ndarray:
    """The model's lone action potentials, end to end, often enough for 200 detections a second."""
    clean = nerve.signals.bandpass(recording.signal, recording.rate)
    gaps = np.diff(recording.events)
    lone = recording.events[1:-1][np.minimum(gaps[:-1], gaps[1:]) > 150]
    pieces = nerve.signals.cut_windows(clean, lone, 138)[1]
    return np.resize(pieces, (round(seconds * recording.rate), recording.channels))


def _write_looped(path: Path, counts: np.ndarray, samples: int) -> None:
    header = {"descr": counts.dtype.str, "fortran_order": False, "shape": (samples, 56)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, samples, len(counts)):
            counts[: samples - start].tofile(file)


def _extract(raw: Path) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes."""
    limit = 15 / _STEP
    nerve.extract(replace(nerve.read(raw, rate=30_000), samples=30_000), artefact=limit)  # compiles
    wall, cpu = time.perf_counter(), time.process_time()
    parts = nerve.extract_parts(nerve.read(raw, rate=30_000), artefact=limit)
    nerve.save_windows(parts, raw.with_name("windows.h5"))
    return time.perf_counter() - wall, time.process_time() - cpu, peak_megabytes()

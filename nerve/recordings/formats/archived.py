"""Ranvier's own archives of kind "recording"."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from simulate import archive

from ..recording import Recording
from .arrays import dataset
from .track import Event, Track, parsing

KIND = "recording"


def write(
    recording: Recording,
    path: str | Path,
    *,
    seed: int = 0,
    gain: float | None = None,
    settings: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Save a recording as float32 or, given the size of one step as `gain`, as int16."""
    if gain is not None and not 0 < gain < np.inf:
        raise ValueError(f"gain must be a positive number, not {gain}")
    signal = np.empty((recording.samples, recording.channels), np.int16 if gain else np.float32)
    start = 0
    for chunk in recording.chunks():
        values = np.rint(chunk / gain) if gain else chunk
        if gain and not np.abs(values).max() < 2**15:
            raise ValueError(
                f"{recording.name} does not fit int16 in steps of {gain}; raise the gain"
            )
        signal[start : start + len(chunk)] = values
        start += len(chunk)
    details = {key: getattr(recording, key) for key in ("rate", "label", "subject", "simulated")}
    details |= {"gain": gain or 1.0, "units": recording.units}
    saved = archive.Archive(KIND, seed, (settings or {}) | details)
    saved.add("signal", signal, f"{gain} {recording.units}" if gain else recording.units)
    if recording.stretches:
        saved.add("stretches/edges", [each[:2] for each in recording.stretches], "sample")
        saved.add("stretches/labels", [each.label for each in recording.stretches])
    # Noise barely compresses, and unpacking it would be the slowest step of reading.
    saved.save(path, overwrite=overwrite, compress=False)


def kind_of(path: Path) -> str | None:
    """The kind of an archive, or None for any other HDF5 file."""
    with parsing(path, "an HDF5 file"), h5py.File(path, "r") as file:
        return file.attrs["kind"] if str(file.attrs.get("format")) == archive.FORMAT else None


def track(path: Path) -> Track:
    with archive.reading(path, KIND, without=["signal"]), h5py.File(path, "r") as file:
        return _track(path, file["data"], file["settings"].attrs)


def _track(path: Path, data: h5py.Group, settings: h5py.AttributeManager) -> Track:
    signal, rate = dataset(path, data["signal"]), float(settings["rate"])
    edges, labels = (data.get(f"stretches/{name}", np.empty(0))[()] for name in ("edges", "labels"))
    return Track(
        lambda start, stop: signal[start:stop],
        signal.shape[0],
        signal.shape[1],
        rate,
        gain=settings["gain"],
        units=settings["units"],
        events=[
            Event(start / rate, stop / rate, label.decode())
            for (start, stop), label in zip(edges, labels, strict=True)
        ],
        label=settings["label"] if isinstance(settings["label"], str) else None,
        subject=settings["subject"],
        simulated=bool(settings["simulated"]),
    )

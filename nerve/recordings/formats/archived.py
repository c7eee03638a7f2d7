"""Ranvier's own archives of kind "recording"."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from simulate import archive

from ..recording import Recording
from .arrays import dataset
from .track import Event, Track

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
    details |= {"subset": recording.subset, "trial": recording.trial}
    details |= {"gain": gain or 1.0, "units": recording.units}
    saved = archive.Archive(KIND, seed, (settings or {}) | details)
    saved.add("signal", signal, f"{gain} {recording.units}" if gain else recording.units)
    if recording.stretches:
        saved.add("stretches/edges", [each[:2] for each in recording.stretches], "sample")
        saved.add("stretches/labels", [each.label for each in recording.stretches])
    if recording.repetitions:
        saved.add("stretches/repetitions", list(map(recording.trial_of, recording.stretches)))
    if recording.invalid:
        saved.add("invalid", recording.invalid, "sample")
    # Noise barely compresses, and unpacking it would be the slowest step of reading.
    saved.save(path, overwrite=overwrite, compress=False)


def track(path: Path) -> Track:
    with archive.reading(path, KIND, without=["signal"]), h5py.File(path, "r") as file:
        return _track(path, file["data"], file["settings"].attrs)


def _track(path: Path, data: h5py.Group, settings: h5py.AttributeManager) -> Track:
    signal, rate = dataset(path, data["signal"]), float(settings["rate"])
    edges, labels = (data.get(f"stretches/{name}", np.empty(0))[()] for name in ("edges", "labels"))
    repetitions = data.get("stretches/repetitions", np.empty(0))[()]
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
        subset=settings.get("subset", ""),
        trial=settings.get("trial", ""),
        repetitions={int(x[0]): name.decode() for x, name in zip(edges, repetitions, strict=False)},
        invalid=(data.get("invalid", np.empty(0))[()] / rate).tolist(),
        simulated=bool(settings["simulated"]),
    )

"""EDF and BDF files, through edfio."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from ..options import Options
from .arrays import latest, whole
from .comments import trials_between
from .track import Event, Track, parsing, select
from .vocabulary import is_named

_KIND = "an EDF or BDF file"
_TRIGGER_BITS = 0xFFFF
"""Of BioSemi's Status channel. The others tell the state of the amplifier."""


def tracks(path: Path, options: Options) -> list[Track]:
    """A stream for each rate."""
    file = _open(path)
    with parsing(path, _KIND):
        continuous = not file.reserved.endswith("+D") or file.is_continuous
        rates = np.array([signal.sampling_frequency for signal in file.signals])
        found = [
            _track(path, file, np.flatnonzero(rates == rate)) for rate in np.unique(rates)[::-1]
        ]
        notes = file.annotations
    if not continuous:
        raise ValueError(f"{path} has gaps in time (EDF+D); split it at them, as EDFbrowser can")
    spans = [
        Event(n.onset, min(n.onset + n.duration, file.duration), n.text)
        for n in notes
        if n.duration
    ]
    is_bad = [is_named(span.label, r"bad([ _].*)?") for span in spans]  # as MNE marks artefacts
    moments = [note for note in notes if not note.duration]
    for track in found:
        track.events = [span for span, bad in zip(spans, is_bad, strict=True) if not bad]
        track.invalid = [
            (x.start, x.stop or 0) for x, bad in zip(spans, is_bad, strict=True) if bad
        ]
        if moments:
            times, texts = [note.onset for note in moments], [note.text for note in moments]
            track.marks["annotations"] = partial(trials_between, times, texts, file.duration)
    return select(found, options.variables, path)


def _open(path: Path) -> Any:
    """edfio maps an EDF file, but must read all of a BDF file."""
    return whole(_load, path) if path.suffix.lower() == ".bdf" else latest(_load, path)


def _load(path: Path) -> Any:
    read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
    with parsing(path, _KIND), warnings.catch_warnings():
        warnings.filterwarnings("error", module="edfio")  # of a file that ends early
        warnings.filterwarnings("ignore", ".* header indicates -1 ")  # the format's "unknown"
        return read(path, header_encoding="latin-1")


def _track(path: Path, file: Any, columns: np.ndarray) -> Track:
    every = file.signals
    signals = [every[at] for at in columns]
    rate = float(signals[0].sampling_frequency)
    digital, physical = (
        np.array([getattr(signal, name) for signal in signals], float).T
        for name in ("digital_range", "physical_range")
    )
    status = np.array([is_named(signal.label, "status") for signal in signals])
    gain = np.where(status, 1, (physical[1] - physical[0]) / (digital[1] - digital[0]))

    def source(start: int, stop: int) -> np.ndarray:
        opened = _open(path).signals
        values = np.array(
            [opened[at].get_digital_slice(start / rate, stop / rate) for at in columns]
        )
        if path.suffix.lower() == ".bdf":
            values[status] &= _TRIGGER_BITS
        return values.T

    return Track(
        source,
        file.num_data_records * signals[0].samples_per_data_record,
        len(signals),
        rate,
        gain=gain,
        zero=np.where(status, 0, digital[0] - physical[0] / gain),
        units=[signal.physical_dimension for signal in signals],
        names=[signal.label for signal in signals],
        stream=f"{rate:g} Hz",
    )

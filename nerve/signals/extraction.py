"""Labelled windows from many recordings."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from nerve.recordings.recording import Recording, Stretch
from nerve.signals.calibration import calibrate_subjects, in_common
from nerve.signals.extractor import Extractor
from nerve.signals.preprocessing import Preprocessing
from nerve.signals.steps import window_lead
from nerve.signals.windows import Windows


def extract(
    recordings: Recording | Sequence[Recording], *, progress: bool = False, **settings: Any
) -> Windows:
    """The recordings' windows. `settings` are fields of `Preprocessing`."""
    return Windows.concatenate(list(extract_parts(recordings, progress=progress, **settings)))


def extract_parts(
    recordings: Recording | Sequence[Recording], *, progress: bool = False, **settings: Any
) -> Iterator[Windows]:
    """`extract`, about a second of signal at a time. Windows outside all stretches are left out."""
    recordings = [recordings] if isinstance(recordings, Recording) else recordings
    if not recordings:
        raise ValueError("give at least one recording")
    calibrated = calibrate_subjects(recordings, **settings)
    shared = {
        "preprocessing": in_common(list(calibrated.values())),
        "simulated": any(recording.simulated for recording in recordings),
    }
    first_trial, seen = 0, set()
    for recording in tqdm(recordings, unit=" recordings", disable=not progress):
        for part in _parts_of(recording, calibrated[recording.subject], first_trial, shared):
            seen |= {(recording.subject, label) for label in part.classes}
            yield part
        first_trial += len(_stretches(recording))
    for recording in recordings:
        for label in sorted({stretch.label for stretch in _stretches(recording)}):
            if (recording.subject, label) not in seen:
                raise _no_windows(recording, label, calibrated[recording.subject])


def _stretches(recording: Recording) -> list[Stretch]:
    return sorted(recording.stretches) or [Stretch(0, recording.samples, recording.label or "")]


def _parts_of(
    recording: Recording, settings: Preprocessing, first_trial: int, shared: dict[str, Any]
) -> Iterator[Windows]:
    starts, stops, labels = map(np.array, zip(*_stretches(recording), strict=True))
    extractor, events = Extractor(settings, recording.name), 0
    for centres, windows in extractor.run(recording):
        events += len(centres)
        first = centres[:, None] - window_lead(settings.length)
        within = (starts <= first) & (first + settings.length <= stops)
        inside = within.sum(axis=1) == 1  # where stretches overlap, the label is unknown
        trials = within[inside].argmax(axis=1)
        yield Windows.from_arrays(
            windows[inside],
            labels[trials],
            subjects=recording.subject,
            recordings=recording.name,
            trials=first_trial + trials,
            held_out=recording.subset == "test",
            times=centres[inside] / settings.rate,
            **shared,
        )
    if extractor.artefacts > events:
        warnings.warn(
            f"{recording.name}: {extractor.artefacts} of {extractor.artefacts + events} events pass"
            f" {settings.artefact:g} {settings.units} and were rejected as artefacts;"
            " raise that limit if they are nerve",
            stacklevel=2,
        )


def _no_windows(recording: Recording, label: str, settings: Preprocessing) -> ValueError:
    which = f" of class '{label}'" if label else ""
    return ValueError(
        f"{recording.name} has no events{which}; lower the threshold, raise the artefact limit,"
        " or use mode 'fixed'"
        if settings.mode == "events"
        else f"{recording.name} has no stretch{which} that holds a window of"
        f" {settings.window:g} s; give a shorter window"
    )

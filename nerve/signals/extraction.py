"""Labelled windows from many recordings."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from nerve.recordings.recording import Recording, Stretch
from nerve.signals.calibration import calibrate_subjects, in_common
from nerve.signals.extractor import Extractor
from nerve.signals.preprocessing import Preprocessing
from nerve.signals.steps import window_lead
from nerve.signals.windows import Windows, joined


def extract(
    recordings: Recording | Sequence[Recording], *, progress: bool = False, **settings: Any
) -> Windows:
    """Cut recordings into labelled windows of filtered samples, as a decoder takes them.

    Args:
        recordings: One or several. Windows outside their trials are left out, unless `rest` is set.
        progress: Whether to show a progress bar.
        settings: Fields of `Preprocessing`, such as `band=None`, `window=0.2` or `rest="rest"`.
    """
    return joined(extract_parts(recordings, progress=progress, **settings))


def extract_parts(
    recordings: Recording | Sequence[Recording], *, progress: bool = False, **settings: Any
) -> Iterator[Windows]:
    """`extract`, about a second of signal at a time."""
    recordings = [recordings] if isinstance(recordings, Recording) else recordings
    if not recordings:
        raise ValueError("give at least one recording")
    calibrated = calibrate_subjects(recordings, **settings)
    common = in_common(calibrated)
    known = {common.knows_size_of(recording): recording for recording in recordings}
    if len(known) > 1 and common.depends_on_size:
        first, second = (f"{each.name} is in '{each.units}'" for each in known.values())
        raise ValueError(f"{first} and {second}, so their sizes cannot be compared; give units")
    shared = {"preprocessing": common, "simulated": any(each.simulated for each in recordings)}
    first_trial, seen = 0, set()
    for recording in tqdm(recordings, unit=" recordings", disable=not progress):
        for part in _parts_of(recording, calibrated[recording.subject], first_trial, shared):
            seen |= {(recording.subject, label) for label in part.classes}
            yield part
        first_trial += len(_trials(recording, common.rest))
    for recording in recordings:
        for label in sorted({stretch.label for stretch, _ in _trials(recording, None)}):
            if (recording.subject, label) not in seen:
                raise _no_windows(recording, label, calibrated[recording.subject])
    if common.rest and not any(label == common.rest for _, label in seen):
        raise ValueError(f"no window lies between trials, so there is no class '{common.rest}'")


def _trials(recording: Recording, rest: str | None) -> list[tuple[Stretch, str]]:
    """Each with the data set's name for its repetition. Rest shares that of the trial after it."""
    whole = Stretch(0, recording.samples, recording.label or "")
    trials = [(each, recording.trial_of(each)) for each in sorted(recording.stretches) or [whole]]
    if not rest:
        return trials
    end = Stretch(recording.samples, recording.samples, ""), trials[-1][1]
    reached, gaps = 0, []
    for stretch, repetition in [*trials, end]:
        if reached < stretch.start:
            gaps.append((Stretch(reached, stretch.start, rest), repetition))
        reached = max(reached, stretch.stop)
    return sorted(trials + gaps)


def _parts_of(
    recording: Recording, settings: Preprocessing, first_trial: int, shared: dict[str, Any]
) -> Iterator[Windows]:
    stretches, names = zip(*_trials(recording, settings.rest), strict=True)
    starts, stops, labels = map(np.array, zip(*stretches, strict=True))
    repetitions, unusable = np.array(names), np.reshape(recording.invalid, (-1, 2))
    extractor, counted = Extractor(settings, recording.name), 0
    for centres, windows in extractor.run(recording):
        first = centres[:, None] - window_lead(settings.length)
        within = (starts <= first) & (first + settings.length <= stops)
        spoilt = (first < unusable[:, 1]) & (unusable[:, 0] < first + settings.length)
        # Where stretches overlap, the label is unknown.
        inside = (within.sum(axis=1) == 1) & ~spoilt.any(axis=1)
        trials = within[inside].argmax(axis=1)
        yield Windows.from_arrays(
            windows[inside],
            labels[trials],
            subjects=recording.subject,
            recordings=recording.name,
            trials=first_trial + trials,
            times=centres[inside] / settings.rate,
            held_out=recording.subset == "test",
            repetitions=repetitions[trials],
            artefacts=extractor.artefacts - counted,
            **shared,
        )
        counted = extractor.artefacts


def _no_windows(recording: Recording, label: str, settings: Preprocessing) -> ValueError:
    which = f" of class '{label}'" if label else ""
    return ValueError(
        f"{recording.name} has no events{which}; lower the threshold, raise the artefact limit,"
        " or use mode 'fixed'"
        if settings.mode == "events"
        else f"{recording.name} has no stretch{which} that holds a window of"
        f" {settings.window:g} s; give a shorter window"
    )

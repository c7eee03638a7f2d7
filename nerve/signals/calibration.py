"""The settings that come from the data: which contacts are bad, and the delay."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nerve.recordings.recording import Recording
from nerve.signals.conditioning import Conditioner, warn_of_bad_contacts
from nerve.signals.contacts import find_bad_contacts
from nerve.signals.delay import estimate_delay
from nerve.signals.filtering import BAND
from nerve.signals.preprocessing import Preprocessing
from nerve.signals.steps import ring_average

_PROBES = 4
"""Seconds read from each recording."""


def calibrate(recordings: Sequence[Recording], settings: Preprocessing) -> Preprocessing:
    """`settings` for one subject's recordings, with its bad contacts and its delay filled in.

    A contact that is bad in one recording is ignored in all, or it would give the class away.
    """
    for recording in recordings:
        settings.check(recording)
        if bad := sorted(_mostly_bad(recording, settings) - set(settings.ignore)):
            warn_of_bad_contacts(recording.name, bad)
            settings = replace(settings, ignore=tuple(sorted([*settings.ignore, *bad])))
    if settings.mode == "fixed" or settings.delay is not None:
        return settings
    means = [
        ring_average(Conditioner(settings, each.name, start).push(raw, last=True), settings.rings)
        for each in recordings
        for start, raw in _probes(each, settings)
    ]
    try:
        delay = estimate_delay(np.concatenate(means), settings.rate, settings.band or BAND)
    except ValueError as error:
        raise ValueError(f"{recordings[0].name}: {error}") from None
    return replace(settings, delay=delay)


def calibrate_subjects(
    recordings: Sequence[Recording], **settings: Any
) -> dict[str, Preprocessing]:
    common = Preprocessing.for_recording(recordings[0], **settings)
    subjects = defaultdict(list)
    for recording in recordings:
        subjects[recording.subject].append(recording)
    return {subject: calibrate(own, common) for subject, own in subjects.items()}


def in_common(settings: Sequence[Preprocessing]) -> Preprocessing:
    """For a new subject: the others' middle delay, and the contacts that all of them ignore."""
    delays = sorted(each.delay for each in settings if each.delay is not None)
    if delays and delays[0] < 0 < delays[-1]:
        warnings.warn(
            f"the subjects' cuffs face both ways (delays {delays[0]:g} to {delays[-1]:g});"
            " train them apart, or give the delay when you decode",
            stacklevel=2,
        )
    ignore = set.intersection(*(set(each.ignore) for each in settings))
    delay = delays[len(delays) // 2] if delays else None
    return replace(settings[0], delay=delay, ignore=tuple(sorted(ignore)))


def _probes(recording: Recording, settings: Preprocessing) -> Iterator[tuple[int, np.ndarray]]:
    second = settings.samples(1)
    count = int(np.clip(recording.samples // second, 1, _PROBES))
    for start in np.linspace(0, max(0, recording.samples - second), count, dtype=int).tolist():
        yield start, recording.source(start, min(start + second, recording.samples))


def _mostly_bad(recording: Recording, settings: Preprocessing) -> set[int]:
    if recording.samples < settings.length:
        raise ValueError(
            f"{recording.name} has {recording.samples} samples, under one window of"
            f" {settings.length}; leave it out, or give a shorter window"
        )
    probes = _probes(recording, settings)
    cuff = settings.rings > 1
    verdicts = [find_bad_contacts(raw[:, : settings.contacts], cuff) for _, raw in probes]
    if not (live := [bad for bad in verdicts if not bad.all()]):
        raise ValueError(f"{recording.name}: every contact is flat, saturated or NaN; leave it out")
    return set(np.flatnonzero(np.mean(live, axis=0) > 0.5).tolist())

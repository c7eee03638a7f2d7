"""The settings that come from the data: bad contacts, the delay and the artefact limit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nerve.recordings.recording import Recording
from nerve.signals import steps
from nerve.signals.conditioning import Conditioner, warn_of_bad_contacts
from nerve.signals.contacts import find_bad_contacts
from nerve.signals.delay import estimate_delay
from nerve.signals.filtering import BAND
from nerve.signals.preprocessing import Preprocessing

_PROBES = 4
"""Seconds read from each recording."""
_LEAST_HEADROOM = 30.0  # standard deviations of the noise
_ARTEFACT_RATIO = 6  # times the median event of the subject's loudest recording


def calibrate(recordings: Sequence[Recording], settings: Preprocessing) -> Preprocessing:
    """`settings` for one subject's recordings, with bad contacts, delay and headroom filled in.

    A contact that is bad in one recording is ignored in all, or it would give the class away.
    """
    for recording in recordings:
        settings.check(recording)
        if bad := sorted(_mostly_bad(recording, settings) - set(settings.ignore)):
            warn_of_bad_contacts(recording.name, bad)
            settings = replace(settings, ignore=tuple(sorted([*settings.ignore, *bad])))
    return measured(recordings, settings)


def measured(recordings: Sequence[Recording], settings: Preprocessing) -> Preprocessing:
    """`settings` with the delay and the headroom of these recordings, where it lacks them."""
    lacks_headroom = settings.artefact == "auto" and settings.headroom is None
    if settings.mode == "fixed" or (settings.delay is not None and not lacks_headroom):
        return settings
    means = [_ring_means(recording, settings) for recording in recordings]
    if settings.delay is None:
        try:
            delay = estimate_delay(np.concatenate(means), settings.rate, settings.band or BAND)
        except ValueError as error:
            raise ValueError(f"{recordings[0].name}: {error}") from None
        settings = replace(settings, delay=delay)
    if lacks_headroom:
        loudest = max(_median_event(each, settings) for each in means)
        settings = replace(settings, headroom=max(_LEAST_HEADROOM, _ARTEFACT_RATIO * loudest))
    return settings


def calibrate_subjects(
    recordings: Sequence[Recording], **settings: Any
) -> dict[str, Preprocessing]:
    common = Preprocessing.for_recording(recordings[0], **settings)
    subjects = defaultdict(list)
    for recording in recordings:
        subjects[recording.subject].append(recording)
    own = {name: calibrate(each, common.for_subject(name)) for name, each in subjects.items()}
    headroom = max(each.headroom or 0 for each in own.values()) or None
    return {name: replace(each, headroom=headroom) for name, each in own.items()}


def in_common(settings: dict[str, Preprocessing]) -> Preprocessing:
    """Every subject's delay, their middle one, and the contacts that all of them ignore."""
    delays = {name: each.delay for name, each in settings.items() if each.delay is not None}
    ignore = set.intersection(*(set(each.ignore) for each in settings.values()))
    return replace(
        next(iter(settings.values())),
        delay=sorted(delays.values())[len(delays) // 2] if delays else None,
        subjects=tuple(delays),
        delays=tuple(delays.values()),
        ignore=tuple(sorted(ignore)),
    )


def _ring_means(recording: Recording, settings: Preprocessing) -> np.ndarray:
    clean = [
        Conditioner(settings, recording.name, start).push(raw, last=True)
        for start, raw in _probes(recording, settings)
    ]
    return steps.ring_average(np.concatenate(clean), settings.rings)


def _median_event(means: np.ndarray, settings: Preprocessing) -> float:
    """Its size on the middle ring, in standard deviations of the noise. With no events, 0."""
    summed = steps.delay_and_add(means, settings.delay or 0.0)
    noise = steps.noise_level(summed)
    events = steps.find_events(
        summed, settings.threshold * noise, settings.samples(settings.spacing)
    )
    _, windows = steps.cut_windows(means[:, settings.rings // 2], events, settings.length)
    if not (noise and len(windows)):
        return 0.0
    return round(float(np.median(abs(windows).max(axis=(1, 2)))) / noise, 1)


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

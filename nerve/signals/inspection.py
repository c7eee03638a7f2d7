"""What the event detector sees in a short part of a recording."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import nerve
from nerve.recordings.recording import Recording
from nerve.signals import steps
from nerve.signals.calibration import calibrate
from nerve.signals.conditioning import Conditioner
from nerve.signals.preprocessing import Preprocessing
from simulate.display import Parts, Shown, count

if TYPE_CHECKING:
    from simulate.pictures import Picture

_CONTEXT = 1.0  # seconds on each side, which settle the filter and measure the noise


@dataclass(eq=False, repr=False)
class DetectorTrace(Shown):
    summed: np.ndarray
    """The rings, delayed and added."""
    threshold: float
    events: np.ndarray
    """Indices into `summed`, before any is rejected as an artefact."""
    start: float
    """In seconds."""
    rate: float
    units: str
    title: str

    def _parts(self) -> Parts:
        seconds = len(self.summed) / self.rate
        yield f"{self.title}: {count(len(self.events), 'event')} in {seconds:g} s"

    def plot(self) -> "Picture":
        return nerve.plots.detection(self)


def detect(
    recording: Recording, start: float = 0.0, seconds: float = 0.5, **settings: Any
) -> DetectorTrace:
    """The detector's steps on part of a recording. `settings` are fields of `Preprocessing`.

    The noise is measured around that part alone, so an event at the threshold may differ from
    `extract`'s.
    """
    chosen = calibrate([recording], Preprocessing.for_recording(recording, **settings))
    first, last = recording.span(start, seconds)
    before = max(0, first - chosen.samples(_CONTEXT))
    raw = recording.source(before, min(recording.samples, last + chosen.samples(_CONTEXT)))
    clean = Conditioner(chosen, recording.name, before).push(raw, last=True)
    summed = steps.delay_and_add(steps.ring_average(clean, chosen.rings), chosen.delay or 0.0)
    threshold = chosen.threshold * steps.noise_level(summed)
    shown = summed[first - before : last - before]
    events = steps.find_events(shown, threshold, chosen.samples(chosen.spacing))
    about = first / recording.rate, recording.rate, recording.units, recording.title
    return DetectorTrace(shown, threshold, events, *about)

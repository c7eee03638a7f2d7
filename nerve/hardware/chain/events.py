"""The cuff's steps in integers. Signals are int16 (samples, contacts), ring by ring."""

from typing import NamedTuple, Self

import numpy as np

from nerve.hardware.chain.bandpass import LOUDEST
from nerve.hardware.chain.terms import scaled, shifted, terms_of
from nerve.signals import steps
from nerve.signals.preprocessing import Preprocessing
from simulate.jit import compiled

REFERENCE_ERROR = 0.001
MEDIAN_FRACTION_BITS, LEVEL_FRACTION_BITS = 10, 4
GEARS = (512, 5), (4096, 9)
"""Until each of these frames, the running median moves by itself shifted that far."""
LAST_GEAR = 14
_SETTLING = 1024  # frames with no events, while the median finds the noise
_LIMIT_ERROR = 0.1
PEAK_BITS, GUARD_BITS, MANTISSA_BITS, RECIPROCAL_TERMS = 15, 6, 3, 3
RECIPROCALS = [
    terms_of(2**MANTISSA_BITS / (2**MANTISSA_BITS + k + 0.5), 0.01)[:RECIPROCAL_TERMS]
    for k in range(2**MANTISSA_BITS)
]
"""For each value of the bits after a peak's leading one."""


def referenced(signal: np.ndarray, rings: int) -> np.ndarray:
    """Less the mean of the outer rings. The last frame is missing: the circuit still holds it."""
    size = signal.shape[1] // rings
    outer = signal[:-1, :size].sum(1, np.int32) + signal[:-1, -size:].sum(1, np.int32)
    reference = scaled(outer, 1 / (2 * size), REFERENCE_ERROR)
    return (signal[:-1] - reference[:, None]).clip(-LOUDEST, LOUDEST).astype(np.int16)


class Detector(NamedTuple):
    """Delay-and-add, the noise level, peaks and artefacts. A frame is a sample of each contact."""

    settings: Preprocessing
    step: float
    """One count of its signal, in the units of the recordings."""
    lags: list[int]
    """How many frames each ring is held back."""
    middle_lag: int

    @classmethod
    def of(cls, settings: Preprocessing, step: float) -> Self:
        shifts = steps.ring_shifts(settings.rings, float(settings.delay or 0))
        middle_lag = 1 + int(shifts.max())
        return cls(settings, step, (middle_lag - shifts).tolist(), middle_lag)

    @property
    def ring_bits(self) -> int:
        """A ring's mean is its sum shifted this far."""
        return (self.settings.contacts // self.settings.rings - 1).bit_length()

    @property
    def spacing(self) -> int:
        return self.settings.samples(self.settings.spacing)

    @property
    def wait(self) -> int:
        """The frames from a peak of the sum until its neighbours and its window have all come."""
        length = self.settings.length
        return max(self.spacing - 1, length - 1 - steps.window_lead(length) - self.middle_lag)

    @property
    def window_age(self) -> int:
        """By then, how many frames have followed the window's first."""
        return self.wait + self.middle_lag + steps.window_lead(self.settings.length)

    @property
    def history(self) -> int:
        """The frames that a decision looks back on."""
        return max(self.wait + self.spacing, self.window_age + 1)

    @property
    def settling(self) -> int:
        return max(_SETTLING, self.history)

    def threshold(self, level: np.ndarray) -> np.ndarray:
        """From the median of the sum's magnitude. Like `is_large`, it also builds the circuit."""
        factor = self.settings.threshold / steps.MAD_OF_UNIT_NOISE
        return shifted(scaled(level, factor), -LEVEL_FRACTION_BITS)

    def is_large(self, level: np.ndarray, middle: np.ndarray, peak: np.ndarray) -> np.ndarray:
        """Whether a frame is an artefact's, from its middle ring's and largest contact's sizes."""
        settings, limit = self.settings, self.settings.artefact
        on_contact = steps.CONTACT_ARTEFACT * 2**self.ring_bits * settings.rings / settings.contacts
        if limit is None or (limit == "auto" and not settings.headroom):
            return peak < 0
        if limit != "auto":
            most = steps.CONTACT_ARTEFACT * limit / self.step
            return (middle > int(most / on_contact)) | (peak > int(most))
        factor = (settings.headroom or 0) / steps.MAD_OF_UNIT_NOISE / settings.rings
        most_middle = shifted(scaled(level, factor, _LIMIT_ERROR), -LEVEL_FRACTION_BITS)
        return (middle > most_middle) | (peak > scaled(most_middle, on_contact, _LIMIT_ERROR))

    def centres(self, signal: np.ndarray) -> np.ndarray:
        """Of the events that are not artefacts."""
        (frames, _), rings = signal.shape, self.settings.rings
        if frames <= max(self.settling, *self.lags):
            return np.empty(0, np.int64)
        means = signal.reshape(frames, rings, -1).sum(axis=2, dtype=np.int64) >> self.ring_bits
        summed, first = np.zeros(frames, np.int64), max(self.lags)
        for ring, lag in enumerate(self.lags):
            summed[first:] += means[first - lag : frames - lag, ring]
        summed = summed.clip(-LOUDEST, LOUDEST)
        levels = _medians(summed) >> MEDIAN_FRACTION_BITS - LEVEL_FRACTION_BITS

        # A peak is judged `wait` frames later, by the level of that time.
        thresholds, judged = np.full(frames, np.inf), np.arange(self.settling, frames)
        thresholds[judged - self.wait] = self.threshold(levels[judged])
        centres = steps.find_events(summed, thresholds, self.spacing) - self.middle_lag
        large = self.is_large(levels, abs(means[:, rings // 2]), abs(signal).max(axis=1))
        centres, spoilt = steps.cut_windows(large, centres, self.settings.length)
        return centres[~spoilt.any(axis=(1, 2))]


def normalised(windows: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """About `windows / peak * 2**powers`, as int8. One window's gain is within 7% of that."""
    peaks = abs(windows).max(axis=(1, 2)).astype(np.int64) | 1
    zeros = PEAK_BITS - np.frexp(peaks)[1]
    mantissas = (peaks << zeros >> PEAK_BITS - 1 - MANTISSA_BITS) % len(RECIPROCALS)
    wide, values = windows.astype(np.int64) << GUARD_BITS, np.zeros(windows.shape, np.int64)
    for mantissa, terms in enumerate(RECIPROCALS):
        own = mantissas == mantissa
        for sign, power in terms:
            copy = shifted(wide[own], power)
            values[own] += copy if sign > 0 else ~copy
    halves = values << zeros[:, None, None] + powers >> GUARD_BITS + PEAK_BITS - 2
    return (halves + 1 >> 1).clip(-127, 127).astype(np.int8)


@compiled
def _medians(summed: np.ndarray) -> np.ndarray:
    """A median of the magnitudes, which steps toward each in turn. Silence leaves it as it is."""
    medians, median = np.empty_like(summed), 0
    for t in range(len(summed)):
        gear = GEARS[0][1] if t < GEARS[0][0] else GEARS[1][1] if t < GEARS[1][0] else LAST_GEAR
        if summed[t]:
            move = (median >> gear) + 1
            median += move if abs(summed[t]) > median >> MEDIAN_FRACTION_BITS else -move
        medians[t] = median
    return medians

"""The Butterworth band-pass in shifts and adds.

Each section keeps its last two values of `w`, which start at zero:

    w = gain * x - a1 * w1 - a2 * w2
    y = w - w2

A product is a sum of shifted copies, each rounded down. A negative one has its bits inverted, which
is one too low and needs no carry. The section's zero at 0 Hz removes both biases.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.signal import butter, lfilter

from nerve.hardware.chain.terms import terms_of, value_of
from nerve.signals.filtering import ORDER
from simulate.jit import compiled

SAMPLE_BITS = 16
LOUDEST = 2 ** (SAMPLE_BITS - 1) - 1
GAIN_BITS = 4
"""The output counts in sixteenths of the input's step: most of a raw signal is out of band."""
_POLE_ERROR = 0.05  # the most that a rounded coefficient changes its section's response
_GAIN_ERROR = 0.01
_LONGEST_RINGING = 2**20  # samples


class Tap(NamedTuple):
    """One shifted copy, of `x`, `w1` or `w2` as `source` is 0, 1 or 2."""

    source: int
    sign: int
    power: int


class ShiftBandpass(NamedTuple):
    sections: list[list[Tap]]
    fraction_bits: int
    word_bits: int
    """Enough for any input, so nothing inside overflows."""

    @classmethod
    def design(cls, rate: float, band: tuple[float, float]) -> Self:
        _, poles, gain = butter(ORDER, band, "bandpass", fs=rate, output="zpk")
        poles = sorted(poles[poles.imag > 0], key=abs)
        ringing = 1 / (1 - abs(poles[-1]))
        if 30 * ringing > _LONGEST_RINGING:
            raise ValueError(
                f"the band {band[0]:g}-{band[1]:g} Hz is too low or too narrow for an integer"
                f" filter at {rate:g} Hz; train with a wider one, or at a lower rate"
            )
        z = np.exp(-2j * np.pi * np.geomspace(*band, 512) / rate)
        feedback, gains = [], []
        exact, rounded = np.full(len(z), complex(gain)), np.ones(len(z), complex)
        for pole in poles:
            a1, a2 = -2 * pole.real, abs(pole) ** 2
            tolerance = _POLE_ERROR * (1 - abs(pole)) * max(2 * pole.imag, 1 - abs(pole))
            first, second = terms_of(-a1, tolerance), terms_of(-a2, tolerance)
            feedback.append((first, second))
            exact *= (1 - z**2) / (1 + a1 * z + a2 * z**2)
            rounded *= (1 - z**2) / (1 - value_of(first) * z - value_of(second) * z**2)
            gains.append(2.0 ** -round(np.log2(abs(rounded).max())))
            rounded *= gains[-1]
        gains[0] *= abs(exact).mean() / abs(rounded).mean()

        sections, response, largest = [], np.eye(1, round(30 * ringing))[0], 1.0
        for gain, (first, second) in zip(gains, feedback, strict=True):
            forward = terms_of(gain, gain * _GAIN_ERROR)
            groups = enumerate([forward, first, second])
            sections.append([Tap(source, *term) for source, terms in groups for term in terms])
            w = lfilter([value_of(forward)], [1, -value_of(first), -value_of(second)], response)
            response = lfilter([1, 0, -1], [1], w)
            largest = max(largest, abs(w).sum(), abs(response).sum())
        fraction_bits = max(GAIN_BITS, 3 + int(np.ceil(np.log2(ringing) / 2)))
        growth = int(np.ceil(np.log2(1.1 * largest)))  # a tenth is left for rounding
        return cls(sections, fraction_bits, SAMPLE_BITS + fraction_bits + growth)

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """From int16 (samples, channels) to the same, held within `LOUDEST` of zero."""
        taps = np.array([tap for section in self.sections for tap in section])
        ends = np.cumsum([0, *map(len, self.sections)])
        return _filter(np.ascontiguousarray(counts), taps, ends, self.fraction_bits)


@compiled
def _filter(counts: np.ndarray, taps: np.ndarray, ends: np.ndarray, fraction: int) -> np.ndarray:
    filtered, channels = np.empty_like(counts), counts.shape[1]
    values, w = np.zeros((len(ends), 3, channels), np.int64), np.zeros(channels, np.int64)
    for t in range(len(counts)):
        for c in range(channels):
            values[0, 0, c] = np.int64(counts[t, c]) << fraction
        for k in range(len(ends) - 1):
            for tap in range(ends[k], ends[k + 1]):
                source, sign, power = values[k, taps[tap, 0]], taps[tap, 1], taps[tap, 2]
                up, down, inverted = max(power, 0), max(-power, 0), min(sign, 0)
                for c in range(channels):
                    w[c] += (source[c] << up >> down) ^ inverted
            x, w1, w2 = values[k + 1, 0], values[k, 1], values[k, 2]
            for c in range(channels):
                x[c], w2[c], w1[c], w[c] = w[c] - w2[c], w1[c], w[c], 0
        for c in range(channels):
            filtered[t, c] = min(max(values[-1, 0, c] >> fraction - GAIN_BITS, -LOUDEST), LOUDEST)
    return filtered

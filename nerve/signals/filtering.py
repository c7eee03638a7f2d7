"""The causal Butterworth band-pass."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import butter

from nerve.signals.steps import as_signal
from simulate.jit import compiled

BAND = (1000.0, 3000.0)
ORDER = 6


def check_band(band: tuple[float, float], rate: float) -> None:
    low, high = band
    if not 0 < low < high:
        raise ValueError(f"band {low:g}-{high:g} Hz is empty; give two rising edges above 0")
    if not high < rate / 2:
        raise ValueError(
            f"a rate of {rate:g} Hz is too low for the band {low:g}-{high:g} Hz;"
            f" give a band that ends below {rate / 2:g} Hz, or none"
        )


class Bandpass:
    """Call it on one chunk after another: it remembers where it was."""

    def __init__(self, rate: float, band: tuple[float, float] = BAND, order: int = ORDER) -> None:
        check_band(band, rate)
        self._sections = butter(order, band, "bandpass", fs=rate, output="sos")
        self._state: np.ndarray | None = None

    def __call__(self, signal: ArrayLike) -> np.ndarray:
        values = as_signal(signal)
        if not len(values):
            return values
        if self._state is None:
            self._state = np.zeros((2, len(self._sections) * values.shape[1]))
            self._taps = np.repeat(self._sections.T, values.shape[1], axis=1).copy()
            # As if the first sample had always been there, so that an offset does not ring.
            self._offset = values[0].astype(np.float64)
        if values.shape[1] != len(self._offset):
            raise ValueError(
                f"this filter began on {len(self._offset)} channels, not {values.shape[1]};"
                " make a new one"
            )
        return _cascade(values, self._offset, self._taps, self._state)


def bandpass(
    signal: ArrayLike, rate: float, band: tuple[float, float] = BAND, order: int = ORDER
) -> np.ndarray:
    """Filter a whole signal of (samples, channels). `order` is that of `scipy.signal.butter`."""
    return Bandpass(rate, band, order)(signal)


@compiled
def _cascade(
    signal: np.ndarray, offset: np.ndarray, taps: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """`scipy.signal.sosfilt`, with each section a sample behind the one before it.

    All sections of all channels then advance in one long loop, which vectorises. `taps` and `state`
    have a column for each channel of each section.
    """
    (samples, channels), filtered = signal.shape, np.empty(signal.shape, np.float32)
    b0, b1, b2, a1, a2 = taps[0], taps[1], taps[2], taps[4], taps[5]
    first, second = state[0], state[1]
    sections, width = len(first) // channels, np.uint64(channels)
    inputs, outputs = np.zeros(len(first) + channels), np.zeros(len(first) + channels)
    for tick in range(samples + sections - 1):
        if tick < samples:
            for channel in range(width):
                inputs[channel] = signal[tick, channel] - offset[channel]
        start, stop = max(0, tick - samples + 1), min(sections, tick + 1)
        for k in range(np.uint64(start * channels), np.uint64(stop * channels)):
            x = inputs[k]
            outputs[k + width] = y = b0[k] * x + first[k]
            first[k] = b1[k] * x - a1[k] * y + second[k]
            second[k] = b2[k] * x - a2[k] * y
        if stop == sections:
            for channel in range(width):
                filtered[tick - sections + 1, channel] = outputs[np.uint64(len(first)) + channel]
        inputs, outputs = outputs, inputs
    return filtered

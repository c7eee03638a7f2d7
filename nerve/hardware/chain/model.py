"""`Chain`: a chip with all that comes before and after its network."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nerve.decoder.chain import spike_counts
from nerve.hardware.chain import events
from nerve.hardware.chain.bandpass import GAIN_BITS, SAMPLE_BITS, ShiftBandpass
from nerve.hardware.chip import Chip
from nerve.recordings.recording import Recording
from nerve.signals import amplitudes, steps
from nerve.signals.front_ends import Amplitudes, held
from nerve.signals.preprocessing import Preprocessing
from nerve.streaming import preprocessing_of
from simulate.display import Parts, Shown

_VOTE_SECONDS, _MOST_VOTERS = 0.5, 64
_BATCH_VALUES = 2**22
_CUFF_STEP = 0.195  # microvolts: that of Intan's amplifiers, which the paper used
_MOST_POWER = 12  # a contact that never reaches a 32nd of the peak gets no more gain than that


class Outputs(NamedTuple):
    """One row for each window."""

    times: np.ndarray
    """Of the window's middle, in samples from the start."""
    labels: np.ndarray
    """Places in the chip's `classes_`."""
    votes: np.ndarray
    """The commonest of the latest `Chain.voters` labels, or the first of a tie."""


class Chain(Shown):
    """What `chain.v` computes, to the bit: from a converter's samples to labels and votes.

    Args:
        chip: From `decoder.quantize(first_layer="shift")`. If its decoder was trained on ready
            windows, the chain takes one such window after another.

    Example:
        >>> import nerve, numpy as np
        >>> windows = np.random.default_rng(0).normal(size=(200, 50, 4))
        >>> windows[100:] *= 3
        >>> decoder = nerve.Decoder().fit(windows, np.repeat(["weak", "strong"], 100))
        >>> chain = nerve.hardware.Chain(decoder.quantize(first_layer="shift"))
        >>> chain.run(chain.counts(np.vstack(windows[99:101]))).labels.tolist()
        [1, 0]
    """

    def __init__(self, chip: Chip) -> None:
        self.chip, (self.length, self.channels) = chip, chip.window_shape_
        knows_recordings = "rate" in (chip.preprocessing or {})
        self.settings = settings = preprocessing_of(chip) if knows_recordings else None
        if obstacle := _obstacle(chip, settings):
            raise ValueError(obstacle)
        self.rate = settings.rate if settings else None
        self.bandpass = None
        if settings and settings.band:
            self.bandpass = ShiftBandpass.design(settings.rate, settings.band)
        self.rings, gain = settings.rings if settings else 1, 2**GAIN_BITS if self.bandpass else 1
        self.offset, self.detector = np.zeros(self.channels), None
        if settings and settings.mode == "events":
            self.step = np.full(self.channels, _CUFF_STEP)
            self.detector = events.Detector.of(settings, _CUFF_STEP / gain)
        else:
            front_end: Any = chip.front_end_
            self.step = np.array(front_end.step) * gain
            if not self.bandpass:  # a filtered signal has none
                self.offset = np.array(front_end.offsets)
        self.spacing = self.length
        """The fewest samples from one window to the next."""
        if settings:
            self.spacing = settings.samples(settings.spacing if self.detector else settings.stride)
        voters = round(_VOTE_SECONDS * self.rate / self.spacing) if self.rate else 1
        self.voters = min(max(voters, 1), _MOST_VOTERS)

    @property
    def powers(self) -> np.ndarray:
        """Events: each contact's gain after the division by the peak, as a power of two."""
        return np.minimum(-np.log2(self.chip.converter.step), _MOST_POWER).astype(np.int64)

    def _parts(self) -> Parts:
        yield f"Chain from {self.channels} channels of {SAMPLE_BITS}-bit samples to a vote"
        if self.settings:
            yield str(self.settings)
        yield from self.chip._parts()

    def counts(self, signal: ArrayLike | Recording) -> np.ndarray:
        """The converter: `round((signal - offset) / step)`, as int16 (samples, channels).

        Args:
            signal: A recording, or (samples, channels) in the units of the training data.
        """
        if isinstance(signal, Recording):
            gain = 1.0
            if self.settings:
                self.settings.check(signal)
                gain = self.settings.gain(signal.units, signal.name)
            chunks = signal.chunks(_BATCH_VALUES // signal.channels)
            return np.concatenate([self.counts(x[:, : self.channels] * gain) for x in chunks])
        values = self._checked(steps.as_signal(signal))
        return amplitudes.counts(values[None], self.offset, self.step)[0]

    def inputs(self, counts: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of windows' middles, with the network's input: (windows, steps, inputs)."""
        signal = self._checked(np.asarray(counts))
        if signal.dtype != np.int16:
            raise ValueError(f"give int16 samples, as `counts` makes them, not {signal.dtype}")
        if self.bandpass:
            signal = self.bandpass(signal)
        if self.rings >= 3:
            signal = events.referenced(signal, self.rings)
        if self.detector:
            centres = self.detector.centres(signal)
        else:
            starts = np.arange(0, len(signal) - self.length + 1, self.spacing)
            centres = starts + steps.window_lead(self.length)
        batch = max(1, _BATCH_VALUES // (self.length * self.channels))
        for first in range(0, len(centres), batch):
            some = centres[first : first + batch]
            rows = some[:, None] - steps.window_lead(self.length) + np.arange(self.length)
            yield some, self._narrowed(signal[rows])

    def run(self, counts: ArrayLike) -> Outputs:
        """Label a continuous signal of int16 (samples, channels), from a reset."""
        times, labels = [np.empty(0, int)], [np.empty(0, int)]
        for centres, inputs in self.inputs(counts):
            times.append(centres)
            labels.append(spike_counts(self.chip.network, inputs).argmax(axis=1))
        said = np.concatenate(labels)
        return Outputs(np.concatenate(times), said, self.votes(said))

    def votes(self, labels: np.ndarray) -> np.ndarray:
        """After each label, the commonest of the latest `voters`."""
        totals = np.eye(len(self.chip.classes_), dtype=np.int32)[labels].cumsum(axis=0)
        totals[self.voters :] -= totals[: -self.voters].copy()
        return totals.argmax(axis=1)

    def _narrowed(self, windows: np.ndarray) -> np.ndarray:
        if self.detector:
            return events.normalised(windows, self.powers).astype(np.float32)
        front_end: Any = self.chip.front_end_
        return held(front_end.features(windows).astype(np.float32), front_end.steps)

    def _checked(self, signal: np.ndarray) -> np.ndarray:
        if signal.ndim != 2 or signal.shape[1] != self.channels:
            raise ValueError(
                f"give a signal of (samples, {self.channels} channels), not {signal.shape}"
            )
        return signal


def _obstacle(chip: Chip, settings: Preprocessing | None) -> str | None:
    """Why this chip has no chain, if it has none."""
    if chip.widths.first_layer != "shift" or chip.widths.input_bits != 8:
        return "a chain needs a 'shift' first layer and 8 input bits; leave out those widths"
    if settings and settings.mode == "events":
        if chip.front_end_.name != "direct" or not settings.band or chip.converter.offset.any():
            return "a chain takes events filtered and direct; train with a band and that front end"
        if settings.units != "uV":
            return "a chain's converter for events counts in microvolts; train with the units named"
        if min(settings.delays, default=0) < 0 < max(settings.delays, default=0):
            return "a chain has one delay, and these cuffs face both ways; train on one subject"
    elif not isinstance(chip.front_end_, Amplitudes):
        return "a chain takes fixed or ready windows as amplitudes; train with that front end"
    elif settings and settings.rings >= 3 and not settings.band:
        return "a chain's reference needs a filtered signal; train with a band, or rings=1"
    if settings and settings.ignore:
        return (
            f"a chain cannot stand in for the dead contacts {list(settings.ignore)};"
            " train on recordings without those channels"
        )
    return None

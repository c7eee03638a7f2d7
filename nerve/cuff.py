"""A model of a 7 x 8 cuff on a rat's sciatic nerve, which gives raw recordings with known events.

Lengths are in mm, times in ms, speeds in m/s (which is mm/ms) and potentials in uV.
The constants set the difficulty. They were fixed on a matched filter, before any network saw the
data: do not change them to help one.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.signal import butter, sosfilt

from nerve.recordings.recording import Recording, Stretch
from simulate.archive import check_seed

RATE = 30_000.0
RINGS, AROUND = 7, 8
_MOST_RATS, _MOST_TRIALS = 100, 10_000


class _Fascicle(NamedTuple):
    angle: float
    """In degrees."""
    offset: float
    """Of its middle from the nerve's."""
    radius: float


class _Stimulus(NamedTuple):
    shares: tuple[float, float, float]
    """Of its units, how many run in each fascicle."""
    speed: float
    events_per_second: float


_FASCICLES = np.array(
    [_Fascicle(90, 0.24, 0.24), _Fascicle(225, 0.32, 0.16), _Fascicle(325, 0.36, 0.12)]
)
"""Tibial, peroneal and sural."""
STIMULI = {
    "dorsiflexion": _Stimulus((0.8, 0.1, 0.1), 56, 110),
    "plantarflexion": _Stimulus((0.15, 0.75, 0.1), 54, 120),
    "pricking": _Stimulus((0.25, 0.1, 0.65), 46, 160),
}
_UNITS = 20
"""A stimulus. A unit is a bundle of fibres that fire together."""
_SPEED_SPREAD, _SIZE_SPREAD, _EVENT_SPREAD = 0.2, 0.25, 0.1
"""Log-normal: of units' speeds, of units' sizes, and of one unit's events."""
_PEAK = 4.0
"""A middling unit's largest potential, as the mean of a ring."""
_SPIKE_WIDTH = 0.11
"""The standard deviation of a Gaussian action potential at 50 m/s."""
_SPONTANEOUS = 5
"""Events a second from any unit, at rest as well."""
_CUFF_RADIUS, _RING_PITCH = 0.55, 3.33
_ANISOTROPY = 6.0
"""How much better the nerve conducts along than across."""
_NOISE, _MUSCLE, _MAINS = 2.5, 20.0, 40.0
_TRIAL, _ONSET, _OFFSET = 15_000, 3_000, 12_000
"""In samples: 0.1 s of rest, 0.3 s of stimulus, 0.1 s of rest."""
_REACH = 45
"""A waveform's samples on each side of its event."""


@dataclass(eq=False, repr=False)
class SimulatedRecording(Recording):
    events: np.ndarray = None  # type: ignore[assignment]
    """The samples at which an action potential passes the middle ring."""


def simulate_cuff(
    rats: int = 1, trials: int = 100, seed: int = 0, *, activity: float = 1.0
) -> list[SimulatedRecording]:
    """One recording for each rat and stimulus, made as it is read, so it takes no memory.

    `activity` multiplies the firing rates. A rat is the same however many others there are.
    """
    check_seed(seed)
    if rats < 1 or trials < 1 or not 0 <= activity <= 1000:
        raise ValueError("give at least 1 rat and 1 trial, and an activity from 0 to 1,000")
    if rats > _MOST_RATS or rats * trials > _MOST_TRIALS:
        raise ValueError(
            f"give at most {_MOST_RATS} rats and {_MOST_TRIALS:,} trials over all of them,"
            f" not {rats:,} and {rats * trials:,}"
        )
    animals = [_Rat(seed, number) for number in range(1, rats + 1)]
    return [
        _Session(rat, label, trials, activity).recording() for rat in animals for label in STIMULI
    ]


class _Rat:
    """Rats differ in their units, in how the cuff sits, and in their contacts and noise."""

    def __init__(self, seed: int, number: int) -> None:
        self.key, self.name = (seed, number), f"rat{number}"
        random = np.random.default_rng(self.key)
        angle, offset, radius = _FASCICLES.T
        turned = np.deg2rad(angle + random.normal(0, 15) + random.normal(0, 8, len(angle)))
        middles = offset * np.exp(1j * turned)  # the cross-section is the complex plane
        pace = random.lognormal(0, 0.05)
        waveforms = []
        for stimulus in STIMULI.values():
            counts = np.rint(np.multiply(stimulus.shares, _UNITS)).astype(int)
            for fascicle in np.repeat(np.arange(len(counts)), counts):
                within = np.sqrt(random.random()) * np.exp(2j * np.pi * random.random())
                speed = pace * stimulus.speed * random.lognormal(0, _SPEED_SPREAD)
                size = _PEAK * np.sqrt(speed / 50) * random.lognormal(0, _SIZE_SPREAD)
                position = middles[fascicle] + radius[fascicle] * within
                waveforms.append(size * _waveform(position, speed))
        gains = random.normal(1, 0.03, RINGS * AROUND)
        self.waveforms = (np.array(waveforms) * gains).astype(np.float32)
        noise = _NOISE * random.lognormal(0, 0.08)
        self.noise = (noise * random.lognormal(0, 0.1, len(gains))).astype(np.float32)
        # An insulating cuff turns an outside field into an offset and a slope along it.
        along = np.repeat(np.linspace(-1, 1, RINGS), AROUND)
        self.pickup = (gains * (1 + random.uniform(-0.1, 0.1, (2, 1)) * along)).astype(np.float32)


def _waveform(position: complex, speed: float) -> np.ndarray:
    """What the contacts see of one action potential: (time, contacts), ring means peaking at 1.

    The membrane current is the potential's second derivative. Each point of the fibre is a
    point source in an anisotropic volume conductor, and falls off as 1 / distance.
    """
    fibre = np.arange(-25, 25.01, 0.25)
    time = np.arange(-_REACH, _REACH + 1) * 1000 / RATE
    phase = (time[:, None] - fibre / speed) / (_SPIKE_WIDTH * (50 / speed) ** 0.3)
    current = (phase**2 - 1) * np.exp(-(phase**2) / 2)
    across = np.abs(_CUFF_RADIUS * np.exp(2j * np.pi * np.arange(AROUND) / AROUND) - position)
    along = fibre[:, None] - _RING_PITCH * (np.arange(RINGS) - RINGS // 2)
    distance = np.sqrt(along[:, :, None] ** 2 + _ANISOTROPY * across**2)
    potential = np.tensordot(current, 1 / distance, 1)
    return potential.reshape(len(time), -1) / np.abs(potential.mean(axis=2)).max()


class _Session:
    """One rat under one stimulus. Each trial has its own seed, so any part can be read alone."""

    def __init__(self, rat: _Rat, label: str, trials: int, activity: float) -> None:
        self._rat, self._label, self._trials, self._activity = rat, label, trials, activity
        self._index = list(STIMULI).index(label)
        self._muscle_band = butter(2, (50, 600), "bandpass", fs=RATE, output="sos")

    def recording(self) -> SimulatedRecording:
        starts = range(0, self._trials * _TRIAL, _TRIAL)
        events = [start + self._fire(trial)[0] for trial, start in enumerate(starts)]
        return SimulatedRecording(
            self._read,
            self._trials * _TRIAL,
            RINGS * AROUND,
            RATE,
            name=f"simulated {self._rat.name} {self._label}",
            label=self._label,
            stretches=[Stretch(start + _ONSET, start + _OFFSET, self._label) for start in starts],
            subject=self._rat.name,
            simulated=True,
            events=np.sort(np.concatenate(events)),
        )

    def _random(self, trial: int, purpose: int) -> np.random.Generator:
        key = (*self._rat.key, self._index + 1, trial + 1, purpose + 1)
        return np.random.Generator(np.random.SFC64(key))

    def _fire(self, trial: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A trial's events: their samples, units and sizes. Units fire independently."""
        random = self._random(trial, 0)
        rate = self._activity * STIMULI[self._label].events_per_second * random.lognormal(0, 0.2)
        evoked = random.poisson(rate * (_OFFSET - _ONSET) / RATE)
        idle = random.poisson(self._activity * _SPONTANEOUS * _TRIAL / RATE)
        samples = np.append(
            random.integers(_ONSET, _OFFSET, evoked), random.integers(_REACH, _TRIAL - _REACH, idle)
        )
        units = np.append(
            self._index * _UNITS + random.integers(0, _UNITS, evoked),
            random.integers(0, len(self._rat.waveforms), idle),
        )
        return samples, units, random.lognormal(0, _EVENT_SPREAD, len(units)).astype(np.float32)

    def render(self, trial: int) -> np.ndarray:
        random = self._random(trial, 1)
        signal = random.standard_normal((_TRIAL, RINGS * AROUND), np.float32)
        signal *= self._rat.noise
        muscle = sosfilt(self._muscle_band, random.standard_normal(_TRIAL))
        muscle *= _MUSCLE / muscle.std() * random.lognormal(0, 0.3) * np.hanning(_TRIAL)
        cycle = 2 * np.pi * 60 * (trial * _TRIAL + np.arange(_TRIAL)) / RATE
        mains = _MAINS * (np.sin(cycle) + 0.2 * np.sin(3 * cycle))
        signal += np.column_stack([muscle, mains]).astype(np.float32) @ self._rat.pickup
        for sample, unit, size in zip(*self._fire(trial), strict=True):
            signal[sample - _REACH : sample + _REACH + 1] += size * self._rat.waveforms[unit]
        return signal

    def _read(self, start: int, stop: int) -> np.ndarray:
        stop = min(stop, self._trials * _TRIAL)
        pieces = [
            _rendered(self, trial)[max(0, start - trial * _TRIAL) : stop - trial * _TRIAL]
            for trial in range(start // _TRIAL, -(-stop // _TRIAL))
        ]
        return np.concatenate([np.empty((0, RINGS * AROUND), np.float32), *pieces])


_rendered = lru_cache(maxsize=2)(_Session.render)
"""Short reads in a row make each trial once."""

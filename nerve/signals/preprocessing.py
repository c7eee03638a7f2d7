"""All that turns a recording into windows. It is saved with the decoder."""

import math
import warnings
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from nerve.recordings.recording import Recording
from nerve.signals.filtering import BAND, check_band
from nerve.signals.steps import check_rings

Mode = Literal["events", "fixed"]
_PAPER_CUFF = (56, 7)
_PAPER_AMPLIFIER = 64
"""The paper's cuff fills the first 56 of this many channels."""
_MICROVOLTS = {"V": 1e6, "mV": 1e3, "uV": 1.0, "\u00b5V": 1.0, "\u03bcV": 1.0, "nV": 1e-3}
_NO_UNITS = "1"
_MOST_VALUES_A_SECOND = 2**27


@dataclass(frozen=True)
class Preprocessing:
    """The defaults are the paper's. `for_recording` fits them to other cuffs."""

    rate: float = 30_000.0
    """In Hz."""
    contacts: int = 56
    rings: int = 7
    """With 3 or more, the outer two are the reference."""
    units: str = "uV"
    """Recordings in V, mV or nV are converted."""
    mode: Mode = "events"
    """A window around each action potential, or evenly spaced windows."""
    band: tuple[float, float] | None = BAND
    """In Hz. None leaves the signal unfiltered."""
    window: float = 100 / 30_000
    """In seconds."""
    ignore: tuple[int, ...] = ()
    """Contacts, counted from 0, that are always treated as dead."""
    rest: str | None = None
    """The class of the windows between trials, such as "rest". None leaves them out."""

    delay: float | None = None
    """Events: samples from one ring to the next. None has it estimated."""
    subjects: tuple[str, ...] = ()
    delays: tuple[float, ...] = ()
    """Events: the delay of each of `subjects`, which takes the place of `delay`."""
    threshold: float = 4.0
    """Events: in standard deviations of the noise."""
    spacing: float = 3e-3
    """Events: the least seconds between two."""
    artefact: float | Literal["auto"] | None = 15.0
    """Events: the largest mean of the middle ring, in `units`. None rejects nothing. "auto", which
    `for_recording` picks, is `headroom` times the noise."""
    headroom: float | None = None
    """Events: in standard deviations of the noise. None has it measured."""

    stride: float = 0.025
    """Fixed windows: seconds from one to the next."""
    mean: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None
    """Of the envelopes that format version 1 stored, if they were standardised."""

    def __post_init__(self) -> None:
        if self.mode not in ("events", "fixed"):
            raise ValueError(f"mode must be 'events' or 'fixed', not {self.mode!r}")
        for name in ("rate", "contacts", "window", "threshold", "spacing", "artefact", "stride"):
            if (value := getattr(self, name)) not in (None, "auto") and not 0 < value < math.inf:
                raise ValueError(f"{name} must be a number above 0, not {value}")
        if max(self.window, self.stride, self.spacing) > 3600:
            raise ValueError("window, stride and spacing are in seconds; keep each to an hour")
        check_rings(self.contacts, self.rings)
        if self.band is not None:
            check_band(self.band, self.rate)
        if self.length < 2:
            raise ValueError(
                f"a window of {self.window:g} s holds under 2 samples at {self.rate:g} Hz;"
                " give a longer one"
            )
        if self.mode == "fixed" and round(self.stride * self.rate, 6) < 0.5:
            raise ValueError(
                f"a stride of {self.stride:g} s is under one sample at {self.rate:g} Hz;"
                " give a longer one"
            )
        apart = self.samples(self.stride if self.mode == "fixed" else self.spacing) / self.rate
        if self.length * self.contacts / apart > _MOST_VALUES_A_SECOND:
            raise ValueError(
                f"windows of {self.window:g} s, {apart:g} s apart, would make over"
                f" {_MOST_VALUES_A_SECOND:,} values of each second; give a shorter window"
                " or a longer stride"
            )
        if self.delay is not None and not abs(self.delay) <= self.length:
            raise ValueError(f"delay must be within {self.length} samples of 0, not {self.delay}")
        if not set(self.ignore) < set(range(self.contacts)):
            raise ValueError(
                f"ignore must name some, not all, of the contacts 0 to {self.contacts - 1},"
                f" not {list(self.ignore)}"
            )

    @classmethod
    def for_recording(cls, recording: Recording, **settings: Any) -> "Preprocessing":
        """Events for the paper's cuff or when `rings` is given; otherwise fixed windows."""
        chosen: dict[str, Any] = {"rate": recording.rate, "artefact": "auto"}
        chosen["units"] = "uV" if recording.units in _MICROVOLTS else recording.units
        contacts, rings = _PAPER_CUFF
        if recording.channels == _PAPER_AMPLIFIER and "rings" not in settings:
            raise ValueError(
                f"{recording.name} has 64 channels, which may or may not be the paper's cuff; give"
                " rings=7 if its first 56 are, or else its own rings (1 with mode fixed, for none)"
            )
        if recording.channels in (contacts, _PAPER_AMPLIFIER) and settings.get("rings", 7) == rings:
            chosen["mode"] = "events"
        else:
            mode = "events" if "rings" in settings else "fixed"
            chosen |= {"contacts": recording.channels, "rings": 1, "mode": mode}
        if settings.get("mode", chosen["mode"]) == "fixed":
            window = settings.get("window", 0.1)
            chosen |= {"window": window, "stride": max(window / 4, 1 / recording.rate)}
        try:
            return cls.from_dict(chosen | settings)
        except ValueError as error:
            raise ValueError(f"{recording.name}: {error}") from None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Preprocessing":
        frozen: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
        }
        return cls(**frozen)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }

    def __str__(self) -> str:
        band = "{:g}-{:g} Hz".format(*self.band) if self.band else "unfiltered"
        cuff = f"{self.rings} x {self.contacts // self.rings} contacts at {self.rate:g} Hz, {band}"
        if self.mode == "fixed":
            return f"{cuff}: a window of {self.window:g} s every {self.stride:g} s."
        if len(set(self.delays)) > 1:
            each = ", ".join(map("{} {:g}".format, self.subjects, self.delays))
            return f"{cuff}: a window around each event. Delays, in samples a ring: {each}."
        return f"{cuff}: a window around each event, with a delay of {self.delay} samples a ring."

    @property
    def length(self) -> int:
        """A window's raw samples."""
        return round(self.window * self.rate)

    def samples(self, seconds: float) -> int:
        return max(1, round(seconds * self.rate))

    def check_channels(self, channels: int, name: str) -> None:
        spare = (self.contacts, self.rings) == _PAPER_CUFF and channels == _PAPER_AMPLIFIER
        if channels != self.contacts and not spare:
            raise ValueError(
                f"{name} has {channels} channels where {self.contacts} are expected;"
                " use recordings from one kind of cuff, as (samples, channels)"
            )

    def check(self, recording: Recording) -> None:
        """Raise unless these settings suit `recording`."""
        self.check_channels(recording.channels, recording.name)
        if not math.isclose(recording.rate, self.rate, rel_tol=1e-4):
            raise ValueError(
                f"{recording.name} is sampled at {recording.rate:g} Hz where {self.rate:g} Hz is"
                " expected; resample it, or keep to recordings of one rate"
            )

    def check_cut_like(self, other: dict[str, Any], name: str) -> None:
        """Raise unless windows of these settings are like those of the settings in `other`."""
        own = self.to_dict()
        for key in ("mode", "band", "rings", "rate"):
            if key in other and own[key] != other[key]:
                raise ValueError(
                    f"{name} was extracted with {key} {own[key]}, and the training data with"
                    f" {other[key]}; extract it again, or give the raw recordings"
                )

    def gain(self, units: str, name: str) -> float:
        """What brings a signal in those units into these."""
        if units in _MICROVOLTS and self.units in _MICROVOLTS:
            return _MICROVOLTS[units] / _MICROVOLTS[self.units]
        if units != self.units and _NO_UNITS not in (units, self.units):
            raise ValueError(f"{name} is in '{units}', which cannot be converted to '{self.units}'")
        if units != self.units and self.depends_on_size:
            warnings.warn(
                f"{name} has units '{units}' and is taken to be in '{self.units}'", stacklevel=2
            )
        return 1.0

    def knows_size_of(self, recording: Recording) -> bool:
        return recording.units == self.units or {recording.units, self.units} <= set(_MICROVOLTS)

    @property
    def depends_on_size(self) -> bool:
        """Whether a louder copy of a recording would give other windows."""
        return self.mode == "fixed" or self.artefact not in (None, "auto")

    def for_subject(self, subject: str) -> "Preprocessing":
        """With that subject's own delay. It is None for a stranger, unless one delay serves all."""
        if subject in self.subjects:
            return replace(self, delay=self.delays[self.subjects.index(subject)])
        is_another = len(set(self.delays)) > 1 or (subject and any(self.subjects))
        return replace(self, delay=None) if is_another else self

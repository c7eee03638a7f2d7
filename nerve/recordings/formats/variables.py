"""Find the signals among a file's named arrays, with their rates, units and triggers."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..options import Options
from . import vocabulary
from .arrays import Stored, along_time
from .clock import Clock, read_clock
from .track import FEWEST_SAMPLES, Input, NoRecording, Track, listing

Variables = dict[PurePosixPath, Any]
"""Arrays and text by their place in the file. An attribute lies under what it describes."""

_Members = dict[PurePosixPath, list[PurePosixPath]]

_SIGNAL_NAMES = r"signals?|data|raw(data)?|eng|emg|amplifierdata|recording|voltage"
_RATE_NAMES = r"(fs|sr|rate|s(ample|ampling)?(rate|freq|frequency))(hz)?"
_GAIN_NAMES = r"gains?|scale|scaling|multiplier|resolution|lsb|bitvolts"


def find_tracks(found: Variables, options: Options, path: Path) -> list[Track]:
    """One track for each struct or group that holds a signal, or for each variable asked for."""
    chosen, not_signal = options.variables, f"{vocabulary.TIME}|{vocabulary.AUXILIARY}"
    arrays = {name: value for name, value in found.items() if _is_array(value)}
    signals = [
        name
        for name, value in arrays.items()
        if max(value.shape) >= FEWEST_SAMPLES and not _is_named(name, not_signal)
    ]
    likely = [name for name in signals if _is_named(name, _SIGNAL_NAMES)]
    parts = _by_parent(likely or signals)
    # The name `data` may belong to a lesser sensor, in a struct of its own.
    largest = max((math.prod(arrays[name].shape) for name in likely), default=math.inf)
    rivals = [x for x in signals if x.parent not in parts and math.prod(arrays[x].shape) > largest]
    if rivals:
        parts = {PurePosixPath(): likely + rivals}
    if chosen:
        places = [PurePosixPath(name.strip("/")) for name in chosen]
        parts = {place: [place] if place in arrays else parts.get(place, []) for place in places}
    if not parts or not all(parts.values()):
        which = f" named {listing(p for p in parts if not parts[p])}" if chosen else ""
        sizes = (max(value.shape, default=0) for value in found.values() if _is_numeric(value))
        is_notes = max(sizes, default=0) < FEWEST_SAMPLES
        raise (NoRecording if is_notes else ValueError)(
            f"{path} holds no recording{which}; give a file with an array of {FEWEST_SAMPLES}"
            f" samples or more, or name one of its variables: {listing(found)}"
        )
    if several := next((names for names in parts.values() if len(names) > 1), None):
        raise ValueError(
            f"{path} has several arrays that could be the signal ({listing(several)});"
            " name one as the variable"
        )
    members = _by_parent(found)
    long = _by_parent(name for name, cells in members.items() if len(cells) >= FEWEST_SAMPLES)
    signals_found = [_Signal(found, members, long, signal, path) for (signal,) in parts.values()]
    tracks = [signal.track(options) for signal in signals_found]
    # In a lone struct, `label` is as likely to name the channel.
    labels = [signal.nearest(vocabulary.LABEL) for signal in signals_found]
    if len(set(labels)) > 1 and None not in labels:
        for track, label in zip(tracks, labels, strict=True):
            track.label = _text(label)
    if chosen or len(tracks) > 1:
        for track, place in zip(tracks, parts, strict=True):
            is_generic = _is_named(place, _SIGNAL_NAMES) and (place in arrays or place.parent.name)
            track.part = str(place.parent if is_generic else place).strip(".")
    return tracks


def _by_parent(names: Iterable[PurePosixPath]) -> _Members:
    members: _Members = {}
    for name in names:
        members.setdefault(name.parent, []).append(name)
    return members


@dataclass
class _Signal:
    found: Variables
    members: _Members
    cell_arrays: _Members
    place: PurePosixPath
    path: Path

    def track(self, options: Options) -> Track:
        source, samples, channels = along_time(self.found[self.place])
        places = [self.place, *self.place.parents]
        conversion = self._by_channel("conversion|scalefactor", places, channels)
        # Only as part of a scale is an `offset` not a time.
        offset = self._by_channel("offset", places if conversion.any() else places[:1], channels)
        gain = np.where(conversion, conversion, 1.0)
        track = Track(
            source,
            samples,
            channels,
            gain=gain,
            zero=-offset / gain,
            units=_text(self.nearest("units?")) or vocabulary.split_unit(self.place.name)[1],
            subject=_text(self.nearest(vocabulary.SUBJECT)),
            unnamed=True,
        )
        self._refuse_gain(options)
        times = None
        for name in self.members[self.place.parent]:
            if name == self.place or not _is_array(value := self.found[name]):
                continue
            source, samples, channels = along_time(value)
            if channels == 1 and samples == track.samples and _is_named(name, vocabulary.TIME):
                times = name
            elif channels == 1 and abs(samples - track.samples) <= 1:  # as in Ninapro DB2
                track.inputs[name.name] = Input(source, min(samples, track.samples))
            elif _is_named(name, vocabulary.TRIGGER) and samples >= FEWEST_SAMPLES:
                raise ValueError(
                    f"{self.path} has {track.samples} samples in {self.place} but {samples} x"
                    f" {channels} in {name}; store one trigger value for each sample"
                )
            elif samples >= FEWEST_SAMPLES:
                track.left_out.append(name.name)
        track.inputs |= self._words(track.samples)
        self._name_exercise(track)
        track.rate, track.rate_from, track.origin, _ = self._clock(times, options.rate)
        return track

    def nearest(self, pattern: str, places: list[PurePosixPath] | None = None) -> Any:
        """The single value of that name which lies closest to the signal."""
        return next(iter(self._singles(pattern, places).values()), None)

    def _singles(self, pattern: str, places: list[PurePosixPath] | None = None) -> dict[str, Any]:
        for place in places or (self.place, *self.place.parents):
            singles = {
                name.name: value if isinstance(value, str) else value[()].item()
                for name in self._named(pattern, [place])
                if _is_single(value := self.found[name])
            }
            if singles:
                return singles
        return {}

    def _by_channel(self, pattern: str, places: list[PurePosixPath], channels: int) -> np.ndarray:
        """The nearest number of that name, or one for each channel. It is 0 if there is none."""
        for name in self._named(pattern, places):
            if _is_single(value := self.found[name]):
                return np.array(self._float(value if isinstance(value, str) else value[()].item()))
            if _is_numeric(value) and math.prod(value.shape) == channels:
                return np.ravel(value[()]).astype(float)
        return np.zeros(())

    def _named(self, pattern: str, places: Iterable[PurePosixPath]) -> list[PurePosixPath]:
        names = (name for place in places for name in self.members.get(place, []))
        return [name for name in names if _is_named(name, pattern)]

    def _float(self, value: Any) -> float:
        try:
            return float(value)
        except ValueError:
            raise ValueError(
                f"{self.path} has '{value}' for a rate or scale; store a number"
            ) from None

    def _words(self, samples: int) -> dict[str, Input]:
        """Text with a word for each sample: an array of strings, or MATLAB's cell array."""
        group, inputs = self.place.parent, {}
        for name in [*self.members[group], *self.cell_arrays.get(group, [])]:
            value = self.found.get(name)
            if isinstance(value, Stored | np.ndarray) and value.dtype.kind in "OSU":
                texts = np.ravel(value[()]).tolist() if math.prod(value.shape) == samples else []
            else:
                texts = [self.found[cell] for cell in self.members.get(name, [])]
            texts = [x.decode() if isinstance(x, bytes) else x for x in texts]
            if len(texts) == samples and any(isinstance(text, str) for text in texts):
                spelled = ["", *(text.strip() if isinstance(text, str) else "" for text in texts)]
                words, codes = np.unique(spelled, return_inverse=True)
                inputs[name.name] = Input(along_time(codes[1:])[0], samples, words=words.tolist())
        return inputs

    def _name_exercise(self, track: Track) -> None:
        """Some of Ninapro's sets number each exercise's movements from 1 again."""
        if "restimulus" in track.inputs and (exercise := self.nearest("exercise") or 1) != 1:
            for cue in (track.inputs[x] for x in ("stimulus", "restimulus") if x in track.inputs):
                if 1 in (codes := cue.source(0, cue.samples)):
                    cue.words = [
                        f"E{_text(exercise)}-{code}" for code in range(int(codes.max()) + 1)
                    ]

    def _refuse_gain(self, options: Options) -> None:
        for name in self._named(_GAIN_NAMES, (self.place, *self.place.parents)):
            if options.gain is None and _is_numeric(value := self.found[name]):
                for gain in [each for each in np.ravel(value[()]) if each not in (0, 1)][:1]:
                    raise ValueError(
                        f"{self.path} has a {name.name} of {gain:g}, which some labs multiply by"
                        f" and others divide by; give gain {gain:g} to multiply, {1 / gain:g} to"
                        " divide, or 1 if it has been applied"
                    )

    def _clock(self, times: PurePosixPath | None, given: float | None) -> Clock:
        # Only in Ninapro is `frequency` known not to be a stimulus's.
        is_ninapro = PurePosixPath("restimulus") in self.found
        names = f"{_RATE_NAMES}|frequency" if is_ninapro else _RATE_NAMES
        rates = {name: self._hertz(name, value) for name, value in self._singles(names).items()}
        rates = {name: rate for name, rate in rates.items() if rate == given} or rates
        if len(set(rates.values())) > 1:
            stated = listing(f"{name} = {rate:g}" for name, rate in rates.items())
            return Clock(None, f"has several rates ({stated});")
        if not rates and times:
            return self._timed(times, given)
        for name, rate in rates.items():
            timed = Clock(rate, "")
            with suppress(ValueError):  # beside a stated rate, uneven times do no harm
                timed = self._timed(times, rate) if times else timed
            if math.isclose(timed.rate or 0, rate, rel_tol=0.02):
                return Clock(rate, f"variable {name}", timed.origin)
            return Clock(
                None, f"has {name} = {rate:g}, which does not fit its times;", timed.origin
            )
        for name, value in self._singles("freq(uency)?(hz)?").items():
            return Clock(
                None, f"has {name} = {value}, which may be the sampling's or a stimulus's;"
            )
        return Clock(None, "")

    def _hertz(self, name: str, value: Any) -> float:
        """Its unit may be an attribute, or a variable such as `fs_units`."""
        own = [place / name for place in (self.place, *self.place.parents)]
        unit = self.nearest("units?", own) or self.nearest(f"({_RATE_NAMES})units?")
        return self._float(value) * (1e3 if _text(unit).casefold() == "khz" else 1)

    def _timed(self, name: PurePosixPath, rate: float | None) -> Clock:
        units = self.nearest("units?", [name]) or self.nearest("t(ime)?units?") or ""
        unit = str(units) or vocabulary.split_unit(name.name)[1]
        return read_clock(np.ravel(self.found[name][()]).astype(float), unit, rate, self.path)


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value).strip()


def _is_named(name: PurePosixPath, pattern: str) -> bool:
    spellings = (name.name.replace("_", ""), vocabulary.split_unit(name.name)[0])
    return any(vocabulary.is_named(spelling, pattern) for spelling in spellings)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Stored | np.ndarray) and value.dtype.kind in "biuf"


def _is_single(value: Any) -> bool:
    return isinstance(value, str) or (_is_numeric(value) and math.prod(value.shape) == 1)


def _is_array(value: Any) -> bool:
    return _is_numeric(value) and len(value.shape) in (1, 2) and math.prod(value.shape) > 1

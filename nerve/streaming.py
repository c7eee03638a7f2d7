"""Timed labels from raw samples, as they come or from a whole recording."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import nerve
from nerve.decoder.labelling import NO_DECISION, check_confidence
from nerve.recordings.recording import Recording
from nerve.signals.calibration import measured
from nerve.signals.extraction import extract
from nerve.signals.extractor import Extractor, Found
from nerve.signals.preprocessing import Preprocessing
from nerve.signals.windows import Windows
from simulate.display import Parts, Shown, Table, count

if TYPE_CHECKING:
    from nerve.decoder.estimator import Decoder
    from nerve.hardware.chip import Chip
    from simulate.pictures import Picture

_JUDGED_WINDOWS = 200  # the first, whose sizes show whether a stream is in the decoder's range


@dataclass(eq=False, repr=False)
class Labels(Shown):
    """One label for each action potential, or for each fixed window."""

    times: np.ndarray
    """Of each window's middle, in seconds from the start."""
    labels: np.ndarray
    """A class, or "no decision"."""
    confidences: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The estimated chance that each window's likeliest class is right."""
    artefacts: int = 0
    """How many events were too large to be nerve, and have no label."""

    def __post_init__(self) -> None:
        if not len(self.confidences):
            self.confidences = np.full(len(self.times), np.nan)

    def __len__(self) -> int:
        return len(self.times)

    def _parts(self) -> Parts:
        vote = self.vote()
        yield count(len(self), "label") + ("" if vote is None else f", most of them {vote}")
        yield Table(("Decoded as", "Windows"), self.counts().items(), most=12)
        if self.artefacts:
            yield f"Left out: {count(self.artefacts, 'artefact')}"

    def plot(self) -> "Picture":
        return nerve.plots.labels(self.times, self.labels.astype(str))

    @classmethod
    def concatenate(cls, parts: Iterable["Labels"]) -> "Labels":
        *columns, artefacts = zip(*(vars(part).values() for part in parts), strict=True)
        times, labels, confidences = map(np.concatenate, columns)
        return cls(times, labels, confidences, sum(artefacts))

    def between(self, start: float = 0, stop: float = np.inf) -> "Labels":
        inside = (start <= self.times) & (self.times < stop)
        return Labels(self.times[inside], self.labels[inside], self.confidences[inside])

    def counts(self) -> dict[Any, int]:
        return dict(sorted(Counter(self.labels.tolist()).items(), key=lambda item: str(item[0])))

    def vote(self) -> Any:
        """The commonest class. None if no window was decided, or if two tie."""
        return _winner(Counter(self.labels.tolist()))


class StreamingDecoder:
    """Labels raw samples as they come. However they are cut, the labels are those of `decode`.

    Args:
        decoder: A decoder or a chip that was trained on recordings.
        stretch: How many of the latest seconds `vote` covers.
        name: What messages call the stream.
        subject: Whose conduction delay to use, if the decoder knows several.
        units: Of the chunks, such as "V" or "mV". By default those of the training data.
        min_confidence: From 0 to 1. Under it, a label is "no decision" and has no vote.
        settings: Replace those saved with the decoder: `delay`, say, or `ignore`.
    """

    def __init__(
        self,
        decoder: "Decoder | Chip",
        stretch: float = 0.5,
        name: str = "the stream",
        *,
        subject: str | None = None,
        units: str | None = None,
        min_confidence: float = 0.0,
        **settings: Any,
    ) -> None:
        if not stretch > 0:
            raise ValueError(f"stretch must be above 0 seconds, not {stretch}")
        check_confidence(min_confidence)
        saved = preprocessing_of(decoder)
        if "delay" not in settings:
            saved = _with_delay_of(saved, subject)
        self.decoder, self.stretch, self.min_confidence = decoder, stretch, min_confidence
        self.extractor, self._name = Extractor(replace(saved, **settings), name), name
        self._gain = np.float32(saved.gain(units or saved.units, name))
        self._none = Labels(np.empty(0), decoder.classes_[:0], np.empty(0))
        self._sizes, self._artefacts = np.empty(0, np.float32), 0
        self._voters: deque[tuple[float, Any]] = deque()
        self._votes: Counter[Any] = Counter()
        # Loads the compiled code now, so that the first live chunk does not wait for it.
        decoder.predict(np.zeros((1, *decoder.window_shape_), np.float32))

    def push(self, chunk: ArrayLike) -> Labels:
        """The labels that (samples, channels) complete. The first second's come when it is over."""
        scaled = chunk if self._gain == 1 else np.multiply(chunk, self._gain)
        return self.label(self.extractor.push(scaled))

    def flush(self) -> Labels:
        """End the stream, and give its last labels."""
        return self.label(self.extractor.flush())

    def vote(self) -> Any:
        """The commonest class of the latest `stretch` seconds, or None."""
        return _winner(self._votes)

    def label(self, found: Found) -> Labels:
        new, dropped = self._none, self.extractor.artefacts - self._artefacts
        if len(found.centres):
            if len(self._sizes) < _JUDGED_WINDOWS:
                self._check_range(found.windows)
            counts = self.decoder.spike_counts(found.windows)
            times = found.centres / self.extractor.settings.rate
            new = Labels(times, *self.decoder.decisions(counts, self.min_confidence))
            self._voters.extend(zip(times.tolist(), labels := new.labels.tolist(), strict=True))
            self._votes.update(labels)
        while self._voters and self._voters[0][0] < self.extractor.seconds - self.stretch:
            self._votes[self._voters.popleft()[1]] -= 1
        self._artefacts += dropped
        return replace(new, artefacts=dropped) if dropped else new

    def _check_range(self, windows: np.ndarray) -> None:
        front_end = self.decoder.front_end_
        self._sizes = np.append(self._sizes, front_end.sizes(windows))
        try:
            front_end.check(self._sizes)
        except ValueError as error:
            raise ValueError(f"{self._name}: {error}") from None


def decode(
    decoder: "Decoder | Chip", recording: Recording, *, min_confidence: float = 0.0, **settings: Any
) -> Labels:
    """Label a whole recording.

    Args:
        decoder: A decoder or a chip that was trained on recordings.
        recording: In any known units of voltage. If its subject is new, its delay is estimated.
        min_confidence: From 0 to 1. Under it, a label is "no decision".
        settings: Replace those saved with the decoder: `delay`, say, or `ignore`.
    """
    chosen = replace(preprocessing_of(decoder).for_subject(recording.subject), **settings)
    chosen.check(recording)
    chosen = measured([recording], chosen)
    settings |= {"delay": chosen.delay, "headroom": chosen.headroom}
    stream = StreamingDecoder(
        decoder, name=recording.name, min_confidence=min_confidence, **settings
    )
    return Labels.concatenate(map(stream.label, stream.extractor.run(recording)))


def windows_for(
    decoder: "Decoder | Chip", recordings: Recording | Sequence[Recording], **settings: Any
) -> Windows:
    """`nerve.extract`, with the settings that the decoder's own windows were cut with.

    Args:
        decoder: A decoder or a chip that was trained on recordings.
        recordings: One or several, such as another day's.
        settings: Replace those saved with the decoder: `delay`, say, or `ignore`.
    """
    saved = preprocessing_of(decoder).to_dict()
    if "delay" in settings:
        saved |= {"subjects": [], "delays": []}
    return extract(recordings, **saved | settings)


def preprocessing_of(decoder: "Decoder | Chip") -> Preprocessing:
    saved = {k: v for k, v in (decoder.preprocessing or {}).items() if k != "simulated"}
    if not saved:
        raise ValueError(
            "this decoder was trained on ready windows and cannot tell how they were made from"
            " raw samples; train it on recordings, with `ranvier nerve train` or nerve.fit_decoder"
        )
    return Preprocessing.from_dict(saved)


def _with_delay_of(settings: Preprocessing, subject: str | None) -> Preprocessing:
    """A stream cannot look ahead to estimate one, so with no subject it has the middle delay."""
    known = ", ".join(map(repr, settings.subjects))
    if subject is not None and (settings := settings.for_subject(subject)).delay is None and known:
        raise ValueError(f"the decoder has delays for {known}; name one of them, or give the delay")
    if subject is None and min(settings.delays, default=0) < 0 < max(settings.delays, default=0):
        raise ValueError(f"the cuffs of {known} face both ways; give the subject, or the delay")
    return settings


def _winner(votes: Counter[Any]) -> Any:
    ranked = [(name, n) for name, n in votes.most_common() if n and name != NO_DECISION]
    tied = len(ranked) > 1 and ranked[0][1] == ranked[1][1]
    return ranked[0][0] if ranked and not tied else None

"""Timed labels from raw samples, as they come or from a whole recording."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import nerve
from nerve.recordings.recording import Recording
from nerve.signals.extractor import Extractor, Found
from nerve.signals.preprocessing import Preprocessing
from simulate.display import Parts, Shown, Table, count

if TYPE_CHECKING:
    from nerve.decoder.estimator import Decoder
    from nerve.hardware.chip import Chip
    from simulate.pictures import Picture


@dataclass(frozen=True, eq=False, repr=False)
class Labels(Shown):
    """One label for each action potential, or for each fixed window."""

    times: np.ndarray
    """Of each window's middle, in seconds from the start."""
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def _parts(self) -> Parts:
        vote = self.vote()
        yield count(len(self), "label") + ("" if vote is None else f", most of them {vote}")
        yield Table(("Decoded as", "Windows"), self.counts().items(), most=12)

    def plot(self) -> "Picture":
        return nerve.plots.labels(self.times, self.labels)

    @classmethod
    def concatenate(cls, parts: Iterable["Labels"]) -> "Labels":
        times, labels = zip(*((part.times, part.labels) for part in parts), strict=True)
        return cls(np.concatenate(times), np.concatenate(labels))

    def between(self, start: float = 0, stop: float = np.inf) -> "Labels":
        inside = (start <= self.times) & (self.times < stop)
        return Labels(self.times[inside], self.labels[inside])

    def counts(self) -> dict[Any, int]:
        names, counts = np.unique(self.labels, return_counts=True)
        return dict(zip(names.tolist(), counts.tolist(), strict=True))

    def vote(self) -> Any:
        """The commonest label. None if there are no labels, or if two tie."""
        counts = self.counts()
        winners = [name for name, count in counts.items() if count == max(counts.values())]
        return winners[0] if len(winners) == 1 else None


class StreamingDecoder:
    """`push` chunks of raw (samples, channels). However they are cut, the labels are `decode`'s.

    :param stretch: How many of the latest seconds `vote` covers.
    :param settings: Replace those saved with the decoder: `delay`, say, or `ignore`.
    """

    def __init__(
        self,
        decoder: "Decoder | Chip",
        stretch: float = 0.5,
        name: str = "the stream",
        **settings: Any,
    ) -> None:
        if not stretch > 0:
            raise ValueError(f"stretch must be above 0 seconds, not {stretch}")
        self.decoder, self.stretch = decoder, stretch
        self.extractor = Extractor(replace(preprocessing_of(decoder), **settings), name)
        self._none = self._latest = Labels(np.empty(0), decoder.classes_[:0])
        # Loads the compiled code now, so that the first live chunk does not wait for it.
        decoder.predict(np.zeros((1, *decoder.window_shape_), np.float32))

    def push(self, chunk: ArrayLike) -> Labels:
        """The labels that this chunk completes. The first second's come when it is over."""
        return self.label(self.extractor.push(chunk))

    def flush(self) -> Labels:
        """End the stream, and give its last labels."""
        return self.label(self.extractor.flush())

    def vote(self) -> Any:
        """The commonest label of the latest `stretch` seconds, or None."""
        return self._latest.vote()

    def label(self, found: Found) -> Labels:
        new = self._none
        if len(found.centres):
            times = found.centres / self.extractor.settings.rate
            new = Labels(times, self.decoder.predict(found.windows))
        since = self.extractor.seconds - self.stretch
        self._latest = Labels.concatenate([self._latest, new]).between(since)
        return new


def decode(decoder: "Decoder | Chip", recording: Recording, **settings: Any) -> Labels:
    """Label a whole recording. `settings` replace those saved with the decoder."""
    stream = StreamingDecoder(decoder, name=recording.name, **settings)
    return Labels.concatenate(map(stream.label, stream.extractor.run(recording)))


def preprocessing_of(decoder: "Decoder | Chip") -> Preprocessing:
    saved = {k: v for k, v in (decoder.preprocessing or {}).items() if k != "simulated"}
    if not saved:
        raise ValueError(
            "this decoder was trained on ready windows and cannot tell how they were made from"
            " raw samples; train it on recordings, with `ranvier nerve train` or nerve.fit_decoder"
        )
    return Preprocessing.from_dict(saved)

"""Scores from raw recordings, so that every step before the network counts too."""

from collections.abc import Iterator, Sequence

import numpy as np

from nerve.decoder.estimator import Decoder
from nerve.hardware.chain.model import Chain
from nerve.hardware.chip import Chip
from nerve.recordings.recording import Recording
from nerve.scoring.scores import Scores, score
from nerve.signals.windows import Windows
from nerve.streaming import decode


def score_on_trials(
    model: Chain | Decoder | Chip, recordings: Sequence[Recording], test: Windows
) -> Scores:
    """Decode whole recordings, and score the labels that fall within the test set's trials.

    Args:
        model: A chain finds its own events, in integers. The others use the float pre-processing.
        recordings: Those that `test` was cut from.
        test: Its windows mark the trials, and give their classes.
    """
    truth: list[str] = []
    said: list[str] = []
    for recording, own in tested(recordings, test):
        if isinstance(model, Chain):
            outputs = model.run(model.counts(recording))
            times, labels = outputs.times / recording.rate, model.chip.classes_[outputs.labels]
        else:
            decoded = decode(model, recording)
            times, labels = decoded.times, decoded.labels
        for trial in np.unique(test.trials[own]):
            its = own & (test.trials == trial)
            first, last, slack = test.times[its].min(), test.times[its].max(), 0.5 / recording.rate
            said += labels[(first - slack <= times) & (times <= last + slack)].tolist()
            truth += [test.labels[its][0]] * (len(said) - len(truth))
    if not said:
        raise ValueError("no window was found in the test trials; check the recordings' units")
    return score(np.array(truth), np.array(said))


def tested(
    recordings: Sequence[Recording], test: Windows
) -> Iterator[tuple[Recording, np.ndarray]]:
    """Each recording that has test windows, with a mask of them."""
    for recording in recordings:
        own = (test.recordings == recording.name) & (test.subjects == recording.subject)
        if own.any():
            yield recording, own

"""A saved decoder's training and test sets, made again from its data."""

from collections.abc import Sequence

import numpy as np

from nerve.decoder.estimator import Decoder, usual_range
from nerve.hardware.chip import Chip
from nerve.recordings.recording import Recording
from nerve.scoring.splits import Split, split
from nerve.signals.front_ends import Amplitudes
from nerve.signals.windows import Windows
from nerve.streaming import windows_for


def recover_sets(
    decoder: Decoder | Chip, data: Windows | Sequence[Recording], by: Split = "trial"
) -> tuple[Windows, Windows, bool]:
    """Both sets, cut as the decoder expects, and whether it trained on just the first."""
    windows = data if isinstance(data, Windows) else windows_for(decoder, data)
    front_end, (train, test) = decoder.front_end_, split(windows, by, decoder.seed)
    # The signal's levels, or its channels' ranges, are a fingerprint of the training set.
    seen, given = decoder.input_range_, usual_range(front_end(train.values))
    if isinstance(front_end, Amplitudes):
        seen, given = np.log([front_end.levels, Amplitudes.fitted(train.values).levels])
    return train, test, np.allclose(given, seen, rtol=0, atol=1e-4 * abs(seen).max())

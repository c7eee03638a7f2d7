"""The Myo armband recordings of Cote-Allard et al.: `classe_<i>.dat`, with no header."""

from pathlib import Path

import numpy as np

from ..options import Options
from .arrays import records
from .track import Track, select

_RATE, _CHANNELS, _GESTURES = 200.0, 8, 7


def tracks(path: Path, options: Options) -> list[Track]:
    source, samples = records(path, np.dtype(("<i2", _CHANNELS)))
    gesture = int(path.stem.partition("_")[2]) % _GESTURES
    track = Track(source, samples, _CHANNELS, _RATE, rate_from="format", label=str(gesture))
    return select([track], options.variables, path)

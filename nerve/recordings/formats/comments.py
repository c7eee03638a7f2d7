"""Comments that were typed or sent during a recording, as trials."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .track import Event

_CLOSING = re.compile(r"\b(off|stop|end)\b", re.I)
_OPENING = re.compile(r"\b(stim|on|start|begin)\b", re.I)


def trials_between(times: ArrayLike, texts: Iterable[str], end: float) -> list[Event]:
    """Each comment opens a trial that the next closes. Times are in seconds, up to `end`."""
    # After its terminating zero, a comment's field holds whatever was in memory.
    comments = (str(text).partition("\0")[0].replace("_", " ") for text in texts)
    timed = sorted(zip(np.clip(times, 0, end).tolist(), comments, strict=True), key=lambda x: x[0])
    stops = [*(time for time, _ in timed[1:]), end]
    return [
        Event(start, stop, " ".join(_OPENING.sub("", comment).split()))
        for (start, comment), stop in zip(timed, stops, strict=False)
        if start < stop and not _CLOSING.search(comment)
    ]

"""Whether threads should share one sample's steps, found by trying both ways.

Sharing changes no result. What it gains depends on how near the cores are to each other, and on
what else the machine is doing.
"""

_RETRY_AFTER = 24  # spells


class Pace:
    def __init__(self) -> None:
        self._speeds: dict[bool, float] = {}
        """Steps a second, by whether one thread worked alone."""
        self._spells = 0

    def choose(self) -> bool:
        """Whether to work alone for the next spell."""
        self._spells += 1
        if len(self._speeds) < 2:
            return False in self._speeds
        alone_is_better = self._speeds[True] > self._speeds[False]
        is_retry = (
            self._spells == 4 or self._spells % _RETRY_AFTER == 0
        )  # the first had cold caches
        return alone_is_better != is_retry

    def note(self, alone: bool, steps: int, seconds: float) -> None:
        if steps:
            speed = steps / seconds
            self._speeds[alone] = (self._speeds.get(alone, speed) + speed) / 2

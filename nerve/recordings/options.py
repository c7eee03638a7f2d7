"""What a user can say about a recording, as arguments or in a row of `recordings.csv`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

NO_TRIGGER = "none"
_SPAN = re.compile(r"(\d+)\s*(?:-|to)\s*(\d+)")
_MOST_CHANNELS = 2**16


@dataclass(frozen=True)
class Options:
    """`nerve.read` describes each."""

    rate: float | None = None
    label: str | None = None
    events: str | Path | None = None
    trigger: str | int | None = None
    variable: str | Sequence[str] | None = None
    channels: Sequence[int | str] | slice | None = None
    stream: str | None = None
    units: str | None = None
    gain: float | None = None

    def __post_init__(self) -> None:
        if self.gain is not None and not 0 < abs(self.gain) < math.inf:
            raise ValueError(f"gain must be a number other than 0, not {self.gain}")

    @property
    def variables(self) -> list[str]:
        return [self.variable] if isinstance(self.variable, str) else list(self.variable or ())


def parse_channels(text: str) -> list[int | str]:
    """Numbers, spans and names, as in "0-7, 12, biceps"."""
    channels: list[int | str] = []
    for item in (item.strip() for item in text.split(",")):
        span = _SPAN.fullmatch(item)
        if item.isdecimal():
            channels.append(int(item))
        elif span and int(span[1]) <= int(span[2]) < _MOST_CHANNELS:
            channels += range(int(span[1]), int(span[2]) + 1)
        elif not span and any(map(str.isalpha, item)):
            channels.append(item)
        else:
            raise ValueError(f"channels must be like 0-7,12,9, or names, not '{text}'")
    return channels


def format_channels(channels: Sequence[int]) -> str:
    """As "0 to 7, 12", because a spreadsheet would turn "1-7" into a date."""
    runs = groupby(enumerate(channels), lambda placed: placed[1] - placed[0])
    spans = ([channel for _, channel in run] for _, run in runs)
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in spans)

"""The groups of options that the nerve commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from experiments.cli.common import given

Rats = Annotated[int | None, Option(min=1, help="Simulated rats; 1 by default.")]
Trials = Annotated[int | None, Option(min=1, help="Simulated trials a stimulus; 100 by default.")]
Ignore = Annotated[
    list[int] | None, Option(min=0, help="A contact, from 0, to treat as dead. Repeat for more.")
]


@dataclass
class CuffModel:
    rats: Rats = None
    trials: Trials = None

    def settings(self) -> dict[str, Any]:
        return given(**vars(self))


@dataclass
class Reading:
    rate: Annotated[float | None, Option(help="In Hz, for files that do not say.")] = None
    classes: Annotated[
        str | None, Option(help="The class names to look for in paths, as a,b,c.")
    ] = None
    names: Annotated[
        str | None, Option(help="A pattern for file names, as 'R_{trial}_C_{label}'.")
    ] = None
    events: Annotated[Path | None, Option(help="A table of the trials.")] = None
    trigger: Annotated[
        str | None, Option(help="The input or channel number that marks trials, or 'none'.")
    ] = None
    variable: Annotated[
        list[str] | None, Option(help="The array, sheet or segment to read, in files with several.")
    ] = None
    channels: Annotated[
        str | None, Option(help="The channels to keep, ring by ring: names, or as 0-7,12,9.")
    ] = None
    stream: Annotated[
        str | None, Option(help="The signal's name or rate, in files with several rates.")
    ] = None
    units: Annotated[str | None, Option(help="V, mV or uV, for files that do not say.")] = None
    gain: Annotated[float | None, Option(help="What to multiply the files' values by.")] = None

    def settings(self) -> dict[str, Any]:
        values = given(**vars(self))
        if self.classes is not None:
            values["classes"] = [name.strip() for name in self.classes.split(",")]
        if self.trigger is not None and self.trigger.isdecimal():
            values["trigger"] = int(self.trigger)
        if self.channels is not None:
            values["channels"] = _channels(self.channels)
        return values


@dataclass
class Signal:
    rings: Annotated[int | None, Option(min=1, help="The cuff's rings; 7 for 56 channels.")] = None
    mode: Annotated[
        Literal["events", "fixed"] | None,
        Option(help="'events' where the rings are known, or else 'fixed' windows."),
    ] = None
    band: Annotated[str | None, Option(help="In Hz; 1000-3000 by default, or 'none'.")] = None
    window: Annotated[
        float | None, Option(help="In seconds; 0.00333 for events, 0.1 for fixed windows.")
    ] = None
    stride: Annotated[
        float | None, Option(help="Seconds between fixed windows; a quarter of one by default.")
    ] = None
    delay: Annotated[
        float | None, Option(help="Samples from ring to ring; estimated by default.")
    ] = None
    threshold: Annotated[
        float | None, Option(help="In standard deviations of the noise; 4 by default.")
    ] = None
    artefact: Annotated[
        float | None, Option(help="Reject events larger than this, in uV; fitted by default.")
    ] = None
    ignore: Ignore = None
    rest: Annotated[bool, Option("--rest", help="Make a class of the time between trials.")] = False

    def settings(self) -> dict[str, Any]:
        values = given(**vars(self) | {"rest": "rest" if self.rest else None})
        return values | ({} if self.band is None else {"band": _band(self.band)})


def _band(text: str) -> tuple[float, float] | None:
    if text.lower() == "none":
        return None
    try:
        low, high = map(float, text.split("-"))
    except ValueError:
        raise ValueError(f"--band must be like 1000-3000, or none, not '{text}'") from None
    return low, high


def _channels(text: str) -> list[int | str]:
    from nerve.recordings.options import parse_channels

    try:
        return parse_channels(text)
    except ValueError as error:
        raise ValueError(f"--{error}") from None

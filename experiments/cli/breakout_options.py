"""The groups of options that the Breakout commands share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

import conversion
from experiments.cli.common import given

Agent = Annotated[str, Option(help="binary, grayscale, or a file from `train`.")]
Games = Annotated[int, Option(min=1, max=1_000_000, help="For each score.")]
Protocol = Annotated[
    Literal["random", "greedy"], Option(help="Random starts and epsilon 0.01, or neither.")
]


@dataclass
class Conversion:
    method: Annotated[
        Literal["calibrated", "report"], Option(help="Sets the next options' defaults.")
    ] = "calibrated"
    steps: Annotated[
        int | None, Option(min=1, help="For each decision. [default: 8; report: 500]")
    ] = None
    neuron: Annotated[
        str | None,
        Option(
            help="auto, fading, if, nir, lif, adaptive, [adaptive-]linear-escape or"
            " [adaptive-]exponential-escape. [default: auto; report: lif]"
        ),
    ] = None
    readout: Annotated[
        Literal["voltage", "early-exit", "rate", "first-spike"] | None,
        Option(help="[default: voltage; report: rate]"),
    ] = None
    feed: Annotated[Literal["constant", "bernoulli"] | None, Option(help="[default: constant]")] = (
        None
    )
    scales: Annotated[str | None, Option(help="One for each spiking layer, as 10,100.")] = None
    beta: Annotated[
        float | None, Option(help="Of exponential escape noise, in 1/mV. [default: 1]")
    ] = None
    biases: Annotated[
        bool | None, Option(help="Keep the DQN's biases. [default: yes; report: no]")
    ] = None
    bits: Annotated[
        int | None, Option(min=2, max=16, help="Of each weight. [default: float32]")
    ] = None
    reset_theta: Annotated[
        bool | None, Option(help="Start each game with fresh adaptive thresholds. [default: yes]")
    ] = None

    def settings(self, seed: int) -> dict[str, Any]:
        values = given(
            **vars(self) | {"scales": numbers(self.scales, float, "--scales")}, seed=seed
        )
        conversion.Options.of(**values)  # refuses bad ones before any long work
        return values


@dataclass
class Machines:
    workers: Annotated[
        int | None, Option(min=1, help="Local processes. [default: one for 2 cores]")
    ] = None
    cluster: Annotated[str | None, Option(help="The address of a dask scheduler.")] = None

    def __post_init__(self) -> None:
        if self.workers and self.cluster:
            raise ValueError("give --workers or --cluster, not both")

    def settings(self) -> dict[str, Any]:
        return given(**vars(self), progress=True)


def numbers(text: str | None, kind: type, option: str) -> list[Any] | None:
    try:
        return None if text is None else [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between them, not {text!r}") from None

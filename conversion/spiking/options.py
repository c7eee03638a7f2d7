"""Every choice in a conversion."""

from dataclasses import asdict, dataclass
from math import inf
from typing import Any

import numpy as np

from simulate.archive import check_seed

NEURONS = (
    *("auto", "fading", "if", "nir", "lif", "adaptive"),
    *("linear-escape", "exponential-escape"),
    *("adaptive-linear-escape", "adaptive-exponential-escape"),
)
READOUTS = ("voltage", "early-exit", "rate", "first-spike")
FEEDS = ("constant", "bernoulli")
TASKS = ("auto", "classification", "regression")
METHODS = {
    "calibrated": {
        "steps": 0,
        "neuron": "auto",
        "readout": "voltage",
        "biases": True,
        "fine_tune": True,
    },
    "report": {
        "steps": 500,
        "neuron": "lif",
        "readout": "rate",
        "biases": False,
        "fine_tune": False,
    },
}
MOST_STEPS = 100_000


@dataclass(frozen=True)
class Options:
    method: str
    """"calibrated" or "report". It sets the defaults of the next five."""
    steps: int
    """Simulated for each decision, from input to readout. 0 leaves it to the model's depth."""
    neuron: str
    """Of the hidden layers. Spiking outputs are of the same kind, but never adaptive.
    "auto" is "fading" where that applies, and otherwise "if"."""
    readout: str
    """The output with the highest "voltage" or spike "rate" after all steps; or, stopping sooner,
    the voltage once its lead is clear ("early-exit") or the first count to lead ("first-spike")."""
    biases: bool
    """Whether the model's biases are kept."""
    fine_tune: bool
    """Whether to train briefly against the model, where that can help and only if it does."""
    feed: str = "constant"
    """Each input as a "constant" intensity, or as its chance of a "bernoulli" spike each step."""
    scales: tuple[float, ...] | None = None
    """One for each spiking layer. The report's method multiplies the model's weights by them. The
    calibrated one multiplies the layer's firing rates, and divides the next weights to match."""
    beta: float = 1.0
    """The steepness of exponential escape noise (1/mV)."""
    reset_theta: bool = True
    """Whether each game starts from fresh adaptive thresholds. In the report, none did."""
    seed: int = 0
    task: str = "auto"
    """Whether only the highest output matters ("classification") or every value ("regression").
    "auto" goes by the model's ending where that tells, and otherwise serves both."""
    bits: int | None = None
    """The width of each weight, sign included. By default weights are float32."""

    def __post_init__(self) -> None:
        choices = {"neuron": NEURONS, "readout": READOUTS, "feed": FEEDS, "task": TASKS}
        for name, known in choices.items():
            if (value := getattr(self, name)) not in known:
                raise ValueError(f"{name} must be one of {', '.join(known)}, not {value!r}")
        if self.steps != 0:
            _check_whole("steps", self.steps, 1, MOST_STEPS)
        if self.bits is not None:
            _check_whole("bits", self.bits, 2, 16)
        if self.task == "regression" and self.readout != "voltage":
            raise ValueError(f"the {self.readout} readout only chooses; regression needs 'voltage'")
        if self.scales is not None:
            object.__setattr__(self, "scales", tuple(map(float, np.ravel(self.scales))))
        if not all(0 < value < inf for value in (self.beta, *(self.scales or ()))):
            raise ValueError("scales and beta must be positive numbers")
        if self.beta != 1 and not self.has_beta:
            raise ValueError(f"only exponential escape noise has a beta, not {self.neuron!r}")
        check_seed(self.seed)

    @classmethod
    def of(cls, method: str = "calibrated", **choices: object) -> "Options":
        """A method's defaults, with the choices that are not None."""
        if method not in METHODS:
            raise ValueError(f"method must be calibrated or report, not {method!r}")
        given = {name: value for name, value in choices.items() if value is not None}
        if given.get("neuron") == "nir" and given.get("task") != "regression":
            given.setdefault("readout", "rate")  # few readers of NIR have a voltage readout
        if "steps" in given:
            _check_whole("steps", given["steps"], 1, MOST_STEPS)
        return cls(method, **METHODS[method] | given)  # type: ignore[arg-type]

    @property
    def counts_spikes(self) -> bool:
        return self.readout in ("rate", "first-spike")

    @property
    def settings(self) -> dict[str, Any]:
        """What a job records. Options newer than stored jobs are left out unless they matter."""
        settings = asdict(self)
        if self.task == "auto" or self.readout != "voltage":
            del settings["task"]
        if self.bits is None:
            del settings["bits"]
        return settings

    @property
    def has_fixed_threshold(self) -> bool:
        """The report's neurons and NIR's do, so their weights are scaled in its place."""
        return self.neuron not in ("fading", "if")

    @property
    def has_beta(self) -> bool:
        return self.neuron.endswith("exponential-escape")

    @property
    def noisy(self) -> bool:
        return "escape" in self.neuron or self.feed == "bernoulli"


def _check_whole(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value}")

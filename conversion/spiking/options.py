"""Every choice in a conversion."""

from dataclasses import dataclass
from math import inf

import numpy as np

from simulate.archive import check_seed

NEURONS = (
    *("auto", "fading", "if", "lif", "adaptive"),
    *("linear-escape", "exponential-escape"),
    *("adaptive-linear-escape", "adaptive-exponential-escape"),
)
READOUTS = ("voltage", "early-exit", "rate", "first-spike")
FEEDS = ("constant", "bernoulli")
METHODS = {
    "calibrated": {
        "steps": 8,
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
    """Simulated for each decision."""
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

    def __post_init__(self) -> None:
        for name, known in (("neuron", NEURONS), ("readout", READOUTS), ("feed", FEEDS)):
            if (value := getattr(self, name)) not in known:
                raise ValueError(f"{name} must be one of {', '.join(known)}, not {value!r}")
        if self.steps not in range(1, MOST_STEPS + 1) or isinstance(self.steps, float):
            raise ValueError(
                f"steps must be a whole number from 1 to {MOST_STEPS:,}, not {self.steps}"
            )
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
        return cls(method, **METHODS[method] | given)  # type: ignore[arg-type]

    @property
    def counts_spikes(self) -> bool:
        return self.readout in ("rate", "first-spike")

    @property
    def subtracts(self) -> bool:
        return self.neuron in ("fading", "if")

    @property
    def has_beta(self) -> bool:
        return self.neuron.endswith("exponential-escape")

    @property
    def noisy(self) -> bool:
        return "escape" in self.neuron or self.feed == "bernoulli"

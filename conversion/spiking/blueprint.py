"""All that calibration decides: what a spike stands for in each layer."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from conversion.spiking.graph import Graph, Layer


@dataclass(frozen=True)
class Code:
    """How a spike train stands for a value."""

    steps: int
    fade: float = 1.0
    """What a spike is worth, as a share of one a step earlier. At 1 the code is a rate."""
    margin: float = 0.5
    """As in `SignedFadingNodes`."""

    @property
    def fades(self) -> bool:
        return self.fade < 1

    @property
    def total(self) -> float:
        """The worth of a spike at every step, as a share of one before any fading."""
        return self.fade * (1 - self.fade**self.steps) / (1 - self.fade)


@dataclass
class Blueprint:
    graph: Graph
    code: Code
    ceilings: dict[str, Tensor]
    """For each spiking layer: one number, or one for each channel or neuron. With a rate it is
    the activation that fires at every step. With fading it is a spike's worth before any."""
    stops: dict[str, int] = field(default_factory=dict)
    """The step after which each fading layer is precise enough, and so is silent."""

    def worth(self, layer: Layer) -> Tensor:
        """The activation that each neuron's output stands for, in the layer's shape."""
        worth = self.ceilings.get(layer.name, torch.ones(()))
        if layer.pools and not self.code.fades:  # it passes its source's spikes on
            worth = self.worth(self.graph.layers[layer.links[0].source])[:, :1, :1]
        return worth.expand(layer.shape)

    def is_held(self, layer: Layer) -> bool:
        """Whether its whole drive is there from the first step."""
        inputs = {port.layer for port in self.graph.inputs}
        fed = all(link.source in inputs for link in layer.links)
        return fed and not layer.pools and layer in self.graph.hidden

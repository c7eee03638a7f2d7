"""All that a file can name. The names are part of the file format: add, but never rename."""

from typing import Any

import torch
from bindsnet import models
from bindsnet.conversion.nodes import PassThroughNodes, SubtractiveResetIFNodes
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor
from bindsnet.network.topology_features import Bias, Weight

import simulate
from simulate.exchange.one_step import OneStepNetwork


class Table:
    """The classes or functions of one role, by name."""

    def __init__(self, *members: Any) -> None:
        self.members = {member.__name__: member for member in members}

    def name_of(self, member: Any) -> str:
        name = getattr(member, "__name__", repr(member))
        if self.members.get(name) is not member:  # a subclass may behave in any way
            raise ValueError(f"its {name} is not a stock one; use one of {', '.join(self.members)}")
        return name

    def __getitem__(self, name: str) -> Any:
        if name not in self.members:
            raise ValueError(f"this Ranvier does not know {name!r}; upgrade Ranvier")
        return self.members[name]


NETWORKS = Table(
    Network,
    OneStepNetwork,
    models.TwoLayerNetwork,
    models.DiehlAndCook2015,
    models.DiehlAndCook2015v2,
    models.IncreasingInhibitionNetwork,
)
LAYERS = Table(
    nodes.Input,
    nodes.McCullochPitts,
    nodes.IFNodes,
    nodes.LIFNodes,
    nodes.BoostedLIFNodes,
    nodes.CurrentLIFNodes,
    nodes.AdaptiveLIFNodes,
    nodes.DiehlAndCookNodes,
    nodes.IzhikevichNodes,
    PassThroughNodes,
    SubtractiveResetIFNodes,
    simulate.VoltageLIFNodes,
    simulate.AdaptiveThresholdNodes,
    simulate.LinearEscapeNodes,
    simulate.ExponentialEscapeNodes,
    simulate.SimplifiedLIFNodes,
    simulate.SubtractiveIFNodes,
    simulate.IntegratorNodes,
    simulate.FixedPointLIFNodes,
    simulate.FadingIFNodes,
    simulate.FadingIntegratorNodes,
)
CONNECTIONS = Table(
    topology.Connection,
    topology.SparseConnection,
    topology.Conv2dConnection,
    topology.MaxPool2dConnection,
    topology.MulticompartmentConnection,
    simulate.CountMaxPool2dConnection,
)
RULES = Table(learning.NoOp, learning.PostPre, learning.WeightDependentPostPre, learning.Hebbian)
FEATURES = Table(Weight, Bias)
FEATURE_RULES = Table(
    MCC_learning.NoOp, MCC_learning.PostPre, MCC_learning.Hebbian, MCC_learning.DiehlAndCook
)
REDUCTIONS = Table(torch.squeeze, torch.sum, torch.mean, torch.amax)
MONITORS = Table(Monitor)

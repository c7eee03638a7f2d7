"""All that a file can name. The names are part of the file format: add, but never rename."""

from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any

import torch
from bindsnet import models
from bindsnet.conversion import nodes as conversion_nodes
from bindsnet.conversion import topology as conversion_topology
from bindsnet.learning import MCC_learning, learning, reward
from bindsnet.network import Network, monitors, nodes, topology, topology_features

import simulate
from simulate.exchange.one_step import OneStepNetwork

OWN = "own"
"""The role of the classes and functions that a user names when saving and loading."""


def _classes(base: Any, *modules: ModuleType) -> list[type]:
    found = (getattr(module, name) for module in modules for name in dir(module))
    return [kind for kind in found if isinstance(kind, type) and issubclass(kind, base)]


def _ours(*endings: str) -> list[type]:
    return [getattr(simulate, name) for name in dir(simulate) if name.endswith(endings)]


@cache
def roles() -> dict[str, list[Any]]:
    """BindsNET's classes and ours. A name is unique only within a role."""
    connection = topology.AbstractConnection | topology.MulticompartmentConnection
    return {
        "network": [OneStepNetwork, Network, *_classes(Network, models), simulate.DecisionNetwork],
        "layer": _classes(nodes.Nodes, nodes, conversion_nodes) + _ours("Nodes"),
        "connection": _classes(connection, topology, conversion_topology) + _ours("Connection"),
        "rule": _classes(learning.LearningRule, learning) + _ours("PostPre"),
        "feature": _classes(topology_features.AbstractFeature, topology_features),
        "feature rule": _classes(MCC_learning.MCC_LearningRule, MCC_learning),
        "monitor": _classes(monitors.AbstractMonitor, monitors) + _ours("Monitor"),
        "reward": _classes(reward.AbstractReward, reward),
        "function": [torch.squeeze, torch.sum, torch.mean, torch.amax, torch.amin],
    }


def role_of(named: Any, own: Iterable[Any]) -> str:
    """The role of a class or function. A subclass has none, since it may behave in any way."""
    for role, members in (roles() | {OWN: list(own)}).items():
        if any(named is each for each in members):
            return role
    name = getattr(named, "__name__", repr(named))
    raise ValueError(
        f"{name} is neither BindsNET's nor Ranvier's, and a file holds no code; remove it, or"
        f" pass own=[{name}] to save_network and load_network"
    )


def member(role: str, name: str, own: Iterable[Any] = ()) -> Any:
    found = {each for each in (own if role == OWN else roles()[role]) if each.__name__ == name}
    if len(found) > 1:
        raise ValueError(f"two members of own are called {name}; rename one")
    if not found and role == OWN:
        raise ValueError(f"it needs your own {name}; pass own=[{name}] to load_network")
    if not found:
        raise ValueError(f"this Ranvier does not know {name!r}; upgrade Ranvier")
    return found.pop()

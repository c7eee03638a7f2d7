"""The check that a network rebuilt from its record has lost nothing, whatever was done to it."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from bindsnet.network.topology import AbstractConnection, MulticompartmentConnection
from bindsnet.network.topology_features import AbstractFeature

from simulate.exchange.parts import attributes

_HELD = (AbstractFeature, learning.LearningRule, MCC_learning.MCC_LearningRule)
_UNREAD = {
    object: {"training", "device"},
    Network: {"layers", "connections", "monitors"},
    AbstractConnection: {"reduction", "weight_decay"},
    MulticompartmentConnection: {"feature_index"},
    AbstractFeature: {"kwargs", "batch_size", "initialize_value"},
    learning.PostPre | learning.Hebbian | learning.NoOp: {"wmin", "wmax"},
    Monitor: {"recording", "clean", "state_vars", "dt", "network"},
}
"""Attributes that are compared in another place, or on which no later step depends."""


def check_alike(network: Network, rebuilt: Network) -> None:
    pairs = {"the network": (network, rebuilt)}
    for role in ("layer", "connection", "monitor"):
        parts, copies = (getattr(whole, f"{role}s") for whole in (network, rebuilt))
        pairs |= {f"{role} {name!r}": (parts[name], copies[name]) for name in parts}
    twins = {id(part): copy for part, copy in pairs.values()}
    for name, (part, copy) in pairs.items():
        if twins[id(part)] is not copy:
            raise ValueError(f"cannot store {name}: it was added twice; give each name its own")
    for name, (part, copy) in pairs.items():
        if lost := _lost(part, copy, twins):
            raise ValueError(
                f"cannot store {name}: its {lost!r} would be lost; remove it or leave it as built"
            )
    _check_untied(network)


def _lost(part: Any, copy: Any, twins: dict[int, Any]) -> str | None:
    """The path to an attribute that differs."""
    unread = set().union(*(names for kind, names in _UNREAD.items() if isinstance(part, kind)))
    copied = attributes(copy)
    for name, value in attributes(part).items():
        if name in unread:
            continue
        if name not in copied:
            return name
        if name == "pipeline" or isinstance(value, _HELD):
            held = (value, copied[name]) if name == "pipeline" else ([value], [copied[name]])
            for inner, inner_copy in zip(*held, strict=True):
                if lost := _lost(inner, inner_copy, twins):
                    return f"{name}.{lost}"
        elif not _same(value, copied[name], twins):
            return name
    return None


def _same(value: Any, copy: Any, twins: dict[int, Any]) -> bool:
    if value is copy or id(value) in twins:
        return copy is twins.get(id(value), value)
    if isinstance(value, torch.Tensor) and isinstance(copy, torch.Tensor):
        if value.requires_grad != copy.requires_grad or value.shape != copy.shape:
            return False
        if value.is_sparse:  # passed on as it is
            return copy.is_sparse
        return np.array_equal(value.numpy(force=True), copy.numpy(force=True), equal_nan=True)
    if callable(value):
        return getattr(value, "__code__", value) is getattr(copy, "__code__", copy)
    if isinstance(value, list | tuple) and isinstance(copy, list | tuple):
        return list(value) == list(copy)
    return bool(np.array_equal(value, copy))


def _check_untied(network: Network) -> None:
    """Weights that two connections share come back as two copies, which must then stay equal."""
    weights = []
    for key, connection in network.connections.items():
        for feature in getattr(connection, "pipeline", ()):
            learns = type(feature.learning_rule) is not MCC_learning.NoOp
            weights.append((key, feature.value, learns or feature.norm is not None))
        if hasattr(connection, "w") and not connection.w.is_sparse:
            rule = connection.update_rule
            learns = type(rule) is not learning.NoOp or rule.weight_decay != 1
            weights.append((key, connection.w, learns or connection.norm is not None))
    users = Counter(tensor.untyped_storage().data_ptr() for _, tensor, _ in weights)
    for key, tensor, changes in weights:
        if changes and users[tensor.untyped_storage().data_ptr()] > 1:
            raise ValueError(
                f"cannot store connection {key!r}: it changes weights that another connection"
                " shares; give each a clone"
            )

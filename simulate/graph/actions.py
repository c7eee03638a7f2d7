"""The order of work in one step of BindsNET's `Network.run`."""

from enum import Enum
from typing import Any, NamedTuple


class Verb(Enum):
    TRANSMIT = "add a connection's output to its target's input"
    FIRE = "step a layer"
    LEARN = "update a connection"
    RECORD = "let a monitor record"


class Action(NamedTuple):
    verb: Verb
    name: Any
    """Of the layer, connection or monitor."""


def actions(network: Any, one_step: bool) -> list[Action]:
    """Of a network or its graph. With `one_step`, a layer's input is summed as it fires."""
    sent = [Action(Verb.TRANSMIT, key) for key in network.connections if key[1] in network.layers]
    order = [] if one_step else list(sent)
    for name in network.layers:
        order += [action for action in sent if one_step and action.name[1] == name]
        order.append(Action(Verb.FIRE, name))
    order += [Action(Verb.LEARN, key) for key in network.connections]
    return order + [Action(Verb.RECORD, name) for name in network.monitors]

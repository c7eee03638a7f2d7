"""A part's attributes, under the names that they have in a file, and a part made from them."""

import keyword
from typing import Any

import torch
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import topology
from bindsnet.network import topology_features as features
from bindsnet.network.monitors import Monitor
from bindsnet.network.nodes import Nodes
from torch.nn import Module

from simulate.engine.kept import PROGRAMS

_RENAMED = {
    topology.AbstractConnection: {"update_rule": "rule"},
    topology.MulticompartmentConnection: {"pipeline": "features"},
    features.AbstractFeature: {"learning_rule": "rule"},
    learning.LearningRule: {"weight_decay": "retention"},
    MCC_learning.MCC_LearningRule: {"decay": "retention"},
    Monitor: {"state_vars": "variables"},
}
_ADAPTING = (features.AdaptationBaseSynapsHistory, features.AdaptationBaseOtherSynaps)
_TORCHS = {name for name in vars(Module()) if name.startswith("_")}
_LAYER = ("n", "shape", "traces", "traces_additive", "sum_input")
_STATE = ("s", "x", "summed", "v", "i", "u", "theta", "refrac_count", "sample", "clock")


class Section(dict[str, Any]):
    """Attributes that a file keeps in a group of their own."""


def take(part: Any) -> dict[str, Any]:
    """All of its attributes. A layer's are sorted into `parameters` and `state`."""
    own = vars(part)
    if any(own.get(name) for name in _TORCHS if name.endswith("hooks")):
        raise ValueError("its hooks cannot be stored; remove them")
    plain = {name: value for name, value in own.items() if name not in (*_TORCHS, PROGRAMS)}
    # Of two names for one tensor or part, the first gets the data, so its owner's comes first.
    found = own.get("_parameters", {}) | own.get("_buffers", {}) | plain | own.get("_modules", {})
    for name in found:
        _check_name(part, name, found[name])
    if "device" in found:
        found["device"] = "cpu"
    if isinstance(part, features.AbstractFeature):
        _drop_closures(part, found)
    names = _names(part)
    if taken := found.keys() & names.values():
        raise ValueError(f"its {taken.pop()!r} has a name that files use otherwise; rename it")
    found = {names.get(name, name): value for name, value in found.items()}
    if not isinstance(part, Nodes):
        return found
    general = {name: found.pop(name) for name in _LAYER}
    state = Section({name: found.pop(name) for name in state_of(part) if name in found})
    return general | {"parameters": Section(found), "state": state}


def state_of(layer: Nodes) -> list[str]:
    """The names that its state variables may have."""
    own = layer.dynamics.state if hasattr(layer, "dynamics") else ()
    return list(dict.fromkeys([*_STATE, *own]))


def blank(kind: type) -> Any:
    """A part with no attributes. Constructors would draw, clamp and cast what `give` then sets."""
    part: Any = object.__new__(kind)
    if isinstance(part, Module):
        Module.__init__(part)
    return part


def give(part: Any, found: dict[str, Any], buffers: list[str]) -> None:
    """Undo `take`. `buffers` are those of the attributes that torch is to keep as such."""
    if isinstance(part, Nodes):
        sections = found.pop("parameters") | found.pop("state")
        found |= sections
    if isinstance(part, features.AbstractFeature):
        _make_closures(part, found)
    names = {stored: name for name, stored in _names(part).items()}
    for stored, value in found.items():
        _check_name(part, name := names.get(stored, stored), value)
        if name in buffers:
            part.register_buffer(name, value)
        else:
            setattr(part, name, value)


def is_name(name: Any) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _names(part: Any) -> dict[str, str]:
    return next((names for kind, names in _RENAMED.items() if isinstance(part, kind)), {})


def _check_name(part: Any, name: str, value: Any) -> None:
    """A file may not put anything in a method's place, but for a rule's choice of its update."""
    chosen = getattr(value, "__self__", None) is part and value.__name__.endswith("_update")
    method = callable(getattr(type(part), name, None)) or name.startswith("__") or name in _TORCHS
    if method and not (name == "update" and chosen):
        raise ValueError(f"its method {name!r} was replaced; put that code in a subclass")


def _drop_closures(feature: Any, found: dict[str, Any]) -> None:
    """Leave out the code that a feature's constructor made, for `_make_closures` to make again."""
    found.pop("initialize_value", None)  # it has done its work
    if getattr(found.get("defer"), "__module__", None) == features.__name__:
        found["defer"] = True
    if isinstance(feature, _ADAPTING) and type(feature.ann).__module__ == features.__name__:
        found["ann"] = [feature.ann.fc1.weight.detach(), feature.ann.fc2.weight.detach()]


def _make_closures(feature: Any, found: dict[str, Any]) -> None:
    if found.get("defer") is True:
        features.Weight.__init__(feature, "", norm_frequency="time step")
        found["defer"] = feature.defer
        vars(feature).clear()
    if isinstance(feature, _ADAPTING) and isinstance(found["ann"], list):
        with torch.random.fork_rng(devices=[]):
            found["ann"] = _ADAPTING[0]("", torch.zeros(1), ann_values=found["ann"]).ann

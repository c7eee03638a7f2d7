"""Reads the networks of layout 1 (Ranvier 0.1 and 0.2), which kept what constructors need."""

from collections.abc import Iterable
from typing import Any

import torch
from bindsnet.network import Network
from bindsnet.network.topology import MulticompartmentConnection
from bindsnet.network.topology_features import Weight
from torch.nn import Parameter

from simulate.archive import Archive
from simulate.exchange import tensors
from simulate.exchange.classes import member
from simulate.exchange.parts import naming

Record = dict[str, Any]

_NETWORK = ("dt", "batch_size", "learning")
_MODEL = (
    *("n_inpt", "n_input", "inpt_shape", "n_neurons", "n_sqrt"),
    *("exc", "inh", "start_inhib", "max_inhib"),
)
_LAYER = ("n", "shape", "traces", "traces_additive", "sum_input")
_GEOMETRY = ("kernel_size", "stride", "padding", "dilation")
_WEIGHTS = ("w", "b", "wmin", "wmax", "Dales_rule")
_CONNECTION = (*_WEIGHTS, "norm", "decay", "dt", "firing_rates", "activity")
_PIPELINE = ("manual_update", "traces", "sparse_compute")
_FEATURE_RULE = ("nu", "min", "max", "x_tar", "mu", "continues_update")
_TAGS: Record = {"dense": {}, "column-major": {"order": [1, 0]}, "sparse": {"coalesced": True}}
_MONITOR = ("time", "batch_size", "sparse")


def read(archive: Archive) -> Network:
    record = _gather(archive.settings["network"], "network", archive)
    # A stock model's own __init__ would make a second set of layers.
    network = object.__new__(member("network", record["class"]))
    Network.__init__(network, **_pick(record, _NETWORK))
    _give(network, record["model"], _MODEL)
    with torch.random.fork_rng(devices=[]):  # constructors draw values that are then replaced
        for part in _in_order(record["layers"]):
            with naming(f"layer {part['name']!r}"):
                _add_layer(network, part)
        for part in _in_order(record["connections"]):
            key = part["source"], part["target"]
            with naming(f"connection {key!r}"):
                _add_connection(network, key, part)
    for part in record["layers"].values():  # add_connection has overwritten it at both ends
        network.layers[part["name"]].train(part["parameters"]["learning"])
    for part in _in_order(record["monitors"]):
        with naming(f"monitor {part['name']!r}"):
            _add_monitor(network, part)
    return network


def _add_layer(network: Network, record: Record) -> None:
    if record["state"]["s"].numel() != network.batch_size * record["n"]:  # before memory is taken
        raise ValueError(f"its spikes are not those of {record['n']} neurons")
    layer = member("layer", record["class"])(**_pick(record, _LAYER))
    network.add_layer(layer, record["name"])
    values = record["parameters"] | record["state"]
    if unknown := sorted(values.keys() - {*vars(layer), *layer._buffers}):
        raise ValueError(f"{record['class']} has no {unknown[0]!r}; delete that attribute")
    _give(layer, values, values)


def _add_connection(network: Network, key: tuple[str, str], record: Record) -> None:
    kind = member("connection", record["class"])
    ends = [network.layers[name] for name in key]
    if kind is MulticompartmentConnection:
        parts = _in_order(record["features"])
        connection = kind(*ends, "cpu", [*map(_blank_feature, parts)], **_pick(record, _PIPELINE))
        for feature, part in zip(connection.pipeline, parts, strict=True):
            _fill_feature(feature, part)
    else:  # weights come later, since the constructor would clamp and cast them
        geometry = {name: tuple(pair) for name, pair in _pick(record, _GEOMETRY).items()}
        connection = kind(*ends, w=torch.zeros(1, 1), **geometry)
    network.add_connection(connection, *key)
    weights = {
        name: Parameter(value, requires_grad=False)
        for name, value in _pick(record, _WEIGHTS).items()
        if value is not None
    }
    _give(connection, record | weights, _CONNECTION)
    if rule := record.get("rule"):
        connection.update_rule = member("rule", rule["class"])(connection=connection, nu=1.0)
        connection.update_rule.nu = rule["nu"]
        _fill_rule(connection.update_rule, rule, "weight_decay")


def _blank_feature(record: Record) -> Any:
    """With zeros in a range of (0, 1), since a norm may have taken values out of their own."""
    kind, value = member("feature", record["class"]), record["value"]
    options = _pick(record, ["norm_frequency"])
    if kind is Weight and "rule" in record:
        options["learning_rule"] = member("feature rule", record["rule"]["class"])
    return kind(record["name"], torch.zeros_like(value), value.dtype, [0.0, 1.0], **options)


def _fill_feature(feature: Any, record: Record) -> None:
    feature.value.copy_(record["value"].detach())  # in place: the rule holds this tensor too
    feature.norm = record["norm"]
    if rule := record.get("rule"):
        _give(feature.learning_rule, rule, _FEATURE_RULE)
        _fill_rule(feature.learning_rule, rule, "decay")


def _fill_rule(rule: Any, record: Record, retention: str) -> None:
    rule.reduction = member("function", record["reduction"])
    setattr(rule, retention, record["retention"])


def _add_monitor(network: Network, record: Record) -> None:
    if "layer" in record:
        watched = network.layers[record["layer"]]
    else:
        watched = network.connections[tuple(record["connection"])]
    kind, variables = member("monitor", record["class"]), list(record["variables"])
    network.add_monitor(kind(watched, variables, **_pick(record, _MONITOR)), record["name"])


def _give(part: Any, record: Record, names: Iterable[str]) -> None:
    for name, value in _pick(record, names).items():
        setattr(part, name, value)


def _pick(record: Record, names: Iterable[str]) -> Record:
    return {name: record[name] for name in names if name in record}


def _in_order(parts: Record) -> list[Record]:
    return [parts[str(index)] for index in range(len(parts))]


def _gather(settings: Record, group: str, archive: Archive) -> Record:
    """The settings, with the tensors that their "arrays" name."""
    record = {
        name: _gather(value, f"{group}/{name}", archive) if isinstance(value, dict) else value
        for name, value in settings.items()
        if name != "arrays"
    }
    for name, layout in settings.get("arrays", {}).items():
        record[name] = tensors.read(_TAGS[layout], f"{group}/{name}", archive)
    return record

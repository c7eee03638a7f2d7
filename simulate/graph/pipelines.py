"""Reads a `MulticompartmentConnection`: a pipeline of features that multiply or add."""

from functools import reduce
from operator import mul
from typing import Any

import torch
from bindsnet.network import topology_features as features

from simulate.graph.attributes import Attributes, broadcasts, tensor
from simulate.graph.code import author
from simulate.graph.learning import read_feature_learning
from simulate.graph.parts import Connection, Dense, Factor, Key, Product, Run, Unknown

_SIGNS = {"add": 1.0, "sub": -1.0}
_PLAIN = features.Weight, features.Mask, features.Bias, features.Intensity, features.Degradation


def read_pipeline(own: Attributes, connection: Connection, key: Key, run: Run | None) -> None:
    watch, shape = own.watch, (connection.source.size, connection.target.size)
    pipeline = [Attributes(watch, feature) for feature in watch.members(own.get("pipeline"))]
    values = [_factor(feature, shape) for feature in pipeline]
    if run is not None:
        author(watch, own.owner, "update")
        if run.options["learning"] and not own.get("manual_update"):
            found = (read_feature_learning(feature, connection, key, run) for feature in pipeline)
            connection.learning = tuple(filter(None, found))
        if own.get("traces"):
            connection.output = own.variable(
                "activity", shape[1:], mend=lambda _, x: torch.zeros(x)
            )
        connection.normalize = (
            None if _has_no_norm(own, pipeline) else lambda: own.owner.normalize()
        )

    def changes(factor: Factor) -> bool:
        learnt = any(factor.values.is_set_to(each.weights) for each in connection.learning)
        return learnt or factor.drawn or factor.norm is not None

    def fixed(factor: Factor) -> torch.Tensor:
        return watch.content(factor.values).to_dense().float()

    factors, bias = [], None
    for feature, factor in zip(pipeline, values, strict=True):
        sign = _SIGNS.get(feature.get("op"))
        if changes(factor) and (sign or bias is not None):
            raise Unknown("a feature that changes comes at or after one that adds")
        if sign:
            term = sign * fixed(factor).reshape(shape)
            bias = term if bias is None else bias + term
        else:
            factors.append(factor)
            bias = None if bias is None else bias * fixed(factor).reshape(shape)
    connection.bias = None if bias is None else bias.sum(dim=0)

    if len(factors) == 1 and _is_plain_matrix(factors[0]):
        connection.synapses = Dense(factors[0].values)
    elif any(map(changes, factors)):
        dense = [x if changes(x) else Factor(fixed(x).reshape(shape)) for x in factors]
        connection.synapses = Product(tuple(dense))
    else:
        folded = reduce(mul, [fixed(x).reshape(shape) for x in factors], torch.ones(shape))
        connection.synapses = Dense(folded)


def _is_plain_matrix(factor: Factor) -> bool:
    values = factor.values
    is_float = values.dtype is torch.float32 and not values.is_sparse
    return is_float and not factor.drawn and factor.norm is None


def _factor(own: Attributes, shape: tuple[int, int]) -> Factor:
    name, kind = f"feature {own.get('name')!r}", author(own.watch, own.owner, "compute")
    if kind not in (*_PLAIN, features.Probability) or own.get("op") not in ("mul", *_SIGNS):
        raise Unknown(f"its {name} is a {kind.__name__}, which is not compiled")
    for option in ("enforce_polarity", "degrade_function"):
        if own.get(option):
            raise Unknown(f"its {name} has {option}")
    values = tensor(own.watch, own.get("value"), name)
    if values.dtype not in (torch.float32, torch.bool):
        raise Unknown(f"its {name} is {values.dtype}, not float32")
    if values.shape[-2:] != shape or not broadcasts(values.shape, shape):
        raise Unknown(f"its {name} has shape {tuple(values.shape)}, not {shape}")
    drawn, norm = kind is features.Probability, None
    if (deferred := own.get("defer")) is not None:
        if not _is_own_norm(deferred, own.owner) or own.get("norm_frequency") != "time step":
            raise Unknown(f"its {name} defers code of its own")
        author(own.watch, own.owner, "normalize")
        norm = None if own.get("norm") is None else own.number("norm", shape[1:])
    if drawn or norm is not None:
        values = own.floats("value", shape)
        if values.is_sparse or not values.is_contiguous():
            raise Unknown(f"its {name} changes at each step, and is sparse or not contiguous")
    return Factor(own.watch.live(values), drawn, norm)


def _is_own_norm(deferred: Any, feature: Any) -> bool:
    """A `Weight` defers a closure, which in a deep copy still belongs to the original."""
    is_stock = getattr(deferred, "__qualname__", "") == "Weight.__init__.<locals>.<lambda>"
    return is_stock and deferred.__closure__[0].cell_contents is feature


def _has_no_norm(own: Attributes, pipeline: list[Any]) -> bool:
    try:
        for part in (own, *pipeline):
            author(own.watch, part.owner, "normalize")
    except Unknown:
        return False
    return all(feature.get("norm") is None for feature in pipeline)

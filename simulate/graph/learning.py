"""Reads the learning rules of both of BindsNET's modules, and `StepRule`s."""

from math import inf
from numbers import Real
from typing import Any

import torch
from bindsnet import utils
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import topology

from simulate.graph import pairing
from simulate.graph.attributes import Attributes, number, zeros_at_first
from simulate.graph.code import author, check_helpers, class_author
from simulate.graph.parts import (
    AllPairs,
    Connection,
    Dense,
    End,
    Key,
    Layer,
    Learning,
    ListedPairs,
    LocalPairs,
    Number,
    Run,
    SharedPairs,
    Sparse,
    Trace,
    Unknown,
    Variable,
)
from simulate.rules import updates
from simulate.rules.base import StepRule

_PAIR_RULES = {
    learning.PostPre: updates.POST_PRE,
    learning.Hebbian: updates.HEBBIAN,
    learning.WeightDependentPostPre: updates.WEIGHT_DEPENDENT,
    MCC_learning.PostPre: updates.POST_PRE,
    MCC_learning.Hebbian: updates.HEBBIAN,
}
_HELPERS = {
    learning: (
        *("_dense_outer_update_ok", "_row_scale", "_cached_decay"),
        *("_reward_rates", "_conv_point_eligibility"),
    ),
    MCC_learning: ("_dense_outer_update_ok", "_batch_outer"),
    utils: ("im2col_indices",),
}
_NO_LIMITS: dict[str, Any] = {
    **{"weight_decay": 1.0, "least": -inf, "most": inf},
    **{"mask": 0.0, "has_dale": False, "dale": 0.0},
}


def read_learning(own: Attributes, connection: Connection, key: Key, run: Run) -> None:
    """What `AbstractConnection.update` does: the rule, then the mask, then Dale's rule."""
    watch, mask = own.watch, run.options.get("masks", {}).get(key)
    if author(watch, own.owner, "update") is topology.LocalConnection and mask is None:
        mask = own.get("mask")
    weights: Any = getattr(connection.synapses, "weights", None)
    limits: dict[str, Any] = {}
    if mask is not None:
        limits["mask"] = _for_each(own, mask, "mask", weights)
    if (dale := own.get("Dales_rule")) is not None:
        limits |= {"has_dale": True, "dale": _for_each(own, dale, "Dales_rule", weights)}
    found = None
    if run.options["learning"]:
        found = _RuleReader(Attributes(watch, own.get("update_rule")), connection, key, run).read(
            own
        )
    if limits and not found:
        found = Learning(weights, updates.UNCHANGED, dict(_NO_LIMITS))
    if found:
        found.parameters |= limits
        connection.learning = (found,)
        if found.fills_in:
            connection.synapses = Dense(weights)


def _for_each(own: Attributes, value: Any, name: str, weights: torch.Tensor | None) -> Number:
    if weights is None or weights.is_sparse:
        raise Unknown(f"it has a {name}, and no dense weights")
    return number(own.watch, value, name, weights.shape)


def read_feature_learning(
    feature: Attributes, connection: Connection, key: Key, run: Run
) -> Learning | None:
    author(feature.watch, feature.owner, "update")
    rule = Attributes(feature.watch, feature.get("learning_rule"))
    return _RuleReader(rule, connection, key, run).read_of_feature()


class _RuleReader:
    def __init__(self, own: Attributes, connection: Connection, key: Key, run: Run) -> None:
        self.own, self.watch = own, own.watch
        self.connection, self.key, self.options = connection, key, run.options
        self.weights: Any = getattr(connection.synapses, "weights", None)

    def read(self, part: Attributes) -> Learning | None:
        """A rule of `bindsnet.learning`, on the connection `part`."""
        kind, method = self._author()
        limits = _NO_LIMITS | {"weight_decay": self.own.scalar("weight_decay")}
        if kind is learning.NoOp and limits["weight_decay"] == 1:
            return None
        self._check_ends()
        if self.weights is None:
            raise Unknown("it has a rule, and no weights")
        if kind is learning.NoOp:
            return Learning(self.weights, updates.UNCHANGED, limits)
        shape = () if self.weights.is_sparse else self.weights.shape
        limits |= {"least": part.number("wmin", shape), "most": part.number("wmax", shape)}
        if kind is StepRule:
            found = self._step_rule()
        else:
            found = self._stock_rule(kind, pairing.pairs(self.connection, kind, method))
            if self.weights.is_sparse:
                bounds = [self.watch.number(limits[name]) for name in ("least", "most")]
                if bounds != [-inf, inf] or getattr(self.connection.synapses, "pending", None):
                    raise Unknown("BindsNET's rules take no bounds or delays on sparse weights")
                found.fills_in = True
        found.parameters |= limits
        return found

    def read_of_feature(self) -> Learning | None:
        """A rule of `MCC_learning`."""
        kind, _ = self._author()
        if kind is MCC_learning.NoOp:
            return None
        self._check_ends()
        shape = self.connection.source.size, self.connection.target.size
        self.weights = self.own.floats("feature_value", shape)
        if self.own.get("average_update") or self.own.get("enforce_polarity"):
            raise Unknown("its rule has average_update or enforce_polarity")
        if self.weights.is_sparse:
            raise Unknown("it learns a sparse feature")
        found = self._stock_rule(kind, AllPairs())
        found.parameters |= _NO_LIMITS | {"weight_decay": self.own.scalar("decay")}
        for limit, name in ("least", "min"), ("most", "max"):
            if self.own.get(name) is not None:
                found.parameters[limit] = self.own.number(name, shape)
        return found

    def _author(self) -> tuple[type, str]:
        """The class and the name of the method that runs as `update`."""
        rule = self.own.owner
        if isinstance(rule, type):
            raise Unknown("its rule is a class, not an object")
        chosen, kind = (
            self.watch.entry(vars(rule), "update"),
            class_author(self.watch, rule, "update"),
        )
        if chosen is None:
            return kind, "update"
        # BindsNET's rules pick one of their own methods to suit the connection.
        method = getattr(chosen, "__name__", "")
        if not method.endswith("connection_update") and "_local_connection" not in method:
            raise Unknown("its rule's update was set on the object")
        kind = author(self.watch, rule, method)
        if (
            getattr(chosen, "__self__", None) is not rule
            or chosen.__func__ is not vars(kind)[method]
        ):
            raise Unknown("its rule's update was set on the object")
        if hasattr(rule, "_conv_connection_update"):
            author(self.watch, rule, "_conv_connection_update")
        for module, names in _HELPERS.items():
            check_helpers(self.watch, module, *names)
        return kind, method

    def _check_ends(self) -> None:
        connection = self.connection
        for name, part in [
            ("connection", connection.part),
            ("source", connection.source.part),
            ("target", connection.target.part),
        ]:
            if self.own.get(name) is not part:
                raise Unknown(f"its rule was made for another {name}")

    def _step_rule(self) -> Learning:
        author(self.watch, self.own.owner, "_pairs")
        rule, weights = self.watch.attribute(self.own.owner, "rule"), self.weights
        if not isinstance(self.connection.synapses, Dense | Sparse) or self.connection.filter:
            raise Unknown("its StepRule is not on a dense, sparse or delayed connection")
        shape = (weights._nnz(),) if weights.is_sparse else weights.shape
        given = self._rates(shape, summed=True)
        if "reward" in rule.parameters:
            given["reward"] = self._reward(shape)
        parameters: dict[str, Any] = {}
        for name in rule.parameters:
            value = given[name] if name in given else self.own.get(name)
            plain = name in given or type(value) is bool
            parameters[name] = value if plain else number(self.watch, value, name, shape)
        pairs = ListedPairs(weights._indices()) if weights.is_sparse else AllPairs()
        state = [self._state(name, shape, batched=False) for name in rule.state]
        source, target = self._traced(self.connection.source), self._traced(self.connection.target)
        return Learning(weights, rule, parameters, pairs, source, target, tuple(state))

    def _stock_rule(self, kind: type, pairs: Any) -> Learning:
        own, shape = self.own, self.weights.shape
        source, target = self.connection.source, self.connection.target
        if kind in (learning.MSTDP, learning.MSTDPET, MCC_learning.MSTDP, MCC_learning.MSTDPET):
            return self._modulated(kind, pairs)
        found = Learning(self.weights, updates.UNCHANGED, self._rates(shape), pairs)
        found.source = self._traced(source)
        if kind in _PAIR_RULES:
            found.rule = _PAIR_RULES[kind]
            if torch.as_tensor(found.parameters["nu_pre"]).any():
                found.target = self._traced(target)
            if kind is learning.WeightDependentPostPre:
                found.parameters |= {name: self._finite(name) for name in ("wmin", "wmax")}
        elif kind in (learning.DiehlAndCook, MCC_learning.DiehlAndCook):
            found.rule, mu = updates.DIEHL_AND_COOK, own.scalar("mu")
            found.source = found.source._replace(offset=own.scalar("x_tar"))
            part = Attributes(self.watch, self.connection.part)
            wmax = (
                part.number("wmax", shape) if kind is learning.DiehlAndCook else self._finite("max")
            )
            found.parameters |= {"wmax": wmax, "mu": mu, "curved": mu != 1}
        elif kind is learning.Rmax:
            self._add_r_max(found)
        else:
            raise Unknown(f"the update of {kind.__name__} is not known")
        return found

    def _add_r_max(self, found: Learning) -> None:
        self._check_one_sample()
        target, dt = self.connection.target, self._dt()
        if "s_prob" not in target.state:
            raise Unknown("its target is not a compiled SRM0Nodes layer")
        bias = float(self._constant("tc_c") / dt)
        found.rule, found.target = updates.R_MAX, End(chance=(target.state["s_prob"], bias))
        found.state = (self._state("eligibility_trace", self.weights.shape, batched=False),)
        found.parameters["reward"] = self._reward(self.weights.shape)
        found.parameters["trace_decay"] = float(1 - dt / self._constant("tc_e_trace"))

    def _modulated(self, kind: type, pairs: Any) -> Learning:
        """MSTDP and MSTDPET, which keep traces of their own."""
        own, shape, connection = self.own, self.weights.shape, self.connection
        is_local, is_shared = isinstance(pairs, LocalPairs), isinstance(pairs, SharedPairs)
        with_trace = kind in (learning.MSTDPET, MCC_learning.MSTDPET)
        batched = kind is not MCC_learning.MSTDPET
        if not batched:
            self._check_one_sample()
        found = Learning(self.weights, updates.MSTDPET if with_trace else updates.MSTDP, {}, pairs)
        found.parameters = self._rates(shape, summed=is_shared or (is_local and with_trace))
        found.parameters["reward"] = self._reward(shape)
        found.parameters["zero_lag"] = bool(own.get("zero_lag")) and not is_local
        if with_trace:
            found.parameters["dt"] = self._dt()
            found.parameters["tc_e_trace"] = own.scalar("tc_e_trace")
            found.parameters["trace_decay"] = self._decay("e_trace")

        late = kind is MCC_learning.MSTDP and own.get("reduction") in (torch.squeeze, torch.sum)
        found.rule = updates.REWARDED if late else found.rule

        def end(layer: Layer, side: str, held: tuple[int, ...], usual: float, name: str) -> End:
            trace = self._state(f"p_{side}", held, batched)
            kept = Trace(trace, self._decay(side), self._rise(f"a_{side}", usual))
            earlier = self._state(f"_prev_{name}_s", (layer.size,), batched) if late else None
            return End(trace, kept, earlier=earlier)

        source, target = connection.source, connection.target
        shapes: Any = (
            (source.shape, target.shape) if is_shared else ((source.size,), (target.size,))
        )
        if is_local:
            shapes = (target.size, pairs.windows.shape[1]), (target.size, 1)
        found.source = end(source, "plus", shapes[0], 1.0, "source")
        found.target = end(target, "minus", shapes[1], -1.0, "target")
        if is_local:
            copies = pairs.windows.repeat(target.size // len(pairs.windows), 1).flatten()
            found.source = found.source._replace(copies=copies)
        state_batched = batched and not is_shared
        found.state = tuple(self._state(name, shape, state_batched) for name in found.rule.state)
        return found

    def _traced(self, layer: Layer) -> End:
        if layer.trace and not layer.unknown:
            return End(layer.trace.variable)
        own = Attributes(self.watch, layer.part)
        if not own.get("traces"):
            raise Unknown("one of its layers keeps no traces")
        return End(own.variable("x", layer.shape))  # which no compiled step changes

    def _state(self, name: str, shape: Any, batched: bool) -> Variable:
        return self.own.variable(name, shape, batched=batched, mend=zeros_at_first)

    def _rates(self, shape: Any, summed: bool = False) -> dict[str, Any]:
        """Every rule is linear in them, so they also take the mean over a batch."""
        nu, reduction = self.watch.content(self.own.floats("nu")), self.own.get("reduction")
        if reduction not in (torch.sum, torch.squeeze, torch.mean):  # a squeezed batch is summed
            raise Unknown("its rule's reduction is not torch.sum or torch.mean")
        if nu.shape[:1] != (2,):
            raise Unknown(f"its rule's nu has shape {tuple(nu.shape)}")
        nu = nu / (self.options["batch"] if reduction is torch.mean and not summed else 1)
        rates = nu.tolist() if nu.ndim == 1 else [number(self.watch, x, "nu", shape) for x in nu]
        return dict(zip(("nu_pre", "nu_post"), rates, strict=True))

    def _reward(self, shape: Any) -> Number | None:
        reward = self.options.get("reward")
        if reward is None:
            raise Unknown("its rule needs a reward; give run(..., reward=)")
        return None if is_one_number(reward) else number(self.watch, reward, "reward", shape)

    def _rise(self, name: str, usual: float) -> float:
        given = self.options.get(name)
        value = given.get(self.key) if isinstance(given, dict) else given
        if not isinstance(value, Real | None):
            raise Unknown(f"the run's {name} is not a number")
        return usual if value is None else float(value)

    def _decay(self, side: str) -> float:
        if self.own.get("_decay_key") == (self._dt(), self.weights.device):
            return self.own.scalar(f"_decay_{side}")  # BindsNET keeps it, whatever `tc` is now
        return float(torch.exp(-self._dt() / self._constant(f"tc_{side}")))

    def _constant(self, name: str) -> torch.Tensor:
        return torch.tensor(self.own.scalar(name), dtype=torch.float32)

    def _dt(self) -> float:
        return Attributes(self.watch, self.connection.part).scalar("dt")

    def _finite(self, name: str) -> Number:
        bound = self.own.number(name, self.weights.shape)
        if not torch.as_tensor(bound).isfinite().all():
            raise Unknown(f"its rule's {name} is not finite")
        return bound

    def _check_one_sample(self) -> None:
        if self.options["batch"] != 1:
            raise Unknown("its rule takes one sample at a time")


def is_one_number(reward: Any) -> bool:
    if torch.is_tensor(reward):
        return reward.numel() == 1 and not reward.requires_grad
    return isinstance(reward, Real)

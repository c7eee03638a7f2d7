"""The BindsNET learning rule that runs any `Rule`."""

from typing import Any, ClassVar

import torch
from bindsnet.learning.learning import LearningRule
from bindsnet.network.topology import Connection

from simulate.rules.updates import POST_PRE, Rule


class StepRule(LearningRule):
    """A learning rule defined by an update function. Subclass it, set `rule`, and it compiles.

    Give the class as the `update_rule` of a `Connection`, `SparseConnection` or
    `DelayedConnection` between layers with `traces=True`. Sparse weights gain no new synapses.

    The function's parameters are the rule's attributes. It has `nu_pre` and `nu_post` (the two
    rates in the connection's `nu`), `wmin`, `wmax` and the `reward` that `run` was given. Weight
    decay and the bounds apply after it.
    """

    rule: ClassVar[Rule]

    def __init__(self, connection: Connection, *arguments: Any, **options: Any) -> None:
        super().__init__(connection, *arguments, **options)
        if not isinstance(connection, Connection):
            raise ValueError(f"{type(self).__name__} needs a dense, sparse or delayed connection")
        if not (self.source.traces and self.target.traces):
            raise ValueError(f"{type(self).__name__} needs traces=True on both of its layers")
        if self.reduction not in (torch.squeeze, torch.sum):
            raise ValueError(f"{type(self).__name__} sums over the batch; give no reduction")

    @property
    def nu_pre(self) -> torch.Tensor:
        return self.nu[0]

    @property
    def nu_post(self) -> torch.Tensor:
        return self.nu[1]

    def update(self, **options: Any) -> None:
        self.reward = options.get("reward")
        w = self.connection.w
        weights = w._values() if w.is_sparse else w
        state = tuple(getattr(self, name, torch.zeros_like(weights)) for name in self.rule.state)
        pre = self._pairs(self.source.s, self.target.x)
        post = self._pairs(self.source.x, self.target.s)
        learnt, state = self.rule.update(weights, pre, post, state, self)
        for name, values in zip(self.rule.state, state, strict=True):
            setattr(self, name, values)
        weights.copy_(
            (learnt * self.weight_decay).clamp(self.connection.wmin, self.connection.wmax)
        )

    def _pairs(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """For each synapse, the product of its two neurons' values, summed over the batch."""
        source, target = source.flatten(1).float(), target.flatten(1).float()
        if not self.connection.w.is_sparse:
            return source.T @ target
        rows, columns = self.connection.w._indices()
        return (source[:, rows] * target[:, columns]).sum(dim=0)


class SparsePostPre(StepRule):
    """BindsNET's `PostPre` on the synapses that exist, for large sparse networks.

    `w += nu[1] * source.x * target.s - nu[0] * source.s * target.x`, held between the connection's
    `wmin` and `wmax`. `PostPre` itself fills a sparse matrix with new synapses and takes no bounds.
    """

    rule = POST_PRE

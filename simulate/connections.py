"""Connections that BindsNET lacks."""

from collections.abc import Sequence
from typing import Any

import torch
from bindsnet.network.nodes import Nodes
from bindsnet.network.topology import AbstractConnection, Connection, MaxPool2dConnection
from torch.nn import Parameter
from torch.nn.functional import conv1d, conv2d, conv3d, max_pool2d

from simulate.neurons.conductance import ConductanceLIFNodes
from simulate.rules.base import StepRule

MOST_DELAY_STEPS = 100_000


class CountMaxPool2dConnection(MaxPool2dConnection):
    """Max pooling that passes a spike whenever a window's highest spike count rises.

    Its output count is exactly the highest input count. `firing_rates` holds the counts.
    For fading spikes, a negative `decay` of `1 - 1 / fade` makes earlier ones count for more.
    """

    def __init__(
        self, source: Nodes, target: Nodes, *geometry: Any, decay: float = 0, **options: Any
    ) -> None:
        super().__init__(source, target, *geometry, decay=decay, **options)

    def compute(self, s: torch.Tensor) -> torch.Tensor:
        s = s.float().view(-1, *self.source.shape)
        before = self.firing_rates if self.firing_rates.shape == s.shape else torch.zeros_like(s)
        before = before * (1 - self.decay)
        self.firing_rates: torch.Tensor = before + s
        geometry = self.kernel_size, self.stride, self.padding, self.dilation
        return max_pool2d(self.firing_rates, *geometry) - max_pool2d(before, *geometry)


class ConvConnection(AbstractConnection):
    """Any convolution of torch's, in 1 to 3 dimensions: dilated, grouped or depthwise.

    The layers have shapes (channels, ...). It has no learning rule.
    """

    def __init__(
        self,
        source: Nodes,
        target: Nodes,
        w: torch.Tensor,
        b: torch.Tensor | None = None,
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
    ) -> None:
        """
        :param w: Weights, as (target channels, source channels / groups, *kernel).
        :param b: An input that each target channel gets at every step.
        :param stride: Distance between windows (neurons). Like the next two, it is one number, or
            one for each dimension.
        :param padding: Silent neurons added on both sides.
        :param dilation: Distance between the places of a window (neurons).
        :param groups: Into how many separate sets the channels fall.
        """
        super().__init__(source, target)
        if w.ndim not in (3, 4, 5):
            raise ValueError(f"w must have 3, 4 or 5 axes, not shape {tuple(w.shape)}")
        self.w = Parameter(w.detach(), requires_grad=False)
        self.b = None if b is None else Parameter(b.detach(), requires_grad=False)
        self.stride, self.padding, self.dilation = (
            (x,) * (w.ndim - 2) if isinstance(x, int) else tuple(x)
            for x in (stride, padding, dilation)
        )
        self.groups = groups
        made = self.compute(torch.zeros(0, *source.shape, device=w.device)).shape[1:]
        if made != tuple(target.shape):
            raise ValueError(f"the target must have shape {tuple(made)}, not {tuple(target.shape)}")

    def compute(self, s: torch.Tensor) -> torch.Tensor:
        convolve = (conv1d, conv2d, conv3d)[self.w.ndim - 3]
        s = s.float().view(len(s), *self.source.shape)
        return convolve(s, self.w, self.b, self.stride, self.padding, self.dilation, self.groups)

    def update(self, **options: Any) -> None:
        super().update(**options)

    def normalize(self) -> None:
        """It has no norm."""

    def reset_state_variables(self) -> None:
        """It has no state."""


class DelayedConnection(Connection):
    """Dense or sparse synapses, each with a delay of its own.

    A spike arrives `round(delay / dt)` steps later than through a `Connection`, at the weight
    that the synapse had when it left. Learning pairs the neurons' own spike times.
    """

    def __init__(
        self,
        source: Nodes,
        target: Nodes,
        w: torch.Tensor,
        delay: float | torch.Tensor = 0.0,
        **options: Any,
    ) -> None:
        """
        :param w: Weights, as (sources, targets): a dense or a sparse COO tensor. Into
            `ConductanceLIFNodes`, a negative weight adds its size to the inhibitory conductance.
        :param delay: One number, or a tensor of the shape of `w` (ms). If `w` is sparse and
            coalesced, it may also be one number for each of `w.values()`.
        :param options: Those of `Connection`: `update_rule`, `nu`, `wmin` and so on. Sparse
            weights learn by `SparsePostPre` or another `StepRule`.
        """
        AbstractConnection.__init__(self, source, target, **options)
        if w.shape != (source.n, target.n):
            raise ValueError(f"w must have shape {source.n, target.n}, not {tuple(w.shape)}")
        if "b" in options:
            raise ValueError("a DelayedConnection has no bias; give the neurons a drive or input")
        learns = options.get("update_rule") and not isinstance(self.update_rule, StepRule)
        if w.is_sparse and (learns or self.norm is not None):
            raise ValueError("sparse weights take no norm, and learn by simulate.SparsePostPre")
        self.register_buffer("delay", _delays(torch.as_tensor(delay, dtype=torch.float32), w))
        self.w = Parameter(w.float().coalesce() if w.is_sparse else w.float(), requires_grad=False)
        self.b = None
        self.pending: torch.Tensor
        """What is on its way, as (batch, steps from now, excitation and inhibition, targets)."""
        self.register_buffer("pending", torch.zeros(0, 0, 0, 0))

    def most_delay_steps(self) -> int:
        """The longest delay, in steps of the network."""
        if self.delay.numel() == 0:
            return 0
        least, most = (torch.stack(self.delay.aminmax()) / self.dt).round().tolist()
        if not 0 <= least <= most <= MOST_DELAY_STEPS:
            raise ValueError(f"each delay must be from 0 to {MOST_DELAY_STEPS:,} steps")
        return int(most)

    def fit_pending(self, batch: int, slots: int) -> torch.Tensor:
        """`pending`, with at least `slots` steps. A new batch size empties it."""
        kinds = 2 if isinstance(self.target, ConductanceLIFNodes) else 1
        if len(self.pending) != batch:
            self.pending = self.pending.new_zeros(batch, 0, kinds, self.target.n)
        if (missing := slots - self.pending.shape[1]) > 0:
            self.pending = torch.nn.functional.pad(self.pending, (0, 0, 0, 0, 0, missing))
        return self.pending

    def compute(self, s: torch.Tensor) -> torch.Tensor:
        s = s.flatten(1).float()
        pending = self.fit_pending(len(s), self.most_delay_steps() + 1)
        if self.w.is_sparse:
            sources, targets = self.w.indices()
            used = s.any(dim=0)[sources]
            sources, targets, weights = sources[used], targets[used], self.w.values()[used]
        else:
            used = s.any(dim=0)[:, None].expand_as(self.w)
            (sources, targets), weights = used.nonzero().T, self.w[used]
        kinds = pending.shape[2]
        steps = ((self.delay[used] if self.delay.ndim else self.delay) / self.dt).round().long()
        rows = steps * kinds + (weights < 0) * (kinds - 1)
        pending.flatten(1).index_add_(1, rows * self.target.n + targets, s[:, sources] * weights)
        arrived = pending[:, 0].view(len(s), kinds, *self.target.shape)
        self.pending = torch.cat([pending[:, 1:], torch.zeros_like(pending[:, :1])], dim=1)
        if kinds == 2:
            self.target.inhibition = self.target.inhibition - arrived[:, 1]
        return arrived[:, 0]

    def reset_state_variables(self) -> None:
        self.pending = torch.zeros_like(self.pending)


def _delays(delay: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """One delay for all synapses, or one for each stored weight."""
    if w.is_sparse and delay.shape == w.shape:
        delay = delay.sparse_mask(w.coalesce())._values()
    elif delay.shape not in ((), w.shape, w.is_sparse and w.is_coalesced() and (w._nnz(),)):
        raise ValueError(
            f"delay has shape {tuple(delay.shape)}; give one number, the shape of w, or one"
            " number for each value of a coalesced sparse w"
        )
    delay = delay.to_dense()
    if not (delay >= 0).all():
        raise ValueError("each delay must be 0 ms or more")
    return delay

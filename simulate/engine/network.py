"""`accelerate` and `explain`: the engine behind BindsNET's own `Network` interface."""

import warnings
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from bindsnet.network import Network
from bindsnet.network.topology import Connection, MulticompartmentConnection

from simulate.engine.arguments import batched
from simulate.engine.plan import check_finite_weights, named
from simulate.engine.session import Session
from simulate.engine.support import Unsupported, check_monitor, check_run, model_of, synapses_of
from simulate.overview import describe

_REPAYS_PLANNING, _LARGE_MATRIX = 3, 2**20  # steps; weights
_NO_WEIGHTS = torch.empty(0)
_told: WeakKeyDictionary[Network, set[str]] = WeakKeyDictionary()


class FallbackWarning(UserWarning):
    """A network runs on BindsNET's own loop, because of a part that the engine does not know."""


class Accelerated(Network):
    """A network whose `run` is compiled."""

    def run(
        self, inputs: dict[str, torch.Tensor], time: int, one_step: bool = False, **kwargs: Any
    ) -> None:
        """As `Network.run`, but it never changes `inputs`."""
        steps = int(time / self.dt)
        shaped = batched(self, inputs, steps)
        if steps >= _REPAYS_PLANNING or (steps > 0 and _has_large_matrix(self)):
            try:
                session = Session(self, shaped, steps, one_step, kwargs)
            except Unsupported as reason:
                _tell(self, reason)
            else:
                return session.run()
        copies = {name: (x if x.is_sparse else x[:steps]).clone() for name, x in shaped.items()}
        for name, x in copies.items():
            if x.is_floating_point() and not x.is_sparse and not x.isfinite().all():
                raise ValueError(f"the input to layer {name!r} holds NaN or infinity")
        return super().run(copies, time, one_step, **kwargs)

    def __repr__(self) -> str:
        return repr(describe(self))

    def _repr_html_(self) -> str:
        return describe(self)._repr_html_()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _blank, (_stock_class(type(self)),), self.__getstate__()


def _has_large_matrix(network: Network) -> bool:
    """Whether skipping silent rows would repay the planning of even one step."""
    return any(
        connection.source.n * connection.target.n >= _LARGE_MATRIX
        and type(connection) in (Connection, MulticompartmentConnection)
        and getattr(connection, "w", _NO_WEIGHTS).is_contiguous()
        for connection in network.connections.values()
    )


def _tell(network: Network, reason: Unsupported) -> None:
    if str(reason) not in (told := _told.setdefault(network, set())):
        told.add(str(reason))
        message = f"running on BindsNET's own loop because of {reason}"
        warnings.warn(message, FallbackWarning, stacklevel=3)


@cache
def _accelerated_class(stock: type) -> type:
    # The user's class comes first, so that its own `run` can still wrap `super().run`.
    return Accelerated if stock is Network else type(stock.__name__, (stock, Accelerated), {})


def _stock_class(accelerated: type) -> type:
    return accelerated.__bases__[0]


def _blank(stock: type) -> Any:
    return object.__new__(_accelerated_class(stock))


def accelerate(network: Network) -> Network:
    """The same network with a compiled `run`.

    The two share their layers, connections, monitors and state, so either can run next, and an
    edit to one is an edit to both. A part that the engine does not know sends a run to BindsNET's
    own loop, with one `FallbackWarning`.
    """
    if not isinstance(network, Network):
        raise TypeError(f"accelerate takes a bindsnet Network, not a {type(network).__name__}")
    check_finite_weights(network)
    if isinstance(network, Accelerated):
        return network
    try:
        check_run(network)
    except Unsupported as reason:
        _tell(network, reason)
    fast = _blank(type(network))
    object.__setattr__(fast, "__dict__", vars(network))
    return fast


class Explanation(str):
    def __repr__(self) -> str:
        return str(self)


def explain(network: Network) -> str:
    """Say, part by part, whether `accelerate(network).run` is compiled as things stand, and why."""
    checks: dict[str, Any] = {
        "layer": model_of,
        "connection": lambda part: synapses_of(part, network.learning, network.batch_size),
        "monitor": lambda part: check_monitor(part, network),
    }
    lines = []
    for kind, check in checks.items():
        for name, part in getattr(network, f"{kind}s").items():
            try:
                found = named(kind, name, check, part)
            except Unsupported as reason:
                lines.append(f"  not compiled  {reason}")
            else:
                how = f", {found}" if kind == "connection" else ""
                lines.append(f"  compiled      {kind} {name!r}: {type(part).__name__}{how}")
    try:
        check_run(network)
        with torch.random.fork_rng(devices=[]):
            Session(network, {}, 1, False, {})
    except Unsupported as reason:
        verdict = f"The whole network runs on BindsNET's own loop because of {reason}."
    else:
        verdict = "The whole network runs compiled."
    return Explanation("\n".join([verdict, *lines]))

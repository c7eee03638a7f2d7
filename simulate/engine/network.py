"""`accelerate`: the engine behind BindsNET's own `Network` interface."""

import warnings
from functools import cache
from typing import Any

import torch
from bindsnet.network import Network

from simulate.engine.arguments import check_finite_weights, fit_batch, signature
from simulate.engine.kept import Kept, kept
from simulate.executors.compiled.program import Fault
from simulate.executors.request import Request
from simulate.executors.schedule import Schedule, run_stages
from simulate.graph import Run, Unknown, read
from simulate.graph.reading import check_loop
from simulate.graph.watch import Watch
from simulate.overview import describe

_PLANNING, _MOST_DEBT = 20.0, 200.0  # in steps of BindsNET's own loop
_WAITING_EARNS = 0.03


class FallbackWarning(UserWarning):
    """A part that the engine does not know runs its own Python, which is exact but slow."""


class Accelerated(Network):
    """A network whose `run` is compiled."""

    def run(
        self, inputs: dict[str, torch.Tensor], time: int, one_step: bool = False, **kwargs: Any
    ) -> None:
        """As `Network.run`, but it never changes `inputs`."""
        programs, given = kept(self), kwargs
        programs.runs += 1
        if self.reward_fn is not None and not _own_loop(self):
            kwargs = kwargs | {"reward": self.reward_fn.compute(**kwargs)}
        request = Request(inputs, int(time / self.dt), one_step, kwargs)
        key = signature(request)
        try:
            schedule = programs.take("run", key)
            if not (schedule and schedule.run(self, request)):
                fit_batch(self, request)
                if reason := _own_loop(self):
                    _tell(self, f"running on BindsNET's own loop, because {reason}")
                    copies = {name: x.clone() for name, x in inputs.items()}
                    return super().run(copies, time, one_step, **given)
                schedule = _plan(self, request, programs)
                if not (schedule and schedule.run(self, request)):
                    return run_stages(self, request, [], None)
        except Fault as fault:
            check_finite_weights(self)
            raise ValueError(str(fault)) from None
        programs.debt = max(0.0, programs.debt - request.steps)
        return programs.put("run", key, schedule.graph.watch, schedule)

    def __repr__(self) -> str:
        return repr(describe(self))

    def _repr_html_(self) -> str:
        return describe(self)._repr_html_()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _blank, (stock_class(self),), self.__getstate__()


def _own_loop(network: Network) -> str | None:
    """Why not even the loop around the parts may be ours."""
    try:
        check_loop(Watch(), network)
    except Unknown as reason:
        return str(reason)
    return None


def _plan(network: Network, request: Request, programs: Kept) -> Schedule | None:
    """None for a short run of a network that is edited too often for planning to pay."""
    if request.steps < 1:
        return None
    if programs.debt + _PLANNING - request.steps > _MOST_DEBT:
        programs.debt -= _WAITING_EARNS * request.steps
        return None
    programs.debt += _PLANNING
    schedule = Schedule(network, read(network, Run(request.inputs, request.options)), request)
    if schedule.graph.unknown:
        _tell(network, f"running at BindsNET's own speed, because {schedule.graph.unknown}")
    elif reasons := schedule.graph.reasons():
        _tell(network, f"these parts run their own Python at each step: {'; '.join(reasons)}")
    return schedule


def _tell(network: Network, message: str) -> None:
    if message not in (told := kept(network).told):
        told.add(message)
        warnings.warn(message, FallbackWarning, stacklevel=4)


@cache
def _accelerated_class(stock: type[Network]) -> type:
    """The user's class comes first, so that its own `run` can still wrap `super().run`."""
    if stock is Network:
        return Accelerated

    def run(self: Network, *arguments: Any, **options: Any) -> Any:
        before = kept(self).runs
        result = stock.run(self, *arguments, **options)
        if kept(self).runs == before:
            _tell(
                self, f"nothing was compiled, because {stock.__name__}.run did not call super().run"
            )
        return result

    return type(
        stock.__name__, (stock, Accelerated), {} if stock.run is Network.run else {"run": run}
    )


def stock_class(network: Network) -> type[Network]:
    """The class that the network had before it was accelerated."""
    return type(network).__bases__[0] if isinstance(network, Accelerated) else type(network)


def _blank(stock: type) -> Any:
    return object.__new__(_accelerated_class(stock))


def accelerate(network: Network) -> Network:
    """The same network with a compiled `run`.

    ```python
    import simulate, torch
    from bindsnet.models import DiehlAndCook2015

    network = simulate.accelerate(DiehlAndCook2015(n_inpt=784))
    network.run({"X": torch.rand(250, 1, 784) < 0.02}, time=250)
    ```

    The two share their layers, connections, monitors and state, so either can run next, and an
    edit to one is an edit to both. A part that the engine does not know runs its own Python at
    each step, with one `FallbackWarning`.

    Args:
        network: Any BindsNET network. It stays as slow as it was, so keep the result.
    """
    if not isinstance(network, Network):
        raise TypeError(f"accelerate takes a bindsnet Network, not a {type(network).__name__}")
    check_finite_weights(network)
    if isinstance(network, Accelerated):
        return network
    if "run" in vars(network):
        _tell(network, "nothing is compiled, because the network's run was set on the object")
    fast = _blank(type(network))
    object.__setattr__(fast, "__dict__", vars(network))
    return fast

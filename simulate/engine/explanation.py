"""`explain`: what a run of a network would compile."""

from typing import Any

from bindsnet.network import Network

from simulate.engine.network import Accelerated, stock_class
from simulate.executors.request import Request
from simulate.executors.schedule import Schedule
from simulate.graph import Run, read
from simulate.graph.parts import Connection


class Explanation(str):
    def __repr__(self) -> str:
        return str(self)


def explain(network: Network, inputs: dict[str, Any] | None = None, **options: Any) -> str:
    """Say, part by part, whether `network.run` is compiled as things stand, and if not, why.

    Args:
        network: Any BindsNET network, accelerated or not.
        inputs: Those of a run, if their types should be checked too.
        options: A run's other arguments, such as `masks`. A reward is assumed.
    """
    run = Run(inputs or {}, {"reward": 0.0} | options)
    graph = read(network, run)
    schedule = Schedule(network, graph, Request({}, 1, False, dict(run.options)))
    if graph.unknown:
        return Explanation(
            f"The whole network runs on BindsNET's own loop, because {graph.unknown}."
        )
    lines, slow = [], 0
    for name, part in graph.parts().items():
        slow += part in schedule.in_python
        if part.unknown:
            lines.append(f"  own Python  {name}: {part.unknown}")
        elif part in schedule.in_python:
            lines.append(f"  own Python  {name}: beside such a part, that is quicker")
        else:
            lines.append(f"  compiled    {name}: {_kind(part)}")
    if "run" in vars(network):
        verdict = "Nothing runs compiled, because the network's run was set on the object."
    elif slow:
        verdict = f"{slow} of the {len(lines)} parts run their own Python at each step."
    else:
        verdict = "The whole network runs compiled."
    if stock_class(network).run is not Network.run:
        lines.append(f"That is if {stock_class(network).__name__}.run calls super().run.")
    if not isinstance(network, Accelerated):
        verdict = (
            f"This network is not accelerated. After `network = accelerate(network)`:\n{verdict}"
        )
    return Explanation("\n".join([verdict, *lines]))


def _kind(part: Any) -> str:
    learns = isinstance(part, Connection) and part.learning
    return (
        f"{type(part.part).__name__}, whose weights change" if learns else type(part.part).__name__
    )

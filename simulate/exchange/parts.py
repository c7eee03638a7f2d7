"""What storage and NIR both need to know of a network's parts."""

from collections.abc import Iterator
from contextlib import contextmanager

from bindsnet.network import Network


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Turn a failure, BindsNET's asserts included, into one line that begins with `part`."""
    try:
        yield
    except (ValueError, AssertionError, NotImplementedError) as error:
        reason = str(error).partition("\n")[0] or "BindsNET rejects it; use a simpler part"
        raise ValueError(f"{part}: {reason}") from error


def check_joins(network: Network, source: str, target: str) -> None:
    connection = network.connections[source, target]
    ends = network.layers.get(source), network.layers.get(target)
    if ends != (connection.source, connection.target):
        raise ValueError("it joins other layers than it names; add it under their names")

"""Which neurons BindsNET's rules take each weight to join.

Its rules cut windows out of a source in ways of their own, which do not always match the
connection's. Cutting an array of the neurons' numbers in the same way gives the same pairs.
"""

from math import prod

import torch
from bindsnet.learning import learning

from simulate.graph.parts import (
    AllPairs,
    Connection,
    Convolution,
    Dense,
    Local,
    LocalPairs,
    Pairs,
    SharedPairs,
    Sparse,
    Unknown,
)
from simulate.graph.windows import Window


def pairs(connection: Connection, rule: type, method: str) -> Pairs:
    """`method` is the one that the rule's class chose for the connection."""
    synapses = connection.synapses
    if isinstance(synapses, Dense | Sparse) and method == "_connection_update":
        return AllPairs()
    if isinstance(synapses, Local) and method == f"_local_connection{_axes(synapses)}d_update":
        return _local(connection, synapses, rule)
    if isinstance(synapses, Convolution) and method == f"_conv{_axes(synapses)}d_connection_update":
        return _convolution(connection, synapses, rule)
    raise Unknown(f"the update of {rule.__name__} is not known on such a connection")


def _axes(synapses: Convolution | Local) -> int:
    return len(synapses.window.plane)


def _local(connection: Connection, synapses: Local, rule: type) -> LocalPairs:
    window, places = synapses.window, prod(synapses.window.output)
    if rule is learning.MSTDPET:
        window = window._replace(kernel=(*window.kernel[:2][::-1], *window.kernel[2:]))
    return LocalPairs(_cut(connection, window, places).reshape(places, -1))


def _convolution(connection: Connection, synapses: Convolution, rule: type) -> SharedPairs:
    window, exact = synapses.window, rule in (learning.MSTDP, learning.MSTDPET)
    places = prod(window.output)
    if not exact:
        window = window._replace(dilation=(1,) * _axes(synapses))
    if not exact and _axes(synapses) == 3:
        window = window._replace(kernel=window.kernel[::-1], padding=window.padding[::-1])
    cut = _cut(connection, window, places)
    if exact or _axes(synapses) == 2:
        cut = cut.transpose(0, 1)
    return SharedPairs(cut.reshape(places, -1))


def _cut(connection: Connection, window: Window, places: int) -> torch.Tensor:
    """The source's neurons as (channels, places, kernel), with -1 for padding."""
    if min(window.output) < 1 or prod(window.output) != places:
        raise Unknown("its rule cuts windows that do not fit its target")
    seen = torch.from_numpy(window.places())
    firsts = torch.arange(0, connection.source.size, prod(window.plane))[:, None, None]
    return torch.where(seen < 0, -1, firsts + seen)

"""Keeps a network's latest programs with the network, for its next runs."""

from typing import Any

from bindsnet.network import Network

from simulate.graph.watch import Watch

PROGRAMS = "_programs"
"""The network's attribute that holds them."""
_MOST = 3  # of each kind, for loops that take turns at a few batch sizes or lengths


class Kept(dict[str, list[tuple[Any, Watch, Any]]]):
    """A program is taken out while it runs, so threads never share one, and a failed one goes."""

    def __init__(self, home: dict[str, Any]) -> None:
        self.home = home
        self.runs = 0
        """How many have reached the engine."""
        self.debt = 0.0
        """What planning has cost and not yet paid back, in steps of BindsNET's own loop."""
        self.told: set[str] = set()
        """The warnings that were given."""

    def take(self, kind: str, key: Any) -> Any:
        """The program that was put here with that key, if the network is as it was then."""
        shelf = self.pop(kind, [])
        found = next((entry for entry in shelf if entry[0] == key), None)
        self[kind] = [entry for entry in shelf if entry is not found]
        if found and not found[1].holds():
            self[kind], found = [], None  # the others are most likely stale too
        return found and found[2]

    def put(self, kind: str, key: Any, watch: Watch, program: Any) -> None:
        self[kind] = [(key, watch, program), *self.get(kind, [])[: _MOST - 1]]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, ()  # a copy or a pickle of the network has no programs


def kept(network: Network) -> Kept:
    home = vars(network)
    if type(found := home.get(PROGRAMS)) is not Kept or found.home is not home:
        found = home[PROGRAMS] = Kept(home)
    return found

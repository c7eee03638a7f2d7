"""Whole networks in HDF5 archives, with no pickle (docs/exchange.md)."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bindsnet.network import Network

from simulate.archive import Archive, load
from simulate.engine.network import Accelerated, accelerate
from simulate.exchange import first_layout
from simulate.exchange.records import Group, Reader, Writer, plain
from simulate.exchange.shapes import check_shapes

KIND = "network"
LAYOUT_VERSION = 2


def save_network(
    network: Network, path: str | Path, overwrite: bool = False, *, own: Sequence[Any] = ()
) -> None:
    """Write a network with its weights, state, learning rules and monitors' recordings.

    Args:
        network: Any BindsNET network, accelerated or not.
        path: The HDF5 file to write.
        overwrite: Whether to replace a file at `path`. The default is False.
        own: Your own classes and functions that the network uses. The file holds their names, not
            their code, so `load_network` needs them too. By default there are none.

    Raises:
        ValueError: If any of it would be lost. The message names the part.
    """
    to_archive(network, own).save(path, overwrite=overwrite)


def load_network(path: str | Path, *, own: Sequence[Any] = ()) -> Network:
    """The network in a file, on the CPU and ready to continue its run.

    Args:
        path: A file from `save_network`, or any other archive that holds a network.
        own: The classes and functions that were given to `save_network`. By default none.
    """
    archive = load(path)
    try:
        return from_archive(archive, own)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def to_archive(network: Network, own: Sequence[Any] = ()) -> Archive:
    """A copy of the network under `settings["network"]` and `data["network/..."]`."""
    if not isinstance(network, Network):
        raise ValueError(f"expected a bindsnet Network, not a {type(network).__name__}")
    accelerated, archive = isinstance(network, Accelerated), Archive(KIND, seed=0)
    kind = next(kind for kind in type(network).__mro__ if not issubclass(kind, Accelerated))
    try:
        tag, group = Writer(archive, own).part(network, kind, KIND)
        notes = {"layout_version": LAYOUT_VERSION, "accelerated": accelerated}
        archive.settings[KIND] = _label(group, notes | {".tag": json.dumps(tag)})
        _label_parts(network, group)
        _restore(archive, own)  # so that no file is written that would not open
    except ValueError as error:
        raise ValueError(f"cannot store {_where(error)}") from error
    return archive


def from_archive(archive: Archive, own: Sequence[Any] = ()) -> Network:
    """The network in an archive of any kind. It shares no memory with the archive."""
    if KIND not in archive.settings:
        raise ValueError(
            f"this archive of kind '{archive.kind}' holds no network; give one from save_network"
        )
    try:
        if (found := archive.settings[KIND]["layout_version"]) > LAYOUT_VERSION:
            raise ValueError(f"it has layout version {found}; upgrade Ranvier")
        network = _restore(archive, own)
        return accelerate(network) if archive.settings[KIND]["accelerated"] else network
    except ValueError as error:
        raise ValueError(f"cannot restore {_where(error)}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError) as error:
        raise ValueError(
            f"the network is damaged ({error!r}); restore the file or save it again"
        ) from error


def _restore(archive: Archive, own: Sequence[Any]) -> Network:
    group = archive.settings[KIND]
    if group["layout_version"] == 1:
        network = first_layout.read(archive)
    else:
        network = Reader(archive, own).part(json.loads(group[".tag"]), group, KIND)
    check_shapes(network)
    return network


def _label_parts(network: Network, group: Group) -> None:
    """Give each numbered part its names, for those who read the file with other tools."""
    places: dict[int, Group] = {id(x): {"layer": name} for name, x in network.layers.items()}
    places |= {id(x): {"connection": list(key)} for key, x in network.connections.items()}
    labels = {
        "layers": [{"name": plain(name)} for name in network.layers],
        "connections": [{"source": key[0], "target": key[1]} for key in network.connections],
        "monitors": [
            {"name": name if isinstance(name, int) else str(name)}
            | places.get(id(getattr(monitor, "obj", None)), {})
            for name, monitor in network.monitors.items()
        ],
    }
    for parts, each in labels.items():
        for number, label in enumerate(each):
            _label(group[parts].setdefault(str(number), {}), label)


def _label(group: Group, labels: Group) -> Group:
    if taken := group.keys() & labels.keys():
        raise ValueError(f"the attribute {taken.pop()!r} has a name that files use otherwise")
    group |= labels
    return group


def _where(error: ValueError) -> str:
    """The error after the part and attribute that it is about."""
    trail, part = list(getattr(error, "trail", ())), "the network"
    if len(trail) > 1 and trail[0] in ("layers", "connections", "monitors"):
        part = f"{trail[0].removesuffix('s')} {trail[1]!r}"
        trail = [name for name in trail[2:] if name not in ("parameters", "state")]
    attribute = f", in {'.'.join(map(str, trail))!r}" if trail else ""
    return f"{part}{attribute}: {error}"

"""Any part of a network, with all that it holds, to an archive and back, with no pickle.

A value has a path. Numbers and text go to that path among the archive's settings, and tensors
among its data. Each group of settings lists its members in `TAGS`, as JSON that says what type each
had. A part or tensor that is met again is tagged as a link to its first path.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from types import MethodType
from typing import Any

import numpy as np
import torch

from simulate.archive import Archive
from simulate.exchange import attributes, classes, tensors
from simulate.exchange.attributes import Section
from simulate.exchange.tensors import Tag

Group = dict[str, Any]

TAGS = ".tags"
_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, torch.Size)}
_DTYPES = {str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)}
_ELSEWHERE = object()
"""In place of a setting, for a value that is all in its tag and the archive's data."""


class Unfit(ValueError):
    """A value that cannot be written or read. `trail` leads to it from the network."""

    def __init__(self, reason: object, *trail: Any) -> None:
        super().__init__(reason)
        self.trail: tuple[Any, ...] = (*trail, *getattr(reason, "trail", ()))


class Writer:
    def __init__(self, archive: Archive, own: Sequence[Any]) -> None:
        self.archive, self.own = archive, own
        self.paths: dict[int, tuple[str, Any]] = {}
        """By identity. It keeps each value alive, so that no other gets that identity."""
        self.storages: dict[int, list[tuple[str, torch.Tensor]]] = defaultdict(list)

    def part(self, part: Any, kind: type, path: str) -> tuple[Tag, Group]:
        tag = self._name(kind) | {"type": "part", "buffers": list(getattr(part, "_buffers", ()))}
        self.paths[_identity(part)] = path, part
        return tag, {"class": kind.__name__} | self._group(attributes.take(part), path)

    def _group(self, members: Group, path: str, keys: Sequence[Any] = ()) -> Group:
        group, tags = {}, {}
        for (name, value), key in zip(members.items(), keys or members, strict=True):
            try:
                tags[name], setting = self._value(value, f"{path}/{name}")
                if not (attributes.is_name(name) or name.isdecimal() or "link" in tags[name]):
                    raise ValueError("it is not a Python name; rename it")
            except ValueError as error:
                raise Unfit(error, key) from error
            if setting is not _ELSEWHERE:
                group[name] = setting
        return group | {TAGS: json.dumps(tags)}

    def _numbered(self, values: Any, path: str, keys: Sequence[Any] = ()) -> Group:
        return self._group({str(k): value for k, value in enumerate(values)}, path, keys)

    def _value(self, value: Any, path: str) -> tuple[Tag, Any]:
        if _identity(value) in self.paths:
            return {"type": "link", "link": self.paths[_identity(value)][0]}, _ELSEWHERE
        match value:
            case None | bool() | int() | float() | str() | np.generic():
                return {"type": "plain"}, plain(value)
            case torch.Tensor():
                return self._tensor(value, path) | {"type": "tensor"}, _ELSEWHERE
            case np.ndarray() if value.dtype.kind in "biuf":
                self.archive.add(path, value.copy())
                return {"type": "array"}, _ELSEWHERE
            case torch.dtype():
                return {"type": "dtype"}, str(value)
            case torch.device():
                return {"type": "device"}, "cpu"
            case Section():
                return {"type": "section"}, self._group(value, path)
            case dict() if type(value) is dict:
                keys = [_key(key) for key in value]
                return {"type": "dict", "keys": keys}, self._numbered(value.values(), path, keys)
            case _ if type(value) in _SEQUENCES.values():
                return self._sequence(value, path)
            case MethodType() if _identity(value.__self__) in self.paths:
                owner = self.paths[_identity(value.__self__)][0]
                return {"type": "update", "of": owner}, _update_name(value.__name__)
            case _ if hasattr(value, "__qualname__"):
                return self._name(value) | {"type": "name"}, value.__name__
        return self.part(value, type(value), path)

    def _name(self, named: Any) -> Tag:
        return {"role": classes.role_of(named, self.own)}

    def _tensor(self, tensor: torch.Tensor, path: str) -> Tag:
        self.paths[_identity(tensor)] = path, tensor
        tag = tensors.write(tensor, path, self.archive)
        if tensor.is_sparse or not tensor.numel():
            return tag
        earlier = self.storages[tensor.untyped_storage().data_ptr()]
        for base_path, base in earlier:
            if view := tensors.view_of(tensor, base):
                return tag | view | {"base": base_path}
        earlier.append((path, tensor))
        return tag

    def _sequence(self, values: Any, path: str) -> tuple[Tag, Any]:
        tag: Tag = {"type": type(values).__name__}
        if len(kinds := set(map(type, values))) == 1 and kinds <= {int, float, str}:
            return tag, [plain(value) for value in values]
        if (steps := _recorded_steps(values)) is None:
            return tag, self._numbered(values, path)
        tag = {"type": "recording", "blanks": len(values) - len(steps)}
        if steps:
            tag["steps"] = tensors.write(torch.cat(steps), path, self.archive)
        return tag, _ELSEWHERE


class Reader:
    def __init__(self, archive: Archive, own: Sequence[Any]) -> None:
        self.archive, self.own = archive, own
        self.made: dict[str, Any] = {}

    def part(self, tag: Tag, group: Group, path: str) -> Any:
        part = attributes.blank(classes.member(tag["role"], group["class"], self.own))
        self.made[path] = part
        attributes.give(part, self._group(group, path), tag["buffers"])
        return part

    def _group(self, group: Group, path: str, keys: Sequence[Any] = ()) -> Group:
        members, tags = {}, json.loads(group[TAGS])
        for (name, tag), key in zip(tags.items(), keys or tags, strict=True):
            try:
                members[name] = self._value(tag, group, name, f"{path}/{name}")
            except ValueError as error:
                raise Unfit(error, key) from error
        return members

    def _value(self, tag: Tag, group: Group, name: str, path: str) -> Any:
        match tag["type"]:
            case "link":
                return self.made[tag["link"]]
            case "plain":
                return group[name]
            case "tensor":
                base = self.made[tag["base"]] if "base" in tag else None
                return self.made.setdefault(path, tensors.read(tag, path, self.archive, base))
            case "array":
                return self.archive.data[path].copy()
            case "dtype":
                return _DTYPES[group[name]]
            case "device":
                return torch.device("cpu")
            case "section":
                return self._group(group[name], path)
            case "dict":
                keys = [_key(key) for key in tag["keys"]]
                return dict(zip(keys, self._group(group[name], path, keys).values(), strict=True))
            case "recording":
                return self._recording(tag, path)
            case "update":
                return getattr(self.made[tag["of"]], _update_name(group[name]))
            case "name":
                return classes.member(tag["role"], group[name], self.own)
            case "part":
                return self.part(tag, group[name], path)
        values = group[name]
        values = self._group(values, path).values() if isinstance(values, dict) else values
        return _SEQUENCES[tag["type"]](values)

    def _recording(self, tag: Tag, path: str) -> list[Any]:
        blanks: list[Any] = [[]] * tag["blanks"]  # a Monitor only ever drops them
        if "steps" not in tag:
            return blanks
        return blanks + tensors.split(tensors.read(tag["steps"], path, self.archive))


def plain(value: Any) -> Any:
    """A number or text, as HDF5 can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and (
        "\0" in value or value.encode(errors="ignore").decode() != value
    ):
        raise ValueError("HDF5 cannot hold a NUL or a lone surrogate; rename it")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError("HDF5 cannot hold a whole number of over 64 bits; use a smaller one")
    return value


def _identity(value: Any) -> int:
    """An accelerated network is another object with the same attributes."""
    return id(vars(value) if isinstance(value, torch.nn.Module) else value)


def _key(key: Any) -> Any:
    """A dictionary's key, to or from JSON, which makes lists of tuples."""
    if isinstance(key, tuple | list):
        return tuple(map(_key, key))
    if not (key is None or isinstance(key, int | float | str | np.generic)):
        raise ValueError(f"a {type(key).__name__} cannot be stored as a key; use text or a number")
    return plain(key)


def _update_name(name: str) -> str:
    if not name.endswith("_update"):
        raise ValueError(f"the method {name!r} cannot be stored as a value; remove it")
    return name


def _recorded_steps(values: Any) -> list[torch.Tensor] | None:
    """The tensors in a Monitor's list, which has `[]` for each step to come, then one a step."""
    if type(values) is not list or len(values) < 4:
        return None
    steps = [value for value in values if type(value) is torch.Tensor]
    blank = all(type(x) is list and not x for x in values[: len(values) - len(steps)])
    kinds = {(step.shape, step.dtype, step.layout) for step in steps}
    return steps if blank and len(kinds) < 2 and all(x[0][:1] == (1,) for x in kinds) else None

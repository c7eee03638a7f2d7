"""Whether the code that a part would run is the code that the graph describes.

A lab may subclass, patch or edit any of BindsNET. So a method counts as known only if it is the
one written in its own class, and if that class reads as it does in BindsNET 0.3.4.
"""

import re
import sys
import zlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch

from simulate.graph.parts import Unknown
from simulate.graph.watch import Watch

_RELEASED = frozenset(files(__package__).joinpath("bindsnet.txt").read_text().splitlines())
_DEFINITION = re.compile(r"^(?:class|def) (\w+).*?(?=^(?:class|def) |\Z)", re.MULTILINE | re.DOTALL)
_ATTRIBUTE_HOOKS = "__getattribute__", "__getattr__", "__setattr__"


def author(watch: Watch, part: Any, method: str) -> type:
    """The class that wrote `part.method`. It and all that it reaches by `super` must be known."""
    if watch.entry(vars(part), method) is not None:
        raise Unknown(f"its {method} was set on the object")
    return class_author(watch, part, method)


def class_author(watch: Watch, part: Any, method: str) -> type:
    """As `author`, whatever the object itself holds under that name."""
    kind = watch.attribute(part, "__class__")
    for hook in _ATTRIBUTE_HOOKS:
        usual = torch.nn.Module if isinstance(part, torch.nn.Module) else object
        if getattr(kind, hook, None) is not getattr(usual, hook, None):
            raise Unknown(f"{kind.__name__} has its own {hook}")
    authors = _authors(kind, method)
    if not authors:
        raise Unknown(f"it has no {method}")
    for each in authors:
        _check(watch, vars(each)[method], each.__module__, f"{each.__name__}.{method}")
    if authors != _authors(authors[0], method):
        raise Unknown(f"{kind.__name__} mixes the {method} of several classes")
    for each in kind.__mro__[: kind.__mro__.index(authors[-1]) + 1]:
        watch.attribute(each, method)
    return authors[0]


def check_helpers(watch: Watch, module: Any, *names: str) -> None:
    """Functions of a module that its known methods call."""
    for name in names:
        _check(watch, watch.entry(vars(module), name), module.__name__, name)


def check_method(watch: Watch, kind: type, method: str) -> None:
    """One class's own method, whatever its subclasses do."""
    _check(watch, watch.attribute(kind, method), kind.__module__, f"{kind.__name__}.{method}")


def _authors(kind: type, method: str) -> list[type]:
    return [each for each in kind.__mro__ if method in vars(each) and each is not torch.nn.Module]


def _check(watch: Watch, function: Any, module: str, name: str) -> None:
    package, code = module.partition(".")[0], watch.attribute(function, "__code__")
    if package not in ("bindsnet", "simulate"):
        raise Unknown(f"{name} is not BindsNET's code or Ranvier's")
    path = sys.modules[module].__file__
    if code is None or (code.co_qualname, code.co_filename) != (name, path):
        raise Unknown(f"{name} was replaced")
    if package == "bindsnet" and checksums(module).get(name.partition(".")[0]) not in _RELEASED:
        raise Unknown(f"the source of {name} differs from BindsNET 0.3.4's")


@cache
def checksums(module: str) -> dict[str, str]:
    """For each class and function of a module, its line in bindsnet.txt."""
    source = Path(sys.modules[module].__file__ or "").read_text(encoding="utf-8")
    return {
        found[1]: f"{module}.{found[1]} {zlib.crc32(found[0].strip().encode()):08x}"
        for found in _DEFINITION.finditer(source)
    }

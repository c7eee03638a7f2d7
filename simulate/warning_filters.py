"""Undoes one side effect of importing BindsNET: a filter that hides every warning."""

import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_CULPRIT = "bindsnet.datasets.alov300"
_IGNORE_ALL = ("ignore", None, Warning, None, 0)


def keep_filters() -> None:
    """Stop BindsNET from adding its filter, or take it out if BindsNET is already loaded."""
    if _CULPRIT not in sys.modules:
        sys.meta_path.insert(0, _Finder())
    elif _IGNORE_ALL in warnings.filters and not _asked_for():
        filters: Any = warnings.filters
        filters.remove(_IGNORE_ALL)


def _asked_for() -> bool:
    """Whether the user set that same filter: with -W, or since BindsNET loaded.

    Modules that BindsNET loads later put filters in front of its own, so its own is never first.
    """
    return "ignore" in sys.warnoptions or warnings.filters[0] == _IGNORE_ALL


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _CULPRIT else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with warnings.catch_warnings():
            super().exec_module(module)

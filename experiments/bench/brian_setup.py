"""Brian2, imported and set to its fastest mode."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

import numpy as np


@contextlib.contextmanager
def standalone(threads: int) -> Iterator[tuple[ModuleType, str]]:
    """Brian2 in C++ standalone mode, and a folder to build in. With 0 threads it has no OpenMP."""
    b2 = import_brian2()
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        cleanup.enter_context(np.errstate(over="ignore"))  # it compares float32 with 1e50
        cleanup.callback(b2.prefs.update, dict(b2.prefs))
        # Brian2's compiler flags are already -O3 -ffast-math -march=native.
        b2.prefs.core.default_float_dtype = np.float32
        b2.prefs.devices.cpp_standalone.openmp_threads = threads
        b2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j2"]
        b2.set_device("cpp_standalone", build_on_run=False)
        cleanup.callback(b2.set_device, "runtime")
        cleanup.callback(b2.get_device().reinit)
        yield b2, folder


class _WithoutArrayPtp(SourceFileLoader):
    """Loads the one module of Brian2 2.9 that names `ndarray.ptp`, which NumPy 2.4 removed."""

    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "brian2.units.fundamentalunits" else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path).replace(b"np.ndarray.ptp", b"np.ptp")
        return compile(source, self.path, "exec", dont_inherit=True)


def import_brian2() -> ModuleType:
    """Brian2, even on Python 3.11, whose last release of it predates NumPy 2.4."""
    hook = sys.excepthook
    sys.meta_path.insert(0, _WithoutArrayPtp)
    try:
        import brian2
    except ModuleNotFoundError as error:
        message = "the comparison needs Brian2: install Ranvier's extra 'bench'"
        raise ModuleNotFoundError(message, name=error.name) from error
    finally:
        sys.meta_path.remove(_WithoutArrayPtp)
        sys.excepthook = hook  # Brian2 would claim every later error as its own
    return brian2

"""One script for each figure and table of the two papers that shows data.

A script has `compute(study)`, which fills an archive, and `draw(archive)`, which needs no more.
"""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

_NERVE = ("2b", "4a", "4b", "4c", "table-1")
_ATARI = (2, *range(5, 18), "table-3")
# The nerve figures come first: they take minutes, and bad data should not fail after hours.
NAMES = (*(f"nerve-{name}" for name in _NERVE), *(f"atari-{name}" for name in _ATARI))


def chosen(words: Iterable[str]) -> list[str]:
    """The figures that these words stand for: names, "atari", "nerve" or "all"."""
    names = []
    for word in map(str.lower, words):
        found = [name for name in NAMES if word in ("all", name, name.partition("-")[0])]
        if not found:
            raise ValueError(f"there is no figure {word!r}; `ranvier figure list` names them")
        names += found
    return list(dict.fromkeys(names))


def script(name: str) -> ModuleType:
    paper, _, number = name.replace("-", "_").partition("_")
    return import_module(f"{__name__}.{paper}.{'figure_' * number[0].isdigit()}{number}")


def title(name: str) -> str:
    return str(script(name).__doc__).splitlines()[0].rstrip(".")


def run_as_file(name: str) -> None:
    """A script takes the options of `ranvier figure`."""
    import sys

    from experiments.cli import main

    main(["figure", name, *sys.argv[1:]])

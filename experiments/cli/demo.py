"""`ranvier demo`."""

import sys
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

import simulate
from experiments.cli.common import Json, Overwrite, Seed, report


def demo(
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A folder. [default: a new results/demo-N]")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Play Breakout with a DQN and its spiking conversion, then decode a simulated nerve."""
    out = out or next(path for n in count(1) if not (path := Path(f"results/demo-{n}")).exists())
    parts = {name: import_module(f"experiments.{name}_demo") for name in ("breakout", "nerve")}
    files = [out / name for part in parts.values() for name in part.FILES]
    with simulate.writing.claim(*files, overwrite=overwrite):
        values = {}
        for name, part in parts.items():
            print(
                f"Running the {name} demo; a first run also compiles the engine.", file=sys.stderr
            )
            values[name], lines = part.run(out, seed, overwrite)
            print(*lines, sep="\n", file=sys.stderr if json else sys.stdout, flush=True)
    report(json, values | {"files": files}, *(f"Wrote {path}" for path in files))

"""`ranvier figure`."""

import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments import figures
from experiments.cli.breakout_options import Machines
from experiments.cli.common import Json, Overwrite, Seed, given, grouped, refuse, report
from experiments.cli.nerve_options import Reading, Signal


def _size(text: str, least: int = 2, most: int = 10_000) -> object:
    return Option(min=least, max=most, help=text, show_default=False)


@dataclass
class Sizes:
    training_games: Annotated[
        int | None, _size("For each agent; 0 uses the shipped ones. [default: 30000]", 0, 10**6)
    ] = None
    games: Annotated[int | None, _size("For each score. [default: 100]")] = None
    iterations: Annotated[int | None, _size("Of each swarm. [default: 20]", 1, 1000)] = None
    swarm_games: Annotated[int | None, _size("At each of its points. [default: 100]")] = None
    positions: Annotated[int | None, _size("Of the occluding bar. [default: 78]", 2, 78)] = None
    occlusion_games: Annotated[int | None, _size("At each, with random starts. [default: 100]")] = (
        None
    )
    rats: Annotated[int | None, _size("Of the cuff model. [default: 6]", 1, 100)] = None
    trials: Annotated[int | None, _size("Of each simulated stimulus. [default: 100]")] = None


@grouped
def figure(
    words: Annotated[
        list[str],
        Argument(help="Figures' names, or atari, nerve, all or list.", metavar="NAMES..."),
    ],
    *,
    quick: Annotated[bool, Option("--quick", help="Short protocols: minutes, not hours.")] = False,
    redraw: Annotated[
        bool, Option("--redraw", help="Replace the pictures from the archives; compute nothing.")
    ] = False,
    data: Annotated[
        Path | None, Option(exists=True, help="Nerve recordings. [default: the cuff model]")
    ] = None,
    sizes: Sizes,
    reading: Reading,
    signal: Signal,
    machines: Machines,
    seed: Seed = 0,
    out: Annotated[
        Path | None, Option(help="A folder. [default: results/figures, or figures-quick]")
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Make the papers' figures. After Ctrl-C or a kill, the same command resumes."""
    if [word.lower() for word in words] == ["list"]:
        titles = {name: figures.title(name) for name in figures.NAMES}
        return report(json, titles, *(f"{name:<15}{title}" for name, title in titles.items()))
    names = figures.chosen(words)
    if data and (sizes.rats or sizes.trials):
        raise ValueError(f"--rats and --trials are for the cuff model, not for {data}")
    options = reading.settings(), signal.settings()
    if data and not any(name.startswith("nerve") for name in names):
        raise ValueError("--data is for the nerve figures; leave it out")
    if not data:
        refuse(options[0] | options[1], "for your own recordings", "give --data too")

    from experiments.figures import making, study

    out = (out or Path("results", "figures-quick" if quick else "figures")).expanduser()
    if data and out.resolve() in (data.resolve(), *data.resolve().parents):
        raise ValueError(f"{data} lies in the folder for the results; choose another --out")
    chosen = (study.QUICK if quick else study.FULL) | given(**vars(sizes))
    setup = study.Setup(out, seed, chosen, quick, data, *options, machines.settings())
    if "nerve-2b" in names and not redraw and setup.ready_windows:
        if "nerve-2b" in map(str.lower, words):
            raise ValueError(f"nerve-2b needs raw recordings, and {data} holds windows")
        warnings.warn(f"nerve-2b is left out: {data} holds no raw recordings", stacklevel=1)
        names.remove("nerve-2b")
    for name in names:
        making.check(name, setup, overwrite=redraw or overwrite)
    values = {}
    for number, name in enumerate(names, start=1):
        print(f"Figure {number} of {len(names)}: {name}", file=sys.stderr)
        path, *pictures = making.files(out, name)
        saved = making.draw(name, path, pictures) if redraw else making.make(name, setup, overwrite)
        values[name] = making.summary(saved) | {"files": [path, *pictures]}
        print(making.card(saved), end="\n\n", file=sys.stderr if json else sys.stdout, flush=True)
    report(json, {"figures": values}, f"The archives, PNGs and PDFs are in {out}")

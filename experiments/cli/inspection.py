"""`ranvier nerve inspect`: what was understood of a folder of recordings."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import nerve
from experiments.cli import nerve_options as options
from experiments.cli.common import Json, Overwrite, grouped, report


@grouped
def inspect(
    data: Annotated[Path, Argument(help="A folder of recordings, or one.", show_default=False)],
    *,
    reading: options.Reading,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Read it as `decode` does, with no need of classes.")
    ] = False,
    seed: Annotated[int, Option(min=0, help="Accepted, but nothing here is random.")] = 0,
    out: Annotated[
        Path | None,
        Option(
            help="The table to write. As DATA/recordings.csv, it governs DATA.", show_default=False
        ),
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Show each recording's rate, units, channels, trials and class, and where each came from."""
    found = nerve.inspect(data, labelled=not unlabelled, **reading.settings())
    values = {"recordings": found.rows(), "problems": found.problems, "out": out}
    values["passed_over"] = found.passed_over | found.unlabelled
    lines = [str(found)]
    if out:
        lines.append(f"Wrote {found.save(out, overwrite=overwrite)}")
    report(json, values, *lines)

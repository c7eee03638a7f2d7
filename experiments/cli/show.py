"""`ranvier show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simulate
from experiments.cli.common import Json, Overwrite, report


def show(
    file: Annotated[Path, Argument(help="Any archive that Ranvier wrote.")],
    out: Annotated[Path | None, Option(help="A folder for its tables, as CSV.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Summarise an archive, and export its tables."""
    saved = simulate.archive.load(file)
    with simulate.archive.blaming(file):
        summary = simulate.tables.summary(saved)
    tables = simulate.tables.write_tables(saved, out, overwrite=overwrite) if out else []
    data = {
        name: {"shape": values.shape, "dtype": values.dtype, "units": saved.units[name]}
        for name, values in saved.data.items()
    }
    about = {name: value for name, value in vars(saved).items() if name != "units"}
    lines = summary, *(f"Wrote {path}" for path in tables)
    report(json, about | {"data": data, "files": tables}, *lines)

"""`ranvier bench`."""

import sys
import time
from importlib import import_module
from typing import Annotated

from typer import Argument

import simulate
from experiments.bench import GROUPS
from experiments.cli.common import Json, Out, Overwrite, Seed, report


def bench(
    groups: Annotated[
        list[str] | None, Argument(help=f"Of {', '.join(GROUPS)}. [default: all]")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Time Ranvier beside its peers. All groups take over half an hour; keep the machine idle."""
    if unknown := set(groups or ()) - set(GROUPS):
        raise ValueError(f"there is no group {unknown.pop()!r}; choose from {', '.join(GROUPS)}")
    with simulate.writing.claim(out, overwrite=overwrite):
        saved, rows = simulate.archive.Archive("benchmark", seed, {"groups": groups or GROUPS}), []
        for group in groups or GROUPS:
            start = time.perf_counter()
            for row in import_module(f"experiments.bench.{group}").rows(seed):
                print(row, file=sys.stderr if json else sys.stdout, flush=True)
                rows.append({"group": group, **row._asdict(), "ratio": row.ratio})
            saved.timing[group] = time.perf_counter() - start
        if out:
            for column in rows[0]:
                values = [float("nan") if row[column] is None else row[column] for row in rows]
                saved.add(column, values, "see units" if column in ("ours", "theirs") else "1")
            saved.save(out)
    if json or out:
        report(json, {"rows": rows, "out": out}, f"Wrote {out}")

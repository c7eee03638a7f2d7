"""An archive as text and as CSV tables."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from simulate import writing
from simulate.archive import Archive
from simulate.display import shape

Table = dict[str, np.ndarray]
_MOST_CELLS, _MOST_COLUMNS = 5_000_000, 1000
_LISTING = ".ranvier-tables"  # tells our tables in a folder from the user's own


def summary(saved: Archive) -> str:
    lines = [f"Kind: {saved.kind}. Seed: {saved.seed}. Written {saved.created}."]
    lines.append("Versions: " + ", ".join(f"{name} {v}" for name, v in saved.versions.items()))
    sections = {
        "Settings": list(_flat(saved.settings)),
        "Timing": [(name, f"{seconds:,.2f} s") for name, seconds in saved.timing.items()],
        "Data": [(name, _about(values, saved.units[name])) for name, values in saved.data.items()],
    }
    for title, rows in sections.items():
        width = max((len(name) for name, _ in rows), default=0)
        lines += [f"{title}:"] * bool(rows) + [f"  {name:<{width}}  {text}" for name, text in rows]
    return "\n".join(lines)


def tables(saved: Archive) -> dict[str, Table]:
    """Arrays of one group and one length, side by side. Those too big for a sheet are left out."""
    found: dict[tuple[str, int], Table] = {}
    for name, values in saved.data.items():
        fits = values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= _MOST_COLUMNS)
        if fits and values.size <= _MOST_CELLS:
            path, units = PurePosixPath(name), saved.units[name]
            table = found.setdefault((str(path.parent), len(values)), {})
            for k, column in enumerate(values.T if values.ndim == 2 else [values]):
                table[path.name + f" {k}" * (values.ndim == 2) + f" ({units})" * (units != "1")] = (
                    column
                )
    names = (
        f"{k}-{group}-{next(iter(table), '').split(' ')[0]}"
        for k, ((group, _), table) in enumerate(found.items(), 1)
    )
    return dict(zip((re.sub(r"\W+", "-", name) for name in names), found.values(), strict=True))


def write_tables(saved: Archive, folder: Path, *, overwrite: bool = False) -> list[Path]:
    """Write each of `tables` into `folder`, in place of all that an earlier call wrote there."""
    found = {folder / f"{name}.csv": table for name, table in tables(saved).items()}
    listing = folder.expanduser() / _LISTING
    earlier = listing.read_text("utf-8").splitlines() if listing.is_file() else []
    with writing.claim(*found, overwrite=overwrite) as claim:
        if found:
            claim.remove(*(listing.with_name(name) for name in earlier), overwrite=overwrite)
            claim.add(listing, overwrite=True)
            writing.write(listing, "\n".join(path.name for path in found).encode())
        for path, table in found.items():
            write_csv(path, table)
    return list(found)


def write_csv(path: str | Path, table: Mapping[str, Any], *, overwrite: bool = False) -> None:
    """Write columns of one length. Text that a spreadsheet would run as a formula gets a quote."""
    text = io.StringIO()
    rows = [list(table), *zip(*table.values(), strict=True)]
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    writing.write(path, text.getvalue().encode(), overwrite=overwrite)


def _inert(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}/")
        else:
            yield prefix + name, text if len(text := str(value)) < 80 else f"{text[:76]}..."


def _about(values: np.ndarray, units: str) -> str:
    unit = f" {units}" * (units != "1")
    if values.ndim == 0:
        return f"{values}{unit}"
    kind = "text" if values.dtype.kind == "U" else values.dtype
    about = f"{shape(values.shape)} {kind}"
    if values.dtype.kind in "iuf" and values.size and not np.isnan(values).all():
        about += f", {np.nanmin(values):.4g} to {np.nanmax(values):.4g}{unit}"
    return about

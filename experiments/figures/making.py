"""A figure's three files: computed, found finished, or drawn again."""

import textwrap
import time
from pathlib import Path
from typing import Any

import numpy as np

from experiments import figures
from experiments.figures.study import FULL, Setup, Study
from simulate import archive, writing
from simulate.display import Card, Table
from simulate.pictures import plain
from simulate.resuming import check_same_job

_LETTERS_AN_INCH = 15


def files(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.{ending}" for ending in ("h5", "png", "pdf")]


def check(name: str, setup: Setup, overwrite: bool = False) -> None:
    """Raise unless the figure is new, is this very one, or may be replaced."""
    path, *pictures = files(setup.folder, name)
    with writing.claim(path, *pictures, overwrite=overwrite or path.exists()):
        if path.exists() and not overwrite:
            with archive.reading(path, "figure") as saved:
                then = dict(saved.settings["inputs"], seed=saved.seed)
            now = setup.inputs() | {"seed": setup.seed}
            check_same_job(path, then, {name: now.get(name) for name in then})


def make(name: str, setup: Setup, overwrite: bool) -> archive.Archive:
    path, *pictures = files(setup.folder, name)
    if path.exists() and not overwrite:
        check(name, setup)  # another job may have made it since this one began
    else:
        with writing.claim(path, overwrite=overwrite) as result:
            # The archive is kept even if drawing fails, so the old pictures must go with the old.
            result.remove(*pictures, overwrite=overwrite)
            study, start = Study(name, setup), time.perf_counter()
            figures.script(name).compute(study)
            study.archive.timing["computing"] = time.perf_counter() - start
            study.archive.save(path)
    return draw(name, path, [picture for picture in pictures if not picture.exists()])


def draw(name: str, path: Path, pictures: list[Path]) -> archive.Archive:
    with archive.reading(path, "figure") as saved:
        held, _ = saved.settings["name"], card(saved)
    if held != name:
        raise ValueError(f"{path} holds {held}; give it that name again")
    if pictures:
        with archive.blaming(path):
            picture = figures.script(name).draw(saved)
        letters = int(picture.get_figwidth() * _LETTERS_AN_INCH)
        simulated = "\nSIMULATED DATA (the cuff model)" * saved.settings.get("simulated", False)
        picture.suptitle(textwrap.fill(figures.title(name), letters * 3 // 4) + simulated, size=11)
        picture.supxlabel(plain(textwrap.fill(_foot(saved), letters)), size=8, color="0.3")
        with writing.claim(*pictures, overwrite=True):
            for each in pictures:
                picture.save(each)
    return saved


def shortened(saved: archive.Archive) -> list[str]:
    return [
        "the shipped agents, not the report's recipe"
        if (key, value) == ("training_games", 0)
        else f"{value:,} of {FULL[key]:,} {key.replace('_', ' ')}"
        for key, value in saved.settings["inputs"].items()
        if key in FULL and value < FULL[key]
    ]


def summary(saved: archive.Archive) -> dict[str, Any]:
    tables = {table: _rows(saved, table) for table in ("measures", "claims")}
    simulated = saved.settings.get("simulated", False)
    return {"simulated": simulated, "shortened": shortened(saved)} | tables


def card(saved: archive.Archive) -> Card:
    name = saved.settings["name"]
    measures = [
        (row["what"], row["paper"], _number(row["ours"]), _range(row["low"], row["high"]))
        for row in _rows(saved, "measures")
    ]
    return Card(
        f"{name}: {figures.title(name)}",
        *["These are simulated data, from the cuff model."] * summary(saved)["simulated"],
        *filter(None, [_foot(saved)]),
        *[Table(("Measure", "Paper", "Ours", "95% interval"), measures)] * bool(measures),
        *(f"Claim: {row['text']}. Verdict: {row['verdict']}." for row in _rows(saved, "claims")),
    )


def _foot(saved: archive.Archive) -> str:
    cuts = shortened(saved)
    return (saved.settings["notes"] + f"SHORTENED: {'; '.join(cuts)}." * bool(cuts)).strip()


def _rows(saved: archive.Archive, table: str) -> list[dict[str, Any]]:
    columns = {
        name.removeprefix(f"{table}/"): values.tolist()
        for name, values in saved.data.items()
        if name.startswith(f"{table}/")
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _range(low: float, high: float) -> str:
    return "" if np.isnan(low) else f"{_number(low)} to {_number(high)}"

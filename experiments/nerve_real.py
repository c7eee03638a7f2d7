"""The decoder beside its baselines on public recordings: `python -m experiments.nerve_real DATA`.

docs/nerve.md says where the recordings come from and how DATA is laid out.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import nerve
from experiments.cli.common import Json, Seed, report
from nerve.scoring.models import BASELINES, quick_baselines
from nerve.scoring.splits import trial_names
from simulate.display import Table

Sets = tuple[nerve.Windows, nerve.Windows]


def by_trial(windows: nerve.Windows, test: list[int]) -> Sets:
    unseen = np.isin(trial_names(windows), np.array(test).astype(str))
    return windows[~unseen], windows[unseen]


def rat_cuff(data: Path) -> Sets:
    """The first 7 episodes of each class train, and the last 3 test."""
    return by_trial(nerve.extract(nerve.read_folder(data / "three-stimuli.mat")), [8, 9, 10])


def forearm(subject: Path) -> Sets:
    """`training0` trains, and `Test0` and `Test1` test. Each has 4 rounds of the 7 gestures."""

    def windows(*folders: str) -> nerve.Windows:
        recordings = [each for name in folders for each in nerve.read_folder(subject / name)]
        return nerve.extract(recordings, band=None, window=52 / 200, stride=10 / 200)

    return windows("training0"), windows("Test0", "Test1")


def ninapro(data: Path) -> Sets:
    """Repetitions 2, 5 and 7 test."""
    windows = nerve.extract(nerve.read_folder(data, rate=100), band=None, window=0.2)
    return by_trial(windows, [2, 5, 7])


def libemg(data: Path) -> Sets:
    """The first four of its six trials train."""
    recordings = nerve.read_folder(data, rate=200, names="trial_{trial}/R_*_C_{label}")
    return by_trial(nerve.extract(recordings, band=None, window=0.2), [5, 6])


def cases(data: Path) -> Iterator[tuple[str, Sets]]:
    for subject in sorted(path for path in data.glob("myo-emg/*") if path.is_dir()):
        yield f"Myo {subject.name}", forearm(subject)
    for name, folder, sets in [
        ("Ninapro", "ninapro", ninapro),
        ("LibEMG", "libemg", libemg),
        ("Rat cuff", "rat-cuff", rat_cuff),
    ]:
        if (data / folder).is_dir():
            yield name, sets(data / folder)


def measure(train: nerve.Windows, test: nerve.Windows, seed: int) -> dict[str, float]:
    """Accuracies, with every model at its defaults."""
    decoder = nerve.fit_decoder(train, seed=seed)
    models = {
        name: BASELINES[name](seed=seed).fit(train.values, train.labels)
        for name in quick_baselines("amplitudes")
    }
    models |= {"decoder": decoder, "8 bits": decoder.quantize()}
    models["no multiplier"] = decoder.quantize(first_layer="shift")
    row = {
        name: float(np.mean(x.predict(test.values) == test.labels)) for name, x in models.items()
    }
    confidence = nerve.score_decoder(decoder, test).confidence
    assert confidence is not None
    return row | {"calibration error": confidence.calibration_error, "fit (s)": decoder.seconds_}


def main(
    data: Annotated[Path, typer.Argument(exists=True, help="Holds a folder for each data set.")],
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to average.")] = 1,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    rows: dict[str, Any] = {}
    for name, sets in cases(data):
        rows[name] = _mean([measure(*sets, seed + k) for k in range(seeds)])
        print(name, file=sys.stderr)  # progress
    if myo := [row for name, row in rows.items() if name.startswith("Myo")]:
        rows["Myo, mean"] = _mean(myo)
    if not rows:
        raise typer.BadParameter(f"{data} holds none of the data sets")
    cells = [(name, *(f"{x:.4f}" for x in row.values())) for name, row in rows.items()]
    table = Table(("Accuracy", *next(iter(rows.values()))), cells)
    report(json, rows, str(table), "In the rat cuff data, class and recording are confounded.")


def _mean(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


if __name__ == "__main__":
    typer.run(main)

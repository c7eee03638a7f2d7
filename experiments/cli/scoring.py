"""`ranvier nerve score` and `ranvier nerve adapt`: a trained decoder on another day's data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import nerve
import simulate
from experiments.cli import nerve_options as options
from experiments.cli.common import Json, Overwrite, Seed, given, grouped, refuse, report

DecoderFile = Annotated[Path, Argument(help="A saved decoder or chip.", show_default=False)]
Data = Annotated[Path, Argument(help="Labelled recordings, or windows.", show_default=False)]
Delay = Annotated[float | None, Option(help="In place of the subject's own.")]
TestTrials = Annotated[
    str | None, Option(help="The repetitions to test on, as 2,5,7.", show_default=False)
]


@grouped
def score(
    decoder: DecoderFile,
    data: Data,
    *,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="Also count the windows that reach this confidence.")
    ] = 0.9,
    test_trials: TestTrials = None,
    reading: options.Reading,
    delay: Delay = None,
    ignore: options.Ignore = None,
    seed: Annotated[int, Option(min=0, help="Only noted: the scores do not depend on it.")] = 0,
    out: Annotated[
        Path | None, Option(help="The archive to write, with its picture.", show_default=False)
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Score a decoder on labelled recordings. If they mark a test set, only that is scored."""
    paths = [out, simulate.archive.beside(out, ".png")] if out else []
    with simulate.writing.claim(*paths, overwrite=overwrite):
        trained = nerve.load_decoder(decoder)
        windows = with_test_trials(_windows(trained, data, reading, delay, ignore), test_trials)
        if windows.held_out.any():
            windows = windows[windows.held_out]
        found = nerve.score_decoder(trained, windows, min_confidence)
        found.seed = seed
        if paths:
            found.write(paths[0], paths[1])
    report(json, found.to_dict() | {"files": paths}, str(found), *(f"Wrote {x}" for x in paths))


@grouped
def adapt(
    decoder: DecoderFile,
    data: Data,
    *,
    trials: Annotated[int, Option(min=1, help="Of each class, the first to adapt on.")] = 1,
    reading: options.Reading,
    delay: Delay = None,
    ignore: options.Ignore = None,
    seed: Seed = 0,
    out: Annotated[
        Path, Option(help="The decoder to write. Its scores and their picture go beside it.")
    ] = Path("results", "adapted.h5"),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Adapt a decoder to a new day or subject, and measure the gain on its other trials."""
    with simulate.writing.claim(*(paths := result_files(out)), overwrite=overwrite):
        trained = nerve.load_decoder(decoder)
        if isinstance(trained, nerve.Chip):
            raise ValueError(f"{decoder} is in integers; adapt the decoder that it came from")
        windows = _windows(trained, data, reading, delay, ignore)
        found = nerve.adapt(trained, windows, trials, seed=seed)
        found.save(*paths)
    after, before = (result.scores.macro_f1 for result in found.results)
    report(
        json,
        found.to_dict() | {"gain": after - before, "out": out, "files": paths},
        str(found),
        f"\nAdapting took the macro F1 from {before:.3f} to {after:.3f}.",
        f"Wrote {', '.join(map(str, paths))}",
    )


def result_files(decoder: Path) -> list[Path]:
    return [decoder, *(decoder.with_name(f"{decoder.stem}-scores.{x}") for x in ("h5", "png"))]


def with_test_trials(windows: "nerve.Windows", trials: str | None) -> "nerve.Windows":
    if trials is None:
        return windows
    return nerve.hold_out(windows, [name.strip() for name in trials.split(",")])


def _windows(
    decoder: Any, data: Path, reading: options.Reading, delay: float | None, ignore: Any
) -> "nerve.Windows":
    settings = given(delay=delay, ignore=ignore and tuple(ignore))
    if (ready := nerve.ready_windows(data)) is not None:
        refuse(reading.settings() | settings, f"for raw data, and {data} holds windows")
        if decoder.preprocessing and ready.preprocessing:
            ready.preprocessing.check_cut_like(decoder.preprocessing, str(data))
        return ready
    return nerve.windows_for(decoder, nerve.read_folder(data, **reading.settings()), **settings)

"""`ranvier nerve`: simulate, extract, train and decode."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import nerve
from experiments.cli import hardware, inspection, scoring
from experiments.cli import nerve_options as options
from experiments.cli.breakout_options import Machines, numbers
from experiments.cli.common import Json, Out, Overwrite, Seed, given, grouped, refuse, report

app = Typer(help="Decode nerve-cuff recordings with a spiking network.", no_args_is_help=True)

Data = Annotated[
    Path | None,
    Argument(help="A file or a folder. By default, the cuff model.", show_default=False),
]
Neuron = Literal["algorithm1", "lif", "adaptive", "linear-escape", "exponential-escape"]
SIMULATED = "These are simulated data, from the cuff model."
_INTAN_STEP = 0.195
"""In uV."""


@dataclass
class DecoderOptions:
    front_end: Annotated[
        Literal["auto", "direct", "amplitudes"],
        Option(help="'direct' is the paper's. 'auto' picks one on the training set."),
    ] = "auto"
    paper: Annotated[bool, Option("--paper", help="Train as for the paper's figures.")] = False
    neuron: Annotated[Neuron, Option(help="'algorithm1' is the paper's.")] = "algorithm1"
    hidden: Annotated[
        str | None, Option(help="Each layer's neurons; 200,200 by default, or 64 for amplitudes.")
    ] = None
    epochs: Annotated[int | None, Option(min=1, help="By default, fitted to the data.")] = None
    batch_size: Annotated[int | None, Option(min=1, help="The most windows in an update.")] = None
    learning_rate: Annotated[float | None, Option(help="Adam's.")] = None
    noise: Annotated[float | None, Option(help="The size of the training noise; 0 for none.")] = (
        None
    )
    spike_cost: Annotated[float, Option(help="Added to the loss for each hidden spike.")] = 0.0

    def settings(self) -> dict[str, Any]:
        sizes = numbers(self.hidden, int, "--hidden")
        return given(**vars(self) | {"hidden": sizes and tuple(sizes)})


@app.command()
def simulate(
    rats: options.Rats = None,
    trials: options.Trials = None,
    seed: Seed = 0,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("results", "cuff"),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write raw recordings from the cuff model, and score the detector on their known events."""
    from tqdm import tqdm

    from nerve.scoring.detection import score_detector
    from simulate.writing import claim

    recordings = nerve.simulate_cuff(seed=seed, **given(rats=rats, trials=trials))
    paths = [out / each.subject / f"{each.label}.h5" for each in recordings]
    with claim(*paths, overwrite=overwrite) as result:
        result.remove(*filter(_is_simulated, out.glob("rat*/*.h5")), overwrite=overwrite)
        for recording, path in zip(
            tqdm(recordings, unit=" files", disable=None), paths, strict=True
        ):
            known = {"event_samples": recording.events}
            nerve.write(recording, path, seed=seed, gain=_INTAN_STEP, settings=known)
    detector = score_detector(recordings)
    seconds = sum(each.samples / each.rate for each in recordings)
    report(
        json,
        {"simulated": True, "seconds": seconds, "detector": detector._asdict(), "files": paths},
        f"Simulated {seconds:,.0f} s on 56 contacts, with {detector.events:,} action potentials.",
        f"The detector's precision is {detector.precision:.3f}, its recall {detector.recall:.3f}.",
        f"Wrote {len(paths)} recordings to {out}",
    )


@app.command()
@grouped
def extract(
    data: Data = None,
    *,
    reading: options.Reading,
    signal: options.Signal,
    model: options.CuffModel,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Turn raw recordings into an archive of labelled windows, which `train` also reads."""
    out = out or Path("results", "windows.h5")
    counts: Counter[str] = Counter()
    about: dict[str, Any] = {"artefacts": 0}

    def counted(part: nerve.Windows) -> nerve.Windows:
        counts.update(part.labels.tolist())
        about.update(simulated=part.simulated, shape=part.values.shape[1:])
        about.update(preprocessing=part.preprocessing)
        about["artefacts"] += part.artefacts
        return part

    parts = _window_parts(data, reading, signal, model, seed, labelled=bool(data and data.is_dir()))
    nerve.save_windows(map(counted, parts), out, seed=seed, overwrite=overwrite)
    preprocessing = about["preprocessing"]
    about["preprocessing"] = preprocessing and preprocessing.to_dict()
    report(
        json,
        about | {"windows": counts.total(), "classes": dict(counts), "out": out},
        *[SIMULATED] * about["simulated"],
        *_describe(preprocessing),
        *(f"{count:8,}  {label or '(no label)'}" for label, count in sorted(counts.items())),
        *([f"{about['artefacts']:8,}  left out as artefacts"] if about["artefacts"] else []),
        "Wrote {:,} windows of {} steps x {} inputs to {}".format(
            counts.total(), *about["shape"], out
        ),
    )


@app.command()
@grouped
def train(
    data: Data = None,
    *,
    decoder: DecoderOptions,
    test: Annotated[
        Path | None, Option(help="The recordings to test on. All of DATA then trains.")
    ] = None,
    test_trials: scoring.TestTrials = None,
    split: Annotated[
        Literal["trial", "random"], Option(help="'random' is the paper's, and can flatter.")
    ] = "trial",
    baselines: Annotated[
        Literal["none", "quick", "all"], Option(help="'all' adds two CNNs, which take minutes.")
    ] = "quick",
    per_subject: Annotated[
        bool, Option("--per-subject", help="Also train and score each subject alone.")
    ] = False,
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="Also score each subject on the others' training.")
    ] = False,
    cross_validate: Annotated[
        Literal["trial", "recording", "subject"] | None,
        Option(help="Also score every window once, by models that never saw its group."),
    ] = None,
    folds: Annotated[int, Option(min=2, help="The most folds of cross-validation.")] = 5,
    search: Annotated[
        int, Option(min=1, help="Settings to try for each model, on validation data.")
    ] = 1,
    machines: Machines,
    reading: options.Reading,
    signal: options.Signal,
    model: options.CuffModel,
    seed: Seed = 0,
    out: Annotated[
        Path, Option(help="The decoder to write. Its scores and their picture go beside it.")
    ] = Path("results", "decoder.h5"),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Train a spiking decoder, and score it beside baselines on windows that it has not seen."""
    from nerve.signals.windows import joined
    from simulate.writing import claim

    settings, where = decoder.settings(), given(**vars(machines))
    if search == 1:
        refuse(where, "for a search", "give --search too")
    if test_trials and (test or split == "random"):
        raise ValueError("give only one of --test, --test-trials and --split random")
    with claim(*(paths := scoring.result_files(out)), overwrite=overwrite):
        nerve.Decoder(**settings).check_settings()
        windows = joined(_window_parts(data, reading, signal, model, seed))
        evaluation = nerve.evaluate(
            scoring.with_test_trials(windows, test_trials),
            test=_test_windows(test, windows, reading) if test else None,
            by=split,
            baselines=() if baselines == "none" else baselines,
            per_subject=per_subject,
            leave_one_out=leave_one_out,
            cross_validate=cross_validate,
            folds=folds,
            search=search,
            seed=seed,
            progress=sys.stderr.isatty(),
            **where,
            **settings,
        )
        evaluation.save(*paths)
    report(
        json,
        evaluation.to_dict() | {"neuron": decoder.neuron, "out": out, "files": paths},
        *_describe(windows.preprocessing),
        str(evaluation),
        f"\nWrote {', '.join(map(str, paths))}",
    )


@app.command()
@grouped
def decode(
    decoder: Annotated[Path, Argument(help="A saved decoder or chip.", show_default=False)],
    data: Annotated[Path, Argument(help="A recording, or a folder of them.", show_default=False)],
    *,
    reading: options.Reading,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="Under this confidence, a label is 'no decision'.")
    ] = 0.0,
    delay: scoring.Delay = None,
    ignore: options.Ignore = None,
    seed: Annotated[int, Option(min=0, help="Only noted: the labels do not depend on it.")] = 0,
    out: Annotated[
        Path | None, Option(help="Every label, as .csv or as an HDF5 archive.", show_default=False)
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Label each action potential or window of new recordings, and vote over each stretch."""
    from tqdm import tqdm

    from nerve.reports import Decoded
    from simulate.writing import claim

    with claim(out, overwrite=overwrite):
        recordings = nerve.read_folder(data, labelled=False, **reading.settings())
        trained = nerve.load_decoder(decoder)
        settings = given(delay=delay, ignore=ignore and tuple(ignore))
        labels = [
            nerve.decode(trained, recording, min_confidence=min_confidence, **settings)
            for recording in tqdm(recordings, unit=" recordings", disable=None)
        ]
        simulated = bool((trained.preprocessing or {}).get("simulated"))
        decoded = Decoded(recordings, labels, trained.classes_.astype(str).tolist(), simulated)
        if out:
            decoded.save(out, seed=seed)
    report(json, decoded.to_dict() | {"out": out}, str(decoded), *[f"Wrote {out}"] * bool(out))


app.command()(inspection.inspect)
app.command()(scoring.score)
app.command()(scoring.adapt)
app.command()(hardware.prune)
app.command()(hardware.export)


def _is_simulated(path: Path) -> bool:
    """Whether `simulate` wrote it."""
    from simulate.archive import kind_of, load

    try:
        return (
            kind_of(path) == "recording"
            and "event_samples" in load(path, without=["signal"]).settings
        )
    except ValueError:
        return False


def _window_parts(
    data: Path | None,
    reading: options.Reading,
    signal: options.Signal,
    model: options.CuffModel,
    seed: int,
    labelled: bool = True,
) -> "Iterator[nerve.Windows]":
    if data is None:
        refuse(reading.settings(), "for files, and none is named")
        recordings = nerve.simulate_cuff(seed=seed, **model.settings())
        _refuse_other_mode(recordings[0], signal.settings())
        yield from nerve.extract_parts(recordings, **signal.settings())
        return
    refuse(model.settings(), f"for the cuff model, not for {data}")
    if (windows := nerve.ready_windows(data)) is not None:
        refuse(reading.settings() | signal.settings(), f"for raw data, and {data} holds windows")
        yield windows
        return
    files = nerve.read_folder(data, labelled=labelled, **reading.settings())
    _refuse_other_mode(files[0], signal.settings())
    yield from nerve.extract_parts(files, progress=sys.stderr.isatty(), **signal.settings())


def _test_windows(path: Path, train: "nerve.Windows", reading: options.Reading) -> "nerve.Windows":
    settings = train.preprocessing.to_dict() if train.preprocessing else {}
    if (ready := nerve.ready_windows(path)) is not None:
        if ready.preprocessing:
            ready.preprocessing.check_cut_like(settings, str(path))
        return ready
    if not settings:
        raise ValueError(f"the training windows were made elsewhere, so {path} must be windows too")
    return nerve.extract(nerve.read_folder(path, **reading.settings()), **settings)


def _refuse_other_mode(recording: "nerve.Recording", settings: dict[str, Any]) -> None:
    mode = nerve.Preprocessing.for_recording(recording, **settings).mode
    idle = ("stride",) if mode == "events" else ("delay", "threshold", "artefact")
    unused = {name: value for name, value in settings.items() if name in idle}
    refuse(unused, f"of no use with --mode {mode}, which {recording.name} gets")


def _describe(preprocessing: "nerve.Preprocessing | None") -> list[str]:
    return [str(preprocessing)] if preprocessing else []

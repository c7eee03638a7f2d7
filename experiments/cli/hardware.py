"""`ranvier nerve prune` and `ranvier nerve export`."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

import nerve
from experiments import nerve_demo
from experiments.cli import nerve_options as options
from experiments.cli.common import Json, Overwrite, Seed, given, grouped, report

DecoderFile = Annotated[
    Path | None,
    Argument(help="A saved decoder. By default the demo's is trained.", show_default=False),
]
Data = Annotated[
    Path | None,
    Argument(help="What it was trained on, unless that is the cuff model.", show_default=False),
]
Epochs = Annotated[int | None, Option(min=0, help="Of retraining; by default fitted to the data.")]
Split = Annotated[Literal["trial", "random"], Option(help="As given to `train`.")]
_SIMULATED = "This decoder was trained on simulated data, from the cuff model."
_SEEN = (
    "The decoder may have learnt these test windows, so compare the scores only with each other."
)


@dataclass
class WidthOptions:
    first_layer: Annotated[
        Literal["shift", "spikes", "multiply"] | None,
        Option(help="'shift' by default. Only 'multiply', the paper's, needs multipliers."),
    ] = None
    bits: Annotated[int | None, Option(help="Of a weight; 8 by default.")] = None
    input_bits: Annotated[int | None, Option(help="Of a sample; 8 by default.")] = None
    word_bits: Annotated[int | None, Option(help="Of a voltage; 16 by default.")] = None
    fraction_bits: Annotated[int | None, Option(help="Below the threshold; 10 by default.")] = None
    signed: Annotated[
        bool | None, Option("--signed/--unsigned", help="Signed voltages, or the paper's unsigned.")
    ] = None


class _Sets(NamedTuple):
    train: "nerve.Windows"
    test: "nerve.Windows"
    unseen: bool = True
    """Whether the decoder is known not to have learnt the test windows."""

    def f1(self, model: "nerve.Decoder | nerve.Chip") -> float:
        return nerve.score(self.test.labels, model.predict(self.test.values)).macro_f1


@grouped
def prune(
    decoder: DecoderFile = None,
    data: Data = None,
    *,
    amount: Annotated[float, Option(help="The share of the weights to remove.")] = 0.8,
    epochs: Epochs = None,
    split: Split = "trial",
    reading: options.Reading,
    model: options.CuffModel,
    seed: Seed = 0,
    out: Annotated[Path, Option(help="The decoder to write.")] = Path("results", "pruned.h5"),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Remove a decoder's smallest weights while retraining the rest."""
    from nerve.hardware.pruning import check_amount
    from simulate.writing import claim

    check_amount(amount)
    with claim(out, overwrite=overwrite):
        whole, sets = _load(decoder, data, split, reading, model, seed)
        if isinstance(whole, nerve.Chip):
            raise ValueError(
                f"{decoder} is already in integers; prune the decoder that it came from"
            )
        if sets is None:
            raise ValueError(
                f"pruning retrains, so name the data that {decoder} was trained on after it,"
                " or for the cuff model give the same --rats and --trials"
            )
        pruned = whole.prune(
            sets.train.values, sets.train.labels, amount=amount, epochs=epochs, seed=seed
        )
        pruned.save(out)
    before, after = (nerve.hardware.nonzero_weights(each.network) for each in (whole, pruned))
    scores = {"macro_f1": sets.f1(pruned), "unpruned_macro_f1": sets.f1(whole)}
    counts = {"amount": amount, "nonzero_weights": after, "unpruned_weights": before}
    report(
        json,
        {"simulated": sets.train.simulated, "test_unseen": sets.unseen, "out": out}
        | counts
        | scores,
        *[_SIMULATED] * sets.train.simulated,
        f"Kept {after:,} of {before:,} weights.",
        "Macro F1 is {macro_f1:.3f}, and was {unpruned_macro_f1:.3f}.".format(**scores),
        *([] if sets.unseen else [_SEEN]),
        f"Wrote {out}",
    )


@grouped
def export(
    decoder: DecoderFile = None,
    data: Data = None,
    *,
    widths: WidthOptions,
    lanes: Annotated[int, Option(help="Weights that a layer adds in a cycle.")] = 8,
    vectors: Annotated[int, Option(min=1, help="Test windows for the test bench.")] = 8,
    verify: Annotated[
        bool, Option("--verify", help="Run the test bench and Yosys, and report their counts.")
    ] = False,
    epochs: Epochs = None,
    split: Split = "trial",
    reading: options.Reading,
    model: options.CuffModel,
    seed: Seed = 0,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("results", "hardware"),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a decoder as Verilog with no multiplier, with its memories and a test bench."""
    from nerve.hardware.verilog import folder, tools

    asked = given(**vars(widths))
    chosen: dict[str, Any] = {"first_layer": "shift"} | asked
    nerve.hardware.Widths(**chosen)
    with folder.claim_folder(out, lanes, overwrite=overwrite):
        if verify:
            tools.find_simulator(), tools.find_program("yosys")
        source, sets = _load(decoder, data, split, reading, model, seed)
        if isinstance(source, nerve.Chip):
            if asked or epochs:
                raise ValueError(
                    f"{decoder} is already in integers; leave out the widths and --epochs"
                )
            chip = source
        elif sets:
            training = sets.train.values, sets.train.labels
            chip = source.quantize(*training, epochs=epochs, seed=seed, **chosen)
        else:
            chip = source.quantize(epochs=epochs, **chosen)
            warnings.warn(
                "the decoder is rounded with no fine-tuning and no score; for both, name the data"
                " that it was trained on after it",
                stacklevel=1,
            )
        windows = sets and sets.test.values[:: max(1, len(sets.test) // vectors)][:vectors]
        values = folder.export(chip, out, windows, lanes=lanes, seed=seed, overwrite=overwrite)
    memory = {kind: bits / 8000 for kind, bits in values["memory_bits"].items()}
    lines = [
        *[_SIMULATED] * values["simulated"],
        f"{values['nonzero_weights']:,} weights, with a '{chip.widths.first_layer}' first layer,"
        " in {rom:.1f} kB of ROM and {ram:.1f} kB of RAM.".format(**memory),
    ]
    for more, text in [
        *([_scores(chip, source, sets)] if sets else []),
        *([_verified(chip, out)] if verify else []),
    ]:
        values, lines = values | more, lines + text
    report(json, values | {"out": out}, *lines, f"Wrote decoder.v and its test bench to {out}")


def _scores(
    chip: "nerve.Chip", source: "nerve.Decoder | nerve.Chip", sets: _Sets
) -> tuple[dict[str, Any], list[str]]:
    f1, float_f1 = sets.f1(chip), None if source is chip else sets.f1(source)
    saturations = chip.saturations(sets.test.values)
    work = nerve.hardware.count_operations(chip, sets.test.values)
    energy = {"arithmetic": work.arithmetic_nj, "with_memory": work.with_memory_nj}
    values = {"macro_f1": f1, "float_macro_f1": float_f1, "test_windows": len(sets.test)}
    values["test_unseen"] = sets.unseen
    return values | {"saturations": saturations, "estimated_nanojoules": energy}, [
        f"Macro F1 is {f1:.3f}" + ("." if float_f1 is None else f", and {float_f1:.3f} in floats."),
        *([] if sets.unseen else [_SEEN]),
        f"Voltages saturated {sum(saturations.values()):,} times in {len(sets.test):,} windows.",
        "A window takes an estimated {arithmetic:,.0f} nJ, or {with_memory:,.0f} nJ with memory"
        " reads.".format(**energy),
    ]


def _verified(chip: "nerve.Chip", out: Path) -> tuple[dict[str, Any], list[str]]:
    bench, cells = nerve.hardware.run_testbench(out), nerve.hardware.synthesise(out)
    clock = chip.real_time_clock(bench["most_cycles"])
    return {"testbench": bench, "synthesis": cells, "real_time_hz": clock}, [
        "Every output spike matches on {windows} windows, and on {saturating_windows} made to"
        " saturate.".format(**bench),
        "A window takes {mean_cycles:,} cycles, and at most {most_cycles:,}".format(**bench)
        + (f": real time needs {clock / 1e6:.3g} MHz." if clock else "."),
        "Yosys finds {multipliers} multipliers, {gates:,} gates, {flip_flops:,} flip-flops and"
        " {memory_bits:,} bits of memory.".format(**cells),
    ]


def _load(
    path: Path | None,
    data: Path | None,
    split: Literal["trial", "random"],
    reading: options.Reading,
    model: options.CuffModel,
    seed: int,
) -> "tuple[nerve.Decoder | nerve.Chip, _Sets | None]":
    """The decoder, and its training and test sets if they can be had."""
    if unused := (model.settings() if data or not path else {}) | (
        {} if data else reading.settings()
    ):
        raise ValueError(f"--{next(iter(unused))} does not apply to these data; leave it out")
    if path is None:
        print("Training the demo's decoder on the cuff model...", file=sys.stderr)
        sets = _Sets(*nerve.split(nerve_demo.windows(seed), split, seed))
        return nerve.fit_decoder(sets.train, seed=seed, progress=sys.stderr.isatty()), sets

    from nerve.hardware.sets import recover_sets

    decoder = nerve.load_decoder(path)
    if isinstance(decoder, nerve.Decoder):
        decoder.progress = sys.stderr.isatty()
    source: nerve.Windows | Sequence[nerve.Recording]
    if data is not None:
        source = nerve.ready_windows(data) or nerve.read_folder(data, **reading.settings())
    elif (decoder.preprocessing or {}).get("simulated"):
        source = nerve.simulate_cuff(seed=decoder.seed, **model.settings())
    else:
        return decoder, None
    train, test, same = recover_sets(decoder, source, split)
    if data is not None and not same:
        warnings.warn(
            f"{path} was not trained on just this part of {data}; if it has seen the test"
            " windows, the scores flatter it",
            stacklevel=1,
        )
    return decoder, _Sets(train, test, same) if same or data is not None else None

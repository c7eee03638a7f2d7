"""`ranvier nerve prune` and `ranvier nerve export`."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

import nerve
from experiments import nerve_demo
from experiments.cli import nerve_options as options
from experiments.cli.common import Json, Overwrite, Seed, given, grouped, report

if TYPE_CHECKING:
    from nerve.hardware.budget import Fitted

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
_MOST_CLIPPED = 0.001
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
    recordings: "Sequence[nerve.Recording]" = ()
    """Those that they were cut from, if they did not come ready."""

    def signal(self) -> "nerve.Recording | None":
        """The first recording that has test windows."""
        from nerve.hardware.chain.scoring import tested

        return next((recording for recording, _ in tested(self.recordings, self.test)), None)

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
    fpga: Annotated[
        Literal["up5k"] | None, Option(help="Place and route it for this FPGA, on an iCEBreaker.")
    ] = None,
    cells: Annotated[int | None, Option(min=1, help="The most logic cells of the FPGA.")] = None,
    lanes: Annotated[
        int | None, Option(help="Synapses added in a cycle: 8, or in chain.v as few as keep up.")
    ] = None,
    vectors: Annotated[int, Option(min=1, help="Test windows for the test bench.")] = 8,
    verify: Annotated[
        bool, Option("--verify", help="Simulate all that is written, and count its gates.")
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
    """Write a decoder as Verilog with no multiplier, from raw samples to labels."""
    from nerve.hardware.verilog import folder, tools

    asked = given(**vars(widths))
    chosen: dict[str, Any] = {"first_layer": "shift"} | asked
    nerve.hardware.Widths(**chosen)
    if cells and not fpga:
        raise ValueError("--cells is a budget on an FPGA; give --fpga up5k too")
    with folder.claim_folder(out, lanes, overwrite=overwrite):
        if fpga:
            from nerve.hardware.fpga import check_tools

            check_tools()
        if verify:
            tools.find_program("verilator") if fpga else tools.find_simulator()
            tools.find_program("yosys")
        source, sets = _load(decoder, data, split, reading, model, seed)
        fitted = None
        if isinstance(source, nerve.Chip):
            if asked or epochs:
                raise ValueError(
                    f"{decoder} is already in integers; leave out the widths and --epochs"
                )
            chip = source
        elif sets and fpga:
            budget: dict[str, Any] = {"cells": cells, "lanes": lanes, "epochs": epochs} | chosen
            fitted = nerve.hardware.fit_to_fpga(
                source, sets.train, seed=seed, progress=partial(print, file=sys.stderr), **budget
            )
            chip = fitted.build.chip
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
        build = fitted.build if fitted else None
        if fpga and not build:
            build = nerve.hardware.place_and_route(chip, lanes=lanes, cells=cells, seed=seed)
        signal = sets.signal() if sets else None
        values = folder.export(
            chip,
            out,
            windows,
            signal=signal,
            lanes=lanes,
            build=build,
            seed=seed,
            overwrite=overwrite,
        )
    memory = {kind: bits / 8000 for kind, bits in values["memory_bits"].items()}
    lines = [
        *[_SIMULATED] * values["simulated"],
        f"{values['nonzero_weights']:,} weights, with a '{chip.widths.first_layer}' first layer,"
        " in {rom:.1f} kB of ROM and {ram:.1f} kB of RAM.".format(**memory),
    ]
    has_chain = "chain" in values
    sections = [_scores(chip, source, sets)] if sets else []
    if sets and signal is not None and has_chain:
        sections.append(_chain_scores(chip, source, sets, signal))
    if fitted and fitted.shortage:
        sections.append(_search(fitted))
    sections.append(({}, _circuit(values)))
    if verify:
        sections.append(_verified(chip, out))
    if verify and has_chain:
        sections.append(_verified_chain(out, with_netlist=bool(fpga)))
    for more, text in sections:
        values, lines = values | more, lines + text
    written = ["decoder.v", "chain.v", "bitstream.bin"][: 1 + has_chain + bool(fpga)]
    report(json, values | {"out": out}, *lines, f"Wrote {', '.join(written)} and vectors to {out}")


def _circuit(values: dict[str, Any]) -> list[str]:
    if "no_chain" in values:
        return [f"There is no chain.v: {values['no_chain']}."]
    lines = ["At 12 MHz a label comes {latency_ms:.3g} ms after its window."]
    if values["needed_mhz"]:
        lines.append("The chain needs {needed_mhz:.3g} MHz for real time.")
    if "fpga" in values:
        lines.append(
            "On an iCE40UP5K it takes {cells:,} logic cells, {block_rams} block RAMs,"
            " {single_port_rams} single-port RAMs and {dsp_blocks} DSP blocks, and reaches"
            " {fmax_mhz:.3g} MHz. No board has run it."
        )
    if values.get("serial_keeps_up") is False:
        lines.append("The serial port can only replay this signal, slower than it was recorded.")
    return [line.format(**values) for line in lines]


def _search(fitted: "Fitted") -> tuple[dict[str, Any], list[str]]:
    chip, tried = fitted.build.chip, [each._asdict() for each in fitted.candidates]
    hidden = [len(layer.biases) for layer in chip.layers[:-1]]
    return {"search": {"shortage": fitted.shortage, "hidden": hidden, "candidates": tried}}, [
        f"The decoder did not fit: {fitted.shortage}.",
        f"Of {len(tried)} smaller ones, the best that fits has hidden={hidden},"
        f" {chip.widths.bits}-bit weights and {chip.widths.word_bits}-bit voltages."
        " The scores in floats are those of the original.",
    ]


def _chain_scores(
    chip: "nerve.Chip",
    source: "nerve.Decoder | nerve.Chip",
    sets: _Sets,
    signal: "nerve.Recording",
) -> tuple[dict[str, Any], list[str]]:
    chain = nerve.hardware.Chain(chip)
    f1, float_f1 = (
        nerve.hardware.score_on_trials(model, sets.recordings, sets.test).macro_f1
        for model in (chain, source)
    )
    parts = nerve.hardware.count_chain_operations(chain, counts := chain.counts(signal))
    if (clipped := float(((counts == 2**15 - 1) | (counts == -(2**15))).mean())) > _MOST_CLIPPED:
        warnings.warn(
            f"{clipped:.1%} of the samples of {signal.name} are beyond the chain's converter;"
            " remove their offset or their mains before it",
            stacklevel=1,
        )
    energy = {name: work.with_memory_nj for name, work in parts.items()}
    values = {"chain_macro_f1": f1, "float_chain_macro_f1": float_f1}
    return values | {"estimated_chain_nanojoules": energy}, [
        f"From raw samples, macro F1 is {f1:.3f}, and {float_f1:.3f} through the float chain.",
        f"The whole chain takes an estimated {energy['total']:,.0f} nJ a window, with its reads.",
    ]


def _verified_chain(out: Path, with_netlist: bool) -> tuple[dict[str, Any], list[str]]:
    values = {"chain_testbench": nerve.hardware.run_chain(out)}
    if with_netlist:
        values["netlist_testbench"] = nerve.hardware.run_netlist(out)
    which = "chain.v and its netlist equal" if with_netlist else "chain.v equals"
    return values, [f"{which} Python on {values['chain_testbench']['windows']} windows."]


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
        demo = nerve_demo.recordings(seed)
        sets = _Sets(*nerve.split(nerve.extract(demo), split, seed), recordings=demo)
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
    recordings = () if isinstance(source, nerve.Windows) else source
    return decoder, _Sets(train, test, same, recordings) if same or data is not None else None

"""The figures in docs/hardware.md, on the cuff model: `python -m experiments.nerve_hardware`."""

import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

import nerve
from experiments.cli.common import Json, Seed, report
from nerve import hardware

Model = nerve.Decoder | nerve.Chip
_TRIALS, _VECTORS = 200, 200
_SMALL: dict[str, Any] = {"paper": True, "hidden": (32, 32), "learning_rate": 3e-3}
_CNN_WINDOWS = 1000  # their counts need a trained network's sparsity, but not its best score


def models(train: nerve.Windows, seed: int) -> Iterator[tuple[str, Model]]:
    data = train.values, train.labels

    def both(name: str, decoder: nerve.Decoder, **widths: Any) -> Iterator[tuple[str, Model]]:
        yield name, decoder.quantize(**widths)
        yield f"{name}, tuned", decoder.quantize(*data, seed=seed, **widths)

    yield "float", (whole := nerve.fit_decoder(train, seed=seed, paper=True))
    for bits in (8, 6):
        yield f"{bits} bits", whole.quantize(bits=bits)
    for bits in (4, 3, 2):
        yield from both(f"{bits} bits", whole, bits=bits)
    yield from both("unsigned", whole, signed=False)
    for first_layer in ("shift", "spikes"):
        yield from both(first_layer, whole, first_layer=first_layer)
    for percent in (0, 20, 40, 60, 80, 90, 95):
        pruned = whole.prune(*data, amount=percent / 100, seed=seed)
        yield f"{percent}% pruned", pruned
    yield from both("95% pruned, shift", pruned, first_layer="shift")
    for size in (48, 32):
        small = nerve.fit_decoder(train, seed=seed, **_SMALL | {"hidden": (size, size)})
        yield f"{size} + {size}", small
        yield from both(f"{size} + {size}, shift", small, first_layer="shift")


def measure(model: Model, test: nerve.Windows) -> dict[str, float]:
    row = {
        "macro_f1": nerve.score(test.labels, model.predict(test.values)).macro_f1,
        "weights": hardware.nonzero_weights(model.network),
    } | energy(hardware.count_operations(model, test.values))
    if isinstance(model, nerve.Chip):
        row["saturations"] = sum(model.saturations(test.values).values()) / len(test)
        row["bytes"] = sum(hardware.memory_bits(model).values()) / 8
    return row


def energy(work: hardware.Operations) -> dict[str, float]:
    names = "adds", "multiplies", "arithmetic_nj", "with_memory_nj"
    return {name: getattr(work, name) for name in names}


def cnns(train: nerve.Windows, test: nerve.Windows, seed: int) -> Iterator[tuple[str, dict]]:
    some = train[:: len(train) // _CNN_WINDOWS]
    for name in ("small", "escape-net"):
        cnn = nerve.CNN(name, seed=seed, epochs=2, learning_rate=1e-3).fit(some.values, some.labels)
        work = hardware.count_operations(cnn.module_, test.values[:: len(test) // 100])
        yield f"CNN {name}", energy(work)
        eight_bits = work._replace(numbers="integer", bits_read=work.bits_read / 4)
        yield f"CNN {name}, priced as 8 bits", energy(eight_bits)


def cuff_sets(seed: int) -> tuple[nerve.Windows, nerve.Windows]:
    return nerve.split(
        nerve.extract(nerve.simulate_cuff(trials=_TRIALS, seed=seed), artefact=15), seed=seed
    )


def on_cuff_model(seed: int) -> Iterator[tuple[str, dict]]:
    train, test = cuff_sets(seed)
    yield "windows", {"train": len(train), "test": len(test)}
    for name, model in models(train, seed):
        yield name, measure(model, test)
    yield from cnns(train, test, seed)


def circuits(seed: int) -> Iterator[tuple[str, dict]]:
    train, test = cuff_sets(seed)
    small = nerve.fit_decoder(train, seed=seed, **_SMALL)
    chip = small.quantize(train.values, train.labels, seed=seed, first_layer="shift")
    yield "32 + 32, shift, tuned", measure(chip, test)
    vectors = test.values[:: len(test) // _VECTORS][:_VECTORS]
    for lanes in (8, 32):
        with TemporaryDirectory() as folder:
            hardware.export(chip, folder, vectors, lanes=lanes)
            found = hardware.run_testbench(folder) | hardware.synthesise(folder)
        yield f"{lanes} lanes", found | {"real_time_hz": chip.real_time_clock(found["most_cycles"])}


def main(
    verilog: Annotated[bool, typer.Option(help="Only run the small decoder's circuit.")] = False,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    rows, lines = {}, ["Simulated data, from the cuff model."]
    for name, row in (circuits if verilog else on_cuff_model)(seed):
        rows[name] = row
        lines.append(f"{name:<36}" + "  ".join(f"{k} {round(v, 4):,}" for k, v in row.items()))
        print(lines[-1], file=sys.stderr)  # progress
    report(json, {"simulated": True, "rows": rows}, *lines)


if __name__ == "__main__":
    typer.run(main)

"""`ranvier convert`: an ONNX model to a spiking policy."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import conversion
import simulate
from experiments.cli.common import Json, Out, Overwrite, Seed, report


def convert(
    model: Annotated[Path, Argument(help="An .onnx file.", show_default=False)],
    data: Annotated[
        Path,
        Argument(
            help="Typical inputs, one to a row: an .npy file, or an .npz file with an array named"
            " for each input. Every fifth row is kept for the report.",
            show_default=False,
        ),
    ],
    steps: Annotated[
        int | None, Option(min=1, help="For each decision. [default: by the model's depth]")
    ] = None,
    task: Annotated[
        Literal["auto", "classification", "regression"],
        Option(help="Whether the highest output matters, or every value."),
    ] = "auto",
    neuron: Annotated[
        Literal["auto", "fading", "if", "nir"],
        Option(help="'nir' also writes a .nir file for other simulators."),
    ] = "auto",
    bits: Annotated[
        int | None, Option(min=2, max=16, help="Of each weight. [default: float32]")
    ] = None,
    fine_tune: Annotated[bool, Option(help="Train briefly, where that helps.")] = True,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Convert an ONNX model to a spiking policy, and report how faithful it is."""
    out = out or Path("results", f"{model.stem}-policy.h5")
    nir = simulate.archive.beside(out, ".nir") if neuron == "nir" else None
    with simulate.writing.claim(out, nir, overwrite=overwrite):
        module: Any = conversion.models.as_module(model)
        seen, unseen = conversion.states.split(conversion.states.load(data, module.input_names))
        choices: Any = {"steps": steps, "task": task, "neuron": neuron, "bits": bits}
        policy = conversion.convert(module, seen, fine_tune=fine_tune, seed=seed, **choices)
        findings = conversion.conversion_report(module, policy, unseen)
        policy.save(out, report=asdict(findings))
        if nir:
            simulate.to_nir(policy.network, nir)
    written = [f"Wrote {path}" for path in (out, nir) if path]
    report(json, asdict(findings) | {"out": out, "nir": nir}, repr(findings), *written)

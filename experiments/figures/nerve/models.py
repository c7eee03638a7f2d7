"""What figures 4(b) and 4(c) share: each model's score, size and estimated energy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import nerve
from experiments.figures.nerve import data
from experiments.figures.study import Study, middle
from simulate import archive

PRUNED = (0, 20, 40, 60, 80)
DECODERS = [f"{percent}% pruned" for percent in PRUNED]
_CNN_WINDOWS = 100  # counted for their energy


def compare(study: Study) -> tuple[dict[str, dict[str, float]], dict[str, np.ndarray]]:
    """Add every model's row to the archive, and return them with paired draws of its macro F1."""
    from nerve.scoring.scores import resampled_f1

    train, test = data.first_subject(study)
    rows, predicted, resampled = {}, {}, dict[str, np.ndarray]()
    for name, make in _models(study, train):
        path = study.path("model", name, study.settings["inputs"])
        if not path.exists():
            _measure(make(), test, study.seed).save(path)
        saved = archive.load(path)
        rows[name], predicted[name] = saved.settings, saved.data["predicted"]
    for name, draws in zip(rows, resampled_f1(test.labels, *predicted.values()), strict=True):
        rows[name]["low"], rows[name]["high"] = middle(resampled.setdefault(name, draws))
    study.note("The CNNs had less tuning than the decoder.")
    study.add("models/name", list(rows))
    for column in rows[name]:
        units = "nJ" if column.endswith("_nj") else "1"
        study.add(f"models/{column}", [row[column] for row in rows.values()], units)
    return rows, resampled


def _models(study: Study, train: Any) -> Iterator[tuple[str, Any]]:
    from nerve.scoring.models import BASELINES

    def cnn(kind: str) -> Any:
        return BASELINES[kind](seed=study.seed, progress=True).fit(train.values, train.labels)

    for name, percent in zip(DECODERS, PRUNED, strict=True):
        yield name, lambda percent=percent: data.decoder(study, train, percent)
    yield "8 bits", lambda: data.decoder(study, train).quantize()
    yield "No multiplier", lambda: data.decoder(study, train).quantize(first_layer="shift")
    yield "Small CNN", lambda: cnn("small-cnn")
    yield "ESCAPE-NET", lambda: cnn("escape-net")


def _measure(model: Any, test: Any, seed: int) -> archive.Archive:
    saved = archive.Archive("model", seed)
    saved.add("predicted", predicted := model.predict(test.values))
    if isinstance(model, nerve.CNN):
        some = test.values[:: max(1, len(test) // _CNN_WINDOWS)]
        size, work = model.n_parameters, nerve.hardware.count_operations(model.module_, some)
    else:
        biases = sum(layer.n for layer in list(model.network.layers.values())[1:])
        size = nerve.hardware.nonzero_weights(model.network) + biases
        work = nerve.hardware.count_operations(model, test.values)
    energy = {"arithmetic_nj": work.arithmetic_nj, "with_memory_nj": work.with_memory_nj}
    f1 = nerve.score(test.labels, predicted).macro_f1
    saved.settings = {"macro_f1": f1, "parameters": size} | energy
    return saved


def draw_against(axes: Axes, saved: archive.Archive, x: np.ndarray, chips: bool) -> None:
    """Every model's macro F1, with its 95% interval."""
    names, f1, low, high = (saved.data[f"models/{k}"] for k in ("name", "macro_f1", "low", "high"))
    groups = {"Decoder, 0 to 80% pruned": (DECODERS, "C0o-")}
    if chips:
        groups |= {"Decoder, 8 bits": (["8 bits"], "C2s")}
        groups |= {"Decoder, no multiplier": (["No multiplier"], "C2D")}
    groups |= {"Small CNN": (["Small CNN"], "C1^"), "CNN after ESCAPE-NET": (["ESCAPE-NET"], "C4v")}
    for label, (members, form) in groups.items():
        rows = [names.tolist().index(name) for name in members]
        errors = np.abs([low[rows], high[rows]] - f1[rows])
        axes.errorbar(x[rows], f1[rows], errors, fmt=form, capsize=2, label=label)
    axes.axhline(data.PAPER_F1, color="red", linestyle="--", label="Paper: 0.89, on its own data")
    axes.set(xscale="log", ylabel="Macro F1")

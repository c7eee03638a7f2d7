"""The best decoder that fits an FPGA."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from nerve.decoder.estimator import Decoder
from nerve.hardware.chain.model import Chain
from nerve.hardware.chip import Chip
from nerve.hardware.fpga import Build, DoesNotFit, check_circuit, place_and_route
from nerve.hardware.layers import network_of
from nerve.hardware.verilog.chain import Circuit
from nerve.scoring.scores import score
from nerve.scoring.splits import split
from nerve.signals.windows import Windows

Hidden = tuple[int, ...]
_SIZES: list[Hidden] = [(48, 48), (64,), (32, 32), (48,), (32,), (16,), (8,)]
_NARROW = {"bits": 4, "word_bits": 12, "fraction_bits": 7}


class Candidate(NamedTuple):
    hidden: Hidden
    widths: dict[str, Any]
    validation_macro_f1: float


class Fitted(NamedTuple):
    build: Build
    shortage: str | None
    """Why the decoder did not fit as it was. None if it did."""
    candidates: list[Candidate]
    """All that were validated, best first."""


def fit_to_fpga(
    decoder: Decoder,
    train: Windows,
    *,
    cells: int | None = None,
    lanes: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
    **widths: Any,
) -> Fitted:
    """Place and route a decoder or, if it does not fit, the smaller one that validates best.

    It raises `DoesNotFit`, naming the resource, if even the smallest does not.

    Args:
        decoder: A trained one, which is left as it is.
        train: Its training set. Candidates learn its first 70% and are scored on the rest.
        cells: The most logic cells to take. By default all 5,280.
        lanes: Synapses added in a cycle. By default the fewest that keep up at 12 MHz.
        epochs: Of fine-tuning, as for `Decoder.quantize`.
        seed: Of fine-tuning and the placer.
        progress: Called with a line of text before each long step.
        widths: Fields of `Widths` that the search must keep.
    """
    widths, own = {"first_layer": "shift"} | widths, tuple(decoder.recipe.hidden)
    rough = decoder.quantize(**widths)

    def quantized(model: Decoder, data: Windows, chosen: dict[str, Any]) -> Chip:
        return model.quantize(data.values, data.labels, epochs=epochs, seed=seed, **chosen)

    def built(chip: Chip) -> Build:
        progress(f"Placing and routing {_name(chip)}...")
        return place_and_route(chip, lanes=lanes, cells=cells, seed=seed)

    @cache
    def trained(hidden: Hidden, on_all: bool) -> Decoder:
        if on_all and hidden == own:
            return decoder
        progress(f"Training a decoder with hidden={hidden}...")
        data = train if on_all else learning
        fresh = clone(decoder).set_params(hidden=hidden, front_end=decoder.front_end_.name)
        return fresh.fit(data.values, data.labels, data.trials)

    try:
        check_circuit(Circuit.of(Chain(rough), lanes))
        return Fitted(built(quantized(decoder, train, widths)), None, [])
    except DoesNotFit as error:
        shortage = last = str(error)

    (learning, validation), candidates = split(train, seed=seed), []
    options = [widths] if _NARROW | widths == widths else [widths, _NARROW | widths]
    sizes = list(_possible_sizes(rough, own, options[-1], lanes))
    for hidden in dict.fromkeys(sizes[:2] + sizes[-1:]):
        for chosen in options[hidden == own :]:
            model = trained(hidden, on_all=False)
            with suppress(ValueError):  # a narrow word may not hold the largest weight
                said = quantized(model, learning, chosen).predict(validation.values)
                f1 = score(validation.labels, said).macro_f1
                candidates.append(Candidate(hidden, chosen, f1))
    candidates.sort(key=lambda candidate: -candidate.validation_macro_f1)
    for hidden, chosen, _ in candidates:
        try:
            chip = quantized(trained(hidden, on_all=True), train, chosen)
            return Fitted(built(chip), shortage, candidates)
        except DoesNotFit as error:
            if (hidden, chosen) == (sizes[-1], options[-1]):
                last = str(error)
                break  # the others are all larger
    raise DoesNotFit(f"no decoder fits, however small: {last}")


def _possible_sizes(
    chip: Chip, own: Hidden, widths: dict[str, Any], lanes: int | None
) -> Iterator[Hidden]:
    """Those, up to its own, that time and memory allow. Neither depends on the weights' values."""
    narrow = replace(chip.widths, **widths)
    for hidden in [own, *(x for x in _SIZES if len(x) <= len(own) and sum(x) < sum(own))]:
        sizes, shifts = [chip.input_shape[1], *hidden, len(chip.classes_)], [0] * (len(hidden) + 1)
        zeros = [np.zeros(shape) for a, b in pairwise(sizes) for shape in ((a, b), b)]
        network = network_of(zeros, shifts, narrow)
        blank = replace(chip, network=network, shifts=shifts, widths=narrow)
        with suppress(DoesNotFit):
            check_circuit(Circuit.of(Chain(blank), lanes))
            yield hidden


def _name(chip: Chip) -> str:
    sizes = "-".join(str(layer.n) for layer in chip.network.layers.values())
    return f"layers {sizes} with {chip.widths.bits}-bit weights"

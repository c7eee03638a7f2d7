"""From a trained decoder to integers."""

from copy import deepcopy
from dataclasses import replace
from itertools import product

import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from nerve.decoder.chain import parameters_of
from nerve.decoder.estimator import Decoder
from nerve.decoder.training import Tensors
from nerve.hardware.chip import Chip
from nerve.hardware.converter import Converter
from nerve.hardware.layers import network_of
from nerve.hardware.retraining import Retraining
from nerve.hardware.widths import Widths
from simulate.neurons.fixed_point import EXACT_BITS, LEAK_SHIFT

_FINE_TUNING = 0.25  # of the length of the decoder's own training
_DAMPING = 1.0  # the variance of a noise that each input is taken to have as well


def quantize(
    decoder: Decoder,
    windows: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    epochs: int | None = None,
    seed: int = 0,
    **widths: int | str | bool,
) -> Chip:
    """Round a decoder to `Widths` and, given windows and labels, fine-tune it as rounded."""
    check_is_fitted(decoder, "network_")
    if others := {decoder.neuron, decoder.options_["neuron"]} - {"algorithm1"}:
        raise ValueError(
            f"only the paper's neuron has an integer form, not {others.pop()!r};"
            " train with neuron='algorithm1'"
        )
    rounding = _Rounding(decoder, Widths(**widths))  # type: ignore[arg-type]
    chip = rounding.chip()
    _check(chip, decoder)
    if windows is not None or labels is not None or epochs:
        ample = chip.widths.bits >= 8 and chip.widths.signed and chip.widths.sample_bits >= 8
        if epochs is None and ample and decoder.input_moments_ is not None:
            epochs = 0  # rounding has lost nothing, and more training would only overfit
        retraining = Retraining.of(decoder, windows, labels, epochs, _FINE_TUNING, seed)
        # Training starts from the unrounded weights, and leaves rounded ones behind.
        chip.network = network_of([x.numpy() for x in rounding.scaled], chip.shifts, chip.widths)
        retraining.through(lambda x: chip.converter(x).astype("f")).run(chip.network, rounding)
        _check(chip, decoder)
    return chip


class _Rounding:
    """Puts a decoder's parameters on the grid of `widths`. Gradients pass straight through."""

    def __init__(self, decoder: Decoder, widths: Widths) -> None:
        self._decoder, self._widths = decoder, widths
        w, b, *later = (x.detach().double() for x in parameters_of(decoder.network))
        offset, step, *_ = Converter.spanning(decoder.input_range_, widths)
        floats = [w * torch.tensor(step[:, None]), b + torch.tensor(offset).double() @ w, *later]
        self.scaled: Tensors = []
        """The parameters in the units of the integer network."""
        self._shifts, self._grids, self._kept = [], [], [w != 0 for w in floats[::2]]
        for k, (w, b) in enumerate(zip(floats[::2], floats[1::2], strict=True)):
            levels = torch.tensor(widths.levels(k), dtype=torch.float64)
            exponent = min(_best_exponent(w, levels), EXACT_BITS)
            shift = widths.fraction_bits - exponent
            threshold, unit = 2.0 ** max(exponent, widths.fraction_bits), 2.0 ** max(-shift, 0)
            # Shifts round down: on average that of the leak adds to the voltage, and that of the
            # input takes from it. The bias makes up for both.
            drift = unit * (1 - 0.5**LEAK_SHIFT) / 2 - (unit - 1) / 2
            self.scaled += [(w * threshold).float(), (b * threshold - drift).float()]
            self._shifts.append(shift)
            self._grids.append(levels.float() * 2 ** max(shift, 0))
        if decoder.input_moments_ is not None:
            # Features nearly repeat one another, and their weights nearly cancel. Rounded one by
            # one they would not, so they are rounded together here.
            gains = torch.tensor([*1 / step, 1.0], dtype=torch.float64)
            moments = torch.tensor(decoder.input_moments_) * gains * gains[:, None]
            self.scaled[:2] = _compensated(self.scaled[0], self.scaled[1], self._grids[0], moments)

    def __call__(self, parameters: Tensors) -> Tensors:
        rounded = []
        for w, b, grid, kept in zip(
            parameters[::2], parameters[1::2], self._grids, self._kept, strict=True
        ):
            w = w * kept  # a pruned weight stays pruned
            rounded += [_nearest(w.detach(), grid) + (w - w.detach())]
            rounded += [b.detach().round() + (b - b.detach())]
        return rounded

    def chip(self) -> Chip:
        decoder, parameters = self._decoder, [x.numpy() for x in self(self.scaled)]
        return Chip(
            *(network_of(parameters, self._shifts, self._widths), self._widths, self._shifts),
            *(decoder.input_range_.copy(), decoder.classes_.copy(), decoder.front_end_),
            *(decoder.logit_scale, deepcopy(decoder.preprocessing), decoder.options_["seed"]),
        )


def _nearest(w: torch.Tensor, levels: torch.Tensor) -> torch.Tensor:
    return w.sign() * levels[torch.bucketize(w.abs(), (levels[1:] + levels[:-1]) / 2)]


def _compensated(
    w: torch.Tensor, b: torch.Tensor, levels: torch.Tensor, moments: torch.Tensor
) -> Tensors:
    """Round one input's weights at a time, while the others and the biases make up for the error.

    This is the method of GPTQ (Frantar et al. 2022). `moments` holds the mean products of the
    inputs and a constant 1.
    """
    sizes = w.double().square().sum(dim=1) * (moments.diagonal() - moments[-1] ** 2)[:-1]
    order = torch.cat([sizes.argsort(descending=True, stable=True), torch.tensor([len(w)])])
    values, kept = torch.vstack([w, b]).double()[order], (w != 0)[order[:-1]]
    damping = torch.diag(torch.tensor([_DAMPING] * len(w) + [0.0]))
    shares = torch.linalg.cholesky((moments[order][:, order] + damping).inverse(), upper=True)
    for k in range(len(w)):
        error = values[k] - (rounded := _nearest(values[k], levels.double()) * kept[k])
        values[k + 1 :] -= torch.outer(shares[k, k + 1 :] / shares[k, k], error)
        values[k] = rounded
    values = values[order.argsort()].float()
    return [values[:-1], values[-1]]


def _best_exponent(w: torch.Tensor, levels: torch.Tensor) -> int:
    """The `e` for which `w * 2**e` rounds best. With few bits it pays to clip the largest."""
    if not w.any():
        return 0
    unclipped = int(torch.log2(levels[-1] / w.abs().max()).floor())
    return min(
        range(unclipped, unclipped + 5),
        key=lambda e: float((_nearest(w * 2.0**e, levels) / 2.0**e - w).square().sum()),
    )


def _is_exact(chip: Chip) -> bool:
    first, *later = chip.layers
    sums = [first.largest_sum(chip.converter.lowest, chip.converter.highest)]
    return max(sums + [layer.largest_sum(0, 1) for layer in later]) < 2**EXACT_BITS


def _check(chip: Chip, decoder: Decoder) -> None:
    widths = chip.widths
    if not _is_exact(chip):
        raise ValueError(
            f"at these widths a layer's input could pass 2**{EXACT_BITS}, where BindsNET's float32"
            f" sums are no longer exact; give {_exact_widths(decoder, widths)}"
        )
    needed = max(layer.word_bits() for layer in chip.layers) - (not widths.signed)
    if needed > widths.word_bits:
        wider = f"word_bits={needed} or " if needed <= EXACT_BITS else ""
        raise ValueError(
            f"a word of {widths.word_bits} bits cannot hold the largest weight; give {wider}"
            f"fraction_bits={widths.fraction_bits - (needed - widths.word_bits)}"
        )


def _exact_widths(decoder: Decoder, widths: Widths) -> str:
    """The least narrowing, of as few widths as will do, that makes every sum exact."""
    groups = [["bits"], ["input_bits"], ["fraction_bits"], ["bits", "input_bits", "fraction_bits"]]
    for cut, names in product(range(1, EXACT_BITS), groups):
        narrower = {name: max(2, getattr(widths, name) - cut) for name in names}
        if _is_exact(_Rounding(decoder, replace(widths, **narrower)).chip()):  # type: ignore[arg-type]
            return ", ".join(f"{name}={width}" for name, width in narrower.items())
    return "a decoder with smaller weights"

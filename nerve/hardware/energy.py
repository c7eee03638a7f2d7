"""An estimate of energy: operations counted on real windows, priced at 45 nm.

Spiking and convolutional networks are counted alike. A synapse works only when its input and its
weight are not zero, and then it reads that weight from SRAM. Every input is read once, and every
neuron's update reads its bias and any voltage. Writes, control and leakage are left out. Only
`count_chain_operations` counts what comes before and after the network.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

import simulate
from nerve.decoder.chain import parameters_of
from nerve.decoder.estimator import Decoder
from nerve.hardware.chain.bandpass import SAMPLE_BITS
from nerve.hardware.chain.events import RECIPROCAL_TERMS
from nerve.hardware.chain.model import Chain
from nerve.hardware.chip import Chip
from nerve.signals.front_ends import as_windows

# Picojoules for 32 bits: Han et al. 2016, "EIE", Table I.
_ADD, _MULTIPLY = {"integer": 0.1, "float": 0.9}, {"integer": 3.1, "float": 3.7}
_SRAM_READ, _WORD = 5.0, 32
_CNN_BATCH = 16
_JUDGING_ADDS = 14  # a frame's median (4), threshold (3) and artefact limits (7)
_FEATURE_ADDS = 6  # its log (2), ratio, centre, shift and limit


class Operations(NamedTuple):
    """The mean for one window."""

    numbers: str
    """"integer" or "float"."""
    adds: float
    """With subtractions, comparisons and shifts by a variable."""
    multiplies: float
    bits_read: float

    @property
    def arithmetic_nj(self) -> float:
        """The paper's ideal case, in which memory is free."""
        return (self.adds * _ADD[self.numbers] + self.multiplies * _MULTIPLY[self.numbers]) / 1000

    @property
    def with_memory_nj(self) -> float:
        return self.arithmetic_nj + self.bits_read / _WORD * _SRAM_READ / 1000


def count_operations(model: Chip | Decoder | nn.Module, windows: ArrayLike) -> Operations:
    """Run a chip, a decoder, or a torch module of convolutions and linear layers, and count."""
    if not len(windows := np.asanyarray(windows)):
        raise ValueError("give at least one window to count operations on")
    if isinstance(model, nn.Module):
        numbers, totals = "float", _module(model, as_windows(windows))
    elif isinstance(model, Chip):
        numbers, totals = "integer", _chip(model, model.samples(windows))
    elif isinstance(model, Decoder) and model.options_["neuron"] == "algorithm1":
        numbers, totals = "float", _decoder(model, windows)
    else:
        raise ValueError("give a chip, a decoder with the paper's neuron, or a CNN's `module_`")
    return Operations(numbers, *(total / len(windows) for total in totals))


def count_chain_operations(chain: Chain, counts: np.ndarray) -> dict[str, Operations]:
    """Each part's work on a signal, divided by the windows found in it. "total" is their sum.

    Args:
        chain: The whole integer chain.
        counts: A continuous signal, from `chain.counts`.
    """
    network, windows = np.zeros(3), 0
    for centres, inputs in chain.inputs(counts):
        network, windows = network + _chip(chain.chip, inputs), windows + len(centres)
    if not windows:
        raise ValueError("the signal holds no window; give a longer one")
    samples, frames = counts.size / windows, len(counts) / windows
    parts: dict[str, tuple[float, float]] = {}  # adds, and bits read
    if bandpass := chain.bandpass:
        taps, states = sum(map(len, bandpass.sections)), 2 * len(bandpass.sections)
        parts["filter"] = samples * taps, samples * states * bandpass.word_bits
    if chain.rings >= 3:
        parts["reference"] = samples * (1 + 2 / chain.rings), samples * SAMPLE_BITS
    if detector := chain.detector:
        # A sample joins its ring and is compared with the peak. Only scans that end in an event
        # are counted.
        adds = 3 * samples + frames * (chain.rings + _JUDGING_ADDS) + 2 * detector.history
        words = frames * (chain.rings + 2) + 2 * detector.history
        parts["detection"] = adds, words * SAMPLE_BITS
        values = chain.length * chain.channels
        parts["scaling"] = values * (RECIPROCAL_TERMS + 2), values * SAMPLE_BITS
    else:
        features = chain.chip.input_shape[1]
        terms = (chain.length - 1) * features
        parts["amplitudes"] = 3 * terms + _FEATURE_ADDS * features, 2 * terms * SAMPLE_BITS
    classes = len(chain.chip.classes_)
    parts["network"] = network[0] / windows, network[2] / windows
    parts["vote"] = 2 * classes * chain.voters, classes * chain.voters * (classes - 1).bit_length()
    parts["total"] = sum(x for x, _ in parts.values()), sum(x for _, x in parts.values())
    return {name: Operations("integer", float(a), 0, float(b)) for name, (a, b) in parts.items()}


class _Activity(NamedTuple):
    synapses: list[int]
    """For each layer, how many times a weight was used."""
    updates: int
    spikes: int

    @property
    def adds(self) -> int:
        """An update compares, and adds its bias and its input; a spike subtracts the threshold."""
        return sum(self.synapses) + 3 * self.updates + self.spikes


def _activity(model: Chip | Decoder, inputs: np.ndarray) -> _Activity:
    network, (count, steps, _) = model.network, inputs.shape
    read = [(name, "count") for name in list(network.layers)[1:]]
    counts = simulate.respond(network, inputs.transpose(1, 0, 2), steps, read).values
    spikes = [x.sum(axis=0, dtype=np.int64) for x in counts]
    events = [np.count_nonzero(inputs, axis=(0, 1)), *spikes[:-1]]
    fan_outs = [w.count_nonzero(dim=1).numpy() for w in parameters_of(network)[::2]]
    return _Activity(
        [int(x @ fan_out) for x, fan_out in zip(events, fan_outs, strict=True)],
        count * steps * sum(map(len, spikes)),
        int(sum(x.sum() for x in spikes)),
    )


def _decoder(decoder: Decoder, windows: np.ndarray) -> tuple[float, float, float]:
    seen = _activity(decoder, inputs := decoder.front_end_(windows))
    words = sum(seen.synapses) + 2 * seen.updates + inputs.size
    return seen.adds, seen.synapses[0] + seen.updates, _WORD * words  # the leak is a product


def _chip(chip: Chip, samples: np.ndarray) -> tuple[float, float, float]:
    seen, widths = _activity(chip, samples), chip.widths
    first = {widths.first_layer: seen.synapses[0]}
    bits = sum(count * widths.code_bits(k) for k, count in enumerate(seen.synapses))
    bits += 2 * seen.updates * widths.word_bits + samples.size * widths.sample_bits
    return seen.adds + seen.updates + first.get("shift", 0), first.get("multiply", 0), bits


@torch.no_grad()
def _module(module: nn.Module, windows: np.ndarray) -> tuple[float, float, float]:
    totals = np.zeros(3)

    def count(layer: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
            # The layer itself, on ones for whatever is not zero, counts each output's products.
            x, w = (inputs[0] != 0).float(), (layer.weight != 0).float()
            apply = nn.functional.linear if isinstance(layer, nn.Linear) else layer._conv_forward
            products = float(apply(x, w, None).sum(dtype=torch.float64))
            biases = output.numel() * (layer.bias is not None)
            totals[:] += products + biases, products, _WORD * (products + biases + x.numel())
        elif isinstance(layer, nn.ReLU | nn.AvgPool2d | nn.MaxPool2d):
            totals[0] += inputs[0].numel()
        elif list(layer.parameters(recurse=False)):
            raise ValueError(f"cannot count a {type(layer).__name__}; use Conv and Linear layers")

    hooks = [layer.register_forward_hook(count) for layer in module.modules()]
    try:
        for batch in torch.tensor(windows).split(_CNN_BATCH):
            module(batch)
    finally:
        for hook in hooks:
            hook.remove()
    adds, multiplies, bits_read = totals.tolist()
    return adds, multiplies, bits_read

"""Settles the options that were left to the model, and refuses those that do not suit it."""

from dataclasses import replace
from math import ceil

import torch

from conversion.spiking import fading
from conversion.spiking.graph import Graph, Layer
from conversion.spiking.links import Dense
from conversion.spiking.options import Options

_LAYERS_A_STEP = 3  # a spike crosses them all at once, but each needs time to correct itself


def plan(graph: Graph, options: Options) -> Options:
    neuron = _neuron(graph, options)
    steps = options.steps or default_steps(graph.depth, neuron)
    options = replace(options, neuron=neuron, steps=steps, task=_task(graph, options))
    if steps < (fewest := ceil(graph.depth / _LAYERS_A_STEP)):
        raise ValueError(
            f"a signal cannot cross {graph.depth} layers in {steps} steps; give {fewest} or more,"
            f" or leave steps at its default, {default_steps(graph.depth, neuron)}"
        )
    if not options.counts_spikes and all(x.activation.name == "linear" for x in graph.hidden):
        raise ValueError("the model has no ReLU or other activation, so nothing in it would spike")
    spiking = sum(neuron == "fading" or x.activation.rectifies for x in graph.hidden)
    spiking += options.counts_spikes
    if options.scales is not None and len(options.scales) != spiking:
        raise ValueError(
            f"with the {options.readout} readout this network has {spiking} spiking"
            f" layer(s); give a scale for each, not {len(options.scales)}"
        )
    if len(graph.inputs) > 1 and options.feed != "constant":
        raise ValueError("a model with several inputs needs the constant feed")
    return options


def default_steps(depth: int, neuron: str) -> int:
    if neuron == "fading":
        return 4 * ceil((6 + 1.3 * depth) / 4)
    return max(depth, 1) * (32 if neuron == "nir" else 8)


def _task(graph: Graph, options: Options) -> str:
    one_set = len(graph.outputs) == 1
    chooses = one_set and graph.layers["output"].size > 1
    if not chooses and (options.readout != "voltage" or options.task == "classification"):
        raise ValueError(
            "only a model with one output of two or more values has a leader to choose; use the"
            " voltage readout, and leave the task at 'auto'"
        )
    if options.task != "auto":
        return options.task
    if options.readout != "voltage" or (chooses and graph.outputs[0].head.endswith("softmax")):
        return "classification"
    return "regression" if graph.layers["output"].size == 1 else "auto"


def _neuron(graph: Graph, options: Options) -> str:
    can_fade = (
        options.feed == "constant"
        and options.method == "calibrated"
        and not options.counts_spikes
        and options.steps <= fading.MOST_STEPS
    )
    neuron = options.neuron
    if neuron == "auto":  # deep fading networks lead with the wrong output until late
        exits_deep = options.readout == "early-exit" and graph.depth > 1
        neuron = "fading" if can_fade and not exits_deep else "if"
    needs = (
        "the calibrated method, the constant feed, a voltage readout and at most"
        f" {fading.MOST_STEPS:,} steps"
    )
    if neuron == "fading":
        if not can_fade:
            raise ValueError(f"fading neurons need {needs}; use neuron 'if'")
        return neuron
    others = {x.activation.name for x in graph.hidden if not x.activation.rectifies} - {"linear"}
    if others:
        raise ValueError(
            f"a firing rate cannot stand for {', '.join(map(repr, sorted(others)))}; use fading"
            f" neurons, which need {needs}"
        )
    if neuron == "nir":
        _check_for_nir(graph)
    return neuron


def _check_for_nir(graph: Graph) -> None:
    faults = set()
    for layer in graph.driven:
        is_image = len(layer.shape) > 1
        bias = layer.by_channel(layer.bias[None])
        if layer.pools:
            faults.add("max pooling")
        elif layer in graph.hidden and not layer.activation.rectifies:
            faults.add("a linear step that has no ReLU after it and cannot be folded")
        elif is_image and any(isinstance(link, Dense) for link in layer.links):
            faults.add("an image that no convolution makes")
        elif not torch.allclose(bias, bias[:, :1], atol=1e-6):
            faults.add("a shift before a padded convolution")
    if faults:
        raise ValueError(f"NIR cannot express the model's {'; '.join(sorted(faults))}")


def without_biases(graph: Graph) -> Graph:
    layers = {name: replace(x, bias=torch.zeros_like(x.bias)) for name, x in graph.layers.items()}
    return replace(graph, layers=layers)


def centred(graph: Graph) -> Graph:
    """What all outputs share decides nothing, and would use up their few spikes or silence them."""
    last, links = graph.layers["output"], []
    for link in last.links:
        source = graph.layers[link.source]
        if isinstance(link, Dense):
            weight = link.weight.to_dense()
        else:
            weight = link(torch.eye(source.size).view(-1, *source.shape)).flatten(1)
        links.append(Dense(link.source, weight - weight.mean(dim=1, keepdim=True)))
    output = Layer("output", (last.size,), list(links), last.bias - last.bias.mean())
    return replace(graph, layers=graph.layers | {"output": output})

"""Whole loops as users write them, and networks with parts that the engine does not know."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product

import torch
from bindsnet.encoding import PoissonEncoder
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from bindsnet.network.nodes import Input, LIFNodes, Nodes
from bindsnet.network.topology import Connection

import encoders
import simulate
from experiments.bench import examples
from experiments.bench.examples import Example
from experiments.bench.stock import against_stock, example_row
from experiments.bench.timing import Row

_LOOP_STEPS = 100


class OwnNodes(LIFNodes):
    """A user's neuron, whose input saturates."""

    def forward(self, x: torch.Tensor) -> None:
        super().forward(20 * torch.tanh(x / 20))


class OwnConnection(Connection):
    """A user's connection, with a gain."""

    def compute(self, s: torch.Tensor) -> torch.Tensor:
        return 1.5 * super().compute(s)


def rows(seed: int) -> Iterator[Row]:
    torch.manual_seed(seed)
    for (name, target), size in product(
        {"eth_mnist": 20, "batch_eth_mnist": 8}.items(), examples.SIZES
    ):
        example = examples.build(name, size, seed)
        pictures = 128 * examples.digits(example.inputs["X"].shape[1])
        theirs, ours = (
            partial(_train, kind(example.time), pictures)
            for kind in (PoissonEncoder, encoders.PoissonEncoder)
        )
        yield against_stock(f"The {name} loop, {size}", example.network, theirs, target, ours)
    for sizes in ((20, 50, 4), (784, 2000, 10)):
        network, inputs, *_ = _layered(sizes)
        name = f"{_LOOP_STEPS} runs of one step, {_named(sizes)}"
        yield against_stock(name, network, partial(_control, inputs["0"]), 4)
    with warnings.catch_warnings(action="ignore", category=simulate.FallbackWarning):
        yield from _unknown_rows()


def _unknown_rows() -> Iterator[Row]:
    for width in (1000, 4000):
        sizes = 784, width, width, width, 10
        yield example_row(f"One unknown layer, {_named(sizes)}", _layered(sizes, [2]), 3)
    for few in ((20, 50, 4), (784, 2000, 10)):
        example = _layered(few, [1, 2], OwnConnection)
        yield example_row(f"Only unknown parts, {_named(few)}", example, 1)
        name = f"Only unknown parts, {_LOOP_STEPS} runs of one step, {_named(few)}"
        yield against_stock(name, example.network, partial(_control, example.inputs["0"]), 1)
        analog = _layered(few)._replace(inputs={"0": torch.rand(_LOOP_STEPS, 64, few[0]) / 10})
        yield example_row(f"Dense analog input, batch 64, {_named(few)}", analog, 1)


def _named(sizes: tuple[int, ...]) -> str:
    return "-".join(map(str, sizes))


def _train(encoder: Callable[..., torch.Tensor], pictures: torch.Tensor, network: Network) -> None:
    """One turn of the scripts' loop, in which the data set encodes a picture at a time."""
    spikes = torch.stack([encoder(picture) for picture in pictures], dim=1)
    network.run({"X": spikes}, len(spikes))
    network.monitors["Ae_spikes"].get("s")
    network.monitors["Ae_voltages"].get("v")
    network.reset_state_variables()


def _control(spikes: torch.Tensor, network: Network) -> None:
    """Reads the output after each step, as a controller must."""
    output = list(network.layers.values())[-1]
    for step in spikes.split(1):
        network.run({"0": step}, 1)
        output.s.numpy()


def _layered(
    sizes: tuple[int, ...], unknown: list[int] | None = None, connect: type = Connection
) -> Example:
    """Layers "0", "1" and so on, of which a few percent fire a step. `unknown` are `OwnNodes`."""
    layers: list[Nodes] = [Input(sizes[0])]
    layers += [
        (OwnNodes if k in (unknown or ()) else LIFNodes)(sizes[k]) for k in range(1, len(sizes))
    ]
    connections = [
        connect(
            source, target, w=(8 * source.n**0.5 * torch.randn(source.n, target.n) + 12) / source.n
        )
        for source, target in pairwise(layers)
    ]
    network = examples.chain(
        {str(k): x for k, x in enumerate(layers)}, *connections, learning=False
    )
    network.add_monitor(Monitor(layers[-1], ["s"], time=_LOOP_STEPS), "output")
    return Example(network, {"0": torch.rand(_LOOP_STEPS, 1, sizes[0]) < 0.05}, _LOOP_STEPS, {})

"""The 19 networks of BindsNET's `examples/` folder, with inputs of the kind that each is given.

A small size is the script's default. A large one has four times the neurons or filters.
Pictures are scikit-learn's digits, enlarged to MNIST's size, and real Breakout screens.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import ale_py
import gymnasium
import torch
from bindsnet import models
from bindsnet.encoding import bernoulli, poisson
from bindsnet.learning import MCC_learning, learning
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor
from bindsnet.network.topology_features import Bias, Probability, Weight
from sklearn.datasets import load_digits
from torch.nn.functional import interpolate, pad

import encoders

SIZES = {"small": 1, "large": 4}
CONVOLUTIONS = {
    1: topology.Conv1dConnection,
    2: topology.Conv2dConnection,
    3: topology.Conv3dConnection,
}
LOCAL_CONNECTIONS = {
    1: topology.LocalConnection1D,
    2: topology.LocalConnection2D,
    3: topology.LocalConnection3D,
}
_PICTURE, _SCREEN = (1, 28, 28), [1, 1, 1, 80, 80]
_STDP = {"update_rule": learning.PostPre, "nu": (1e-4, 1e-2), "wmax": 1.0}


class Example(NamedTuple):
    """A network, and the arguments of one call of its `run`."""

    network: Network
    inputs: dict[str, torch.Tensor]
    time: int
    options: dict[str, Any]

    def run(self, network: Network) -> None:
        """Run a copy of the network, on copies of the inputs, since stock `run` changes them."""
        inputs = {name: spikes.clone() for name, spikes in self.inputs.items()}
        network.run(inputs, self.time, **self.options)


def build(name: str, size: str = "small", seed: int = 0) -> Example:
    """The example of one of the scripts in `BUILDERS`, at one of `SIZES`."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return BUILDERS[name](SIZES[size])


def digits(count: int) -> torch.Tensor:
    """Random pictures, (count, 1, 28, 28), from 0 to 1."""
    return _all_digits()[torch.randint(len(_all_digits()), (count,))]


@cache
def _all_digits() -> torch.Tensor:
    small = torch.tensor(load_digits().images, dtype=torch.float32)[:, None] / 16
    enlarged = interpolate(small, size=20, mode="bilinear")
    return pad((1.5 * enlarged - 0.35).clamp(0, 1), (4, 4, 4, 4))  # a fifth is ink, as in MNIST


@cache
def _screens() -> torch.Tensor:
    """Five successive screens of Breakout with the ball in play, (5, 80, 80), as 0 and 1."""
    gymnasium.register_envs(ale_py)
    with gymnasium.make("ALE/Breakout-v5", repeat_action_probability=0.0) as game:
        game.reset(seed=0)
        screens = [game.step(action)[0] for action in (1, 1, 2, 2, 2, 3, 3, 3)][-5:]
    return torch.stack([torch.tensor(encoders.binary_frame(x)).view(80, 80) for x in screens]) * 1.0


def chain(layers: dict[str, nodes.Nodes], *connections: Any, **options: Any) -> Network:
    """A network of the layers, with each connection under the names of its ends."""
    network, names = Network(**options), {layer: name for name, layer in layers.items()}
    for name, layer in layers.items():
        network.add_layer(layer, name)
    for connection in connections:
        network.add_connection(connection, names[connection.source], names[connection.target])
    return network


def _watched(network: Network, steps: int, voltages: bool = True) -> Network:
    """With the scripts' monitors: every layer's spikes, and most layers' voltages."""
    for name, layer in network.layers.items():
        network.add_monitor(Monitor(layer, ["s"], time=steps), f"{name}_spikes")
        if voltages and not isinstance(layer, nodes.Input):
            network.add_monitor(Monitor(layer, ["v"], time=steps), f"{name}_voltages")
    return network


def _on_digits(
    network: Network, time: int, hertz: float, batch: int = 1, **options: Any
) -> Example:
    """The pictures are cropped, flattened or stacked to the shape of the layer "X"."""
    shape, pictures = network.layers["X"].shape, digits(batch)
    if shape[-1] == 20:
        pictures = pictures[..., 4:24, 4:24]
    spikes = poisson(hertz * pictures, time)
    if len(shape) == 4:
        spikes = spikes.unsqueeze(3).repeat_interleave(shape[1], dim=3).float()
    return Example(_watched(network, time), {"X": spikes.view(time, batch, *shape)}, time, options)


def _eth_mnist(scale: int, time: int = 250, batch: int = 1) -> Example:
    network = models.DiehlAndCook2015(784, n_neurons=100 * scale, inh=120, inpt_shape=_PICTURE)
    return _on_digits(network, time, 128, batch)


def _supervised_mnist(scale: int) -> Example:
    network = models.DiehlAndCook2015(
        784, n_neurons=100 * scale, inh=120, nu=[1e-10, 1e-3], inpt_shape=_PICTURE
    )
    return _on_digits(network, 250, 32, clamp={"Ae": torch.randint(100 * scale, (1,))})


def _self_organizing_map(scale: int) -> Example:
    network = models.IncreasingInhibitionNetwork(
        784, 100 * scale, start_inhib=10, max_inhib=-40.0, inpt_shape=_PICTURE
    )
    return _on_digits(network, 250, 64)


def _rivalry(layer: nodes.Nodes, inhibition: float) -> topology.Connection:
    """Each neuron inhibits the other filters at its own position."""
    filters = layer.shape[0]
    w = inhibition * torch.kron(torch.eye(filters) - 1, torch.eye(layer.n // filters))
    return topology.Connection(layer, layer, w=w)


def _positions(sides: Sequence[int], kernel: int, stride: int) -> list[int]:
    return [(side - kernel) // stride + 1 for side in sides]


def _convolutional(sides: Sequence[int], kernel: int, stride: int, scale: int) -> Example:
    x = nodes.Input(shape=(1, *sides), traces=True)
    y = nodes.DiehlAndCookNodes(shape=(25 * scale, *_positions(sides, kernel, stride)), traces=True)
    norm = 0.4 * kernel ** len(sides)
    filters = CONVOLUTIONS[len(sides)](x, y, kernel, stride, norm=norm, **_STDP)
    return _on_digits(chain({"X": x, "Y": y}, filters, _rivalry(y, 100)), 50, 128)


def _local(sides: Sequence[int], kernel: int, stride: int, filters: int, scale: int) -> Example:
    x = nodes.Input(shape=[1, *sides], traces=True)
    shape = [filters * scale, *_positions(sides, kernel, stride)]
    y = nodes.AdaptiveLIFNodes(shape=shape, traces=True, reset=-60.0, tc_theta_decay=1e6)
    options = {"wmin": 0.0, "norm": 0.2 * kernel ** len(sides), **_STDP}
    fields = LOCAL_CONNECTIONS[len(sides)](x, y, kernel, stride, shape[0], **options)
    return _on_digits(chain({"X": x, "Y": y}, fields, _rivalry(y, 25)), 250, 128)


def _reservoir(scale: int, unreliable: bool = False) -> Example:
    """If `unreliable`, each synapse is -1, 0 or 1, and passes a spike with a chance of its own."""
    x = nodes.Input(shape=_PICTURE, traces=unreliable)
    thresholds = (torch.randn(500 * scale) - 52).numpy()
    y = nodes.LIFNodes(len(thresholds), thresh=thresholds, traces=unreliable)

    def connect(source: nodes.Nodes) -> Any:
        shape = source.n, y.n
        if not unreliable:
            return topology.Connection(source, y, w=0.5 * torch.randn(shape))
        signs = torch.randint(-1, 2, shape).float()
        pipeline = [Probability("chance", torch.rand(shape)), Weight("weight", signs)]
        return topology.MulticompartmentConnection(source, y, "cpu", pipeline)

    return _on_digits(chain({"X": x, "Y": y}, connect(x), connect(y)), 250, 64)


def _on_screen(network: Network, time: int, **options: Any) -> Example:
    spikes = bernoulli(_screens()[-1], time).view(time, 1, *_SCREEN)
    network.add_monitor(Monitor(network.layers["Z"], ["s"], time=time), "Z_spikes")
    return Example(network, {"X": spikes}, time, options)


def _breakout(scale: int) -> Example:
    x = nodes.Input(shape=_SCREEN, traces=True)
    y, z = (nodes.IzhikevichNodes(n, traces=True) for n in (100 * scale, 4))
    connections = (topology.Connection(*ends, wmin=0, wmax=1) for ends in ((x, y), (y, z)))
    return _on_screen(chain({"X": x, "Y": y, "Z": z}, *connections), 100, reward=0.0)


def _agent(shape: Sequence[int], hidden: int, actions: int, refrac: int) -> dict[str, nodes.Nodes]:
    return {
        "X": nodes.Input(shape=shape, traces=True),
        "Y": nodes.LIFNodes(hidden, refrac=refrac, traces=True),
        "Z": nodes.LIFNodes(actions, refrac=0, traces=True),
    }


def _learning(source: nodes.Nodes, target: nodes.Nodes, rule: type, mean: float) -> Any:
    options = {"wmin": 0, "wmax": 1, "nu": 0.1, "norm": mean * source.n}
    return topology.Connection(source, target, update_rule=rule, **options)


def _breakout_stdp(scale: int) -> Example:
    x, y, z = (layers := _agent(_SCREEN, 100 * scale, 4, refrac=5)).values()
    seeing, acting = (
        topology.Connection(x, y, wmin=0, wmax=0.1),
        _learning(y, z, learning.MSTDP, 0.5),
    )
    return _on_screen(chain(layers, seeing, acting), 100, reward=1.0)


def _random_network_baseline(scale: int) -> Example:
    x, y, z = (layers := _agent(_SCREEN, 100 * scale, 4, refrac=0)).values()
    seeing = topology.Connection(x, y, w=0.01 * torch.rand(x.n, y.n), wmax=0.02, norm=0.01 * x.n)
    hebbian = {"update_rule": learning.Hebbian, "nu": [1e-2, 1e-2], "norm": 0.5 * y.n}
    acting = topology.Connection(y, z, w=0.01 * torch.rand(y.n, z.n), **hebbian)
    return _on_screen(_watched(chain(layers, seeing, acting), 10), 1, reward=0.0)


def _breakout_from_ann(scale: int) -> Example:
    """Random weights stand for the trained ones, transposed as `torch.nn.Linear`'s must be."""
    x, y, z = (layers := _agent([6400], 1000 * scale, 4, refrac=0)).values()
    layers["X"] = x = nodes.Input(x.n)
    connections = (
        topology.Connection(source, target, w=(2 * torch.randn(target.n, source.n) + 0.2).T)
        for source, target in ((x, y), (y, z))
    )
    network = chain(layers, *connections)
    network.add_monitor(Monitor(z, ["s"], time=500), "Z_spikes")
    motion = _screens().diff(dim=0).clamp(min=0).sum(dim=0)
    return Example(network, {"X": poisson(50 * motion.view(1, -1), 500)}, 500, {"reward": 0.0})


def _dot_tracing(scale: int) -> Example:
    x, y, z = (layers := _agent([1, 1, 1, 28, 28], 100 * scale, 5, refrac=5)).values()
    network = chain(
        layers,
        topology.Connection(x, y, wmin=0, wmax=1),
        _learning(y, z, learning.MSTDPET, 0.5),
        _learning(y, y, learning.PostPre, 5e-3),
    )
    field = torch.zeros(1, 28, 28)
    field[0, 9, 5:9] = field[0, 15:19, 20] = torch.linspace(0.25, 1, 4)  # two dots, with tails
    inputs = {"X": poisson(500 * field, 100)}
    return Example(_watched(network, 100, False), inputs, 100, {"reward": torch.tensor([1.0])})


def _dosidicus(scale: int) -> Example:
    n = 5 * scale
    x, y = nodes.LIFNodes(n, traces=True), nodes.LIFNodes(n, traces=True)
    weight = Weight("weight", torch.rand(n, n), learning_rule=MCC_learning.PostPre, nu=(1e-4, 1e-2))
    pipeline = [weight, Bias("bias", torch.rand(n, n))]
    network = chain({"X": x, "Y": y}, topology.MulticompartmentConnection(x, y, "cpu", pipeline))
    masks = {("X", "Y"): torch.ones(n, n, dtype=torch.bool).triu()}
    return Example(network, {"X": torch.rand(250, n).bernoulli().byte()}, 250, {"masks": masks})


def _benchmark(scale: int) -> Example:
    x, y = nodes.Input(1000 * scale), nodes.LIFNodes(1000 * scale)
    network = chain({"X": x, "Y": y}, topology.Connection(x, y))
    return Example(network, {"X": poisson(torch.rand(x.n), 1000)}, 1000, {})


BUILDERS: dict[str, Callable[[int], Example]] = {
    "eth_mnist": _eth_mnist,
    "batch_eth_mnist": partial(_eth_mnist, time=100, batch=32),
    "supervised_mnist": _supervised_mnist,
    "SOM_LM-SNNs": _self_organizing_map,
    "conv1d_MNIST": partial(_convolutional, [784], 56, 28),
    "conv_mnist": partial(_convolutional, [28, 28], 16, 4),
    "conv3d_MNIST": partial(_convolutional, [28, 28, 28], 16, 4),
    "loc1d_mnist": partial(_local, [784], 56, 28, 25),
    "loc2d_mnist": partial(_local, [20, 20], 12, 4, 50),
    "loc3d_mnist": partial(_local, [20, 20, 20], 16, 2, 25),
    "reservoir": _reservoir,
    "MCC_reservoir": partial(_reservoir, unreliable=True),
    "breakout": _breakout,
    "breakout_stdp": _breakout_stdp,
    "play_breakout_from_ANN": _breakout_from_ann,
    "random_network_baseline": _random_network_baseline,
    "dot_tracing": _dot_tracing,
    "dosidicus": _dosidicus,
    "benchmark": _benchmark,
}
"""By the script's name. Each takes the factor by which its network is larger than the default."""

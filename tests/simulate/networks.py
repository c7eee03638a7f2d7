"""Random networks whose float32 sums are exact, and their comparison with stock BindsNET."""

import itertools
import re
import warnings

import torch
from bindsnet.conversion.nodes import SubtractiveResetIFNodes
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor, NetworkMonitor
from bindsnet.network.topology_features import Bias, Weight

import simulate
from simulate.engine.verification import copied

OURS = [
    simulate.VoltageLIFNodes,
    simulate.AdaptiveThresholdNodes,
    simulate.LinearEscapeNodes,
    simulate.ExponentialEscapeNodes,
]
STOCK = [
    nodes.IFNodes,
    nodes.LIFNodes,
    nodes.BoostedLIFNodes,
    nodes.CurrentLIFNodes,
    nodes.AdaptiveLIFNodes,
    nodes.DiehlAndCookNodes,
    nodes.IzhikevichNodes,
    nodes.McCullochPitts,
    SubtractiveResetIFNodes,
]
VARIABLES = ("s", "v", "u", "i", "theta", "refrac_count", "x", "summed", "g_exc", "g_inh", "s_prob")


def grid(rng, *shape, low=-2.0, high=4.0):
    """Multiples of 1/8, whose sums are exact in any order."""
    return torch.tensor(rng.integers(8 * low, 8 * high, shape) / 8, dtype=torch.float32)


def spikes(rng, *shape, chance=0.2):
    return torch.tensor(rng.random(shape) < chance)


def joined(connection, batch=1, learning=False):
    """Layers "X" and "Y" with that connection, both watched."""
    network = Network(batch_size=batch, learning=learning)
    network.add_layer(connection.source, "X")
    network.add_layer(connection.target, "Y")
    network.add_connection(connection, "X", "Y")
    return watched(network)


def random_layer(rng, kind, n):
    options = {"traces": rng.random() < 0.5, "traces_additive": rng.random() < 0.5}
    options["sum_input"] = rng.random() < 0.3
    if kind is nodes.IzhikevichNodes:
        layer = kind(n, excitatory=0.8, **options)
        layer.S = grid(rng, n, n, low=-0.5, high=0.5) / 4
        return layer
    if kind is not nodes.McCullochPitts:
        options["refrac"] = int(rng.integers(1, 4))
    if kind in STOCK and rng.random() < 0.5:
        options["lbound"] = -66.0
    if kind is nodes.DiehlAndCookNodes:
        options["one_spike"] = False
    return kind(n, **options)


def random_connection(rng, source, target):
    w, b = grid(rng, source.n, target.n), grid(rng, target.n, low=-1, high=1)
    if isinstance(target, nodes.IzhikevichNodes):  # more would drive its voltage to infinity
        return topology.Connection(source, target, w=w / 16)
    match rng.integers(6):
        case 0:
            return topology.Connection(source, target, w=w, b=b)
        case 1:
            return topology.Connection(source, target, w=w.T.contiguous().T)
        case 2:
            return topology.SparseConnection(source, target, w=w * (grid(rng, *w.shape) > 2))
        case 3:
            pipeline = [Weight("w", w), Bias("b", grid(rng, *w.shape, low=-0.125, high=0.25))]
            return topology.MulticompartmentConnection(source, target, "cpu", pipeline)
        case _:
            return topology.Connection(source, target, w=w)


def layered(rng, *layers, dt=1.0):
    """Input "X", then the layers as "0", "1" and so on, each fed by the one before, all watched."""
    network = Network(dt=dt, learning=False)
    for name, layer in zip(["X", *map(str, range(len(layers)))], layers, strict=False):
        network.add_layer(layer, name)
    names = list(network.layers)
    for source, target in itertools.pairwise(names):
        ends = network.layers[source], network.layers[target]
        w = grid(rng, ends[0].n, ends[1].n)
        network.add_connection(topology.Connection(*ends, w=w), source, target)
    return watched(network)


def variables(layer):
    return [name for name in VARIABLES if torch.is_tensor(getattr(layer, name, None))]


def watched(network, time=None):
    for name, layer in network.layers.items():
        names = variables(layer) if hasattr(layer, "thresh") else ["s"]
        network.add_monitor(Monitor(layer, names, time=time), name)
    return network


def tensors(network):
    """Every tensor of its connections, their features and their rules."""
    found = {}
    for key, connection in network.connections.items():
        features = getattr(connection, "pipeline", [])
        rules = [feature.learning_rule for feature in features]
        for k, part in enumerate(
            [connection, getattr(connection, "update_rule", None), *features, *rules]
        ):
            own = getattr(part, "__dict__", {})
            for name, value in (own | own.get("_parameters", {}) | own.get("_buffers", {})).items():
                if torch.is_tensor(value) and not name.startswith(
                    ("_a_", "_decay", "s_unfold", "reward")
                ):
                    found[key, k, name] = value.to_dense()
    return found


class Twins:
    """A network under stock `run` and a copy of it on the engine."""

    def __init__(self, network, twin=None):
        self.stock = network
        self.fast = simulate.accelerate(twin or copied(network))
        self.both = self.stock, self.fast
        self.spikes = 0

    def run(self, inputs, time, tolerance=0.0, unknown=None, **options):
        """All must be compiled, unless a warning is to match `unknown`, or that is `...`."""
        with torch.random.fork_rng():
            self.stock.run({name: x.clone() for name, x in inputs.items()}, time, **options)
            draws = torch.get_rng_state()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.fast.run(inputs, time, **options)
        told = [str(x.message) for x in caught if x.category is simulate.FallbackWarning]
        if unknown is not ...:
            assert len(told) == bool(unknown) and all(re.search(unknown, x) for x in told), told
        assert time == 0 or unknown is not None or self.fast._programs["run"][0][-1].whole
        assert torch.equal(draws, torch.get_rng_state())

        def same(fast, stock, what):
            torch.testing.assert_close(
                fast, stock, rtol=0, atol=tolerance, msg=f"{what}: {{}}".format
            )

        for name, monitor in self.stock.monitors.items():
            if isinstance(monitor, NetworkMonitor):
                same(self.fast.monitors[name].get(), monitor.get(), name)
                continue
            for variable in getattr(monitor, "state_vars", "s"):
                recorded = monitor.get(variable)
                same(self.fast.monitors[name].get(variable), recorded, f"monitor {name}.{variable}")
                if variable == "s" and hasattr(monitor.obj, "thresh"):
                    self.spikes += int(recorded.to_dense().count_nonzero())
        for name, layer in self.stock.layers.items():
            for variable in variables(layer):
                fast = getattr(self.fast.layers[name], variable)
                same(fast, getattr(layer, variable), f"layer {name}.{variable}")
        fast = tensors(self.fast)
        for key, values in tensors(self.stock).items():
            same(fast[key], values, key)

"""Two classic networks of excitatory and inhibitory neurons, at any size (docs/circuits.md)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from bindsnet.network import Network
from bindsnet.network.nodes import Nodes

from simulate.archive import check_seed
from simulate.connections import DelayedConnection
from simulate.monitors import SpikeMonitor
from simulate.neurons.conductance import ConductanceLIFNodes
from simulate.neurons.driven import PoissonDrivenLIFNodes
from simulate.rules.base import SparsePostPre

DT, MOST_SYNAPSES = 0.1, 10**9
_EXCITATORY_SHARE = 0.8
_POTENTIATION, _DEPRESSION, _CEILING = 0.01, 0.0105, 2.0
"""STDP's rates and its largest weight, in units of the first weight."""


def vogels_abbott(
    neurons: int = 4000, inputs: int = 80, *, stdp: bool = False, seed: int = 0
) -> Network:
    """Vogels and Abbott's (2005) random network of conductance-based neurons.

    Args:
        neurons: In all. Four fifths are in the layer "E", the rest in "I". The default is 4,000.
        inputs: The mean number of synapses onto a neuron. The default is 80.
        stdp: Whether the synapses within "E" learn. The default is False.
        seed: Fixes the wiring and the first voltages. The default is 0.

    Returns:
        A network with steps of 0.1 ms and a `SpikeMonitor` called "E". It needs no input.
    """
    rng = _generator(neurons, inputs, seed)
    network = _populations(partial(ConductanceLIFNodes, drive=20.0), neurons, stdp, rng)
    wiring = partial(_by_chance, rng, inputs / neurons)
    return _connected(network, wiring, {"E": 0.4, "I": -5.1}, 0.8, stdp)


def brunel(
    neurons: int = 12_500, inputs: int = 1250, *, stdp: bool = False, seed: int = 0
) -> Network:
    """Brunel's (2000) network A, with g = 5 and twice the threshold's external rate.

    Args:
        neurons: In all. Four fifths are in the layer "E", the rest in "I". The default is 12,500.
        inputs: The number of synapses onto each neuron. The default is 1,250. With fewer, each is
            stronger in proportion.
        stdp: Whether the synapses within "E" learn. The default is False.
        seed: Fixes the wiring, the first voltages and the external spikes. The default is 0.

    Returns:
        A network with steps of 0.1 ms and a `SpikeMonitor` called "E". It needs no input.
    """
    rng = _generator(neurons, inputs, seed)

    def layer(n: int, **options: Any) -> Nodes:
        noise = int(rng.integers(2**62))
        return PoissonDrivenLIFNodes(n, rate=20_000.0, jump=0.1, seed=noise, **options)

    wiring, jump = partial(_by_count, rng, inputs / neurons), 125 / inputs
    network = _populations(layer, neurons, stdp, rng)
    return _connected(network, wiring, {"E": jump, "I": -5 * jump}, 1.5, stdp)


def _generator(neurons: int, inputs: int, seed: int) -> np.random.Generator:
    check_seed(seed)
    if not 5 <= inputs <= neurons:
        raise ValueError(f"inputs must be from 5 to the number of neurons, {neurons}, not {inputs}")
    if neurons * inputs > MOST_SYNAPSES:
        raise ValueError(f"neurons times inputs must not pass {MOST_SYNAPSES:,}; give fewer")
    return np.random.default_rng(seed)


def _populations(
    make: Callable[..., Nodes], neurons: int, stdp: bool, rng: np.random.Generator
) -> Network:
    network, excitatory = Network(dt=DT, learning=stdp), round(_EXCITATORY_SHARE * neurons)
    network.add_layer(make(excitatory, traces=stdp, traces_additive=True), "E")
    network.add_layer(make(neurons - excitatory), "I")
    for layer in network.layers.values():  # so that the neurons do not all fire together at first
        layer.v += (layer.thresh - layer.rest) * torch.from_numpy(rng.random(layer.n, np.float32))
    network.add_monitor(SpikeMonitor(network.layers["E"]), "E")
    return network


def _connected(
    network: Network,
    wiring: Callable[[int, int], np.ndarray],
    weights: dict[str, float],
    delay: float,
    stdp: bool,
) -> Network:
    for key in product("EI", repeat=2):
        source, target = (network.layers[name] for name in key)
        weight, options = weights[key[0]], {}
        if stdp and key == ("E", "E"):
            options = {"update_rule": SparsePostPre, "wmin": 0.0, "wmax": _CEILING * weight}
            options["nu"] = _DEPRESSION * weight, _POTENTIATION * weight
        w = _matrix(wiring(source.n, target.n), weight, (source.n, target.n))
        network.add_connection(DelayedConnection(source, target, w, delay, **options), *key)
    return network


def _by_chance(rng: np.random.Generator, chance: float, sources: int, targets: int) -> np.ndarray:
    """Rising flat indices into (sources, targets), of which each is there with that chance."""
    expected = chance * sources * targets
    places = rng.geometric(chance, int(expected + 10 * expected**0.5) + 10).cumsum() - 1
    return places[: places.searchsorted(sources * targets)]


def _by_count(rng: np.random.Generator, share: float, sources: int, targets: int) -> np.ndarray:
    """Rising flat indices into (sources, targets). Each target has that share of the sources."""
    places = np.empty((targets, round(share * sources)), np.int64)
    for target, row in enumerate(places):
        row[:] = rng.choice(sources, len(row), replace=False, shuffle=False) * targets + target
    places.ravel().sort()
    return places.ravel()


def _matrix(places: np.ndarray, weight: float, shape: tuple[int, int]) -> torch.Tensor:
    indices = np.empty((2, len(places)), np.int64)
    np.divmod(places, shape[1], out=(indices[0], indices[1]))
    values = torch.full((len(places),), weight)
    return torch.sparse_coo_tensor(
        torch.from_numpy(indices), values, shape, is_coalesced=True, check_invariants=False
    )

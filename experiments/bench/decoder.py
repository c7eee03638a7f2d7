"""The nerve decoder at the paper's shapes, beside snnTorch, SpikingJelly and a compiled cell."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

import nerve
from experiments.bench.integer import float_and_integer
from experiments.bench.timing import Row, installed, seconds
from nerve.decoder.chain import parameters_of
from nerve.decoder.training import train

_BATCH, _BETA = 512, 1 - 0.5**5
Layer = Callable[[Tensor], Tensor]
"""From a whole sequence of currents, (time, batch, neurons), to its spikes."""


def rows(seed: int) -> Iterator[Row]:
    # Trained a while on the cuff model, so that its neurons fire as a real decoder's do.
    windows, labels = _windows(seed)
    decoder = nerve.Decoder(seed=seed, paper=True, epochs=40).fit(windows, labels)
    targets, rng = np.searchsorted(decoder.classes_, labels), np.random.default_rng(seed)
    schedule = decoder.schedule(windows)._replace(epochs=10)
    steps = partial(train, decoder.network.clone(), windows, targets, schedule, rng)
    ours = [
        seconds(steps) / schedule.epochs,
        *(seconds(partial(decoder.predict, x)) for x in (windows, windows[:1])),
    ]

    peers = {"torch.compile": _compiled_cell}
    peers |= {name: make for name, make in _LIBRARIES.items() if installed(name.lower())}
    inputs = torch.from_numpy(windows).transpose(0, 1).contiguous()
    times = {
        name: _time_peer(make, decoder, inputs, torch.from_numpy(targets))
        for name, make in peers.items()
    }
    works = [
        ("A training step, 512 x 100 x 56", 2),
        ("Inference, 512 windows", 4),
        ("One window", 30),
    ]
    for k, (work, target) in enumerate(works):
        for rank, name in enumerate(sorted(times, key=lambda name: times[name][k])):
            yield Row(work, ours[k], name, times[name][k], None if rank else target)
    in_float, in_integers = map(seconds, float_and_integer(decoder, windows))
    yield Row("Integer inference, 512 windows", in_integers, "the float decoder", in_float, 1)


def _windows(seed: int) -> tuple[np.ndarray, np.ndarray]:
    windows = nerve.extract(nerve.simulate_cuff(trials=20, seed=seed))
    chosen = np.random.default_rng(seed).choice(len(windows), _BATCH, replace=False)
    return windows.values[chosen], windows.labels[chosen]


def _time_peer(
    make: Callable[[], Layer], decoder: nerve.Decoder, inputs: Tensor, targets: Tensor
) -> list[float]:
    """Each layer's product is done for all steps at once, which is the peers' quickest way."""
    parameters = [nn.Parameter(values.clone()) for values in parameters_of(decoder.network)]
    layers, optimiser = (
        [make() for _ in parameters[::2]],
        torch.optim.Adam(parameters, 7.2e-4, fused=True),
    )

    def counts(x: Tensor) -> Tensor:
        for k, layer in enumerate(layers):
            x = layer(nn.functional.linear(x, parameters[2 * k].T, parameters[2 * k + 1]))
        return x.sum(dim=0)

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.cross_entropy(0.2 * counts(inputs), targets).backward()
        optimiser.step()

    training = seconds(step, budget=1)
    with torch.no_grad():
        return [training, *(seconds(partial(counts, x)) for x in (inputs, inputs[:, :1].clone()))]


def _snntorch() -> Layer:
    import snntorch

    cell = snntorch.Leaky(beta=_BETA)

    def layer(currents: Tensor) -> Tensor:
        cell.reset_mem()
        return torch.stack([cell(current)[0] for current in currents.unbind()])

    return layer


def _spikingjelly() -> Layer:
    from spikingjelly.activation_based import neuron, surrogate

    options = {"decay_input": False, "v_reset": None, "detach_reset": True, "step_mode": "m"}
    cell = neuron.LIFNode(tau=1 / (1 - _BETA), surrogate_function=surrogate.ATan(), **options)

    def layer(currents: Tensor) -> Tensor:
        cell.reset()
        return cell.train(torch.is_grad_enabled())(currents)

    return layer


def _algorithm1(current: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    slope = (1 / (1 + (torch.pi * (v - 1)) ** 2)).detach()
    spikes = (v > 1).float() + slope * (v - v.detach())
    return spikes, _BETA * v + current - spikes


def _compiled_cell() -> Layer:
    cell = torch.compile(_algorithm1, dynamic=True)

    def layer(currents: Tensor) -> Tensor:
        v, spikes = torch.zeros_like(currents[0], requires_grad=currents.requires_grad), []
        for current in currents.unbind():
            fired, v = cell(current, v)
            spikes.append(fired)
        return torch.stack(spikes)

    return layer


_LIBRARIES = {"snnTorch": _snntorch, "SpikingJelly": _spikingjelly}

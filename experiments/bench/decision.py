"""One Breakout decision by the report's 6400-1000-4 network in 500 steps, on real states."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor

import conversion
import encoders
import simulate
from experiments.bench.timing import Row, seconds

_STEPS, _BATCH = 500, 256


def rows(seed: int) -> Iterator[Row]:
    dqn = conversion.load_agent()
    played = conversion.visited_states(dqn, 3000, seed=seed)
    calibration, states = played[:2000], played[2000:]
    lif, noisy = (
        conversion.convert(dqn, calibration, method="report", neuron=neuron, seed=seed)
        for neuron in ("lif", "linear-escape")
    )
    stock = _by_run(lif.network.clone(), states)
    yield Row("One decision, LIF, policy.act", _by_act(lif, states), "stock BindsNET", stock, 2000)
    ours = _by_run(simulate.accelerate(lif.network.clone()), states)
    yield Row("One decision, LIF, run with a monitor", ours, "stock BindsNET", stock, 200)
    batch = states[:: len(states) // _BATCH][:_BATCH].copy()
    ours, theirs = (
        seconds(work) / _BATCH
        for work in (lambda: lif.act(batch), lambda: _hoisted(lif.network, batch))
    )
    yield Row(
        f"A decision in batches of {_BATCH}", ours, "torch, input product hoisted", theirs, 10
    )
    stock = _by_run(noisy.network.clone(), states)
    yield Row("One decision, escape noise", _by_act(noisy, states), "stock BindsNET", stock, 500)
    random = conversion.convert(dqn, calibration, method="report", feed="bernoulli", seed=seed)
    held = "a constant input"
    yield Row("One decision, Bernoulli", _by_act(random, states), held, _by_act(lif, states), 0.25)
    ours, theirs = (seconds(partial(policy.act, batch)) / _BATCH for policy in (random, lif))
    yield Row(f"A Bernoulli decision in batches of {_BATCH}", ours, held, theirs, 0.25)
    first = conversion.convert(dqn, calibration, method="report", readout="first-spike", seed=seed)
    ours, theirs = (seconds(partial(policy.act, batch)) / _BATCH for policy in (first, lif))
    yield Row("A first-spike decision in batches", ours, "the rate readout", theirs)


def _by_act(policy: conversion.Policy, states: np.ndarray) -> float:
    each = cycle(states[:, None])
    return seconds(lambda: policy.act(next(each)))


def _by_run(network: Network, states: np.ndarray) -> float:
    monitor, each = Monitor(network.layers["output"], ["s"]), cycle(states[:, None])
    network.add_monitor(monitor, "output")

    def decide() -> int:
        inputs = torch.from_numpy(encoders.constant_intensity(next(each), _STEPS))
        network.run({"input": inputs}, _STEPS, one_step=True)
        action = int(monitor.get("s").sum(dim=0).argmax())
        network.reset_state_variables()
        return action

    return seconds(decide, budget=1)


@torch.inference_mode()
def _hoisted(network: Network, states: np.ndarray) -> torch.Tensor:
    """The same neurons, with voltages measured from rest, in a few in-place operations."""
    first, second = (connection.w for connection in network.connections.values())
    current = torch.from_numpy(states) @ first
    hidden, spikes = torch.zeros_like(current), torch.empty_like(current)
    output, counts = torch.zeros(2, len(states), second.shape[1])
    for _ in range(_STEPS):
        torch.add(current, hidden, alpha=0.99, out=hidden)
        torch.ge(hidden, 13, out=spikes)
        hidden.addcmul_(hidden, spikes, value=-1)
        fired = output.addmm_(spikes, second, beta=0.99) >= 13
        counts += fired
        output.masked_fill_(fired, 0)
    return counts.argmax(dim=1)

"""`respond` on BindsNET's own loop, for networks with parts that the engine does not compile."""

import numpy as np
import torch
from bindsnet.network import Network

import simulate
from simulate.engine.respond import Response, Variable


def is_needed(network: Network, inputs: dict[str, np.ndarray], read: list[Variable]) -> bool:
    counts_signed = any(x == "count" and hasattr(network.layers[n], "sent") for n, x in read)
    return (counts_signed or len(inputs) > 1) or any(
        isinstance(each, simulate.ConvConnection) or (getattr(each, "decay", 0) or 0) < 0
        for each in network.connections.values()
    )


@torch.no_grad()
def respond(
    network: Network, inputs: dict[str, np.ndarray], steps: int, read: list[Variable]
) -> Response:
    network = network.clone()
    network.reset_state_variables()
    layers = network.layers
    held = {k: torch.tensor(x).view(1, -1, *layers[k].shape) for k, x in inputs.items()}
    counts = {name: torch.zeros(()) for name, variable in read if variable == "count"}
    for _ in range(steps):
        Network.run(network, dict(held), 1, one_step=True)
        counts = {name: total + (layers[name].s != 0) for name, total in counts.items()}
    values = [counts[name] if x == "count" else getattr(layers[name], x) for name, x in read]
    return Response([x.flatten(1).numpy() for x in values], np.full(network.batch_size, steps))

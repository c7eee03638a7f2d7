"""Checks the arguments of `Network.run`, and says which runs can share a program."""

import warnings
from numbers import Real
from typing import Any

import torch
from bindsnet.network import Network
from bindsnet.network.nodes import Input

from simulate.executors.compiled.feeds import is_steady
from simulate.executors.request import SERIES, Request, in_time
from simulate.graph.learning import is_one_number

_READ_BY_VALUE = "masks", "a_plus", "a_minus", "reward"


def signature(request: Request) -> list[Any]:
    """Equal for requests that differ only in the values of their series and of a single reward."""
    inputs, steps, one_step, options = request
    key: list[Any] = [steps, one_step]
    try:
        for name, x in inputs.items():
            key += name, _layout(x), steps > 1 and is_steady(x, steps)
    except AttributeError:
        raise TypeError("inputs must be a dict from layers' names to tensors") from None
    for option, given in options.items():
        if option in SERIES:
            key += option, [(name, _layout(x)) for name, x in given.items() if x is not None]
        elif option in _READ_BY_VALUE:
            key += option, (option == "reward" and is_one_number(given)) or _identity(given)
    return key


def _layout(x: torch.Tensor) -> tuple[Any, ...]:
    return x.dtype, x.shape, x.is_sparse or x.stride(), x.is_cpu, x.requires_grad


def _identity(given: Any) -> Any:
    """A graph keeps the tensors that it has read, so no other can take their ids."""
    if isinstance(given, dict):
        return [(key, _identity(value)) for key, value in given.items()]
    return ("value", given) if isinstance(given, Real | None) else id(given)


def fit_batch(network: Network, request: Request) -> None:
    """Check the inputs, and resize the network to their batch as BindsNET does."""
    shaped = {name: in_time(x) for name, x in request.inputs.items()}
    for name, x in shaped.items():
        what, layer = f"the input to layer {name!r}", network.layers.get(name)
        if x.ndim == 0 or x.shape[1] == 0:
            raise ValueError(f"{what} has shape {tuple(x.shape)}: no samples")
        if layer is None:
            warnings.warn(f"the input {name!r} is ignored: no layer has that name", stacklevel=4)
        elif len(x) < request.steps:
            raise ValueError(f"{what} has {len(x)} time steps, and the run needs {request.steps}")
        elif type(layer) is Input and x.shape[2:].numel() != layer.n:
            raise ValueError(
                f"{what} has shape {tuple(request.inputs[name].shape)};"
                f" give (time, batch, {', '.join(map(str, layer.shape))})"
            )
    batch = next((x.shape[1] for x in shaped.values()), network.batch_size)
    if batch != network.batch_size:
        network.batch_size = batch
        for layer in network.layers.values():
            layer.set_batch_size(batch)
        for monitor in network.monitors.values():
            monitor.reset_state_variables()


def check_finite_weights(network: Network) -> None:
    for key, connection in network.connections.items():
        features = [getattr(x, "value", None) for x in getattr(connection, "pipeline", ())]
        for values in (getattr(connection, "w", None), getattr(connection, "b", None), *features):
            if isinstance(values, torch.Tensor) and values.is_floating_point():
                values = values._values() if values.is_sparse else values
                if values.layout is torch.strided and not values.isfinite().all():
                    raise ValueError(f"the weights of connection {key!r} hold NaN or infinity")

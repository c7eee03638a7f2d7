"""Does an action by calling the part's own code, as BindsNET's `Network.run` would."""

from typing import Any

import torch
from bindsnet.network import Network
from bindsnet.network.nodes import CSRMNodes

from simulate.executors.request import CLAMP, INJECTED, UNCLAMP, Request, in_time
from simulate.graph.actions import Action, Verb
from simulate.graph.parts import Key

Currents = dict[str, torch.Tensor]
"""What has been sent so far to the layers that have not yet fired in this step."""
_FOR_EACH_CONNECTION = "a_minus", "a_plus"


class Performer:
    """For one run."""

    def __init__(self, network: Network, request: Request) -> None:
        self._network, self._request = network, request
        self._inputs: dict[str, torch.Tensor] = {}
        self._options = {k: v for k, v in request.options.items() if k not in _FOR_EACH_CONNECTION}

    def perform(self, action: Action, step: int, currents: Currents) -> None:
        verb, name = action
        if verb is Verb.TRANSMIT:
            self._transmit(name, currents)
        elif verb is Verb.FIRE:
            self._fire(name, step, currents.pop(name, None))
        elif verb is Verb.LEARN:
            self._learn(name)
        else:
            self._network.monitors[name].record()

    def _transmit(self, key: Key, currents: Currents) -> None:
        connection = self._network.connections[key]
        target, windowed = connection.target, isinstance(connection.target, CSRMNodes)
        if key[1] not in currents:
            shape = (target.res_window_size, *target.shape) if windowed else target.shape
            currents[key[1]] = torch.zeros(self._network.batch_size, *shape, device=target.s.device)
        compute = connection.compute_window if windowed else connection.compute
        currents[key[1]] += compute(connection.source.s)

    def _fire(self, name: str, step: int, current: torch.Tensor | None) -> None:
        layer, request = self._network.layers[name], self._request
        if name in request.inputs and current is None:
            current = self._input(name)[step].clone()  # a layer may keep it and write to it
        elif name in request.inputs and current is not None and not request.one_step:
            current += self._input(name)[step]
        if request.options:
            if (injected := self._at(INJECTED, name, step)) is not None:
                layer.v += injected
            for kind in CLAMP, UNCLAMP:
                if (chosen := self._at(kind, name, step)) is not None:
                    setattr(layer, f"_{kind}", chosen)
        if current is None:
            current = torch.zeros(layer.s.shape, device=layer.s.device)
        layer.forward(x=current)

    def _input(self, name: str) -> torch.Tensor:
        if name not in self._inputs:
            self._inputs[name] = x = in_time(self._request.inputs[name])
            if x.is_floating_point() and not x.is_sparse and not _is_finite(x, self._request.steps):
                raise ValueError(f"the input to layer {name!r} holds NaN or infinity")
        return self._inputs[name]

    def _at(self, kind: str, name: str, step: int) -> torch.Tensor | None:
        values = self._request.series(kind).get(name)
        return values if values is None or values.ndim == 1 else values[step]

    def _learn(self, key: Key) -> None:
        options: dict[str, Any] = dict(self._options)
        for name in _FOR_EACH_CONNECTION if self._request.options else ():
            given = self._request.options.get(name)
            if given is not None and (not isinstance(given, dict) or key in given):
                options[name] = given[key] if isinstance(given, dict) else given
        mask = options.get("masks", {}).get(key)
        self._network.connections[key].update(mask=mask, learning=self._network.learning, **options)


def _is_finite(x: torch.Tensor, steps: int) -> bool:
    return bool(x[: 1 if x.stride(0) == 0 else steps].isfinite().all())

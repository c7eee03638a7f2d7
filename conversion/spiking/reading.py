"""Reads a model into a `Graph`, from the primitive operations that `torch.fx` records."""

import operator
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from conversion.models import Model
from conversion.spiking.graph import Activation, Graph, Layer, side_by_side
from conversion.spiking.operations import Operations, Refused
from conversion.spiking.ports import HEADS, Port, finish
from conversion.spiking.sums import Sum
from conversion.states import spread_over

_SHAPE_ONLY = {"zeros_like", "ones_like", "full_like", "empty_like"}
_SHAPE_ONLY |= {"new_zeros", "new_ones", "new_full", "new_empty"}
_CHECKED = 4


@torch.no_grad()
def read(model: Model, states: Sequence[Tensor]) -> Graph:
    """A graph that computes what the model does, which is checked on some of the states.

    Raises:
        ValueError: Naming every operation of the model that spikes cannot do.
    """
    examples = spread_over(states, _CHECKED)
    expected = model(examples)
    first = [x[:1].expand(model.batch or 1, *x.shape[1:]).contiguous() for x in model.fit(examples)]
    graph = _Reader(model, _trace(model, first), first).read()
    found = side_by_side(finish(graph.outputs, graph(examples)))
    wanted = side_by_side(expected).float()
    if not torch.allclose(found, wanted, atol=1e-3 * float(wanted.abs().max())):
        raise ValueError(
            "the model does not compute the same function each time, or computes part of it outside"
            " torch; remove any noise, memory or NumPy from its forward"
        )
    return graph


def _trace(model: Model, inputs: list[Tensor]) -> fx.GraphModule:
    pure = torch.func.functionalize(model.run)
    try:
        traced = make_fx(lambda values: pure(values))([x.clone() for x in inputs])
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            "the model cannot be read as a graph: it must keep no memory, and no `if` or NumPy call"
            f" may depend on its input's values ({str(error).splitlines()[0][:200]})"
        ) from error
    for node in traced.graph.nodes:  # ONNX and older models spell SiLU out
        for x, gate in (node.args, node.args[::-1]) if _name(node) == "mul" else ():
            if isinstance(gate, fx.Node) and _name(gate) == "sigmoid" and gate.args[0] is x:
                node.target, node.args = torch.ops.aten.silu.default, (x,)
    traced.graph.eliminate_dead_code()
    return traced


def _name(node: fx.Node) -> str:
    name = getattr(node.target, "__name__", "").partition(".")[0]
    return name.strip("_").removeprefix("native_")


class _Reader(fx.Interpreter):
    """Runs the trace on real values, and beside each that depends on the input keeps a `Sum`."""

    def __init__(self, model: Model, traced: fx.GraphModule, inputs: list[Tensor]) -> None:
        super().__init__(traced)
        self.model, self.inputs = model, inputs
        self.operations = Operations(len(inputs[0]))
        self.layers = self.operations.layers
        self.sums: dict[fx.Node, Any] = {}
        self.refused: dict[str, None] = {}
        self.ports: list[Port] = []
        self.outputs: list[Port] = []

    def read(self) -> Graph:
        self.run(self.inputs)
        if self.refused:
            raise ValueError(
                f"cannot convert the model's {', '.join(self.refused)};"
                " docs/own-model.md lists the operations that spikes can do"
            )
        count = self.operations.multiplications
        return Graph(self.layers.found, self.ports, self.outputs, count)

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        if node.op == "placeholder":
            self._add_input(node, result)
        elif node.op == "output":
            ends: Any = node.args[0]
            for index, last in enumerate(ends):
                self._add_output(index, last)
        elif _name(node) not in _SHAPE_ONLY and any(x in self.sums for x in node.all_input_nodes):
            try:
                self.sums[node] = self._follow(node, result)
            except Refused as reason:
                self.refused[f"'{_name(node)}' {reason}".strip()] = None
                self.sums[node] = self._stand_in(result)  # so that later refusals are found too
        for finished in self.user_to_last_uses.get(node, ()):
            self.sums.pop(finished, None)
        return result

    def _follow(self, node: fx.Node, result: Any) -> Any:
        given: Any = node.args, node.kwargs
        args, kwargs = fx.map_arg(given, lambda x: self.sums.get(x, self.env[x]))
        if node.target is operator.getitem:
            if args[1] >= len(args[0]):
                raise Refused(f"of the places or statistics of '{_name(node.all_input_nodes[0])}'")
            return args[0][args[1]]
        if _ends_model(node):
            return args[0]
        if _name(node).endswith("softmax"):
            raise Refused("before the model's end")
        whole_numbers = torch.is_tensor(result) and not result.is_floating_point()
        if whole_numbers and _name(node) in ("add", "sub", "rsub", "mul", "neg"):
            raise Refused("of whole numbers, which may wrap around")
        if _name(node) == "max_pool2d_with_indices" and _rectified_next(node):
            # The same result, and the layer before the pooling then has no negative spikes.
            args = self.layers.activate(args[0], Activation("relu")), *args[1:]
        return self.operations.apply(_name(node), node.target, args, kwargs)  # type: ignore[arg-type]

    def _stand_in(self, result: Any) -> Any:
        if isinstance(result, list | tuple):
            return [self._stand_in(part) for part in result]
        if not torch.is_tensor(result):
            return result
        layer = Layer(self.layers.hidden_name(), (self.layers.size(result),))
        return self.layers.add(layer, result)

    def _add_input(self, node: fx.Node, values: Tensor) -> None:
        index, shape = len(self.ports), tuple(values.shape[1:])
        name = _numbered("input", index)
        self.ports.append(Port(name, shape, self.model.names[index], self.model.dtypes[index]))
        self.sums[node] = self.layers.add(Layer(name, shape or (1,)), values)

    def _add_output(self, index: int, node: fx.Node) -> None:
        if self.refused:
            return
        value, values = self.sums.get(node), self.env[node]
        if not isinstance(value, Sum) or not value.terms:
            raise ValueError("an output of the model does not depend on its input")
        port = Port(_numbered("output", index), self.model.shapes[index], self.model.keys[index])
        if _ends_model(node):
            port.head = _name(node)
            if port.head.endswith("softmax"):
                port.axis = cast(int, node.args[1]) % values.ndim - values.ndim
                if -port.axis > len(port.shape):
                    self.refused[f"'{port.head}' across the states of a batch"] = None
        self.layers.layer_of(value, Activation(), port.layer)
        self.outputs.append(port)


def _ends_model(node: fx.Node) -> bool:
    return _name(node) in HEADS and all(user.op == "output" for user in node.users)


def _rectified_next(node: fx.Node) -> bool:
    if len(node.users) != 1:
        return False
    (user,) = node.users
    return _name(user) == "relu" or (
        _name(user) in ("getitem", "squeeze") and _rectified_next(user)
    )


def _numbered(name: str, index: int) -> str:
    return f"{name}{index + 1}" if index else name

"""NIR's convolutions and poolings: what they compute, and their shapes.

The nir package (1.0.8) takes a kernel's height for its width too, and a group's channels for
all of the input's. So shapes are worked out here, and kernels are written in a form that it reads.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import nir
import numpy as np
import torch
from torch.nn.functional import avg_pool2d, conv1d, conv2d

from simulate.exchange.parts import naming

CONVOLUTIONS = (nir.Conv1d, nir.Conv2d)
POOLINGS = (nir.AvgPool2d, nir.SumPool2d)


def geometry(node: Any, *names: str) -> dict[str, Any]:
    """Each as an int for every axis, or as the text "same" or "valid"."""
    axes = 1 if isinstance(node, nir.Conv1d) else 2
    values = {name: getattr(node, name) for name in names}
    return {
        name: value if isinstance(value, str) else tuple(np.broadcast_to(value, axes).tolist())
        for name, value in values.items()
    }


def function_of(node: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    """What a convolution or pooling makes of a batch, leaving out any bias."""
    if isinstance(node, POOLINGS):
        divisor = 1 if isinstance(node, nir.SumPool2d) else None
        options = geometry(node, "kernel_size", "stride", "padding")
        return partial(avg_pool2d, divisor_override=divisor, **options)
    weight = torch.tensor(np.asarray(node.weight), dtype=torch.float32)
    options = geometry(node, "stride", "padding", "dilation") | {"groups": int(node.groups)}
    return partial(conv1d if isinstance(node, nir.Conv1d) else conv2d, weight=weight, **options)


def settle_shapes(graph: nir.NIRGraph) -> None:
    """Give each convolution, and each node before it that takes any shape, its true shapes."""
    waiting = []
    for name, node in graph.nodes.items():
        if isinstance(node, nir.NIRGraph):
            settle_shapes(node)
        elif isinstance(node, CONVOLUTIONS) and node.input_shape is not None:
            channels = node.weight.shape[1] * int(node.groups)
            _set_shapes(name, node, [channels, *np.atleast_1d(node.input_shape)])
        if _output_shape(node) is not None:
            waiting.append(name)
    while waiting:
        source = waiting.pop()
        for name in (end for start, end in graph.edges if start == source):
            node = graph.nodes[name]
            if isinstance(node, (*CONVOLUTIONS, *POOLINGS, nir.Flatten)) and (
                _output_shape(node) is None
            ):
                _set_shapes(name, node, _output_shape(graph.nodes[source]))
                waiting.append(name)


def _output_shape(node: Any) -> Any:
    return next(iter((node.output_type or {}).values()), None)


def _set_shapes(name: str, node: Any, shape: Any) -> None:
    shape = [int(n) for n in shape]
    with naming(f"node {name!r}"):
        try:
            if isinstance(node, nir.Flatten):
                made = torch.zeros(shape).flatten(int(node.start_dim), int(node.end_dim)).shape
            else:
                made = function_of(node)(torch.zeros(1, *shape)).shape[1:]
        except (RuntimeError, IndexError) as error:
            raise ValueError(f"it cannot take an input of shape {shape} ({error})") from error
    node.input_type, node.output_type = {"input": np.array(shape)}, {"output": np.array(made)}


def convolution_node(
    sides: tuple[int, ...], weight: np.ndarray, bias: np.ndarray, groups: int, **options: Any
) -> nir.NIRNode:
    """An equal convolution with one group and, where zeros can make it so, a square kernel."""
    outputs, inputs, *kernel = weight.shape
    whole = np.zeros((groups, outputs // groups, groups, inputs, *kernel), weight.dtype)
    for group, block in enumerate(np.split(weight, groups)):
        whole[group, :, group] = block
    weight = whole.reshape(outputs, groups * inputs, *kernel)
    if len(kernel) == 1:
        options = {name: int(value[0]) for name, value in options.items()}
        return nir.Conv1d(sides[0], weight, groups=1, bias=bias, **options)
    if len(kernel) == 3:
        raise ValueError("NIR cannot express a convolution in 3 dimensions; use save_network")
    margins, uneven = np.divmod(max(kernel) - np.array(kernel), 2)
    if not uneven.any():
        weight = np.pad(weight, [(0, 0), (0, 0), *((margin, margin) for margin in margins)])
        options["padding"] = tuple((options["padding"] + margins * options["dilation"]).tolist())
    return nir.Conv2d(sides, weight, groups=1, bias=bias, **options)

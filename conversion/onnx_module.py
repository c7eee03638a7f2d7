"""An ONNX file as a torch module, so that it is read as any other model is."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

try:
    import onnx
    from google.protobuf.message import DecodeError
    from onnx.reference import ReferenceEvaluator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("ONNX files need: pip install 'ranvier[onnx]'") from error

_OLDEST_OPSET = 7
_NEVER_RUN = {"If", "Loop", "Scan"}
_TYPES = {2: torch.uint8, 3: torch.int8, 6: torch.int32, 7: torch.int64, 9: torch.bool}


class OnnxModule(nn.Module):
    """It computes in float32, whatever floats the file holds.

    Whatever does not depend on the inputs' values, such as a shape, is left to ONNX's evaluator.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            model = onnx.load(path)
            onnx.checker.check_model(path)
        except (DecodeError, onnx.checker.ValidationError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"{path} is damaged or is not an ONNX file ({cause})") from error
        graph, self.name = model.graph, path.stem
        self.opsets = {x.domain.removeprefix("ai.onnx"): x.version for x in model.opset_import}
        if self.opsets.get("", 0) < _OLDEST_OPSET:
            raise ValueError(f"{path} is too old; export it with opset {_OLDEST_OPSET} or later")
        self.constants = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
        for index, values in enumerate(self.constants.values()):  # to be checked as any weights are
            self.register_parameter(f"constant{index}", nn.Parameter(_tensor(values), False))
        inputs = [x for x in graph.input if x.name not in self.constants]
        self.input_names = [x.name for x in inputs]
        self.types = [x.type.tensor_type.elem_type for x in inputs]
        self.shapes = [[n.dim_value for n in x.type.tensor_type.shape.dim] for x in inputs]
        self.fixed_batch = next((shape[0] for shape in self.shapes if shape), 0) or None
        self.output_names = [x.name for x in graph.output]
        self.nodes, self.varying = list(graph.node), set(self.input_names)
        unknown = set()
        for node in self.nodes:
            if node.op_type != "Shape" and self.varying.intersection(node.input):
                self.varying.update(filter(None, node.output))
                if node.op_type not in _OPS or node.domain.removeprefix("ai.onnx"):
                    unknown.add(node.op_type)
            elif node.domain or node.op_type in _NEVER_RUN:
                unknown.add(node.op_type)
        if unknown:
            raise ValueError(
                f"cannot convert the model's {', '.join(map(repr, sorted(unknown)))};"
                " docs/own-model.md lists the operations that spikes can do"
            )

    def forward(self, *inputs: Tensor) -> Tensor | dict[str, Tensor]:
        values: dict[str, Any] = {"": None, **self.constants}
        for name, x, kind, shape in zip(
            self.input_names, inputs, self.types, self.shapes, strict=True
        ):
            pairs = zip(shape[1:], x.shape[1:], strict=False)
            if shape and (len(shape) != x.ndim or any(n not in (0, size) for n, size in pairs)):
                raise ValueError(f"its input {name!r} has shape {tuple(shape[1:])}")
            values[name] = x if kind in _TYPES else x.float()
        for node in self.nodes:
            run = self._run if node.output[0] in self.varying else self._evaluate
            values.update(zip(node.output, run(node, values), strict=False))
        outputs = {name: _tensor(values[name]) for name in self.output_names}
        return outputs if len(outputs) > 1 else outputs[self.output_names[0]]

    def _evaluate(self, node: Any, values: dict[str, Any]) -> list[np.ndarray]:
        given = {name: values[name] for name in node.input if name}
        if node.op_type == "Shape":
            given = {name: np.broadcast_to(0.0, x.shape) for name, x in given.items()}
        return ReferenceEvaluator(node, opsets=self.opsets).run(None, given)

    def _run(self, node: Any, values: dict[str, Any]) -> Sequence[Tensor]:
        kind, arguments = node.op_type, [values[name] for name in node.input]
        attributes = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
        attributes = {k: x.decode() if isinstance(x, bytes) else x for k, x in attributes.items()}
        if kind.endswith("Softmax") and self.opsets[""] < 13:
            attributes = {"axis": 1, "flattens": True} | attributes
        if kind not in _TAKE_NUMBERS:
            return [_OPS[kind](*(x if x is None else _tensor(x) for x in arguments), **attributes)]
        if any(map(torch.is_tensor, arguments[1:])):
            raise ValueError(f"its {kind!r} has settings that depend on the input")
        numbers: list[Any] = [x if x is None else x.tolist() for x in arguments[1:]]
        if kind == "Split":
            return _split(arguments[0], *numbers, **{"num_outputs": len(node.output)} | attributes)
        return [_OPS[kind](arguments[0], *numbers, **attributes)]


def _tensor(values: Any) -> Tensor:
    if torch.is_tensor(values):
        return values
    return torch.tensor(values if values.dtype.kind in "iub" else values.astype(np.float32))


def _windows(x: Tensor, size: list[int], options: dict[str, Any]) -> tuple[Any, Any, Any, Any]:
    """Strides, dilations, and the padding before and after each axis."""
    ones = [1] * len(size)
    strides, dilations = options.get("strides", ones), options.get("dilations", ones)
    pads, mode = options.get("pads", [0] * 2 * len(size)), options.get("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        return strides, dilations, pads[: len(size)], pads[len(size) :]
    axes = zip(x.shape[2:], size, strides, dilations, strict=True)
    totals = [max(0, (n - 1) // s * s + (k - 1) * d + 1 - n) for n, k, s, d in axes]
    less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
    return strides, dilations, *((less, more) if mode == "SAME_UPPER" else (more, less))


def _interleaved(before: list[int], after: list[int]) -> list[int]:
    """In torch's order, from the last axis."""
    return [n for pair in zip(before[::-1], after[::-1], strict=True) for n in pair]


def _conv(x: Tensor, weight: Tensor, bias: Any = None, group: int = 1, **options: Any) -> Tensor:
    strides, dilations, before, after = _windows(x, list(weight.shape[2:]), options)
    if before != after:
        x, before = functional.pad(x, _interleaved(before, after)), 0
    return getattr(functional, f"conv{x.ndim - 2}d")(
        x, weight, bias, strides, before, dilations, group
    )


def _max_pool(x: Tensor, kernel_shape: list[int], ceil_mode: int = 0, **options: Any) -> Tensor:
    strides, dilations, before, after = _windows(x, kernel_shape, options)
    if before != after:  # a copy of the edge changes no window's highest value
        x, before = functional.pad(x, _interleaved(before, after), "replicate"), 0
    pool = getattr(functional, f"max_pool{x.ndim - 2}d")
    return pool(x, kernel_shape, strides, before, dilations, bool(ceil_mode))


def _average_pool(x: Tensor, kernel_shape: list[int], ceil_mode: int = 0, **options: Any) -> Tensor:
    strides, dilations, before, after = _windows(x, kernel_shape, options)
    if max(dilations) > 1:
        raise ValueError("its 'AveragePool' is dilated")
    pool, counts = getattr(functional, f"avg_pool{x.ndim - 2}d"), options.get("count_include_pad")
    if before == after:
        return pool(x, kernel_shape, strides, before, bool(ceil_mode), bool(counts))
    padded = (functional.pad(y, _interleaved(before, after)) for y in (x, torch.ones(x.shape)))
    mean, inside = (pool(y, kernel_shape, strides, 0, bool(ceil_mode)) for y in padded)
    return mean if counts else mean / inside


def _gemm(
    a: Tensor, b: Tensor, c: Any = None, alpha: float = 1, beta: float = 1, **how: int
) -> Any:
    product = (a.T if how.get("transA") else a) @ (b.T if how.get("transB") else b)
    return alpha * product + (0 if c is None else beta * c)


def _batch_norm(x: Tensor, *parts: Tensor, epsilon: float = 1e-5, **options: Any) -> Tensor:
    (scale, bias, mean, variance), training = parts, bool(options.get("training_mode"))
    return functional.batch_norm(x, mean, variance, scale, bias, training, eps=epsilon)


def _pad(
    x: Tensor, pads: Any, value: Any = None, axes: Any = None, mode: str = "constant"
) -> Tensor:
    before, after = [0] * x.ndim, [0] * x.ndim
    for k, axis in enumerate(range(x.ndim) if axes is None else axes):
        before[axis], after[axis] = pads[k], pads[k + len(pads) // 2]
    if mode == "constant":
        return functional.pad(x, _interleaved(before, after), value=float(np.sum(value or 0)))
    named = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return functional.pad(x, _interleaved(before[2:], after[2:]), named)


def _reshape(x: Tensor, shape: list[int], allowzero: int = 0) -> Tensor:
    return x.reshape([n or (0 if allowzero else x.shape[k]) for k, n in enumerate(shape)])


def _unsqueeze(x: Tensor, axes: Any) -> Tensor:
    axes = np.ravel(axes)
    return reduce(Tensor.unsqueeze, sorted((axes % (x.ndim + len(axes))).tolist()), x)


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    for k, axis in enumerate(axes or range(len(starts))):
        places = range(x.shape[axis])[starts[k] : ends[k] : steps[k] if steps else 1]
        x = x.index_select(axis, torch.tensor(places, dtype=torch.int64))
    return x


def _split(x: Tensor, split: Any = None, axis: int = 0, num_outputs: int = 1) -> Any:
    return x.chunk(num_outputs, axis) if split is None else x.split(split, axis)


def _gather(x: Tensor, indices: Any, axis: int = 0) -> Tensor:
    axis, places = axis % x.ndim, np.array(indices) % x.shape[axis]
    chosen = x.index_select(axis, torch.tensor(places.ravel()))
    return chosen.reshape(*x.shape[:axis], *places.shape, *x.shape[axis + 1 :])


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduced(x: Tensor, axes: Any = None, keepdims: int = 1, **options: int) -> Tensor:
        if not axes and options.get("noop_with_empty_axes"):
            return x
        return function(x, axes or list(range(x.ndim)), bool(keepdims))

    return reduced


def _softmax(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def over(x: Tensor, axis: int = -1, flattens: bool = False) -> Tensor:
        if flattens and axis % x.ndim < x.ndim - 1:
            return function(x.flatten(axis), axis).view(x.shape)
        return function(x, axis)

    return over


_TAKE_NUMBERS = {"Clip", "Dropout", "Expand", "Gather", "Pad", "Reshape", "Slice", "Split"}
_TAKE_NUMBERS |= {"ReduceMax", "ReduceMean", "ReduceSum", "Squeeze", "Unsqueeze"}
"""Their inputs after the first are sizes, axes and the like."""
_OPS: dict[str, Callable[..., Any]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, to, **_: x.to(_TYPES.get(to, torch.float32)),
    "CastLike": lambda x, like, **_: x.to(like.dtype),
    "Clip": lambda x, min=None, max=None: x.clamp(min, max),
    "Concat": lambda *xs, axis: torch.cat(xs, axis),
    "Conv": _conv,
    "Div": torch.div,
    "Dropout": lambda x, *_, **__: x,
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape)),
    "Flatten": lambda x, axis=1: x.reshape(x.shape[:axis].numel(), -1),
    "Gather": _gather,
    "Gelu": lambda x, approximate="none": functional.gelu(x, approximate=approximate),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(list(range(2, x.ndim)), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "LogSoftmax": _softmax(torch.log_softmax),
    "MatMul": torch.matmul,
    "Max": lambda *xs: reduce(torch.maximum, xs),
    "MaxPool": _max_pool,
    "Min": lambda *xs: reduce(torch.minimum, xs),
    "Mul": torch.mul,
    "Neg": torch.neg,
    "PRelu": lambda x, slope: torch.ops.aten._prelu_kernel(x, slope.expand(x.shape)),
    "Pad": _pad,
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Selu": lambda x, alpha=1.6732632, gamma=1.050701: gamma * functional.elu(x, alpha),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": _softmax(torch.softmax),
    "Split": _split,
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes),
    "Sub": torch.sub,
    "Sum": lambda *xs: reduce(torch.add, xs),
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm=None: x.permute(perm or list(range(x.ndim))[::-1]),
    "Unsqueeze": _unsqueeze,
}

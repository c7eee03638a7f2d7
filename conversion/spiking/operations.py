"""What each of torch's primitive operations does to a `Sum`."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map

from conversion.spiking.graph import Activation
from conversion.spiking.links import Convolution
from conversion.spiking.sums import Layers, Sum, added

_SAME_ORDER = {"view", "unsafe_view", "reshape", "squeeze", "unsqueeze", "clone", "alias", "detach"}
_MOVES = {"permute", "transpose", "t", "slice", "select", "expand", "repeat", "flip", "roll"}
_MOVES |= {"cat", "stack", "split", "split_with_sizes", "unbind", "index", "index_select", "copy"}
_MOVES |= {"slice_scatter", "select_scatter", "as_strided", "unfold", "channel_shuffle"}
_MOVES |= {"pixel_shuffle", "pixel_unshuffle", "upsample_nearest1d", "upsample_nearest2d"}
_MOVES |= {f"{mode}_pad{n}d" for mode in ("reflection", "replication") for n in (1, 2)}
_CURVES = {"relu", "tanh", "silu", "gelu", "hardswish"}
_HUGE = 1e30  # stands for no bound
_MOST_ENTRIES = 2**25  # of a linear layer that is repeated at many places


class Refused(Exception):
    """An operation that spikes cannot do. Its text says why, if the name does not."""


class Operations:
    """`apply` finds the method `_on_NAME`, which takes that operation's arguments."""

    def __init__(self, batch: int) -> None:
        self.layers, self.batch = Layers(batch), batch
        self.multiplications = 0

    def apply(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """`function(*args, **kwargs)`, some of whose arguments are sums."""
        self._call = function, args, kwargs
        if name in _SAME_ORDER:
            return Sum(args[0].terms, self._at_rest())
        if name in _MOVES:
            return self._move()
        if name in _CURVES:
            return self.layers.activate(args[0], Activation(name))
        if not hasattr(self, f"_on_{name}"):
            raise Refused
        return getattr(self, f"_on_{name}")(*args, **kwargs)

    def _at_rest(self) -> Any:
        """The present operation's result when all layers are silent."""
        function, args, kwargs = self._call
        args, kwargs = tree_map(lambda x: x.bias if isinstance(x, Sum) else x, (args, kwargs))
        return tree_map(Tensor.contiguous, function(*args, **kwargs))

    def _numbers(self, like: Tensor) -> Tensor:
        return torch.arange(like.numel()).view(like.shape)

    def _matrix(self, targets: Tensor, sources: Tensor, weights: Any, like: Tensor, of: Sum) -> Any:
        """From `of` to a tensor such as `like`, for the first state. Places count over all."""
        shape = self.layers.size(like), self.layers.size(of.bias)
        weights = torch.as_tensor(weights, dtype=torch.float32)
        targets, sources, weights = map(
            Tensor.flatten, torch.broadcast_tensors(targets, sources, weights)
        )
        first = (targets < shape[0]) & (weights != 0)
        if like.numel() % self.batch or (sources[first] >= shape[1]).any():
            raise Refused("across the states of a batch")
        places = targets[first].numpy(), sources[first].numpy()
        return sparse.csr_array((weights[first].numpy(), places), shape)

    def _move(self, numbered_by: Callable[..., Any] | None = None) -> Any:
        """Find where each value goes by moving its number in its place."""
        function, args, kwargs = self._call
        starts, count = {}, 1
        for value in tree_leaves(args):
            if isinstance(value, Sum) and value not in starts:
                starts[value], count = count, count + value.bias.numel()

        def numbered(x: Any) -> Any:
            if isinstance(x, Sum):
                return self._numbers(x.bias).double() + starts[x]
            return x.double() * 0 if torch.is_tensor(x) and x.is_floating_point() else x

        def gathered(numbers: Tensor, bias: Tensor) -> Sum:
            terms = []
            for value, start in starts.items():
                sources = numbers.long() - start
                ours = (sources >= 0) & (sources < value.bias.numel())
                matrix = self._matrix(self._numbers(bias), sources, ours, bias, value)
                terms += value.through(matrix)
            return added(terms, bias)

        try:
            moved = (numbered_by or function)(*tree_map(numbered, args), **kwargs)
        except (IndexError, RuntimeError) as error:
            raise Refused("at places that depend on the input") from error
        return tree_map(gathered, moved, self._at_rest())

    def _weighted(self, *parts: tuple[Any, Any], bias: Tensor | None = None) -> Sum:
        """The sum of (value, factor) pairs. Only sums count: constants are in the bias."""
        bias, terms = self._at_rest() if bias is None else bias, []
        for value, factor in parts:
            if isinstance(factor, Sum):
                raise Refused("of two values that depend on the input")
            if isinstance(value, Sum):
                places = self._numbers(bias), self._numbers(value.bias)
                terms += value.through(self._matrix(*places, factor, bias, value))
        return added(terms, bias)

    def _affine(self, x: Sum, scale: float, shift: float = 0.0) -> Sum:
        return self._weighted((x, scale), bias=x.bias * scale + shift)

    def _on_to_copy(self, x: Sum, dtype: Any = torch.float32, **_: Any) -> Sum:
        if not dtype.is_floating_point:
            raise Refused(f"to {dtype}")
        return x

    def _on_add(self, x: Any, other: Any, alpha: float = 1) -> Sum:
        return self._weighted((x, 1), (other, alpha))

    def _on_sub(self, x: Any, other: Any, alpha: float = 1) -> Sum:
        return self._weighted((x, 1), (other, -alpha))

    def _on_rsub(self, x: Any, other: Any, alpha: float = 1) -> Sum:
        return self._weighted((x, -alpha), (other, 1))

    def _on_neg(self, x: Sum) -> Sum:
        return self._weighted((x, -1))

    def _on_mul(self, x: Any, other: Any) -> Sum:
        return self._weighted((x, other) if isinstance(x, Sum) else (other, x))

    def _on_div(self, x: Any, other: Any, rounding_mode: str | None = None) -> Sum:
        if rounding_mode or isinstance(other, Sum):
            raise Refused("with rounding" if rounding_mode else "by a value of the input")
        return self._weighted((x, 1 / other))

    def _on_batch_norm(
        self, x: Sum, weight: Any, bias: Any, mean: Any, variance: Any, *others: Any
    ) -> tuple[Sum]:
        if mean is None or others[0] is True:
            raise Refused("with each batch's own statistics")
        scale = (1 if weight is None else weight) / (variance + others[-1]).sqrt()
        by_channel = scale.view(-1, *[1] * (x.bias.ndim - 2))
        return (self._weighted((x, by_channel), bias=self._at_rest()[0]),)

    _on_batch_norm_legit_no_training = _on_batch_norm_legit_functional = _on_batch_norm

    def _on_sum(self, x: Sum, dim: Any = None, *_: Any, **__: Any) -> Sum:
        return self._total(x, dim, 1.0)

    def _on_mean(self, x: Sum, dim: Any = None, *_: Any, **__: Any) -> Sum:
        return self._total(x, dim, self._at_rest().numel() / x.bias.numel())

    def _total(self, x: Sum, dim: Any, weight: float) -> Sum:
        bias, targets = self._at_rest(), self._numbers(x.bias.sum(dim, keepdim=True))
        return Sum(x.through(self._matrix(targets, self._numbers(x.bias), weight, bias, x)), bias)

    def _on_constant_pad_nd(self, x: Sum, pad: list[int], value: float = 0) -> Sum:
        if not np.isfinite(value):
            raise Refused(f"with {value}")
        padded = self._move(lambda numbers, *_: functional.pad(numbers, pad))
        if value == 0 and min(pad) >= 0 and not any(pad[2 * (x.bias.ndim - 2) :]):
            padded.unpadded = x, [*pad, 0, 0][:4]
        return padded

    def _on_addmm(self, bias: Any, x: Any, weight: Any, beta: float = 1, alpha: float = 1) -> Sum:
        product = self._on_mm(x, weight)
        at_rest = alpha * product.bias + beta * _bias_of(bias)
        return self._weighted((product, alpha), (bias, beta), bias=at_rest)

    def _on_mm(self, x: Any, weight: Any) -> Sum:
        if isinstance(weight, Sum):
            raise Refused("by a matrix that depends on the input")
        rows = len(x.bias) // self.batch
        self.multiplications += rows * weight.numel()
        if rows == 1:
            return Sum(self.layers.multiply(x, weight), x.bias @ weight)
        if rows * weight.numel() > _MOST_ENTRIES:
            raise Refused(f"repeated at {rows:,} places; use a convolution")
        repeated = sparse.kron(sparse.eye_array(rows), sparse.csr_array(weight.numpy().T))
        return Sum(x.through(repeated), x.bias @ weight)

    def _image(self, x: Sum) -> tuple[int, ...]:
        """As (channels, height, width)."""
        if x.bias.ndim not in (3, 4) or len(x.bias) != self.batch:
            raise Refused(f"of values with shape {tuple(x.bias.shape)}")
        _, channels, *plane = x.bias.shape
        return (channels, *plane) if len(plane) == 2 else (channels, 1, *plane)

    def _on_convolution(self, x: Any, weight: Any, bias: Any, *geometry: Any) -> Sum:
        *sizes, transposed, _, groups = geometry
        if transposed or isinstance(weight, Sum) or isinstance(bias, Sum):
            raise Refused("transposed" if transposed else "by weights that depend on the input")
        self._image(x)
        each = weight[0].numel()
        if weight.ndim == 3:
            weight = weight[:, :, None]
            sizes = [[unit, *size] for unit, size in zip((1, 0, 1), sizes, strict=True)]
        stride, padding, dilation = (_two(size) for size in sizes)
        kernel = Convolution("", weight, stride, padding, dilation, groups)
        if x.unpadded and (widened := _with_padding(kernel, x.unpadded[1])):
            x, kernel = x.unpadded[0], widened
        product = self._convolve(x, kernel)
        self.multiplications += each * self.layers.size(product.bias)
        if bias is not None:
            product.bias += bias.view(-1, *[1] * (product.bias.ndim - 2))
        return product

    def _convolve(self, x: Sum, kernel: Convolution) -> Sum:
        terms = self.layers.convolve(x, self._image(x), kernel)
        bias = kernel(x.bias.reshape(self.batch, *self._image(x)))
        return Sum(terms, bias if x.bias.ndim == 4 else bias[:, :, 0])

    def _on_avg_pool2d(
        self,
        x: Sum,
        size: Any,
        stride: Any = (),
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor: int | None = None,
    ) -> Sum:
        size, padding, channels = _two(size), _two(padding), self._image(x)[0]
        if ceil_mode or (any(padding) and not count_include_pad):
            return self._on_adaptive_avg_pool2d(x)
        weight = torch.full((channels, 1, *size), 1 / (divisor or prod(size)))
        stride = _two(stride or size)
        return self._convolve(x, Convolution("", weight, stride, padding, groups=channels))

    def _on_adaptive_avg_pool2d(self, x: Sum, *_: Any, **__: Any) -> Sum:
        """Or anything linear that treats rows and columns apart, and each channel alike."""
        (function, args, kwargs), (channels, height, width) = self._call, self._image(x)

        def response(probes: Tensor) -> Tensor:
            return function(probes.expand(-1, 1, height, width).contiguous(), *args[1:], **kwargs)

        down = response(torch.eye(height).view(-1, 1, height, 1))[:, 0, :, 0]
        across = response(torch.eye(width).view(-1, 1, 1, width))[:, 0, 0, :]
        plane = sparse.kron(*(sparse.csr_array(m.numpy().T) for m in (down, across)))
        matrix = sparse.kron(sparse.eye_array(channels), plane / float(down[:, 0].sum()))
        return Sum(x.through(matrix), self._at_rest())

    _on_upsample_bilinear2d = _on_adaptive_avg_pool2d

    def _on_max_pool2d_with_indices(
        self, x: Sum, size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, *_: Any
    ) -> tuple[Sum]:
        sizes = size, stride or size, padding, dilation
        names = "kernel_size", "stride", "padding", "dilation"
        geometry: dict[str, Any] = dict(zip(names, map(_two, sizes), strict=True))
        image, made = self._image(x), self._at_rest()[0].shape
        if functional.max_pool2d(x.bias, **geometry).shape != made:  # ceil_mode added windows
            if geometry["dilation"] != (1, 1):
                raise Refused("with both ceil_mode and dilation")
            (down, across), (top, left) = geometry["stride"], geometry.pop("padding")
            edges = [left, left + across - 1, top, top + down - 1]
            x = self.apply("replication_pad2d", torch.ops.aten.replication_pad2d, (x, edges), {})
            image = self._image(x)
        return (self._pooled(x, image, geometry, made),)

    def _pooled(self, x: Sum, image: tuple[int, ...], geometry: Any, shape: Any) -> Sum:
        pooled = self.layers.max_pool(x, image, geometry)
        if pooled.bias.numel() != prod(shape):
            raise Refused("with windows that lie outside the image")
        return Sum(pooled.terms, pooled.bias.reshape(shape))

    def _on_adaptive_max_pool2d(self, x: Sum, size: Any) -> tuple[Sum]:
        image, made = self._image(x), self._at_rest()[0].shape
        if image[1] % made[2] or image[2] % made[3]:
            raise Refused("with windows of several sizes")
        window = image[1] // made[2], image[2] // made[3]
        return (self._pooled(x, image, {"kernel_size": window, "stride": window}, made),)

    def _on_amax(self, x: Sum, dim: Any = (), keepdim: bool = False) -> Sum:
        image, axes = self._image(x), {axis % x.bias.ndim for axis in np.ravel(dim).tolist()}
        if not axes or min(axes) < 2:
            raise Refused("over channels")
        window = tuple(image[k] if x.bias.ndim + k in axes else 1 for k in (-2, -1))
        made = x.bias.amax(dim, keepdim).shape
        return self._pooled(x, image, {"kernel_size": window, "stride": window}, made)

    def _on_max(self, x: Sum, *over: Any) -> tuple[Sum]:
        return (self._on_amax(x, *over),)

    def _on_maximum(self, x: Any, other: Any, sign: int = 1) -> Sum:
        if not isinstance(x, Sum):
            x, other = other, x
        lead = _bias_of(x) - _bias_of(other)
        excess = self._weighted((x, sign), (other, -sign), bias=sign * lead)
        excess = self.layers.activate(excess, Activation("relu"))
        bias = sign * excess.bias + _bias_of(other)
        return self._weighted((excess, sign), (other, 1), bias=bias)

    def _on_minimum(self, x: Any, other: Any) -> Sum:
        return self._on_maximum(x, other, -1)

    def _on_clamp(self, x: Sum, min: Any = None, max: Any = None) -> Sum:
        if any(isinstance(b, Sum) or (torch.is_tensor(b) and b.numel() > 1) for b in (min, max)):
            raise Refused("to bounds that are not single numbers")
        low = -_HUGE if min is None else float(np.clip(float(min), -_HUGE, _HUGE))
        high = _HUGE if max is None else float(np.clip(float(max), -_HUGE, _HUGE))
        if (low, high) == (0, _HUGE):
            return self.layers.activate(x, Activation("relu"))
        return self.layers.activate(x, Activation("clamp", low=low, high=high))

    _on_clamp_min = _on_clamp

    def _on_clamp_max(self, x: Sum, high: Any) -> Sum:
        return self._on_clamp(x, None, high)

    def _on_hardtanh(self, x: Sum, low: float = -1, high: float = 1) -> Sum:
        return self._on_clamp(x, low, high)

    def _on_hardsigmoid(self, x: Sum) -> Sum:
        return self._on_clamp(self._affine(x, 1 / 6, 0.5), 0, 1)

    def _on_sigmoid(self, x: Sum) -> Sum:
        centred = self.layers.activate(self._affine(x, 0.5), Activation("tanh"))
        return self._affine(centred, 0.5, 0.5)

    def _on_leaky_relu(self, x: Sum, slope: float = 0.01) -> Sum:
        return self.layers.activate(x, Activation("leaky_relu", slope))

    def _on_abs(self, x: Sum) -> Sum:
        return self._on_leaky_relu(x, -1.0)

    def _on_prelu_kernel(self, x: Sum, slopes: Tensor) -> Sum:
        each = slopes.expand(x.bias.shape).flatten()[: self.layers.size(x.bias)].clone()
        return self.layers.activate(x, Activation("leaky_relu", each))

    def _on_elu(self, x: Sum, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Sum:
        curve = Activation("elu", alpha * input_scale)
        bent = self.layers.activate(self._affine(x, input_scale), curve)
        return self._affine(bent, scale / input_scale)


def _bias_of(x: Any) -> Any:
    return x.bias if isinstance(x, Sum) else x


def _two(size: Any) -> tuple[int, int]:
    """One size for both of an image's axes, or one for each."""
    down, across = np.broadcast_to(size, 2).tolist()
    return down, across


def _with_padding(kernel: Convolution, pad: list[int]) -> Convolution | None:
    """The kernel with padding of (left, right, top, bottom) more. Zero weights even it out."""
    padding, zeros = [], []
    for axis, (before, after) in zip((1, 0), (pad[:2], pad[2:]), strict=True):
        places, rest = divmod(abs(after - before), kernel.dilation[axis])
        if rest:
            return None
        padding.append(kernel.padding[axis] + max(before, after))
        zeros += [places, 0] if after > before else [0, places]
    widened = kernel.mapped(lambda weight: functional.pad(weight, zeros))
    widened.padding = padding[1], padding[0]
    return widened

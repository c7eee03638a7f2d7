"""A value inside a model, as a linear function of the layers found so far.

Whatever is linear is folded into the links of the next layer. What cannot be folded at a
reasonable size gets a layer of its own, a relay.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.grad import conv2d_input

from conversion.spiking.graph import Activation, Layer
from conversion.spiking.links import Convolution, Dense, Link, MaxPool, Sparse, sparse_matrix

Shape = tuple[int, ...]
_SMALL_MATRIX, _GROWTH = 2**22, 4  # a fold may give that many weights, or that many times more


@dataclass(eq=False)
class Term:
    """`outer @ inner(source)`, for one state."""

    source: Layer
    outer: sparse.csr_array
    inner: Link | None = None
    image: Shape = ()
    """What `inner` gives, if it is a convolution."""


@dataclass(eq=False)
class Sum:
    terms: list[Term]
    bias: Tensor
    """The value when all layers are silent. It has the shape that the model sees, batch and all."""
    unpadded: "tuple[Sum, list[int]] | None" = None
    """If it was just padded with zeros: what it was before, and by how much."""

    def through(self, matrix: Any) -> list[Term]:
        return [replace(term, outer=sparse.csr_array(matrix @ term.outer)) for term in self.terms]


def added(terms: list[Term], bias: Tensor) -> Sum:
    merged: dict[tuple[Layer, Link | None], Term] = {}
    for term in terms:
        if (key := (term.source, term.inner)) in merged:
            term = replace(term, outer=term.outer + merged[key].outer)
        merged[key] = term
    return Sum([term for term in merged.values() if term.outer.count_nonzero()], bias)


class Layers:
    """The layers found so far, and the operations on sums that may add to them."""

    def __init__(self, batch: int) -> None:
        self.batch = batch
        self.found: dict[str, Layer] = {}
        self._images: set[Layer] = set()  # whose shape a convolution or pooling relies on
        self._rectified: set[Layer] = set()
        self._hidden = 0

    def size(self, like: Tensor) -> int:
        """Of one state's part of a tensor."""
        return like.numel() // self.batch

    def add(self, layer: Layer, like: Tensor) -> Sum:
        self.found[layer.name] = layer
        return Sum([Term(layer, _identity(layer.size))], torch.zeros(like.shape))

    def hidden_name(self) -> str:
        self._hidden += 1
        return f"hidden{self._hidden}"

    def activate(self, value: Sum, activation: Activation) -> Sum:
        changes_nothing = activation.name == "relu" and self._never_negative(value)
        return value if changes_nothing else self.layer_of(value, activation)

    def layer_of(self, value: Sum, activation: Activation, name: str = "") -> Sum:
        """A new layer that applies `activation` to `value`."""
        links, image = self._links(value)
        bias = value.bias.flatten()[: self.size(value.bias)].clone()
        layer = Layer(name or self.hidden_name(), image or (len(bias),), links, bias, activation)
        if image:
            self._images.add(layer)
        if activation.rectifies:
            self._rectified.add(layer)
        return self.add(layer, value.bias)

    def relay(self, value: Sum) -> None:
        """Give `value` a layer, which its later uses share."""
        kind = "relu" if self._never_negative(value) else "linear"
        relayed = self.layer_of(value, Activation(kind))
        value.terms, value.bias = relayed.terms, relayed.bias

    def multiply(self, value: Sum, weight: Tensor) -> list[Term]:
        """The terms of `value @ weight`, where a state is one row."""
        most = max(_SMALL_MATRIX, _GROWTH * weight.numel())
        if any(term.source.size * weight.shape[1] > most for term in value.terms):
            self.relay(value)
        terms = []
        for term in value.terms:
            matrix = torch.from_numpy(np.asarray(term.outer.T @ weight.numpy(), np.float32))
            if isinstance(term.inner, Convolution):
                matrix = _before(term.inner, term.source.shape, matrix.T.reshape(-1, *term.image))
            elif term.inner:
                matrix = term.inner.weight @ matrix
            link = Dense(term.source.name, matrix)
            terms.append(Term(term.source, _identity(weight.shape[1]), link))
        return terms

    def convolve(self, value: Sum, image: Shape, kernel: Convolution) -> list[Term]:
        """The terms of a convolution of `value`, which is an image of that shape."""
        mixes = [self._mix_of_source(term, image) for term in value.terms]
        if any(mix is None or (kernel.groups > 1 and not _is_diagonal(mix)) for mix in mixes):
            self.relay(value)
            return self.convolve(value, image, kernel)
        made, terms = tuple(kernel(torch.zeros(0, *image)).shape[1:]), []
        for term, mix in zip(value.terms, mixes, strict=True):
            self._fix(term.source, image)
            link = replace(kernel, source=term.source.name)
            if _is_diagonal(mix):
                link = link.scaled(_diagonal(mix), torch.ones(made[0], 1, 1))
            else:
                link.weight = torch.einsum("oihw,is->oshw", link.weight, _dense(mix))
            terms.append(Term(term.source, _identity(prod(made)), link, made))
        return terms

    def max_pool(self, value: Sum, image: Shape, geometry: dict[str, Any]) -> Sum:
        """A new layer of the highest value in each window. The sum is (batch, *its shape)."""
        mix = self._mix_of_source(value.terms[0], image) if len(value.terms) == 1 else None
        bias = value.bias.reshape(self.batch, *image)
        even = (bias == bias[..., :1, :1]).all()
        if mix is None or not _is_diagonal(mix) or mix.min() < 0 or not even:
            self.relay(value)
            return self.max_pool(value, image, geometry)
        self._fix(source := value.terms[0].source, image)
        bias = (link := MaxPool(source.name, geometry=geometry))(bias)
        shape = tuple(bias.shape[1:])
        layer = Layer(self.hidden_name(), shape, [link], torch.zeros(prod(shape)))
        self._images.add(layer)
        if source in self._rectified:
            self._rectified.add(layer)
        scales = sparse.kron(mix, _identity(prod(shape[1:])))
        return Sum(self.add(layer, bias).through(scales), bias)

    def _never_negative(self, value: Sum) -> bool:
        return bool((value.bias >= 0).all()) and all(
            term.source in self._rectified
            and term.outer.min() >= 0
            and not (term.inner and (term.inner.values < 0).any())
            for term in value.terms
        )

    def _mix_of_source(self, term: Term, image: Shape) -> Any:
        """The term as a mix of its source's channels, each of `image`'s size. Or None."""
        other_image = term.source in self._images and term.source.shape[1:] != image[1:]
        return None if term.inner or other_image else _channel_mix(term.outer, prod(image[1:]))

    def _fix(self, layer: Layer, image: Shape) -> None:
        layer.shape = layer.size // prod(image[1:]), *image[1:]
        self._images.add(layer)

    def _links(self, value: Sum) -> tuple[list[Link], Shape]:
        """One link from each source, and the shape of image that any convolutions give."""
        links: dict[str, Link] = {}
        image: Shape = ()
        size = self.size(value.bias)
        waiting = sorted(value.terms, key=lambda term: not term.image)  # convolutions first
        while waiting:
            term = waiting.pop(0)
            link, made = _as_link(term)
            if made and not term.image and made != (image or made):
                link, made = Sparse(term.source.name, _as_tensor(term.outer.T)), ()
            other = links.get(term.source.name)
            clash = other and Convolution in (type(link), type(other))
            if link is None or clash or (made and made != (image or made)):
                waiting.append(self._through_relay(term))
                continue
            if other:
                link = Dense(link.source, link.weight.to_dense() + other.weight.to_dense())
            links[link.source], image = link, made or image
        assert not image or prod(image) == size
        return list(links.values()), image

    def _through_relay(self, term: Term) -> Term:
        size = term.outer.shape[1]
        alone = Sum([replace(term, outer=_identity(size))], torch.zeros(self.batch, size))
        self.relay(alone)
        return alone.through(term.outer)[0]


def _as_link(term: Term) -> tuple[Link | None, Shape]:
    """The term as one link, if it can be, with the image that it gives if it is a convolution."""
    inner, source = term.inner, term.source
    if isinstance(inner, Convolution):
        mix = _channel_mix(term.outer, prod(term.image[1:]))
        if mix is not None and _is_diagonal(mix):
            return inner.scaled(torch.ones(source.shape[0], 1, 1), _diagonal(mix)), term.image
        if mix is None or inner.groups > 1:
            return None, ()
        link = inner.mapped(lambda weight: torch.einsum("to,oihw->tihw", _dense(mix), weight))
        return link, (mix.shape[0], *term.image[1:])
    if inner:
        if _is_diagonal(term.outer):
            return inner.scaled(torch.ones(1), _diagonal(term.outer)), ()
        weight = np.asarray(term.outer @ inner.weight.numpy().T, np.float32)
        return Dense(source.name, torch.from_numpy(weight).T), ()
    if len(source.shape) == 3 and source.links:  # such as the skip in a residual block
        mix = _channel_mix(term.outer, prod(source.shape[1:]))
        if mix is not None and _is_diagonal(mix):
            kernel = _diagonal(mix)[:, None]
            return Convolution(source.name, kernel, groups=len(kernel)), source.shape
    return Sparse(source.name, _as_tensor(term.outer.T)), ()


def _before(link: Convolution, shape: Shape, readers: Tensor) -> Tensor:
    """The weights (sources, readers) of images' dot products with what `link` gives."""
    geometry = link.stride, link.padding, link.dilation, link.groups
    weights = conv2d_input((len(readers), *shape), link.weight, readers, *geometry)
    return weights.flatten(1).T


def _channel_mix(matrix: sparse.csr_array, plane: int) -> sparse.csr_array | None:
    """The matrix between channels, if it does the same at each of `plane` places and no more."""
    if matrix.shape[0] % plane or matrix.shape[1] % plane:
        return None
    mix = matrix[::plane, ::plane]
    if mix.nnz * plane != matrix.nnz or (sparse.kron(mix, _identity(plane), "csr") != matrix).nnz:
        return None
    return mix


def _identity(size: int) -> sparse.csr_array:
    return sparse.eye_array(size, dtype=np.float32, format="csr")


def _is_diagonal(matrix: Any) -> bool:
    square = matrix.shape[0] == matrix.shape[1]
    return square and np.count_nonzero(matrix.diagonal()) == matrix.count_nonzero()


def _diagonal(matrix: Any) -> Tensor:
    return torch.tensor(matrix.diagonal(), dtype=torch.float32).view(-1, 1, 1)


def _dense(matrix: Any) -> Tensor:
    return torch.tensor(matrix.toarray(), dtype=torch.float32)


def _as_tensor(matrix: Any) -> Tensor:
    entries = matrix.tocoo()
    places = torch.from_numpy(np.array(entries.coords, np.int64))
    return sparse_matrix(places, torch.tensor(entries.data, dtype=torch.float32), entries.shape)

"""NIR's stateless nodes as sparse matrices, so that any chain of them is one connection."""

from collections.abc import Callable
from typing import Any

import nir
import numpy as np
import torch
from scipy import sparse

from simulate.exchange.nir.windows import function_of

_ROWS_AT_ONCE = 256


def affine_map(node: Any) -> tuple[sparse.csr_array, np.ndarray]:
    """`(matrix, bias)` such that the flattened output is `flattened input @ matrix + bias`."""
    shape = [int(n) for n in node.input_type["input"]]
    bias = np.zeros(1)
    match node:
        case nir.Input() | nir.Output() | nir.Flatten():
            matrix = sparse.eye_array(int(np.prod(shape)))
        case nir.Scale():
            matrix = sparse.diags_array(np.asarray(node.scale, float).ravel())
        case nir.Linear() | nir.Affine() if node.weight.ndim == 2:
            matrix, bias = np.asarray(node.weight).T, getattr(node, "bias", bias)
        case nir.Conv1d() | nir.Conv2d():
            matrix = _matrix_of(function_of(node), shape)
            bias = np.repeat(np.asarray(node.bias), matrix.shape[1] // len(node.weight))
        case nir.AvgPool2d() | nir.SumPool2d():
            matrix = _matrix_of(function_of(node), shape)
        case _:
            raise ValueError(f"Ranvier cannot run this {type(node).__name__}; remove the node")
    matrix = sparse.csr_array(matrix, dtype=float)
    return matrix, np.broadcast_to(np.asarray(bias, float), matrix.shape[1])


def _matrix_of(function: Callable[[torch.Tensor], torch.Tensor], shape: list[int]) -> Any:
    size, pieces = int(np.prod(shape)), []
    for first in range(0, size, _ROWS_AT_ONCE):
        units = np.eye(min(_ROWS_AT_ONCE, size - first), size, first, np.float32)
        responses = function(torch.from_numpy(units).view(-1, *shape))
        pieces.append(sparse.csr_array(responses.flatten(1).numpy()))
    return sparse.vstack(pieces)

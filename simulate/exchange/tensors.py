"""Tensors as an archive's arrays. A tag holds what else it takes to make the same tensor again."""

from typing import Any

import numpy as np
import torch
from torch.nn import Parameter

from simulate.archive import Archive

Tag = dict[str, Any]

_UNITS = {
    name: unit
    for unit, names in {
        "mV": "v i u c d S thresh rest reset start lbound theta theta_plus summed"
        " drive e_exc e_inh",
        "ms": "dt refrac refrac_count tau delay tc_decay tc_i_decay tc_theta_decay tc_trace"
        " tc_exc tc_inh tc_plus tc_minus tc_e_trace",
    }.items()
    for name in names.split()
}


def write(tensor: torch.Tensor, path: str, archive: Archive) -> Tag:
    if type(tensor) not in (torch.Tensor, Parameter) or tensor.is_quantized:
        raise ValueError(f"a {type(tensor).__name__} cannot be stored; use a plain tensor")
    tag: Tag = {"parameter": isinstance(tensor, Parameter), "requires_grad": tensor.requires_grad}
    if tensor.dtype is torch.bfloat16:  # which HDF5 lacks
        tag["bfloat16"], tensor = True, tensor.float()
    tensor = tensor.detach()
    if tensor.is_sparse:
        tag["coalesced"] = tensor.is_coalesced()
        archive.add(f"{path}/indices", tensor._indices().numpy(force=True).copy())
        archive.add(f"{path}/values", tensor._values().numpy(force=True).copy())
        archive.add(f"{path}/shape", tensor.shape)
    elif tensor.layout is torch.strided:
        if not tensor.is_contiguous():
            # The order in memory decides the order of float32 sums, and so a voltage's last bit.
            tag["order"] = tensor.dim_order()
        units = _UNITS.get(path.rpartition("/")[2], "1")
        archive.add(path, tensor.numpy(force=True).copy(), units)
    else:
        raise ValueError(f"the layout {tensor.layout} cannot be stored; use dense or sparse COO")
    return tag


def read(tag: Tag, path: str, archive: Archive, base: torch.Tensor | None = None) -> torch.Tensor:
    """`base` is the tensor whose memory this one shares, if `view_of` found one."""
    if base is not None:
        tensor = base.detach().as_strided(archive.data[path].shape, tag["stride"], tag["offset"])
    elif "coalesced" in tag:
        indices, values = (read({}, f"{path}/{name}", archive) for name in ("indices", "values"))
        shape = archive.data[f"{path}/shape"].tolist()
        tensor = torch.sparse_coo_tensor(
            indices, values, shape, is_coalesced=bool(tag["coalesced"]), check_invariants=True
        )
    else:
        stored = torch.from_numpy(np.asarray(archive.data[path]))
        order = tag.get("order", list(range(stored.ndim)))
        tensor = torch.empty_permuted(stored.shape, order, dtype=stored.dtype).copy_(stored)
    if tag.get("bfloat16"):
        tensor = tensor.bfloat16()
    tensor = Parameter(tensor, requires_grad=False) if tag.get("parameter") else tensor
    return tensor.requires_grad_(bool(tag.get("requires_grad")))


def view_of(tensor: torch.Tensor, base: torch.Tensor) -> Tag | None:
    """Where `tensor` lies in `base`, of the same storage. None if they share no element."""
    inner, outer = _span(tensor), _span(base)
    if inner.stop <= outer.start or outer.stop <= inner.start:
        return None
    within = outer.start <= inner.start and inner.stop <= outer.stop
    if within and len(outer) == base.nbytes and tensor.dtype is base.dtype:
        return {
            "stride": tensor.stride(),
            "offset": tensor.storage_offset() - base.storage_offset(),
        }
    one, other = (x.view(torch.int16) if x.dtype is torch.bfloat16 else x for x in (tensor, base))
    if np.shares_memory(one.numpy(force=True), other.numpy(force=True)):
        raise ValueError("it shares a part of its memory with another tensor; give each a clone")
    return None


def _span(tensor: torch.Tensor) -> range:
    """The bytes from its first element to its last."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    first = int(tensor.storage_offset())
    return range(first * tensor.element_size(), (first + last + 1) * tensor.element_size())


def split(series: torch.Tensor) -> list[torch.Tensor]:
    """Undo `torch.cat` of tensors whose first axis has length 1."""
    if not series.is_sparse:
        return list(series.split(1))
    series = series.coalesce()
    counts = series.indices()[0].bincount(minlength=len(series)).tolist()
    indices = series.indices().clone()
    indices[0] = 0
    return [
        torch.sparse_coo_tensor(
            places, values, (1, *series.shape[1:]), is_coalesced=True, check_invariants=False
        )
        for places, values in zip(
            indices.split(counts, 1), series.values().split(counts), strict=True
        )
    ]

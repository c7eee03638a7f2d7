"""States in any form that users keep them in, as one array for each of a model's inputs."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

_ENOUGH_STATES, _ENOUGH_VALUES = 20_000, 2**25
_KEPT_BACK = 5


def batches(states: Any, names: Sequence[str]) -> Iterator[list[np.ndarray]]:
    """Each batch of a DataLoader or other iterator, less any labels. Arrays are one batch."""
    if isinstance(states, Dataset):
        states = DataLoader(states, batch_size=64)
    if not isinstance(states, DataLoader | Iterator):
        yield _arrays(states, names)
        return
    for batch in states:
        if isinstance(batch, list | tuple):
            batch = batch[0] if len(names) == 1 or isinstance(batch[0], Mapping) else batch
        yield _arrays(batch[: len(names)] if isinstance(batch, list | tuple) else batch, names)


def gather(states: Any, names: Sequence[str]) -> list[Tensor]:
    """States to calibrate on. A loader is read only until it has given enough."""
    found: list[list[np.ndarray]] = []
    count = values = 0
    for batch in batches(states, names):
        found.append(batch)
        count, values = count + len(batch[0]), values + sum(x.size for x in batch)
        if count >= _ENOUGH_STATES or values >= _ENOUGH_VALUES:
            break
    if not count or not values:
        raise ValueError("give at least one state")
    joined = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    tensors = [torch.from_numpy(np.require(x, requirements=["C", "W"])) for x in joined]
    if not all(np.isfinite([x.numpy().min(), x.numpy().max()]).all() for x in tensors):
        raise ValueError("states hold NaN or infinity")
    return tensors


def spread_over(states: Sequence[Tensor], count: int) -> list[Tensor]:
    """At most `count` states, evenly spaced."""
    return [x[:: -(-len(x) // count)] for x in states]


def load(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Each input's states, from an .npy file or an .npz file. It never unpickles."""
    try:
        stored = np.load(path.expanduser(), allow_pickle=False)
        if isinstance(stored, np.lib.npyio.NpzFile):
            with stored as arrays:
                stored = dict(arrays) if len(arrays) != 1 else arrays[arrays.files[0]]
    except (ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is not an .npy or .npz file of numbers; write one with numpy.save"
        ) from error
    return dict(zip(names, _arrays(stored, names), strict=True))


def split(states: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Most of the states, and every fifth."""
    count = len(next(iter(states.values())))
    if count < _KEPT_BACK:
        raise ValueError(f"give {_KEPT_BACK} states or more, so that some are left for the report")
    kept = np.arange(1, count + 1) % _KEPT_BACK == 0
    return {k: x[~kept] for k, x in states.items()}, {k: x[kept] for k, x in states.items()}


def _arrays(batch: Any, names: Sequence[str]) -> list[np.ndarray]:
    if isinstance(batch, Mapping):
        if missing := [name for name in names if name not in batch]:
            raise ValueError(f"the states lack {missing}; they have {list(batch)}")
        parts = [batch[name] for name in names]
    elif len(names) == 1:
        parts = [batch]
    elif isinstance(batch, list | tuple) and len(batch) == len(names):
        parts = list(batch)
    else:
        raise ValueError(
            f"the model has {len(names)} inputs, {', '.join(names)}; give a tuple or a dictionary"
            " with the states of each"
        )
    arrays = [_array(part) for part in parts]
    if any(x.ndim == 0 for x in arrays) or len({len(x) for x in arrays}) > 1:
        shapes = " and ".join(str(x.shape) for x in arrays)
        raise ValueError(f"states must have one row each, in every input, not shape {shapes}")
    return arrays


def _array(values: Any) -> np.ndarray:
    """Whole numbers keep their type, since a model may go by it. All others become float32."""
    if isinstance(values, Tensor):
        return (values.float() if values.is_floating_point() else values).numpy(force=True)
    array = np.asarray(values)
    return array if array.dtype.kind in "iub" else array.astype(np.float32, copy=False)

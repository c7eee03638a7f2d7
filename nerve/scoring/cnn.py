"""The two convolutional baselines, which read a window as a picture of channels by time."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn
from tqdm import trange

from nerve.scoring.baselines import peak

_BATCH = 64
_HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
"""Where the processor has it, training in it takes half the time."""


class _Picture(nn.Module):
    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return windows.transpose(1, 2)[:, None].contiguous(memory_format=torch.channels_last)


def _convolutions(filters: int, shape: tuple[int, ...]) -> tuple[list[nn.Module], int]:
    """ESCAPE-NET's 8 x 8, 4 x 4 and 2 x 2 layers, and how many features they give."""
    layers: list[nn.Module] = [_Picture()]
    for sources, kernel in ((1, 8), (filters, 4), (filters, 2)):
        padding = nn.ZeroPad2d((kernel // 2 - 1, kernel // 2) * 2)
        layers += [padding, nn.Conv2d(sources, filters, kernel), nn.ReLU(inplace=True)]
        layers += [nn.AvgPool2d(2, ceil_mode=True) if kernel > 2 else nn.Flatten()]
    return layers, filters * -(-shape[0] // 4) * -(-shape[1] // 4)


def escape_net(shape: tuple[int, ...] = (100, 56), classes: int = 3) -> nn.Sequential:
    """After Koh et al. 2020, for windows of `shape`: 5.8 million parameters by default."""
    layers, features = _convolutions(64, shape)
    head = [nn.Linear(features, 256), nn.ReLU(), nn.Dropout(0.5), nn.Linear(256, classes)]
    return nn.Sequential(*layers, *head)


def small_cnn(shape: tuple[int, ...] = (100, 56), classes: int = 3) -> nn.Sequential:
    """ESCAPE-NET cut down to the size of Hwang et al. 2024's: 10 thousand parameters by default."""
    layers, features = _convolutions(8, shape)
    return nn.Sequential(*layers, nn.Linear(features, classes))


_BUILDERS = {"escape-net": escape_net, "small": small_cnn}


class CNN(ClassifierMixin, BaseEstimator):
    """`architecture` is "escape-net" or "small". Once fitted, `module_` is the torch module."""

    def __init__(
        self,
        architecture: str = "small",
        *,
        seed: int = 0,
        epochs: int = 12,
        learning_rate: float = 3e-3,
        progress: bool = False,
    ) -> None:
        self.architecture = architecture
        self.seed = seed
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.progress = progress

    def fit(self, windows: ArrayLike, labels: ArrayLike) -> Self:
        if self.architecture not in _BUILDERS:
            raise ValueError(f"architecture must be one of {', '.join(_BUILDERS)}")
        values = np.asarray(windows, np.float32)
        self.peak_ = peak(values)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        batches = -(-len(values) // _BATCH)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(self.seed)
            module = _BUILDERS[self.architecture](values.shape[1:], len(self.classes_))
            module.to(memory_format=torch.channels_last)
            optimiser = torch.optim.Adam(module.parameters(), fused=True)
            schedule = torch.optim.lr_scheduler.OneCycleLR(
                optimiser, self.learning_rate, self.epochs * batches
            )
            for _ in trange(self.epochs, unit=" epochs", disable=not self.progress):
                for batch in np.array_split(torch.randperm(len(values)).numpy(), batches):
                    optimiser.zero_grad()
                    with torch.autocast("cpu", enabled=_HAS_BFLOAT16):
                        logits = module(torch.tensor(values[batch]) / self.peak_).float()
                    nn.functional.cross_entropy(logits, torch.tensor(targets[batch])).backward()
                    optimiser.step()
                    schedule.step()
        self.module_ = module.eval()
        return self

    @torch.no_grad()
    def predict(self, windows: ArrayLike) -> np.ndarray:
        batches = (torch.tensor(np.asarray(windows, np.float32)) / self.peak_).split(_BATCH)
        return self.classes_[torch.cat([self.module_(x).argmax(dim=1) for x in batches]).numpy()]

    @property
    def n_parameters(self) -> int:
        return sum(values.numel() for values in self.module_.parameters())

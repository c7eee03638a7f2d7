"""Trained DQNs as torch modules."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

import encoders
from conversion.breakout.game import ACTIONS, PIXELS
from simulate import archive

_SHIPPED = Path(__file__).parent / "agents"


def load_agent(agent: str | Path = "grayscale") -> nn.Sequential:
    """A shipped agent, "binary" or "grayscale", or the one in an agent or checkpoint file.

    The module maps states, (n, 6400) or (n, 80, 80), to four action values. Its `state` names the
    encoding that it was trained on, and its `recipe` holds how.
    """
    shipped = isinstance(agent, str) and agent.lower() in encoders.STATES
    path = _SHIPPED / f"{str(agent).lower()}.h5" if shipped else Path(agent).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"no agent at {path}; give binary, grayscale or an agent's file")
    with archive.reading(path, "agent", "checkpoint") as saved:
        recipe = saved.settings["recipe"]
        hidden = _linear(saved, "hidden", PIXELS, recipe["hidden"])
        output = _linear(saved, "output", recipe["hidden"], len(ACTIONS))
        module = nn.Sequential(nn.Flatten(), hidden, nn.ReLU(), output).eval()
        vars(module).update(state=recipe["state"], recipe=recipe, name=str(agent))
    return module


def _linear(saved: archive.Archive, name: str, inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, device="meta")
    for part, blank in list(layer.named_parameters()):
        values = saved.array(f"{name}/{part}", *blank.shape).astype(np.float32)
        if not np.isfinite(values).all():
            raise ValueError(f"{name}/{part} holds NaN or infinity")
        setattr(layer, part, nn.Parameter(torch.from_numpy(values), requires_grad=False))
    return layer

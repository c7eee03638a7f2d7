"""The ResNet figures in the docs: `python -m experiments.imagenet_results FOLDER [COUNT]`.

The folder holds pictures of 224 x 224 pixels, each named for its class's index, as 002.jpg. Every
fifth calibrates, and up to COUNT of the others are scored. It needs the `bench` extra.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from torch import Tensor, nn

import conversion
from experiments.bench import jelly

_STEPS = {"resnet18.a1_in1k": (16, 32), "resnet50.a1_in1k": (64,)}
_PEER_STEPS = 32
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resnet(name: str) -> nn.Module:
    """With the weights of timm's model of that name."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    model = torchvision.models.get_model(name.partition(".")[0])
    model.load_state_dict(load_file(hf_hub_download(f"timm/{name}", "model.safetensors")))
    return model.eval()


def pictures(folder: Path) -> tuple[Tensor, Tensor, Tensor]:
    """Those to calibrate on, the others in a fixed random order, and the others' labels."""
    paths = sorted(folder.glob("*.jpg"))
    pixels = torch.tensor(np.array([Image.open(path).convert("RGB") for path in paths]))
    images = ((pixels / 255 - torch.tensor(_MEAN)) / torch.tensor(_SPREAD)).permute(0, 3, 1, 2)
    scored = np.random.default_rng(0).permutation(np.flatnonzero(np.arange(len(paths)) % 5))
    labels = torch.tensor([int(path.stem) for path in paths])
    return images[::5].contiguous(), images[scored].contiguous(), labels[scored]


@torch.no_grad()
def main(folder: Path, count: int = 400) -> None:
    calibration, images, labels = pictures(folder)
    images, labels = images[:count], labels[:count]
    for name, step_counts in _STEPS.items():
        model = resnet(name)
        wanted = torch.cat([model(part) for part in images.split(20)]).argmax(dim=1)
        found = {"the model": wanted}
        for steps in step_counts:
            start = time.perf_counter()
            policy = conversion.convert(model, calibration, steps=steps)
            print(f"{name}, {steps} steps: converted in {time.perf_counter() - start:.0f} s")
            print(conversion.conversion_report(model, policy, images[:20]), flush=True)
            found[f"ours, {steps} steps"] = torch.from_numpy(policy.act(images))
        for recipe in jelly.RECIPES if _PEER_STEPS in step_counts else ():
            peer = jelly.convert(model, calibration, recipe)
            outputs = torch.cat([jelly.run(peer, x, _PEER_STEPS) for x in images.split(4)], dim=1)
            found[f"SpikingJelly, {recipe}"] = jelly.best_choices(outputs, labels)
        for who, choices in found.items():
            agreement, top = ((choices == x).float().mean() for x in (wanted, labels))
            print(f"{name}, {who}: agreement {agreement:.1%}, top-1 {top:.1%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))

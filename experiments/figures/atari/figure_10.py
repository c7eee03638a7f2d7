"""Atari report, figure 10: the chance of a spike under exponential escape noise."""

import numpy as np

import simulate
from experiments.figures import run_as_file
from experiments.figures.study import Study
from simulate.archive import Archive
from simulate.pictures import Picture

_THRESHOLD, _REST, _DRAWS = -52, -65, 20_000


def compute(study: Study) -> None:
    import torch

    voltages = np.arange(_REST, _THRESHOLD + 3.1, 0.5)
    layer = simulate.ExponentialEscapeNodes(len(voltages), seed=study.seed)
    layer.compute_decays(dt=1.0)
    layer.set_batch_size(_DRAWS)
    layer.forward(torch.tensor(voltages - _REST))  # one step from rest to each voltage
    chances = layer.s.float().mean(dim=0).numpy()
    study.add("voltage", voltages, "mV")
    study.add("chance", chances)
    study.measure("Largest distance from equation 4", np.abs(chances - _equation(voltages)).max())


def _equation(voltages: np.ndarray) -> np.ndarray:
    return np.minimum(1, np.exp(voltages - _THRESHOLD))


def draw(saved: Archive) -> Picture:
    picture = Picture(7, 4.2)
    axes, voltages = picture.subplots(), saved.data["voltage"]
    fine = np.linspace(voltages[0], voltages[-1], 400)
    axes.plot(fine, _equation(fine), "r--", label="Report: equation 4, with tau = beta = 1")
    axes.plot(voltages, saved.data["chance"], "o", ms=4, label=f"Ours: {_DRAWS:,} draws a point")
    axes.set(xlabel="Membrane potential (mV)", ylabel="Chance of a spike in a step")
    axes.legend()
    return picture


if __name__ == "__main__":
    run_as_file("atari-10")

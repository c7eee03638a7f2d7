"""Nerve paper, figure 4(a): the parameters with no, 20% and 40% pruning."""

import numpy as np

from experiments.figures import run_as_file
from experiments.figures.nerve import data
from experiments.figures.study import Study, verdict
from simulate.archive import Archive
from simulate.pictures import Picture

_PRUNED = (0, 20, 40)


def compute(study: Study) -> None:
    from nerve.decoder.chain import parameters_of

    train, _ = data.first_subject(study)
    for percent in _PRUNED:
        network = data.decoder(study, train, percent).network
        values = np.concatenate([x.numpy().ravel() for x in parameters_of(network)])
        study.add(f"{percent}/parameters", values[values != 0])
    sizes = [np.abs(study.archive.data[f"{percent}/parameters"]) for percent in _PRUNED]
    near = [int(np.sum(each < np.quantile(sizes[0], 0.2))) for each in sizes]
    for percent, count in zip(_PRUNED, near, strict=True):
        study.measure(f"Parameters near zero, {percent}% pruned", count)
    study.note("Near zero is the size of the smallest fifth before pruning. Zeros are left out.")
    fall = float(-np.diff(near).max())
    study.claim("Pruning thins the values near zero", data.caveat(study, verdict((fall, fall))))


def draw(saved: Archive) -> Picture:
    picture = Picture(10, 4)
    reach = np.quantile(np.abs(saved.data["0/parameters"]), 0.99)
    for axes, percent in zip(picture.subplots(1, 3, sharey=True), _PRUNED, strict=True):
        values = saved.data[f"{percent}/parameters"]
        axes.hist(values, np.linspace(-reach, reach, 82))
        axes.set(title=f"{percent}% pruned: {len(values):,} left", xlabel="Value")
    picture.axes[0].set_ylabel("Parameters")
    return picture


if __name__ == "__main__":
    run_as_file("nerve-4a")

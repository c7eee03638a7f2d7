"""Nerve paper, figure 4(c): macro F1 against estimated energy."""

from experiments.figures import run_as_file
from experiments.figures.nerve import data, models
from experiments.figures.study import Study, verdict
from simulate.archive import Archive
from simulate.pictures import Picture

_COSTS = {
    "arithmetic_nj": "Arithmetic alone, as in the paper",
    "with_memory_nj": "With memory reads",
}
_DESIGNS = {"8 bits": "the paper's first layer", "No multiplier": "shifts for its products"}
_SEVERAL_HUNDRED = 200


def compute(study: Study) -> None:
    rows, _ = models.compare(study)
    study.note("Energy is estimated from counted operations, at Han et al. 2016's 45 nm prices.")
    study.note("The paper finds several hundred times less arithmetic energy than ESCAPE-NET's.")
    for name, design in _DESIGNS.items():
        ideal, whole = (rows["ESCAPE-NET"][cost] / rows[name][cost] for cost in _COSTS)
        what = f"Times less energy than ESCAPE-NET, {name.lower()}"
        study.measure(what, ideal, paper="several hundred")
        study.measure(f"{what}, with memory reads", whole)
        held = data.caveat(study, verdict((ideal, ideal), _SEVERAL_HUNDRED))
        study.claim(f"Several hundred times less energy, with {design}", held)
        study.note(f"Ours with {design}: {ideal:,.0f} times.")


def draw(saved: Archive) -> Picture:
    picture = Picture(11, 5)
    for axes, (cost, about) in zip(
        picture.subplots(1, 2, sharey=True), _COSTS.items(), strict=True
    ):
        models.draw_against(axes, saved, saved.data[f"models/{cost}"] / 1000, True)
        axes.set(xlabel="Estimated energy of a window (µJ)", title=about)
        axes.label_outer()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
    return picture


if __name__ == "__main__":
    run_as_file("nerve-4c")

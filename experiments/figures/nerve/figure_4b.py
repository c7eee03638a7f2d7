"""Nerve paper, figure 4(b): macro F1 against the number of parameters."""

from experiments.figures import run_as_file
from experiments.figures.nerve import data, models
from experiments.figures.study import Study, middle, verdict
from simulate.archive import Archive
from simulate.pictures import Picture


def compute(study: Study) -> None:
    rows, draws = models.compare(study)
    whole, pruned, cnn = (rows[name] for name in ("0% pruned", "80% pruned", "ESCAPE-NET"))
    for name in (*models.DECODERS, "Small CNN", "ESCAPE-NET"):
        row, paper = rows[name], str(data.PAPER_F1) * (name == "0% pruned")
        study.measure(f"Macro F1, {name}", row["macro_f1"], (row["low"], row["high"]), paper)
    kept, sure = (
        pruned["macro_f1"] / whole["macro_f1"],
        middle(draws["80% pruned"] / draws["0% pruned"]),
    )
    study.measure("Share of macro F1 kept at 80% pruning", kept, sure, "over 0.8")
    study.claim("80% pruning keeps over 80%", data.caveat(study, verdict(sure, 0.8)))
    for name, row in (("whole", whole), ("80% pruned", pruned)):
        fewer = 100 * (1 - row["parameters"] / cnn["parameters"])
        study.measure(f"Fewer parameters than ESCAPE-NET (%), {name}", fewer, paper="99.8")
    lead = middle(draws["0% pruned"] - draws["ESCAPE-NET"])
    study.measure("Lead in macro F1 over ESCAPE-NET", whole["macro_f1"] - cnn["macro_f1"], lead)
    study.claim("The decoder beats ESCAPE-NET", data.caveat(study, verdict(lead)))
    study.note(f"At 80% pruning ours keeps {kept:.0%} of its score; the paper's over 80%.")
    study.note(f"It then has {fewer:.1f}% fewer parameters than ESCAPE-NET; the paper's 99.8%.")


def draw(saved: Archive) -> Picture:
    picture = Picture(8, 5)
    models.draw_against(axes := picture.subplots(), saved, saved.data["models/parameters"], False)
    axes.set_xlabel("Parameters that are not zero")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
    return picture


if __name__ == "__main__":
    run_as_file("nerve-4b")

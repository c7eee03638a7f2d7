"""Nerve paper, Table I: precision, recall and F1 for the best subject and for all."""

import nerve
from experiments.figures import run_as_file
from experiments.figures.nerve import data
from experiments.figures.study import Study, verdict
from experiments.figures.tables import draw_table
from simulate.archive import Archive
from simulate.pictures import Picture

_COLUMNS = ("classes", "precision", "recall", "f1", "support")
_PAPER = {
    "best": [
        ("Dorsiflexion", 0.95, 0.91, 0.93, 2223),
        ("Plantarflexion", 0.87, 0.92, 0.89, 2262),
        ("Prick", 0.91, 0.88, 0.90, 2236),
    ],
    "all": [
        ("Dorsiflexion", 0.89, 0.91, 0.90, 11252),
        ("Plantarflexion", 0.88, 0.88, 0.88, 11361),
        ("Prick", 0.89, 0.87, 0.88, 11118),
    ],
}


def compute(study: Study) -> None:
    def scored(subject: str | None) -> "nerve.Scores":
        train, test = data.sets(study, subject)
        return nerve.score(test.labels, data.decoder(study, train).predict(test.values))

    each = {subject: scored(subject) for subject in data.subjects(study)}
    best = study.settings["best"] = max(each, key=lambda subject: each[subject].macro_f1)
    pooled = scored(None)
    for part, scores in (("best", each[best]), ("all", pooled)):
        for column in _COLUMNS:
            study.add(f"{part}/{column}", getattr(scores, column))
    for subject, scores in each.items():
        paper = "over 0.9" * (subject == best)
        study.measure(
            f"Macro F1, {subject or 'the subject'}", scores.macro_f1, scores.interval, paper
        )
    study.measure("Macro F1, all subjects", pooled.macro_f1, pooled.interval, str(data.PAPER_F1))
    reached = verdict(pooled.interval, data.PAPER_F1 - 0.005)
    untested = "not tested, since the data are simulated" * study.settings["simulated"]
    study.claim("Macro F1 reaches 0.89", untested or data.caveat(study, reached))


def draw(saved: Archive) -> Picture:
    titles = {
        "best": (f"Ours: best ({saved.settings['best'] or 'the subject'})", "Paper: best (rat 9)"),
        "all": ("Ours: all subjects", "Paper: rats 5 to 10"),
    }
    rows, from_paper = [], []
    for part, pair in titles.items():
        ours = zip(*(saved.data[f"{part}/{column}"] for column in _COLUMNS), strict=True)
        for title, table in zip(pair, (ours, _PAPER[part]), strict=True):
            for k, (name, *shares, size) in enumerate(table):
                rows.append([title * (k == 0), name, *(f"{x:.2f}" for x in shares), f"{size:,}"])
                from_paper.append(table is not ours)
    return draw_table(("", "Class", "Precision", "Recall", "F1", "Test windows"), rows, from_paper)


if __name__ == "__main__":
    run_as_file("nerve-table-1")

"""Nerve paper, figure 2(b): each stimulus after delay-and-add, with its threshold."""

from typing import Any

import nerve
from experiments.figures import run_as_file
from experiments.figures.nerve import data
from experiments.figures.study import Study
from simulate.archive import Archive
from simulate.pictures import Picture

_SECONDS, _BEFORE, _MOST_CLASSES = 1.0, 0.1, 8


def compute(study: Study) -> None:
    recordings, first = data.recordings(study), dict[str, Any]()
    for recording in (each for each in recordings if each.subject == recordings[0].subject):
        for start, _, label in recording.stretches or [(0, 0, recording.label)]:
            first.setdefault(label, (recording, max(0, start / recording.rate - _BEFORE)))
    study.settings["simulated"] = any(each.simulated for each in recordings)
    study.add("classes", labels := list(first)[:_MOST_CLASSES])
    for k, label in enumerate(labels):
        recording, start = first[label]
        found = nerve.detect(recording, start, _SECONDS, **study.setup.signal)
        study.add(f"{k}/summed", found.summed, found.units)
        study.add(f"{k}/events", found.events, "sample")
        study.settings[f"{k}"] = {x: getattr(found, x) for x in ("threshold", "start", "rate")}
        study.measure(f"Threshold for {label} ({found.units})", found.threshold)
    factor = study.setup.signal.get("threshold", 4)
    study.note(f"The threshold is {factor:g} x MAD / 0.6745; the paper's equation 1 has 4.")


def draw(saved: Archive) -> Picture:
    labels = saved.data["classes"].tolist()
    picture = Picture(9, 1.5 + 1.7 * len(labels))
    column = picture.subplots(len(labels), sharey=True, squeeze=False)[:, 0]
    for k, (axes, label) in enumerate(zip(column, labels, strict=True)):
        trace: dict[str, Any] = {name: saved.data[f"{k}/{name}"] for name in ("summed", "events")}
        about = saved.settings[f"{k}"] | {"units": saved.units[f"{k}/summed"], "title": label}
        nerve.plots.draw_detection(axes, nerve.DetectorTrace(**trace, **about))
        axes.set_title(label, loc="left", size=10, parse_math=False)
    column[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize=8, frameon=False)
    column[-1].set_xlabel("Time (s)")
    return picture


if __name__ == "__main__":
    run_as_file("nerve-2b")

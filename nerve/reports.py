"""The labels of several recordings, as text, as plain values, and as a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nerve.recordings.recording import Recording
from nerve.streaming import Labels
from simulate.archive import Archive
from simulate.tables import write_csv


@dataclass
class Decoded:
    recordings: Sequence[Recording]
    labels: Sequence[Labels]
    """One for each recording."""
    classes: Sequence[str]
    """Those that the decoder knows."""
    trained_on_simulation: bool = False

    @property
    def simulated(self) -> bool:
        return any(recording.simulated for recording in self.recordings)

    def to_dict(self) -> dict[str, Any]:
        return self._origin() | {"recordings": list(map(_summary, self.recordings, self.labels))}

    def __str__(self) -> str:
        lines = ["These are simulated data, from the cuff model."] * self.simulated
        lines += ["The decoder was trained on simulated data."] * self.trained_on_simulation
        for each in self.to_dict()["recordings"]:
            counts = ", ".join(f"{count:,} {label}" for label, count in each["counts"].items())
            vote = "no vote" if each["vote"] is None else each["vote"]
            lines.append(f"{each['name']}: {vote} ({counts or 'no events'})")
            if each["artefacts"]:
                lines.append(f"  Left out as artefacts: {each['artefacts']:,} events.")
            lines += self._about_trials(each["stretches"])
        return "\n".join(lines)

    def _about_trials(self, trials: list[dict[str, Any]]) -> list[str]:
        """Only a trial of one of the decoder's classes can be right or wrong."""
        if known := [trial for trial in trials if trial["label"] in self.classes]:
            right = sum(str(trial["vote"]) == trial["label"] for trial in known)
            return [f"  The vote matches the label in {right} of {len(known)} trials."]
        votes = Counter("no vote" if trial["vote"] is None else trial["vote"] for trial in trials)
        tally = ", ".join(f"{count:,} {vote}" for vote, count in votes.items())
        return [f"  The votes of its trials: {tally}."] * bool(trials)

    def save(self, path: str | Path, *, seed: int = 0, overwrite: bool = False) -> None:
        """One row for each label: as CSV if `path` ends so, or else an archive of kind "labels"."""
        names = np.repeat([each.name for each in self.recordings], list(map(len, self.labels)))
        joined = Labels.concatenate(self.labels)
        if Path(path).suffix.lower() != ".csv":
            saved = Archive("labels", seed, self._origin() | {"artefacts": joined.artefacts})
            saved.add("recordings", names)
            saved.add("times", joined.times, "s")
            saved.add(
                "labels",
                joined.labels.astype(str) if joined.labels.dtype == object else joined.labels,
            )
            saved.add("confidences", joined.confidences)
            saved.save(path, overwrite=overwrite)
            return
        seconds = [f"{time:.6f}" for time in joined.times]
        table = {"recording": names, "seconds": seconds, "label": joined.labels}
        origin = {name: [value] * len(joined) for name, value in self._origin().items()}
        confidences = {"confidence": [f"{x:.4f}" for x in joined.confidences]}
        write_csv(path, table | origin | confidences, overwrite=overwrite)

    def _origin(self) -> dict[str, Any]:
        return {"simulated": self.simulated, "trained_on_simulation": self.trained_on_simulation}


def _summary(recording: Recording, labels: Labels) -> dict[str, Any]:
    """Where the trials are known, the rest between them has no part in the vote."""
    stretches, inside = [], []
    for start, stop, label in recording.stretches:
        edges = {"start": start / recording.rate, "stop": stop / recording.rate}
        inside.append(labels.between(**edges))
        stretches.append(edges | {"label": label, "vote": inside[-1].vote()})
    voters = Labels.concatenate(inside or [labels])
    votes = {"vote": voters.vote(), "counts": voters.counts(), "stretches": stretches}
    return {"name": recording.name, "artefacts": labels.artefacts} | votes

"""Read one recording, or all those under a folder (docs/recordings.md)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import files, formats
from .description import Description, describe
from .formats.track import listing
from .options import Options
from .recording import Recording


def read(
    path: str | Path,
    *,
    rate: float | None = None,
    label: str | None = None,
    events: str | Path | None = None,
    trigger: str | int | None = None,
    variable: str | None = None,
    channels: Sequence[int | str] | slice | None = None,
    stream: str | None = None,
    units: str | None = None,
    gain: float | None = None,
) -> Recording:
    """Open one recording. Its samples stay on disk until they are asked for.

        np.save("grip.npy", np.random.default_rng(0).normal(size=(2000, 8)))
        nerve.read("grip.npy", rate=1000, units="mV").signal  # (2000, 8), in uV

    Args:
        path: A file or, for formats such as Open Ephys and TDT, the folder of one recording.
        rate: In Hz, for a file that does not say.
        label: Its class, in place of what its name says.
        events: A table of its trials, in place of the one beside it.
        trigger: The input, markers or channel number that marks its trials; "none" for no trials.
        variable: Which array, struct, series, sheet or segment to read, in a file with several.
        channels: The channels to keep, by name or counted from 0, in the order wanted.
        stream: Which signal to read, by name or rate, in a file that has several rates.
        units: "V", "mV", "uV" or "nV", for a file that does not say.
        gain: What to multiply the file's values by, to get them in its units.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        inside = files.candidates(list(files.walk(path)))
        kind = formats.format_of(inside[0]) if len(inside) == 1 else None
        if not (kind and kind.whole_folder):
            raise ValueError(f"{path} is a folder; give a file, or use read_folder")
        path = inside[0]
    options = Options(rate, label, events, trigger, variable, channels, stream, units, gain)
    found = describe(path, options, labelled=False)
    if len(found.entries) > 1:
        raise ValueError(
            f"{path} holds several recordings ({listing(each.part for each in found.entries)});"
            " name one as the variable, or use read_folder"
        )
    return found.recordings()[0]


def read_folder(path: str | Path, **options: Any) -> list[Recording]:
    """Open every recording under a folder, or in one file. All share a rate and a channel count.

    It takes the options of `inspect`, which shows what it will read.
    """
    return inspect(path, **options).recordings()


def inspect(
    path: str | Path,
    *,
    labelled: bool = True,
    classes: Sequence[str] = (),
    names: str | None = None,
    **options: Any,
) -> Description:
    """What Ranvier understands of a folder or file, with a row for each recording.

        np.save("G3_R1.npy", np.zeros((2000, 8)))
        found = nerve.inspect("G3_R1.npy", rate=1000, names="G{label}_R{trial}")
        found.rows(), found.problems
        found.save()  # recordings.csv, which you can correct

    Args:
        labelled: Whether each must have a class. False reads recordings that are to be decoded.
        classes: The class names to look for in file and folder names, where the layout leaves
            doubt.
        names: A pattern for the files' names, with any of {label}, {subject}, {trial} and {set}.
        options: Those of `read`, for every file. `variable` may be several.
    """
    return describe(Path(path).expanduser(), Options(**options), classes, names, labelled=labelled)

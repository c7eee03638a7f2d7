"""The kinds of file. Each reader is a module whose `tracks(path, options)` gives the signals."""

import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..options import Options
from .track import Track


class Format(NamedTuple):
    name: str
    pattern: str
    """Of the name of the file that stands for a recording."""
    reader: str
    """Imported on first use, because the libraries behind them take a second each."""
    rawio: str = ""
    """The class of Neo's that the reader "vendors" uses."""
    parts: str = ""
    """The suffixes of the files that belong to it: those of its name, or of its whole folder."""
    whole_folder: bool = False


FORMATS = (
    Format("Intan", r"info\.rh[ds]", "vendors", "IntanRawIO", "dat", True),
    Format("Intan", r".*\.rh[ds]", "intan"),
    Format("Blackrock", r".*\.ns[1-6]", "blackrock", parts="ns[1-6]"),
    Format("MATLAB", r".*\.mat", "matlab"),
    Format("NWB", r".*\.nwb", "nwb"),
    Format("HDF5", r".*\.(h5|hdf5|hdf)", "hdf5"),
    Format("NumPy", r".*\.npy", "npy"),
    Format("table", r".*\.(csv|tsv|txt|xls[xm]?|ods)", "text"),
    Format("Myo", r"classe_\d+\.dat", "myo"),
    Format("EDF", r".*\.edf", "edf"),
    Format("BDF", r".*\.bdf", "edf"),
    Format("BIOPAC", r".*\.acq", "biopac"),
    Format("Axon", r".*\.abf", "vendors", "AxonRawIO"),
    Format("Spike2", r".*\.smr", "vendors", "Spike2RawIO"),
    Format("Spike2", r".*\.smrx", "vendors", "CedRawIO"),
    Format("TDT", r".*\.tsq", "vendors", "TdtRawIO", "txt|sev|tev", True),
    Format("Open Ephys", r".*\.oebin", "vendors", "OpenEphysBinaryRawIO", "dat|npy|txt", True),
    Format("Open Ephys", r".*\.continuous", "vendors", "OpenEphysRawIO", "continuous", True),
    Format("Neuralynx", r".*\.ncs", "vendors", "NeuralynxRawIO", "ncs|txt", True),
    Format("SpikeGLX", r".*\.(ap|lf|nidq)\.meta", "vendors", "SpikeGLXRawIO", "meta|bin", True),
    Format("Alpha Omega", r".*\.mpx", "vendors", "AlphaOmegaRawIO", "mpx", True),
    Format("Plexon", r".*\.plx", "vendors", "PlexonRawIO"),
    Format("NeuroExplorer", r".*\.nex", "vendors", "NeuroExplorerRawIO"),
    Format("BrainVision", r".*\.vhdr", "vendors", "BrainVisionRawIO", "eeg|dat"),
    Format("AxoGraph", r".*\.axg[dx]", "vendors", "AxographRawIO"),
    Format("Micromed", r".*\.trc", "vendors", "MicromedRawIO"),
    Format("SpikeGadgets", r".*\.rec", "vendors", "SpikeGadgetsRawIO"),
    Format("WinEDR", r".*\.edr", "vendors", "WinEdrRawIO"),
    Format("WinWCP", r".*\.wcp", "vendors", "WinWcpRawIO"),
)
_UNREAD = re.compile(
    r".*\.(adicht|adidat|bin|brw|c3d|cnt|dat|eeg|fif|gdf|hpf|lvm|mcd|nf[1-6]|nix|npz|otb\+?"
    r"|parquet|pickle|pkl|pl2|poly5|raw|sev|tdms|tev|wav|xdat|xdf|(csv|tsv|txt)\.gz)",
    re.I,
)
_PATTERNS = re.compile(
    "|".join(f"(?P<f{at}>{each.pattern})" for at, each in enumerate(FORMATS)), re.I
)


def format_of(path: Path) -> Format | None:
    found = _PATTERNS.fullmatch(path.name)
    return FORMATS[int(found.lastgroup[1:])] if found and found.lastgroup else None


def looks_like_recording(path: Path) -> bool:
    """Whether labs keep signals in such files, whether or not there is a reader."""
    return bool(format_of(path) or _UNREAD.fullmatch(path.name))


def open_tracks(path: Path, options: Options) -> list[Track]:
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty; copy it again from its source")
    if (kind := format_of(path)) is None:
        raise ValueError(
            f"{path} is not a kind of file that Ranvier reads; export it as .mat, .csv or .edf"
            " beside it, or move it out of the folder"
        )
    return import_module(f".{kind.reader}", __name__).tracks(path, options)

"""Keeps every command from replacing what it reads, even under `--overwrite`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any

from typer import Typer

import simulate

_BESIDE_A_RECORDING = (".csv", ".tsv", ".txt", ".xlsx", ".nev")  # where its trials may be
_NEVER_READ = (".png", ".pdf", ".gif", ".v", ".mem", ".pcf")
_LABELS_HEADER = b"recording,seconds,label,"


def protect_inputs(app: Typer) -> None:
    """Every path that a command is given, other than `--out`, counts as its input."""
    for each in app.registered_commands:
        each.callback = each.callback and _protected(each.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            protect_inputs(group.typer_instance)


def _protected(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**values: Any) -> None:
        inputs = list(_paths([value for name, value in values.items() if name != "out"]))
        with simulate.writing.protecting(partial(_is_input, inputs)):
            command(**values)

    return run


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)
    elif isinstance(value, Path):
        yield value.expanduser()
    elif isinstance(value, str):  # such as --agent, which is a name or a file
        with suppress(OSError, RuntimeError):
            if (path := Path(value).expanduser()).is_file():
                yield path


def _is_input(inputs: list[Path], file: Path) -> bool:
    for given in filter(Path.exists, inputs):
        if given.samefile(file):
            return True
        near = _lies_in(given, file) if given.is_dir() else _belongs_to(given, file)
        if near and not _is_result(file):
            return True
    return False


def _lies_in(folder: Path, file: Path) -> bool:
    if any(map(folder.samefile, [*file.absolute().parents, *file.resolve().parents])):
        return True
    links = [path.resolve() for path in folder.rglob("*") if path.is_symlink()]
    return any(map(file.resolve().is_relative_to, links))


def _belongs_to(recording: Path, file: Path) -> bool:
    names = (recording.stem.lower(), f"{recording.stem.lower()}_events", "events")
    beside = file.resolve().parent == recording.resolve().parent
    return beside and file.stem.lower() in names and file.suffix.lower() in _BESIDE_A_RECORDING


def _is_result(file: Path) -> bool:
    """Whether a command wrote it, and so may write it again among the recordings."""
    if file.suffix.lower() in _NEVER_READ or file.name in ("decoder.json", "bitstream.bin"):
        return True
    with file.open("rb") as stream:
        if stream.read(len(_LABELS_HEADER)) == _LABELS_HEADER:
            return True
    return simulate.archive.kind_of(file) not in (None, "recording")

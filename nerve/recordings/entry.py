"""What is known of one recording, and where each fact came from."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from . import formats
from .options import Options
from .recording import Recording


@dataclass
class Entry:
    path: Path
    part: str = ""
    """Its name, in a file that holds several."""
    recording: Recording | None = None
    """None if the file could not be opened."""
    options: Options = field(default_factory=Options)
    """Those that read it so, with every choice spelled out."""
    channel_names: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The channels, inputs and streams that are not in the signal."""
    triggered: bool = False
    """Whether its trials are labelled with a trigger's levels, which a class replaces."""

    named: str = ""
    """The class that the file, an option or a name gives."""
    subject: str = ""
    trial: str = ""
    subset: str = ""
    sources: dict[str, str] = field(default_factory=lambda: defaultdict(str))

    problem: ValueError | None = None
    """Why it cannot be used."""
    doubt: ValueError | None = None
    """Why its name gives no class. That is a problem only if its trials have none either."""
    passed_over: str = ""
    """Why it is not one of the data set's recordings."""

    @property
    def name(self) -> str:
        return f"{self.path}:{self.part}" if self.part else str(self.path)

    @property
    def place(self) -> Path:
        """What the user named: the folder, where a recording is a folder of files."""
        kind = formats.format_of(self.path)
        return self.path.absolute().parent if kind and kind.whole_folder else self.path

    @property
    def labels(self) -> set[str]:
        return {trial.label for trial in self.recording.stretches} if self.recording else set()

    def note(self, fact: str, value: str | None, source: str) -> None:
        """Set `fact`, unless it is known already."""
        if value and not getattr(self, fact):
            setattr(self, fact, value)
            self.sources[fact] = source

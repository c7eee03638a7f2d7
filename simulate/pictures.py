"""The matplotlib figure that every plot returns. It needs no display and no pyplot."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from simulate.writing import write


class Picture(Figure):
    """Appears in a notebook by itself, and elsewhere on `show()`."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), layout="constrained")

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As `savefig`, but it replaces no file unasked and leaves none half written."""
        write(path, self._image(Path(path).suffix[1:] or "png"), overwrite=overwrite)

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        return self._image("png", dpi=100)

    def _image(self, kind: str, dpi: int = 130) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format=kind, dpi=dpi)
        return image.getvalue()


def plain(text: object) -> str:
    """A user's text as a label, where matplotlib would read dollar signs as mathematics."""
    return str(text).replace("$", r"\$")

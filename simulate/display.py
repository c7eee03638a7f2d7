"""One description of an object, as text for a terminal and as HTML for a notebook."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

_NUMBER = re.compile(r"[-+]?\d.*|nan|")


class Table:
    def __init__(
        self, header: Sequence[str], rows: Iterable[Sequence[Any]], most: int | None = None
    ) -> None:
        """Whole numbers get separators. Rows past `most` are counted, not shown."""
        cells = [[f"{x:,}" if type(x) is int else str(x) for x in row] for row in rows]
        self.rows, hidden = [list(header), *cells[:most]], len(cells[most:]) if most else 0
        self.note = [f"and {hidden:,} more"] * bool(hidden)
        columns = zip(*self.rows, strict=True)
        self.numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        forms = [f"{'>' * right}{width}" for right, width in zip(self.numeric, widths, strict=True)]
        lines = ["  ".join(map(format, row, forms)).rstrip() for row in self.rows]
        return "\n".join(lines + self.note)

    def html(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return "".join(
                f'<{tag} style="text-align:{"right" if right else "left"}">{escape(cell)}</{tag}>'
                for cell, right in zip(cells, self.numeric, strict=True)
            )

        rows = [row(self.rows[0], "th"), *(row(cells, "td") for cells in self.rows[1:])]
        table = "".join(f"<tr>{cells}</tr>" for cells in rows)
        return f"<table>{table}</table>" + "".join(map(_paragraph, self.note))


Parts = Iterable[str | Table]


class Shown:
    """Gives a class its `repr` and its HTML. A dataclass needs `repr=False`."""

    def _parts(self) -> Parts:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(str, self._parts()))

    def _repr_html_(self) -> str:
        parts = (x.html() if isinstance(x, Table) else _paragraph(x) for x in self._parts())
        # The classes stop notebooks from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Card(Shown):
    """Lines and tables that belong to no other object."""

    def __init__(self, *parts: str | Table) -> None:
        self.parts = parts

    def _parts(self) -> Parts:
        return self.parts


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shape(sizes: Iterable[int]) -> str:
    return " x ".join(map(str, sizes))


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"

"""A table as a picture."""

from collections.abc import Sequence

from matplotlib.transforms import Bbox

from simulate.pictures import Picture, plain


def draw_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], from_paper: Sequence[bool]
) -> Picture:
    """The paper's own rows are red, as its numbers are in every figure."""
    picture = Picture(10, 1.6 + 0.3 * len(rows))
    axes = picture.subplots()
    axes.set_axis_off()
    cells = [list(map(plain, row)) for row in (header, *rows)]
    table = axes.table(cells, cellLoc="left", bbox=Bbox.unit(), edges="horizontal")
    table.auto_set_font_size(False)
    table.auto_set_column_width(range(len(header)))
    for (row, _), cell in table.get_celld().items():
        colour = "red" if row and from_paper[row - 1] else "black"
        cell.set_text_props(color=colour, weight="normal" if row else "bold", size=9)
        cell.set_edgecolor("0.8")
    return picture

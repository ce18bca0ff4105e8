"""What all figures share: their look, their heading and how they are saved."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmark.reporting.boards import Board
from benchmark.reporting.comparison import rows_named
from benchmark.reporting.rows import Row
from benchmark.reporting.table import printable

#: On top of matplotlib's defaults, so that the user's own settings change no byte.
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # A name with dollar signs is not a formula.
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 130,
}
_MARKERS = "os^Dv<>PX*"
_LEGEND_WIDTH, _CHARACTERS_AN_INCH = 1.6, 14


class MissingRuns(Exception):
    """A figure cannot be drawn. The message says which runs it needs."""


def canvas(
    board: Board, title: str, columns: int, rows: int = 1, size: tuple[float, float] = (3.1, 3.0), **shared: Any
) -> tuple[Figure, list[list[Axes]]]:
    """`size` is that of one panel. The heading names the board, as a figure travels without its folder."""
    width = size[0] * columns + _LEGEND_WIDTH
    texts = (title, board.title, *board.notes)
    lines = [line for text in texts for line in textwrap.wrap(printable(text), int(width * _CHARACTERS_AN_INCH))]
    figure = Figure(figsize=(width, size[1] * rows + 0.15 * len(lines)), layout="constrained")
    figure.suptitle("\n".join(lines), fontsize=8.5)
    # A sub-figure keeps the legend clear of the heading.
    return figure, figure.add_subfigure(figure.add_gridspec()[0]).subplots(
        rows, columns, squeeze=False, **shared
    ).tolist()


def legend(figure: Figure, panels: Sequence[Axes]) -> None:
    # Asking the axes for their labels would drop the names that start with an underscore.
    handles: list[Any] = [handle for axes in panels for handle in axes.containers or axes.lines]
    labels = [textwrap.fill(str(handle.get_label()), 30) for handle in handles]
    figure.subfigs[0].legend(handles, labels, loc="outside right center")


def style(number: int) -> dict[str, Any]:
    """Markers as well as colours, for print in grey."""
    return {"color": f"C{number}", "marker": _MARKERS[number % len(_MARKERS)]}


def named_rows(board: Board, names: Iterable[str]) -> dict[str, Row]:
    """Of each method the plain row, or else its only row."""
    found = {name: rows_named(board, name) for name in names}
    return {name: rows[0] for name, rows in found.items() if len(rows) == 1}


def encoded(figure: Figure, suffix: str) -> bytes:
    """With no date or version in them, the same results give the same bytes."""
    metadata = {"png": {"Software": None}, "pdf": {"CreationDate": None, "Creator": None, "Producer": None}}[suffix]
    content = io.BytesIO()
    figure.savefig(content, format=suffix, metadata=metadata)
    return content.getvalue()

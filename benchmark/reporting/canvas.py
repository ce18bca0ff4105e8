"""Charts as PNG and PDF."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmark.reporting.chart import INK, Chart, Panel, Series
from benchmark.reporting.table import printable

#: On top of matplotlib's defaults, so that the user's own settings change no byte.
_STYLE: dict[str, Any] = {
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
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 130,
}
#: With no date or version in them, the same results give the same bytes.
_METADATA = {"png": {"Software": None}, "pdf": {"CreationDate": None, "Creator": None, "Producer": None}}
_LEGEND_WIDTH, _CHARACTERS_AN_INCH = 1.6, 14


def files_of(chart: Chart, heading: Sequence[str]) -> dict[str, bytes]:
    """By suffix. The heading names the board, as a figure travels without its folder."""
    with matplotlib.style.context(["default", _STYLE]):
        figure, files = drawn(chart, heading), {}
        for suffix, metadata in _METADATA.items():
            figure.savefig(content := io.BytesIO(), format=suffix, metadata=metadata)
            files[suffix] = content.getvalue()
            figure.set_layout_engine("none")  # Once is enough.
    return files


def drawn(chart: Chart, heading: Sequence[str]) -> Figure:
    rows = max(len(panel.y.ticks or ()) if panel.has_rows else 0 for panel in chart.panels)
    size = (4.0, max(2.2, 1.2 + 0.22 * rows)) if rows else (3.1, 3.0)
    width = size[0] * len(chart.grid[0]) + _LEGEND_WIDTH
    texts = map(printable, (chart.title, *heading))
    lines = [line for text in texts for line in textwrap.wrap(text, int(width * _CHARACTERS_AN_INCH))]
    figure = Figure(figsize=(width, size[1] * len(chart.grid) + 0.15 * len(lines)), layout="constrained")
    figure.suptitle("\n".join(lines), fontsize=8.5)
    # A sub-figure keeps the legend clear of the heading.
    body = figure.add_subfigure(figure.add_gridspec()[0])
    for panels, row in zip(chart.grid, body.subplots(len(chart.grid), len(chart.grid[0]), squeeze=False), strict=True):
        for place, (panel, axes) in enumerate(zip(panels, row, strict=True)):
            _draw(panel, axes)
            if place and panel.y == panels[0].y:
                axes.set_ylabel("")
                axes.tick_params(labelleft=panel.limits("y") != panels[0].limits("y"))
    labels = [textwrap.fill(printable(key.label), 30) for key in chart.legend]
    body.legend([Line2D([], [], **_look(key)) for key in chart.legend], labels, loc="outside right center")
    return figure


def _draw(panel: Panel, axes: Axes) -> None:
    for series in panel.series:
        spread: dict[str, Any] = {"xerr" if panel.has_rows else "yerr": series.spread or None}
        axes.errorbar(series.x, series.y, **spread | _look(series))
    for axis, own, rule in ((panel.x, axes.xaxis, axes.axvline), (panel.y, axes.yaxis, axes.axhline)):
        own.set_label_text(printable(axis.label))
        if axis.ticks is not None:
            own.set_ticks(list(axis.ticks), [printable(text) for text in axis.ticks.values()])
        if axis.rule is not None:
            rule(axis.rule, color=INK, linestyle=":")
    axes.set(title=textwrap.fill(printable(panel.title), 40), xlim=panel.limits("x"), ylim=panel.limits("y"))


def _look(series: Series) -> dict[str, Any]:
    look = {"color": series.colour, "marker": series.marker, "markersize": 3.5 * series.size, "linestyle": series.line}
    return look | ({"markeredgecolor": "black", "markeredgewidth": 0.6, "zorder": 3} if series.size > 2 else {})

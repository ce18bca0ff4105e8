"""A figure as the reader sees it. `canvas.py` draws it for print, and `svg.py` for the page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf")
INK = "#444444"
#: matplotlib's names. Markers differ as well as colours, for print in grey.
MARKERS = "os^Dv<>PX*"


class MissingRuns(Exception):
    """A figure cannot be drawn. The message says which runs it needs."""


@dataclass(frozen=True)
class Series:
    #: For the legend, which leaves out empty ones.
    label: str
    x: Sequence[float] = ()
    y: Sequence[float] = ()
    #: Half-widths of intervals: along x in a panel of rows, else along y.
    spread: Sequence[float] = ()
    colour: str = INK
    marker: str = ""
    line: Literal["-", ":", ""] = "-"
    #: Of the markers, against the usual.
    size: float = 1.0


@dataclass(frozen=True)
class Axis:
    label: str = ""
    #: Texts by place; None leaves them to the renderer.
    ticks: Mapping[float, str] | None = None
    limits: tuple[float, float] | None = None
    #: Where a line crosses the panel.
    rule: float | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    #: The y axis lists rows, from the top.
    has_rows: bool = False

    def limits(self, axis: Literal["x", "y"]) -> tuple[float, float]:
        own: Axis = getattr(self, axis)
        if own.limits:
            return own.limits
        if self.has_rows and axis == "y":
            return len(own.ticks or ()) - 0.5, -0.5
        values = [*(own.ticks or ()), *([] if own.rule is None else [own.rule])]
        for series in self.series:
            places = getattr(series, axis)
            spread = series.spread if series.spread and self.has_rows == (axis == "x") else [0.0] * len(places)
            values += [place + sign * width for place, width in zip(places, spread, strict=True) for sign in (-1, 1)]
        low, high = min(values, default=0.0), max(values, default=0.0)
        margin = 0.05 * (high - low) or 0.5
        return low - margin, high + margin


@dataclass(frozen=True)
class Chart:
    title: str
    grid: Sequence[Sequence[Panel]]
    #: The legend, if it is not that of the series.
    keys: Sequence[Series] = ()

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.grid for panel in row]

    @property
    def legend(self) -> list[Series]:
        labelled = {series.label: series for panel in self.panels for series in panel.series if series.label}
        return list(self.keys or labelled.values())

    @property
    def texts(self) -> list[str]:
        """Every one that can name a row."""
        of_panels = ((panel.title, panel.x.label, *(panel.y.ticks or {}).values()) for panel in self.panels)
        return [*(key.label for key in self.legend), *(text for texts in of_panels for text in texts)]


def styled(series: Series, number: int) -> Series:
    return replace(series, colour=COLOURS[number % len(COLOURS)], marker=MARKERS[number % len(MARKERS)])


def sharing(axis: Literal["x", "y"], panels: Iterable[Panel]) -> list[Panel]:
    """With equal limits on that axis."""
    panels = list(panels)
    lows, highs = zip(*(panel.limits(axis) for panel in panels), strict=True)
    limits = min(lows), max(highs)
    if axis == "x":
        return [replace(panel, x=replace(panel.x, limits=limits)) for panel in panels]
    return [replace(panel, y=replace(panel.y, limits=limits)) for panel in panels]

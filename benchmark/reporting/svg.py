"""Charts for the page. Each panel is a picture as narrow as a phone, so that panels wrap and none shrinks."""

from collections.abc import Callable, Iterable, Mapping
from math import ceil, cos, floor, log10, pi, sin
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from benchmark.reporting.chart import INK, Axis, Panel, Series
from benchmark.reporting.table import printable

_WIDTH, _ROW_HEIGHT, _CHARACTER_WIDTH, _LONGEST_NAME = 340, 19, 6.4, 26
#: Each marker as a polygon: its corners, the first one's angle in turns, and how far out every other one lies.
_SHAPES = {
    "o": (8, 0, 1),
    "s": (4, 1 / 8, 1),
    "^": (3, 0, 1),
    "D": (4, 0, 1),
    "v": (3, 1 / 2, 1),
    "<": (3, 3 / 4, 1),
    ">": (3, 1 / 4, 1),
    "P": (8, 0, 0.5),
    "X": (8, 1 / 8, 0.5),
    "x": (8, 1 / 8, 0.3),
    "*": (10, 0, 0.45),
}
Point = tuple[float, float]


def panel(shown: Panel) -> Markup:
    xs, ys = _ticks(shown.x, shown.limits("x")), _ticks(shown.y, shown.limits("y"))
    ys = {place: text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…" for place, text in ys.items()}
    left = 8 + 16 * bool(shown.y.label) + _CHARACTER_WIDTH * max(map(len, ys.values()), default=0)
    top, right = 24 if shown.title else 8, _WIDTH - 14
    bottom = top + (_ROW_HEIGHT * len(ys) if shown.has_rows else 210)
    height = bottom + (38 if xs else 4)
    x, y = _scale(shown.limits("x"), left, right), _scale(shown.limits("y"), bottom, top)
    name = printable(", ".join(filter(None, [shown.title, shown.y.label, shown.x.label])))
    root = Element("svg", {"viewBox": f"0 0 {_WIDTH} {height}", "role": "img", "aria-label": name})
    grid = [_line([(x(place), top), (x(place), bottom)]) for place in xs]
    grid += [_line([(left, y(place)), (right, y(place))]) for place in ys]
    _path(root, grid, stroke="#e6e9ed")
    _path(root, [_line([(left, top), (left, bottom), (right, bottom)])], stroke="#9aa3af")
    rules = [] if shown.x.rule is None else [_line([(x(shown.x.rule), top), (x(shown.x.rule), bottom)])]
    rules += [] if shown.y.rule is None else [_line([(left, y(shown.y.rule)), (right, y(shown.y.rule))])]
    _path(root, rules, stroke=INK, dashed=True)
    for series in shown.series:
        bars = [
            [(x(a - w), y(b)), (x(a + w), y(b))] if shown.has_rows else [(x(a), y(b - w)), (x(a), y(b + w))]
            for a, b, w in zip(series.x, series.y, series.spread, strict=False)
        ]
        group = SubElement(root, "g")
        SubElement(group, "title").text = printable(series.label)
        _path(group, map(_line, bars), stroke=series.colour)
        _series(group, series, [(x(a), y(b)) for a, b in zip(series.x, series.y, strict=True)])
    for place, text in xs.items():
        _text(root, text, x(place), bottom + 15)
    for place, text in ys.items():
        _text(root, text, left - 5, y(place) + 4, "end")
    _text(root, shown.title, (left + right) / 2, 14).set("font-weight", "600")
    _text(root, shown.x.label, *((right, bottom + 32, "end") if shown.has_rows else ((left + right) / 2, bottom + 32)))
    _text(root, shown.y.label, -(top + bottom) / 2, 11).set("transform", "rotate(-90)")
    return Markup(tostring(root, encoding="unicode"))


def key(series: Series) -> Markup:
    root = Element("svg", {"viewBox": "0 0 26 18", "aria-hidden": "true"})
    _path(root, [_line([(0, 9), (26, 9)])] if series.line else [], stroke=series.colour, dashed=series.line == ":")
    _series(root, series, [(13, 9)])
    return Markup(tostring(root, encoding="unicode"))


def _series(parent: Element, series: Series, points: list[Point]) -> None:
    if series.line and len(points) > 1:
        _path(parent, [_line(points)], stroke=series.colour, dashed=series.line == ":")
    if series.marker:
        corners, turn, inner = _SHAPES[series.marker]
        radius = series.size * (3.0 if series.marker == "o" else 3.8) * (0.8 if series.size > 2 else 1)
        spokes = [(2 * pi * (turn + n / corners), radius * (inner if n % 2 else 1)) for n in range(corners)]
        first, *others = [(length * sin(angle), -length * cos(angle)) for angle, length in spokes]
        steps = " ".join(f"{b[0] - a[0]:.1f} {b[1] - a[1]:.1f}" for a, b in zip([first, *others], others, strict=False))
        shapes = [f"M{x + first[0]:.1f} {y + first[1]:.1f}l{steps}z" for x, y in points]
        _path(parent, shapes, fill=series.colour, stroke="#000" if series.size > 2 else "none")


def _ticks(axis: Axis, limits: Point) -> Mapping[float, str]:
    """Unless they are given, up to six round numbers."""
    if axis.ticks is not None:
        return axis.ticks
    low, high = limits
    unit = 10.0 ** floor(log10((high - low) / 5))
    step = next(unit * times for times in (1, 2, 5, 10, 20) if (high - low) / (unit * times) <= 5.5)
    return {n * step: f"{n * step:,g}" for n in range(ceil(low / step), floor(high / step) + 1)}


def _scale(limits: Point, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * (value - limits[0]) / (limits[1] - limits[0])


def _line(points: Iterable[Point]) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points)


def _path(parent: Element, parts: Iterable[str], stroke: str, fill: str = "none", dashed: bool = False) -> None:
    if outline := "".join(parts):
        SubElement(parent, "path", {"stroke-dasharray": "2 3"} if dashed else {}, d=outline, stroke=stroke, fill=fill)


def _text(parent: Element, text: str, x: float, y: float, anchor: str = "middle") -> Element:
    element = SubElement(parent, "text", {"text-anchor": anchor}, x=f"{x:.1f}", y=f"{y:.1f}")
    element.text = printable(text)
    return element

"""The figures that any board can have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import ceil, log, log10

from benchmark.reporting.boards import Board
from benchmark.reporting.chart import COLOURS, Axis, Chart, MissingRuns, Panel, Series, styled
from benchmark.reporting.layout import shots_name
from benchmark.reporting.rows import Row, Slot
from benchmark.reporting.stats import Estimate

#: Groups of methods: Table 1 of Wang et al. (2018), and the rows of their Figure 6.
PAPER, ABLATIONS = "paper", "ablations"
_WITH_PRIOR = "joint_prior_top5"


def methods(board: Board) -> Chart:
    """The paper's Figure 5."""
    metric = board.headline[0].metric
    shots = board.shots(metric)
    if not shots:
        raise MissingRuns("runs with a fixed number of shots")
    rows = _main_rows(board, board.rows)
    views = [(metric, metric, shots)]
    views += [(f"{metric}, fewest shots", metric, shots[:2])] if len(shots) > 2 else []
    views += [(_WITH_PRIOR, _WITH_PRIOR, shots)] if _WITH_PRIOR in board.metrics else []
    panels = []
    for title, name, counts in views:
        points = [{n: row.cells[Slot(name, n)].estimate for n in counts if Slot(name, n) in row.cells} for row in rows]
        series = [by_shots(row.marked_label, points[number], number) for number, row in enumerate(rows)]
        panels.append(Panel(title, shots_axis(counts), Axis("accuracy (%)"), series))
    return Chart(f"Methods by shots{_some(rows, board.rows)}", [panels])


def cost(board: Board) -> Chart:
    """Only rows timed on the clock that most of them used."""
    slot = board.headline[0]
    cells = board.column(slot)
    units = [row.cost.unit for row in cells]
    unit = max(sorted(set(units)), key=units.count)
    rows = [row for row in cells if row.cost.unit == unit]
    means, spreads = means_and_spreads(cells[row].estimate for row in rows)
    places, names = range(len(rows)), rows_axis(rows)
    accuracy = Series("", means, places, spreads, marker="o", line="")
    times = [
        styled(Series(part, [log10(1 + getattr(row.cost, part)) for row in rows], places, line=""), number)
        for number, part in enumerate(("training", "evaluation"))
    ]
    powers = range(ceil(max(max(series.x) for series in times)) + 1)
    ticks = {0.0: "0"} | {log10(1 + 10**power): f"{10**power:,}" for power in powers}
    panels = [
        Panel("", Axis(f"{slot.metric}, {shots_name(slot.shots)} (%)"), names, [accuracy], has_rows=True),
        Panel("", Axis(f"{unit} (logarithmic)", ticks), names, times, has_rows=True),
    ]
    return Chart(f"Accuracy against cost{_some(rows, board.rows)}", [panels])


def training(board: Board) -> Chart:
    """Of a row with several models, the first of its last run."""
    models = {row: model for row in board.rows for model in reversed(row.models) if model.get("scores")}
    rows = _main_rows(board, models)
    panels = []
    for name, label in (("scores", "validation accuracy (%)"), ("losses", "training loss")):
        series = []
        for number, row in enumerate(rows):
            curve = dict(sorted((int(step), value) for step, value in models[row].get(name, {}).items()))
            line = styled(Series(row.marked_label, list(curve), list(curve.values()), size=0.6), number)
            series += [line] if curve else []
            if name == "scores" and (kept := models[row].get("kept")) in curve:
                series.append(Series("", [kept], [curve[kept]], colour=line.colour, marker="*", line="", size=2.2))
        panels += [Panel("", Axis("step"), Axis(label), series)] if series else []
    chart = Chart(f"Meta-training{_some(rows, list(models))}", [panels])
    return replace(chart, keys=[*chart.legend, Series("weights kept", marker="*", line="", size=2.2)])


def by_shots(label: str, points: Mapping[int, Estimate], number: int) -> Series:
    shots = sorted(points)
    # Each line is nudged sideways, or the intervals would hide one another.
    places = [log(count) + 0.008 * (number if number % 2 else -number) for count in shots]
    return styled(Series(label, places, *means_and_spreads(points[count] for count in shots)), number)


def shots_axis(shots: Sequence[int]) -> Axis:
    margin = 0.1 + 0.03 * log(shots[-1] / shots[0])
    return Axis("shots", {log(n): str(n) for n in shots}, (log(shots[0]) - margin, log(shots[-1]) + margin))


def rows_axis(rows: Sequence[Row]) -> Axis:
    return Axis(ticks={place: row.marked_label for place, row in enumerate(rows)})


def means_and_spreads(estimates: Iterable[Estimate]) -> tuple[list[float], list[float]]:
    estimates = list(estimates)
    return [estimate.mean for estimate in estimates], [estimate.ci95 or 0.0 for estimate in estimates]


def _main_rows(board: Board, rows: Iterable[Row]) -> list[Row]:
    """As many as there are colours: the user's, then Table 1, then the best others. Ablations have their own figure."""
    rows = list(rows)
    groups = {row: row.run.about.groups for row in rows}
    main = [row for row in rows if row.yours or PAPER in groups[row] or ABLATIONS not in groups[row]] or rows
    first = sorted(main, key=lambda row: (not row.yours, PAPER not in groups[row]))[: len(COLOURS)]
    return sorted(first, key=board.rows.index)


def _some(shown: Sequence[Row], rows: Sequence[Row]) -> str:
    return f" ({len(shown)} of {len(rows)} rows)" if len(shown) < len(rows) else ""

"""The paper's Figures 3 to 6, and accuracy against cost. Each is drawn from one board."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmark.reporting import paper
from benchmark.reporting.boards import Board
from benchmark.reporting.canvas import MissingRuns, canvas, legend, named_rows, style
from benchmark.reporting.layout import shots_name
from benchmark.reporting.rows import Row, Slot
from benchmark.reporting.stats import Estimate
from benchmark.reporting.table import printable

_MOST_LINES = 10


def prior(board: Board) -> Figure:
    """Figure 3, which shows MN; other rows stand in when it has not been run."""
    curves = {}
    for row in named_rows(board, ("mn", "pn", "pmn_g")).values() or board.rows[:3]:
        # The newest run of those with the fewest shots.
        if stored := [curve for run in row.runs for curve in run.prior_curves]:
            curves[row] = min(stored, key=lambda curve: curve.shots)
    if not curves:
        raise MissingRuns("a run that stores its accuracy against the prior")
    figure, (panels,) = canvas(board, "Accuracy in the joint label space against the prior", len(curves), sharey=True)
    for axes, (row, curve) in zip(panels, curves.items(), strict=True):
        for label, values in (("all", curve.joint), ("novel classes", curve.novel), ("base classes", curve.base)):
            axes.plot(curve.priors, values, label=label)
        axes.axvline(curve.chosen, color="grey", linestyle=":", label="chosen on validation")
        axes.set(title=f"{printable(row.label)}, {shots_name(curve.shots)}", xlabel="novel-class prior μ", xlim=(0, 1))
    panels[0].set_ylabel("top-5 accuracy (%)")
    legend(figure, panels[:1])
    return figure


def gain(board: Board) -> Figure:
    """Figure 4."""
    found = (named_rows(board, (f"{plain}_g", plain)) for plain in ("pn", "pmn", "mn"))
    pairs = [(*rows.values(),) for rows in found if len(rows) == 2]
    pairs = [(with_g, plain) for with_g, plain in pairs if _gains(with_g, plain, "novel_top5")]
    if not pairs:
        raise MissingRuns("pn and pn_g, pmn and pmn_g, or mn and mn_g, at the same shots")
    figure, ((novel, joint),) = canvas(board, "Gain from learned hallucination", 2, sharey=True)
    for number, (with_g, plain) in enumerate(pairs):
        label = f"{with_g.label} − {plain.label}"
        _line(novel, _gains(with_g, plain, "novel_top5"), label, number)
        _line(joint, _gains(with_g, plain, "joint_top5"), label, number)
        _line(joint, _gains(with_g, plain, "joint_prior_top5"), f"{label}, with prior", number, ":")
    for axes, title in ((novel, "novel classes"), (joint, "all classes")):
        axes.axhline(0, color="black", linewidth=0.6)
        _shots_axis(axes, title, board.shots("novel_top5"))
    novel.set_ylabel("gain in top-5 accuracy (points)")
    legend(figure, [joint])
    return figure


def methods(board: Board) -> Figure:
    """Figure 5: the rows of Table 1, then the best others. The ablations have their own figure."""
    table_1 = list(named_rows(board, paper.TABLE_1).values()) if board.run.protocol == "lowshot" else []
    others = [row for row in board.rows if row.method in paper.TABLE_1 or row.method not in paper.GROUPS["ablations"]]
    chosen = list(dict.fromkeys(table_1 + others or board.rows))[:_MOST_LINES]
    metric = board.headline[0].metric
    shots = board.shots(metric)
    if not shots:
        raise MissingRuns("runs with a fixed number of shots")
    views = [(metric, metric, shots)]
    views += [(f"{metric}, fewest shots", metric, shots[:2])] if len(shots) > 2 else []
    views += [("joint_prior_top5", "joint_prior_top5", shots)] if "joint_prior_top5" in board.metrics else []
    some = f" ({len(chosen)} of {len(board.rows)} rows)" if len(chosen) < len(board.rows) else ""
    figure, (panels,) = canvas(board, f"Methods by shots{some}", len(views))
    for axes, (title, name, counts) in zip(panels, views, strict=True):
        for number, row in enumerate(sorted(chosen, key=board.rows.index)):
            points = {n: row.cells[Slot(name, n)].estimate for n in counts if Slot(name, n) in row.cells}
            _line(axes, points, row.label, number)
        _shots_axis(axes, title, counts)
    panels[0].set_ylabel("accuracy (%)")
    legend(figure, panels[:1])
    return figure


def ablations(board: Board) -> Figure:
    """Figure 6, as paired differences: the rows lie too close together to tell apart as accuracies."""
    families = {}
    for plain in named_rows(board, paper.ABLATED_LEARNERS).values():
        rows = named_rows(board, [f"{plain.method}_{suffix}" for suffix in ("g", *paper.ABLATIONS)])
        if rows.keys() - {f"{plain.method}_g"}:
            families[plain] = list(rows.values())
    if not families:
        raise MissingRuns("pn or pmn and their ablations (run --method ablations)")
    shots = board.shots("novel_top5")[:3]
    figure, (panels,) = canvas(board, "Hallucinators compared", len(families), size=(4.6, 4.0), sharex=True)
    for axes, (plain, family) in zip(panels, families.items(), strict=True):
        gains = [_gains(row, plain, "novel_top5") for row in family]
        for number, count in enumerate(shots):
            shift = 0.22 * (number - (len(shots) - 1) / 2)
            points = {place + shift: by_shots[count] for place, by_shots in enumerate(gains) if count in by_shots}
            means, spreads = _means_and_spreads(list(points.values()))
            axes.errorbar(means, list(points), xerr=spreads, linestyle="", label=shots_name(count), **style(number))
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_yticks(range(len(family)), [printable(row.label) for row in family])
        axes.set(xlabel=f"novel_top5 gain over {printable(plain.label)} (points)", ylim=(len(family) - 0.5, -0.5))
    legend(figure, panels[:1])
    return figure


def cost(board: Board) -> Figure:
    """Only rows timed on the clock that most of them used."""
    slot = board.headline[0]
    cells = board.column(slot)
    units = [row.cost.unit for row in cells]
    unit = max(sorted(set(units)), key=units.count)
    rows = [row for row in cells if row.cost.unit == unit]
    size = (3.6, max(2.2, 1.2 + 0.2 * len(rows)))
    figure, ((accuracy, time),) = canvas(board, "Accuracy against cost", 2, size=size, sharey=True)
    places = range(len(rows))
    means, spreads = _means_and_spreads([cells[row].estimate for row in rows])
    accuracy.errorbar(means, places, xerr=spreads, linestyle="", color="black", marker="o")
    accuracy.set_yticks(places, [printable(row.label) for row in rows])
    accuracy.set(xlabel=f"{printable(slot.metric)}, {shots_name(slot.shots)} (%)", ylim=(len(rows) - 0.5, -0.5))
    for number, part in enumerate(("training", "evaluation")):
        seconds = [getattr(row.cost, part) for row in rows]
        time.barh([place + 0.36 * number - 0.18 for place in places], seconds, 0.36, label=part)
    time.set_xscale("symlog", linthresh=1)
    time.xaxis.set_major_formatter("{x:,.0f}")
    time.set(xlabel=f"{unit} (logarithmic above 1)", xlim=(0, max(1.0, time.get_xlim()[1])))
    legend(figure, [time])
    return figure


def _gains(a: Row, b: Row, metric: str) -> dict[int, Estimate]:
    shared = [slot for slot in a.cells if slot.metric == metric and slot in b.cells]
    return {slot.shots: a.cells[slot].minus(b.cells[slot]) for slot in shared if slot.shots is not None}


def _means_and_spreads(estimates: Sequence[Estimate]) -> tuple[list[float], list[float]]:
    return [estimate.mean for estimate in estimates], [estimate.ci95 or 0.0 for estimate in estimates]


def _line(axes: Axes, points: Mapping[int, Estimate], label: str, number: int, linestyle: str = "-") -> None:
    shots = sorted(points)
    means, spreads = _means_and_spreads([points[count] for count in shots])
    # Each line is nudged sideways, or the intervals would hide one another.
    places = [count * 1.008 ** (number if number % 2 else -number) for count in shots]
    axes.errorbar(places, means, yerr=spreads, label=printable(label), linestyle=linestyle, **style(number))


def _shots_axis(axes: Axes, title: str, shots: Sequence[int]) -> None:
    axes.set(title=printable(title), xlabel="shots", xscale="log")
    axes.set_xticks(shots, [str(count) for count in shots])
    axes.minorticks_off()

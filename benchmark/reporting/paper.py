"""Figures 3, 4, 6 and 7 of Wang et al. (2018), for boards with their metrics."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.reporting.boards import Board
from benchmark.reporting.chart import COLOURS, Axis, Chart, MissingRuns, Panel, Series, sharing, styled
from benchmark.reporting.comparison import rows_named
from benchmark.reporting.layout import shots_name
from benchmark.reporting.plots import ABLATIONS, by_shots, means_and_spreads, rows_axis, shots_axis
from benchmark.reporting.rows import Row
from benchmark.reporting.stats import Estimate
from benchmark.result import Cloud

NOVEL = "novel_top5"
_LOOKS: dict[str, dict[str, Any]] = {
    "real": {"marker": "x", "line": ""},
    "hallucinated": {"marker": "^", "line": ""},
    "seed": {"marker": "*", "line": "", "size": 2.4},
}


def prior(board: Board) -> Chart:
    """Figure 3, which shows MN; other rows stand in when it has not been run."""
    panels = []
    for row in _named(board, ("mn", "pn", "pmn_g")) or board.rows[:3]:
        # The last run of those with the fewest shots.
        if stored := [curve for run in row.runs for curve in run.prior_curves]:
            curve = min(stored, key=lambda curve: curve.shots)
            lines = {"all": curve.joint, "novel classes": curve.novel, "base classes": curve.base}
            series = [Series(name, curve.priors, lines[name], colour=COLOURS[n]) for n, name in enumerate(lines)]
            priors = Axis("novel-class prior μ", limits=(0, 1), rule=curve.chosen)
            title = f"{row.marked_label}, {shots_name(curve.shots)}"
            panels.append(Panel(title, priors, Axis("top-5 accuracy (%)"), series))
    if not panels:
        raise MissingRuns("a run that stores its accuracy against the prior")
    chart = Chart("Accuracy in the joint label space against the prior", [sharing("y", panels)])
    return replace(chart, keys=[*chart.legend, Series("chosen on validation", line=":")])


def gain(board: Board) -> Chart:
    """Figure 4."""
    found = (_named(board, (f"{name}_g", name)) for name in dict.fromkeys(row.method for row in board.rows))
    pairs = [pair for pair in found if len(pair) == 2 and _gains(board, pair[0], pair[1], NOVEL)]
    if not pairs:
        raise MissingRuns("a method with and without G, such as pn_g and pn, at the same shots")
    novel, joint = [], []
    for number, (with_g, plain) in enumerate(pairs):
        label = f"{with_g.marked_label} − {plain.marked_label}"
        novel.append(by_shots(label, _gains(board, with_g, plain, NOVEL), number))
        joint.append(by_shots(label, _gains(board, with_g, plain, "joint_top5"), number))
        with_prior = by_shots(f"{label}, with prior", _gains(board, with_g, plain, "joint_prior_top5"), number)
        joint.append(replace(with_prior, line=":"))
    axes = shots_axis(board.shots(NOVEL)), Axis("gain in top-5 accuracy (points)", rule=0)
    panels = [Panel("novel classes", *axes, novel), Panel("all classes", *axes, joint)]
    return Chart("Gain from learned hallucination", [sharing("y", panels)], keys=joint)


def ablations(board: Board) -> Chart:
    """Figure 6, as paired differences: the rows lie too close together to tell apart as accuracies."""
    members = _named(board, sorted({row.method for row in board.rows if ABLATIONS in row.run.about.groups}))
    shots, panels = board.shots(NOVEL)[:3], []
    for plain in (row for row in members if "_" not in row.method):
        family = [row for row in members if row.method.startswith(f"{plain.method}_")]
        with_g = f"{plain.method}_g"
        family.sort(key=lambda row: row.method != with_g)
        if all(row.method == with_g for row in family):
            continue
        gains, series = [_gains(board, row, plain, NOVEL) for row in family], []
        for number, count in enumerate(shots):
            shift = 0.22 * (number - (len(shots) - 1) / 2)
            points = {place + shift: each[count] for place, each in enumerate(gains) if count in each}
            means, spreads = means_and_spreads(points.values())
            series.append(styled(Series(shots_name(count), means, list(points), spreads, line=""), number))
        leads = Axis(f"{NOVEL} gain over {plain.marked_label} (points)", rule=0)
        panels.append(Panel("", leads, rows_axis(family), series, has_rows=True))
    if not panels:
        raise MissingRuns("pn or pmn and their ablations (run --method ablations)")
    return Chart("Hallucinators compared", [sharing("x", panels)])


def hallucinations(board: Board) -> Chart:
    """Figure 7. The paper sets PN's Gaussian hallucinator against G; other rows stand in for those not run."""
    preferred = _named(board, ("pn_gaussian", "pn_g", "pmn_gaussian", "pmn_g"))
    rows = [row for row in dict.fromkeys([*preferred, *board.rows]) if _clouds(row)][:2]
    if not rows:
        raise MissingRuns("a method with a hallucinator, such as pn_g or pn_gaussian")
    counts = sorted({cloud.seeds for row in rows for cloud in _clouds(row) if cloud.seeds is not None})
    names = dict.fromkeys(cloud.name for row in rows for cloud in _clouds(row))
    colours = {name: COLOURS[number % len(COLOURS)] for number, name in enumerate(names)}
    grid = []
    for row in rows:
        drawn = [
            (
                cloud,
                Series(
                    "", points[:, 0].tolist(), points[:, 1].tolist(), colour=colours[cloud.name], **_LOOKS[cloud.kind]
                ),
            )
            for cloud, points in zip(_clouds(row), _embedded(_clouds(row)), strict=True)
        ]
        drawn.sort(key=lambda pair: list(_LOOKS).index(pair[0].kind))
        panels = [
            Panel(
                f"{row.marked_label}, {count} seed{'s' * (count > 1)}",
                Axis(ticks={}),
                Axis(ticks={}),
                [series for cloud, series in drawn if cloud.seeds in (None, count)],
            )
            for count in counts
        ]
        grid.append(sharing("x", sharing("y", panels)))
    keys = [Series(kind, **look) for kind, look in _LOOKS.items()]
    keys += [Series(name, colour=colour, marker="s", line="") for name, colour in colours.items()]
    return Chart("t-SNE of novel classes", grid, keys)


def _named(board: Board, names: Iterable[str]) -> list[Row]:
    """Of each method the plain row, or else its only row."""
    return [rows[0] for name in names if len(rows := rows_named(board, name)) == 1]


def _gains(board: Board, a: Row, b: Row, metric: str) -> dict[int, Estimate]:
    shared = [slot for slot in a.cells if slot.metric == metric and slot in b.cells]
    return {slot.shots: board.lead(a, b, slot) for slot in shared if slot.shots is not None}


def _clouds(row: Row) -> list[Cloud]:
    return next((run.clouds for run in row.runs if run.clouds), [])


def _embedded(clouds: Sequence[Cloud]) -> list[NDArray[np.float32]]:
    """One map for a whole run. Equal points are embedded once: t-SNE would push a seed away from itself."""
    from sklearn.manifold import TSNE  # It takes a second to import.

    points = np.array([point for cloud in clouds for point in cloud.points], np.float32)
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    if min(distinct.shape) < 2:
        raise MissingRuns("examples that differ from one another")
    tsne = TSNE(perplexity=min(30, (len(distinct) - 1) / 3), max_iter=500, angle=0.8, random_state=0)
    return np.split(tsne.fit_transform(distinct)[places], np.cumsum([len(cloud.points) for cloud in clouds])[:-1])

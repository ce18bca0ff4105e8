"""The paper's Figure 7: where hallucinated examples fall among real ones."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from benchmark.reporting.boards import Board
from benchmark.reporting.canvas import MissingRuns, canvas, named_rows
from benchmark.reporting.rows import Row
from benchmark.reporting.table import printable
from benchmark.result import Cloud

_LOOKS: dict[str, dict[str, Any]] = {
    "real": {"marker": "x", "markersize": 3.5, "alpha": 0.55},
    "hallucinated": {"marker": "^", "markersize": 4.5, "markeredgewidth": 0, "alpha": 0.8},
    "seed": {"marker": "*", "markersize": 10, "markeredgecolor": "black", "markeredgewidth": 0.6, "zorder": 3},
}


def hallucinations(board: Board) -> Figure:
    """The paper sets PN's Gaussian hallucinator against G; other rows stand in for those not run."""
    preferred = named_rows(board, ("pn_gaussian", "pn_g", "pmn_gaussian", "pmn_g")).values()
    rows = [row for row in dict.fromkeys([*preferred, *board.rows]) if _clouds(row)][:2]
    if not rows:
        raise MissingRuns("a method with a hallucinator, such as pn_g or pn_gaussian")
    counts = sorted({cloud.seeds for row in rows for cloud in _clouds(row) if cloud.seeds is not None})
    names = list(dict.fromkeys(cloud.name for row in rows for cloud in _clouds(row)))
    figure, grid = canvas(
        board, "t-SNE of novel classes", len(counts), len(rows), size=(2.6, 2.6), sharex="row", sharey="row"
    )
    for row, panels in zip(rows, grid, strict=True):
        for cloud, points in zip(_clouds(row), _embedded(_clouds(row)), strict=True):
            for axes, count in zip(panels, counts, strict=True):
                if cloud.seeds in (None, count):
                    axes.plot(*points.T, linestyle="", color=f"C{names.index(cloud.name)}", **_LOOKS[cloud.kind])
        for axes, count in zip(panels, counts, strict=True):
            title = f"{printable(row.label)}, {count} seed{'s' * (count > 1)}"
            axes.set(title=textwrap.fill(title, 36), xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="lightgrey")
    handles = [Line2D([], [], linestyle="", color="grey", **look) for look in _LOOKS.values()]
    handles += [Line2D([], [], linestyle="", color=f"C{number}", marker="s") for number in range(len(names))]
    labels = [textwrap.fill(printable(name), 24) for name in (*_LOOKS, *names)]
    figure.subfigs[0].legend(handles, labels, loc="outside right center")
    return figure


def _clouds(row: Row) -> list[Cloud]:
    return next((run.clouds for run in row.runs if run.clouds), [])


def _embedded(clouds: Sequence[Cloud]) -> list[NDArray[np.float32]]:
    """One map for a whole run. Equal points are embedded once: t-SNE would push a seed away from itself."""
    points = np.array([point for cloud in clouds for point in cloud.points], np.float32)
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    if min(distinct.shape) < 2:
        raise MissingRuns("examples that differ from one another")
    tsne = TSNE(perplexity=min(30, (len(distinct) - 1) / 3), max_iter=500, random_state=0)
    return np.split(tsne.fit_transform(distinct)[places], np.cumsum([len(cloud.points) for cloud in clouds])[:-1])

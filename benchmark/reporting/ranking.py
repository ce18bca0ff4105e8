"""Who is best, who is tied, and in which place. Inductive and transductive rows never compete."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from math import hypot, isclose

from benchmark.reporting import stats
from benchmark.reporting.rows import Cell, Row
from benchmark.reporting.stats import Design

Cells = Mapping[Row, Cell]


class Mark(StrEnum):
    BEST = "best"
    TIED = "tied"


def marks(cells: Cells, design: Design, official: bool = False) -> dict[Row, Mark]:
    """The best, and those that the paired test (or else Meta-Dataset's rule) cannot tell from it."""
    found: dict[Row, Mark] = {}
    for rivals in _rivals(cells):
        if len(rivals) > 1:
            leaders = _leaders(rivals, cells, design, official)
            best = cells[leaders[0]].estimate.mean
            found |= {row: Mark.BEST if isclose(cells[row].estimate.mean, best) else Mark.TIED for row in leaders}
    return found


def ranks(cells: Cells, design: Design, official: bool = False) -> dict[Row, float]:
    """The best remaining row, and all that are tied with it, share the next places."""
    places: dict[Row, float] = {}
    for remaining in _rivals(cells):
        taken = 0
        while remaining:
            leaders = _leaders(remaining, cells, design, official)
            places |= dict.fromkeys(leaders, taken + (len(leaders) + 1) / 2)
            taken += len(leaders)
            remaining = [row for row in remaining if row not in places]
    return places


def _rivals(cells: Cells) -> list[list[Row]]:
    """Of each kind, best first."""
    rows = sorted(cells, key=lambda row: -cells[row].estimate.mean)
    return [[row for row in rows if row.transductive is kind] for kind in (False, True)]


def _leaders(rows: Sequence[Row], cells: Cells, design: Design, official: bool) -> list[Row]:
    best, others = cells[rows[0]], [cells[row] for row in rows]
    if official:
        reach = best.estimate.ci95 or 0.0
        leads = [
            stats.Estimate(best.estimate.mean - cell.estimate.mean, hypot(reach, cell.estimate.ci95 or 0.0))
            for cell in others
        ]
    else:
        leads = stats.differences([best.scores] * len(others), [cell.scores for cell in others], design)
    return [row for row, lead in zip(rows, leads, strict=True) if lead.mean <= (lead.ci95 or 0.0) + 1e-9]

"""The same rows on several boards: their mean and their average rank."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from benchmark.reporting.boards import Board, grouped
from benchmark.reporting.ranking import Mark, ranks
from benchmark.reporting.rows import Cell, Cost, Row, Slot, row_key


class Place(NamedTuple):
    """One column of one board."""

    board: Board
    slot: Slot


@dataclass(eq=False)
class Entrant:
    """One row on each of the boards that have it."""

    rows: dict[Board, Row] = field(default_factory=dict)
    cells: dict[Place, Cell] = field(default_factory=dict)
    marks: dict[Place, Mark | None] = field(default_factory=dict)
    mean: float | None = None
    rank: float | None = None

    @property
    def row(self) -> Row:
        return next(iter(self.rows.values()))

    @property
    def is_one_version(self) -> bool:
        """A protocol may bring presets, which are part of the version."""
        by_protocol = grouped(self.rows.values(), lambda row: (row.run.protocol, row.run.scoring.version))
        return all(len({row.run.method_fingerprint for row in rows}) == 1 for rows in by_protocol)

    @property
    def cost(self) -> Cost | None:
        """A model that serves several boards counts once. Times on different clocks do not add up."""
        units = {row.cost.unit for row in self.rows.values()}
        models = grouped(self.rows.values(), lambda row: (row.run.backbone_fingerprint, *row.run.trained_on))
        training = sum(max(row.cost.training for row in rows) for rows in models)
        evaluation = sum(row.cost.evaluation for row in self.rows.values())
        return Cost(training, evaluation, units.pop()) if len(units) == 1 else None


def entrants(places: Sequence[Place], is_whole: bool, is_ranked: bool = True, official: bool = False) -> list[Entrant]:
    """In order of standing. `is_whole` says that no data set is missing: a mean of fewer would mislead."""
    found: dict[Hashable, Entrant] = defaultdict(Entrant)
    for own in grouped(places, lambda place: place.board):
        board = own[0].board
        marks = board.marks([place.slot for place in own], official)
        keys = {row: (row_key(row.run), row.transductive, row.yours) for row in board.rows}
        for place in own:
            for row, cell in board.column(place.slot).items():
                entrant = found[keys[row]]
                entrant.rows[board], entrant.cells[place] = row, cell
                entrant.marks[place] = marks[place.slot].get(row)
    # Only complete rows take places, so that every average is over the same field.
    complete = [each for each in found.values() if is_ranked and len(each.cells) == len(places) and each.is_one_version]
    ranked: dict[Place, dict[Row, float]] = {}
    for same in grouped(places, lambda place: place.board.design(place.slot)):
        columns = [{each.rows[place.board]: each.cells[place] for each in complete} for place in same]
        ranked |= zip(same, ranks(columns, same[0].board.design(same[0].slot), official), strict=True)
    for entrant in complete:
        entrant.rank = _average(places, {p: ranked[p][entrant.rows[p.board]] for p in places}.__getitem__)
        entrant.mean = _mean(entrant) if is_whole else None
    return sorted(found.values(), key=_standing)


def _mean(entrant: Entrant) -> float:
    return _average(entrant.cells, lambda place: entrant.cells[place].estimate.mean)


def _average(places: Iterable[Place], value: Callable[[Place], float]) -> float:
    """Each board weighs the same, however many columns it has."""
    return fmean(fmean(map(value, same)) for same in grouped(places, lambda place: place.board))


def _standing(entrant: Entrant) -> tuple[bool, int, float, float, str]:
    row = entrant.row
    return row.transductive, -len(entrant.cells), entrant.rank or float("inf"), -_mean(entrant), row.label

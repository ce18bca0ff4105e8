"""Boards laid out as tables."""

from collections.abc import Iterable, Mapping, Sequence

from benchmark.reporting import meta_dataset
from benchmark.reporting.boards import Board, conditions
from benchmark.reporting.meta_dataset import ACCURACY, SOURCES, MetaBoard, join_sources
from benchmark.reporting.rows import BASE_METRICS, Cell, Cost, Mark, Row, Slot, marks
from benchmark.reporting.table import GAP, Column, Entry, Table, number
from benchmark.reporting.view import View
from benchmark.result import Result


def tables(boards: Sequence[Board], view: View) -> list[Table]:
    return [table_of(board, view) for board in shown_boards(boards, view)]


def table_of(board: Board | MetaBoard, view: View) -> Table:
    return _meta_table(board) if isinstance(board, MetaBoard) else _table(board, view)


def shown_boards(boards: Sequence[Board], view: View) -> list[Board | MetaBoard]:
    return join_sources([board for board in boards if view.main_slots(board)])


def shots_name(shots: int | None) -> str:
    return "any shots" if shots is None else f"{shots}-shot"


def interval_note(run: Result) -> str:
    if run.protocol == "lowshot":
        return f"95% t interval over trials (n = {run.protocol_settings.get('trials')})"
    return f"95% interval over episodes ({run.protocol_settings.get('episodes')} a seed), for this fixed image pool"


def facets(dataset: str, run: Result) -> dict[str, str]:
    return {"dataset": dataset, "backbone": run.backbone, "track": run.track, "protocol": run.protocol}


def _table(board: Board, view: View) -> Table:
    slots = view.main_slots(board)
    board.rank_by(slots[0])
    digits = 1 if board.run.protocol == "lowshot" else 2
    columns = []
    for slot in dict.fromkeys(Slot(metric, None if metric in BASE_METRICS else shots) for metric, shots in slots):
        cells = _base_cells(board, slot.metric) if slot.metric in BASE_METRICS else board.column(slot)
        columns.append(Column(slot.metric, shots_name(slot.shots), _entries(board.rows, cells, marks(cells), digits)))
    columns += _cost_columns([row.cost for row in board.rows])
    columns += _seed_column([row.cells[slot] for slot in slots if slot in row.cells] for row in board.rows)
    notes = [*conditions(board.run, board.rows), *board.notes]
    footnotes = [f"Accuracy in percent ± {interval_note(board.run)}."]
    labels = [row.label for row in board.rows]
    return Table(board.title, labels, columns, notes, footnotes, facets=facets(board.run.dataset, board.run))


def _meta_table(meta: MetaBoard) -> Table:
    columns = []
    for source in SOURCES:
        cells = meta.sources[source].column(ACCURACY) if source in meta.sources else {}
        rows = [by_source.get(source) for by_source in meta.rows.values()]
        columns.append(Column("accuracy", source, _entries(rows, cells, marks(cells, official=True), 2)))
    for name, values in (("mean", meta.mean), ("average rank", meta.average_rank)):
        entries = [number(values[label], digits=2) if label in values else GAP for label in meta.rows]
        columns.append(Column("all ten", name, entries, lower_is_better=values is meta.average_rank))
    columns += _cost_columns([_whole_cost(list(rows.values())) for rows in meta.rows.values()])
    columns += _seed_column([row.cells[ACCURACY] for row in rows.values()] for rows in meta.rows.values())
    notes = [*conditions(meta.run, (row for rows in meta.rows.values() for row in rows.values())), *meta.notes]
    footnotes = [
        f"Accuracy in percent ± {interval_note(meta.run)}.",
        "Ties and ranks follow Meta-Dataset's rule. Only rows with all ten sources have a mean and a rank.",
    ]
    return Table(meta.title, list(meta.rows), columns, notes, footnotes, facets=facets(meta_dataset.NAME, meta.run))


def _entries(
    rows: Sequence[Row | None], cells: Mapping[Row, Cell], marked: Mapping[Row, Mark], digits: int
) -> list[Entry]:
    return [
        number(cells[row].estimate.mean, cells[row].estimate.ci95, digits, marked.get(row))
        if row and row in cells
        else GAP
        for row in rows
    ]


def _base_cells(board: Board, metric: str) -> dict[Row, Cell]:
    """Every number of shots repeats the same figure; the one with most seeds stands for all."""
    found = {row: [cell for slot, cell in row.cells.items() if slot.metric == metric] for row in board.rows}
    return {row: max(cells, key=lambda cell: len(cell.scores)) for row, cells in found.items() if cells}


def _whole_cost(rows: Sequence[Row]) -> Cost | None:
    """One model serves every source. Times on different clocks do not add up."""
    costs = [row.cost for row in rows]
    if len({cost.unit for cost in costs}) > 1:
        return None
    return Cost(max(cost.training for cost in costs), sum(cost.evaluation for cost in costs), costs[0].unit)


def _cost_columns(costs: Sequence[Cost | None]) -> list[Column]:
    """Each clock has its own columns, so that nobody compares the two by mistake."""
    return [
        Column(unit, name, [_seconds(getattr(c, part)) if c and c.unit == unit else Entry("") for c in costs], True)
        for unit in sorted({cost.unit for cost in costs if cost})
        for name, part in (("train", "training"), ("eval", "evaluation"))
    ]


def _seconds(value: float) -> Entry:
    return number(value, digits=1 if 0 < value < 100 else 0)


def _seed_column(cells_by_row: Iterable[Sequence[Cell]]) -> list[Column]:
    counts = [sorted({len(cell.scores) for cell in cells}) or [0] for cells in cells_by_row]
    if all(count[-1] <= 1 for count in counts):
        return []
    entries = [Entry(f"{n[0]}–{n[-1]}" if len(n) > 1 else str(n[0]), value=n[-1]) for n in counts]
    return [Column("", "seeds", entries)]

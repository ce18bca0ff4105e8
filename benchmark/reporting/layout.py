"""Boards laid out as tables."""

from collections import Counter
from collections.abc import Iterable, Sequence

from benchmark.reporting import names, remarks
from benchmark.reporting.across import Entrant, Place
from benchmark.reporting.boards import Board
from benchmark.reporting.meta_dataset import MetaBoard, join_sources
from benchmark.reporting.ranking import Mark
from benchmark.reporting.rows import TRANSDUCTIVE, UNTRAINED, Cell, Cost, Row
from benchmark.reporting.stats import Design
from benchmark.reporting.table import BLANK, GAP, Column, Entry, Line, Table, number
from benchmark.reporting.view import View

_APART = "Transductive rows see all queries at once, and are ranked apart."


def shown_boards(boards: Sequence[Board], view: View) -> list[Board | MetaBoard]:
    return join_sources([board for board in boards if view.main_slots(board)])


def table_of(board: Board | MetaBoard, view: View) -> Table:
    return _meta_table(board, view) if isinstance(board, MetaBoard) else _table(board, view)


def shots_name(shots: int | None) -> str:
    return "any shots" if shots is None else f"{shots}-shot"


def digits_of(board: Board) -> int:
    """A few trials do not settle a second decimal."""
    return 1 if board.run.scoring.interval == Design.TRIALS.value else 2


def entry(cell: Cell | None, digits: int, mark: Mark | None) -> Entry:
    if cell is None:
        return GAP
    # A score that is the same in every trial, as one with no shots is, has no interval worth the name.
    return number(cell.estimate.mean, cell.estimate.ci95 or None, digits, mark)


def entry_at(entrant: Entrant, place: Place, digits: int) -> Entry:
    return entry(entrant.cells.get(place), digits, entrant.marks.get(place))


def lines_of(members: Sequence[Sequence[Row]], view: View, section: str = "") -> list[Line]:
    """A line for each member, which is one row on one board or more."""
    titles = Counter(names.method(rows[0]) for rows in members) if view.paper else Counter()
    lines = []
    for rows in members:
        row = rows[0]
        label = names.method(row, in_full=titles[names.method(row)] > 1) if view.paper else row.label
        heading = ", ".join(filter(None, [section, TRANSDUCTIVE * row.transductive]))
        lines.append(Line(label + UNTRAINED * any(each.untrained for each in rows), heading, rows))
    return lines


def standing_columns(entrants: Sequence[Entrant], group: str, digits: int, view: View) -> list[Column]:
    means = [GAP if each.mean is None else number(each.mean, digits=digits) for each in entrants]
    ranks = [GAP if each.rank is None else number(each.rank, digits=2) for each in entrants]
    mean, rank = ("Mean", "Average rank") if view.paper else ("mean", "average rank")
    columns = [Column(group, mean, means), Column(group, rank, ranks, lower_is_better=True)]
    return [column for column in columns if set(column.entries) != {GAP}]


def version_note(entrants: Sequence[Entrant], lines: Sequence[Line]) -> list[str]:
    mixed = [line.label for entrant, line in zip(entrants, lines, strict=True) if not entrant.is_one_version]
    text = "its figures are of different versions of the method, so it has no mean and no rank"
    return [f"{label}: {text}." for label in dict.fromkeys(mixed)]


def finished(table: Table, view: View, costs: Iterable[Cost | None], cells: Iterable[Iterable[Cell]]) -> Table:
    """With the columns and remarks that every table of measured rows has. `costs` and `cells` go by line."""
    columns, footnotes = list(table.columns), list(table.footnotes)
    footnotes += [_APART] * any(line.rows[0].transductive for line in table.lines)
    footnotes += remarks.on_rows(table.lines, view.paper)
    if view.times:
        columns += _cost_columns(list(costs))
        by_line = [" and ".join(sorted(set(map(remarks.machines, line.rows)))) for line in table.lines]
        machines = list(dict.fromkeys(by_line))
        if len(machines) > 1:
            columns.append(Column("", "machine", [Entry(f"({machines.index(each) + 1})") for each in by_line]))
            machines = [f"({place}) {text}" for place, text in enumerate(machines, 1)]
        footnotes.append(f"Times are for one seed, on {'; '.join(machines)}.")
    counts = [sorted({len(cell.scores) for cell in own}) or [0] for own in cells]
    if view.paper and all(count == counts[0][:1] for count in counts):
        footnotes += [f"Each figure pools {counts[0][0]} seeds."] * (counts[0][0] > 1)
    elif any(count[-1] > 1 for count in counts):
        seeds = [Entry(f"{n[0]}–{n[-1]}" if len(n) > 1 else str(n[0]), value=n[-1]) for n in counts]
        columns.append(Column("", "seeds", seeds))
    notes = remarks.without_advice(table.notes) if view.paper else table.notes
    return Table(table.title, table.lines, columns, notes, footnotes)


def _table(board: Board, view: View) -> Table:
    slots = view.main_slots(board)
    rows, digits, columns = board.ranked_by(slots[0]), digits_of(board), []
    marks = board.marks(board.columns(slots))
    for slot in board.columns(slots):
        cells, marked = board.column(slot), marks[slot]
        entries = [entry(cells.get(row), digits, marked.get(row)) for row in rows]
        columns.append(
            Column(names.metric(slot.metric) if view.paper else slot.metric, shots_name(slot.shots), entries)
        )
    notes = [*remarks.conditions(board, view.paper), *board.notes]
    footnotes = [f"Accuracy in percent ± {remarks.interval_note(board.run)}."]
    table = Table(board.title(view.paper), lines_of([[row] for row in rows], view), columns, notes, footnotes)
    shown = ([row.cells[slot] for slot in slots if slot in row.cells] for row in rows)
    return finished(table, view, (row.cost for row in rows), shown)


def _meta_table(meta: MetaBoard, view: View) -> Table:
    data, entrants = names.dataset if view.paper else str, meta.entrants
    columns = [
        Column("accuracy", data(place.board.run.dataset), [entry_at(each, place, 2) for each in entrants])
        for place in meta.places
    ]
    columns += standing_columns(entrants, "all ten", 2, view)
    lines = lines_of([list(each.rows.values()) for each in entrants], view)
    notes = [*remarks.conditions(meta.boards[0], view.paper), *meta.notes]
    notes += [f"Not run: {', '.join(map(data, meta.missing))}."] * bool(meta.missing)
    footnotes = [
        f"Accuracy in percent ± {remarks.interval_note(meta.run)}.",
        "Ties and ranks follow Meta-Dataset's rule. Only rows with all ten sources have a mean and a rank.",
        *version_note(entrants, lines),
    ]
    table = Table(meta.title(view.paper), lines, columns, notes, footnotes)
    return finished(table, view, (each.cost for each in entrants), (each.cells.values() for each in entrants))


def _cost_columns(costs: Sequence[Cost | None]) -> list[Column]:
    """Each clock has its own columns, so that nobody compares the two by mistake."""
    columns = [
        Column(unit, name, [_seconds(getattr(c, part)) if c and c.unit == unit else BLANK for c in costs], True)
        for unit in sorted({cost.unit for cost in costs if cost})
        for name, part in (("train", "training"), ("eval", "evaluation"))
    ]
    return [column for column in columns if any(each.value for each in column.entries)]


def _seconds(value: float) -> Entry:
    return number(value, digits=1 if 0 < value < 100 else 0)

"""The paired difference between two rows, on every board that has both."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmark.errors import UserError, listing, unknown_name
from benchmark.reporting import markdown, stats, terminal
from benchmark.reporting.boards import Board, conditions
from benchmark.reporting.layout import interval_note, shots_name
from benchmark.reporting.records import Record, about, rounded, to_csv, to_json
from benchmark.reporting.rows import BASE_METRICS, Row, Slot
from benchmark.reporting.stats import Estimate
from benchmark.reporting.table import Column, Entry, Table, number
from benchmark.reporting.view import View

COLUMNS = (
    *("dataset", "backbone", "track", "protocol", "a", "b", "ways", "shots", "metric", "mean_a", "mean_b"),
    *("difference", "ci95", "verdict", "paired", "tasks", "split", "trained_on", "board", "notes"),
)


@dataclass(frozen=True)
class Difference:
    slot: Slot
    mean_a: float
    mean_b: float
    lead: Estimate
    paired: bool

    @property
    def verdict(self) -> str:
        if self.lead.ci95 is None:
            return "no interval"
        if abs(self.lead.mean) <= self.lead.ci95 + 1e-9:
            return "no clear difference"
        return "A is better" if self.lead.mean > 0 else "B is better"


@dataclass(frozen=True)
class Comparison:
    board: Board
    a: Row
    b: Row
    differences: list[Difference]

    def records(self) -> Iterator[Record]:
        for found in self.differences:
            record = about(self.board) | {
                "a": self.a.label,
                "b": self.b.label,
                "ways": self.a.cells[found.slot].ways,
                "shots": found.slot.shots,
                "metric": found.slot.metric,
                "mean_a": rounded(found.mean_a),
                "mean_b": rounded(found.mean_b),
                "difference": rounded(found.lead.mean),
                "ci95": rounded(found.lead.ci95),
                "verdict": found.verdict,
                "paired": found.paired,
                "tasks": found.lead.tasks,
            }
            yield {column: record[column] for column in COLUMNS}

    def table(self) -> Table:
        rows = {_label(found): found for found in self.differences}
        leads = [found.lead for found in rows.values()]
        columns = [
            Column("", "A", [number(found.mean_a, digits=2) for found in rows.values()]),
            Column("", "B", [number(found.mean_b, digits=2) for found in rows.values()]),
            Column("", "A − B", [number(lead.mean, lead.ci95, 2, sign="+") for lead in leads]),
            Column("", "verdict", [Entry(found.verdict) for found in rows.values()]),
        ]
        notes = [f"A is {self.a.label}; B is {self.b.label}."]
        notes += [*conditions(self.board.run, (self.a, self.b)), *self.board.notes]
        footnotes = [f"Difference on the same tasks, in points ± {interval_note(self.board.run)}."]
        if not all(found.paired for found in self.differences):
            footnotes.append("Unpaired: the rows share no seed, so they met different episodes.")
        return Table(self.board.title, list(rows), columns, notes, footnotes, corner="metric")


def comparisons(a: str, b: str, boards: Sequence[Board], view: View) -> list[Comparison]:
    """There is at least one."""
    found = []
    for board in boards:
        first, second = _only_row(board, a), _only_row(board, b)
        if first and second and first is not second:
            slots = [slot for slot in view.main_slots(board) if slot in first.cells and slot in second.cells]
            if slots:
                found.append(Comparison(board, first, second, [_difference(first, second, slot) for slot in slots]))
    if found:
        return found
    for name in (a, b):
        if not any(rows_named(board, name) for board in boards):
            raise unknown_name("row", name, {row.label for board in boards for row in board.rows})
    raise UserError(
        f"No board has {a} and {b} as two rows with a figure in common. "
        "Run both with the same data set, backbone, protocol options and shots."
    )


def records_of(found: Sequence[Comparison]) -> list[Record]:
    return [record for comparison in found for record in comparison.records()]


def render(found: Sequence[Comparison], format: str) -> str:
    if format in ("csv", "json"):
        return to_csv(records_of(found), COLUMNS) if format == "csv" else to_json(records_of(found))
    tables = [comparison.table() for comparison in found]
    return markdown.render(tables, "Paired differences") if format == "markdown" else terminal.render(tables)


def rows_named(board: Board, name: str) -> list[Row]:
    """`pn[end to end; training.steps=5]`: the row with just those qualifiers, or else all that have them."""
    if exact := [row for row in board.rows if row.label == name]:
        return exact
    parts = re.fullmatch(r"(.+?)\s*\[(.*)\]", name)
    method, inside = parts.groups() if parts else (name, "")
    wanted = {text.strip() for text in re.sub("end[-_]to[-_]end", "end to end", inside).split(";")} - {""}
    rows = [row for row in board.rows if row.method == method and wanted.issubset(row.qualifiers)]
    return [row for row in rows if set(row.qualifiers) - wanted <= {"transductive"}] or rows


def _only_row(board: Board, name: str) -> Row | None:
    rows = rows_named(board, name)
    if len(rows) > 1:
        raise UserError(
            f"{name} is several rows on {board.title}. Name one of: {listing(repr(r.label) for r in rows)}."
        )
    return rows[0] if rows else None


def _difference(a: Row, b: Row, slot: Slot) -> Difference:
    first, second = a.cells[slot], b.cells[slot]
    both = first.scores, second.scores, first.design
    mean_a, mean_b = (stats.estimate(scores, first.design).mean for scores in stats.common_tasks(*both))
    return Difference(slot, mean_a, mean_b, first.minus(second), stats.is_paired(*both))


def _label(found: Difference) -> str:
    metric, shots = found.slot
    label = metric if metric in BASE_METRICS or shots is None else f"{metric}, {shots_name(shots)}"
    return label if found.paired else f"{label}, unpaired"

"""The long form: one record for each figure."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

from benchmark.reporting import meta_dataset
from benchmark.reporting.boards import Board, split_of
from benchmark.reporting.layout import facets
from benchmark.reporting.meta_dataset import MetaBoard, join_sources
from benchmark.reporting.rows import Row, marks
from benchmark.reporting.table import printable
from benchmark.reporting.view import View
from benchmark.result import Result

Record = dict[str, Any]

COLUMNS = (
    *("dataset", "backbone", "track", "protocol", "method", "ways", "shots", "metric", "mean", "ci95"),
    *("mark", "tasks", "seeds", "overrides", "end_to_end", "transductive", "split", "trained_on", "board"),
    *("training_seconds", "evaluation_seconds", "time_unit", "notes", "published", "source"),
)


def long_records(boards: Sequence[Board], view: View) -> list[Record]:
    records: list[Record] = []
    for board in join_sources([board for board in boards if view.every_slot(board)]):
        records += _meta_records(board, view) if isinstance(board, MetaBoard) else _records(board, view)
    return records


def about(board: Board | MetaBoard) -> Record:
    run: Result = board.run
    dataset = meta_dataset.NAME if isinstance(board, MetaBoard) else run.dataset
    rest = {"split": split_of(run), "trained_on": "+".join(run.trained_on), "board": board.id}
    return facets(dataset, run) | rest | {"notes": " ".join(board.notes)}


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def to_csv(records: Sequence[Record], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_as_text(record[column]) for column in columns] for record in records)
    return text.getvalue()


def to_json(records: Sequence[Record]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


def _as_text(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula; an apostrophe stops it."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def _records(board: Board, view: View, official: bool = False) -> Iterator[Record]:
    slots = view.every_slot(board)
    marked = {slot: marks(board.column(slot), official) for slot in slots}
    for row in board.rows:
        shared = _blank(board, row) | {
            "training_seconds": rounded(row.cost.training),
            "evaluation_seconds": rounded(row.cost.evaluation),
            "time_unit": row.cost.unit,
        }
        for slot in filter(row.cells.__contains__, slots):
            cell, mark = row.cells[slot], marked[slot].get(row)
            yield shared | {
                "ways": cell.ways,
                "shots": slot.shots,
                "metric": slot.metric,
                "mean": rounded(cell.estimate.mean),
                "ci95": rounded(cell.estimate.ci95),
                "mark": mark and mark.value,
                "tasks": cell.estimate.tasks,
                "seeds": len(cell.scores),
            }


def _meta_records(meta: MetaBoard, view: View) -> Iterator[Record]:
    for board in meta.sources.values():
        yield from _records(board, view, official=True)
    for metric, values in (("mean_accuracy", meta.mean), ("average_rank", meta.average_rank)):
        for label, value in values.items():
            yield _blank(meta, meta.rows[label][meta.run.dataset]) | {"metric": metric, "mean": rounded(value)}


def _blank(board: Board | MetaBoard, row: Row) -> Record:
    method = {"method": row.method, "overrides": "; ".join(row.overrides)}
    flags = {"end_to_end": row.end_to_end, "transductive": row.transductive, "published": False}
    return dict.fromkeys(COLUMNS) | about(board) | method | flags

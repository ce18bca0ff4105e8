"""The long form: one record for each figure."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchmark.reporting import meta_dataset, remarks
from benchmark.reporting.boards import Board, split_of
from benchmark.reporting.meta_dataset import MetaBoard, join_sources
from benchmark.reporting.ranking import marks
from benchmark.reporting.rows import Row
from benchmark.reporting.table import printable
from benchmark.reporting.view import View

Record = dict[str, Any]

COLUMNS = (
    *("dataset", "backbone", "track", "protocol", "method", "ways", "shots", "metric", "mean", "ci95"),
    *("mark", "tasks", "seeds", "overrides", "end_to_end", "transductive", "split", "trained_on", "board"),
    *("training_seconds", "evaluation_seconds", "time_unit", "notes", "published", "source"),
    *("views", "uses", "tuned", "chosen", "candidates", "untrained", "version", "other_versions", "yours"),
    *("device", "precision", "threads"),
)
# A sign before a plain number starts no formula.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?!(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*\Z))")


def long_records(boards: Sequence[Board], view: View) -> list[Record]:
    records: list[Record] = []
    for board in join_sources([board for board in boards if view.every_slot(board)]):
        records += _meta_records(board, view) if isinstance(board, MetaBoard) else _records(board, view)
    return records


def about(board: Board | MetaBoard) -> Record:
    run = board.run
    return {
        "dataset": meta_dataset.NAME if isinstance(board, MetaBoard) else run.dataset,
        "backbone": run.backbone,
        "track": run.track,
        "protocol": run.protocol,
        "split": split_of(run),
        "trained_on": "+".join(run.trained_on),
        "board": board.id,
        "notes": " ".join(board.notes),
    }


def about_rows(rows: Sequence[Row]) -> Record:
    """One row, on one board or more."""
    row = rows[0]
    choices = [remarks.chosen(each) for each in rows]
    by_dataset = (f"{each.run.dataset}: {text}" for each, text in zip(rows, choices, strict=True) if text)
    return {
        "overrides": "; ".join(row.overrides),
        "end_to_end": row.end_to_end,
        "transductive": row.transductive,
        "uses": "; ".join(sorted(row.run.uses)),
        "tuned": "; ".join(row.tuned),
        "chosen": choices[0] if len(set(choices)) == 1 else "; ".join(by_dataset),
        "candidates": max(filter(None, map(remarks.candidates, rows)), default=None),
        "untrained": any(each.untrained for each in rows),
        "other_versions": max(each.other_versions for each in rows),
        "yours": row.yours,
    }


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def to_csv(records: Sequence[Record], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_cell, columns))
    writer.writerows([as_cell(record[column]) for column in columns] for record in records)
    return text.getvalue()


def to_json(records: Sequence[Record]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


def as_cell(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula; an apostrophe stops it."""
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA.match(value)) + printable(value)


def _records(board: Board, view: View, official: bool = False) -> Iterator[Record]:
    slots = view.every_slot(board)
    marked = {slot: marks(board.column(slot), board.design(slot), official) for slot in slots}
    for row in board.rows:
        shared = _blank(board, [row]) | {
            "training_seconds": rounded(row.cost.training),
            "evaluation_seconds": rounded(row.cost.evaluation),
            "time_unit": row.cost.unit,
            **{name: "+".join(row.environment(name)) for name in ("device", "precision", "threads")},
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
    for board in meta.boards:
        yield from _records(board, view, official=True)
    for metric, name in (("mean_accuracy", "mean"), ("average_rank", "rank")):
        for entrant in meta.entrants:
            if (value := getattr(entrant, name)) is not None:
                yield _blank(meta, list(entrant.rows.values())) | {"metric": metric, "mean": rounded(value)}


def _blank(board: Board | MetaBoard, rows: Sequence[Row]) -> Record:
    run = rows[0].run
    method = {"method": run.method, "views": run.views, "version": run.method_fingerprint, "published": False}
    return dict.fromkeys(COLUMNS) | about(board) | method | about_rows(rows)

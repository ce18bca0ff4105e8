"""Boards: the groups of runs that met the same tasks on the same features, and so may be ranked together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Protocol, TypeVar

from benchmark.reporting.rows import Cell, Row, Slot, row_key
from benchmark.result import Result
from benchmark.runtime.digest import digest

T = TypeVar("T")

#: The columns of the paper's Table 1 with the base classes, and the one episodic metric.
HEADLINE_METRICS = ("novel_top5", "base_top5", "joint_top5", "joint_prior_top5", "accuracy")
VALIDATION_WARNING = "VALIDATION CLASSES: these scores are for tuning. Do not report them as test results."


class _Titled(Protocol):
    id: str
    title: str


class Board:
    def __init__(self, results: Sequence[Result]) -> None:
        #: Stands for what all of the runs share.
        self.run = max(results, key=lambda run: (run.created.timestamp(), run.key))
        self.id = _board_key(self.run)[:6]
        self.title = title_of(self.run.dataset, self.run)
        self.notes = sorted({note for run in results for note in run.notes})
        rows = [Row(runs) for runs in grouped(results, row_key)]
        self.rows = sorted(rows, key=lambda row: row.label)
        self.slots = sorted({slot for row in rows for slot in row.cells}, key=_column_order)
        self.metrics = {slot.metric for slot in self.slots}
        self.rank_by(self.headline[0])

    @cached_property
    def headline(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.metric in HEADLINE_METRICS] or self.slots

    def rank_by(self, slot: Slot) -> None:
        self.rows.sort(key=lambda row: -row.cells[slot].estimate.mean if slot in row.cells else float("inf"))

    def column(self, slot: Slot) -> dict[Row, Cell]:
        return {row: row.cells[slot] for row in self.rows if slot in row.cells}

    def shots(self, metric: str) -> list[int]:
        return [slot.shots for slot in self.slots if slot.metric == metric and slot.shots is not None]


def boards_of(results: Iterable[Result]) -> list[Board]:
    boards = [Board(runs) for runs in grouped((run for run in results if run.figures), _board_key)]
    tell_apart(boards)
    return sorted(boards, key=lambda board: (split_of(board.run) != "test", board.title))


def tell_apart(boards: Iterable[_Titled]) -> None:
    for namesakes in grouped(boards, lambda board: board.title):
        for board in namesakes if len(namesakes) > 1 else ():
            board.title += f" ({board.id})"


def grouped(items: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def split_of(run: Result) -> str:
    return str(run.protocol_settings.get("split", "test"))


def title_of(dataset: str, run: Result) -> str:
    ways = run.protocol_settings.get("ways")
    protocol = f"{ways}-way {run.protocol}" if ways else run.protocol
    parts = [dataset, f"{run.backbone} backbone", f"{run.track} track", protocol]
    if run.trained_on != [dataset]:
        parts.append(f"trained on {' + '.join(run.trained_on)}")
    if split_of(run) != "test":
        parts.append("VALIDATION")
    return ", ".join(parts)


def conditions(run: Result, rows: Iterable[Row]) -> list[str]:
    """What a reader must know about the runs of a board, besides their own notes."""
    lines = [VALIDATION_WARNING] if split_of(run) != "test" else []
    classes = f"the {'base' if run.protocol == 'lowshot' else 'training'} classes of {', '.join(run.trained_on)}"
    # Only a backbone that was trained here has a training recipe.
    origin = f"trained on {classes}" if "epochs" in (run.settings.get("backbone") or {}) else "trained elsewhere"
    seen = {
        "clean": "no test class was seen in training",
        "pretrained": "training may have seen the test classes",
        "unknown": "nothing says which classes it saw",
    }[run.track]
    who = "Rows not marked [end to end]" if any(row.end_to_end for row in rows) else "All rows"
    return [*lines, f"{who} use the frozen backbone, {origin}; {seen}."]


def _board_key(run: Result) -> str:
    data = run.dataset, run.data_fingerprint, run.features_fingerprint
    return digest(data, run.track, run.trained_on, run.protocol, run.protocol_settings)


def _column_order(slot: Slot) -> tuple[int, str, int]:
    place = HEADLINE_METRICS.index(slot.metric) if slot.metric in HEADLINE_METRICS else len(HEADLINE_METRICS)
    return place, slot.metric, slot.shots or 0

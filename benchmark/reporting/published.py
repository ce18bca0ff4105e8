"""Figures that others have published. They have tables of their own, and are never ranked or marked."""

import csv
from collections.abc import Sequence
from functools import cache

from pydantic import BaseModel

from benchmark.reporting import names
from benchmark.reporting.boards import Board, grouped, split_of
from benchmark.reporting.layout import shots_name
from benchmark.reporting.meta_dataset import MetaBoard
from benchmark.reporting.records import Block
from benchmark.reporting.rows import Slot
from benchmark.reporting.selection import Filters
from benchmark.reporting.table import GAP, Column, Entry, Line, Table
from benchmark.reporting.view import View
from benchmark.storage.shipped import shipped

TRACK = "published"
_UNKNOWN = "not recorded"


class Published(BaseModel, frozen=True):
    """A line of `results/published/<benchmark>.csv`."""

    benchmark: str
    dataset: str
    protocol: str
    backbone: str = _UNKNOWN
    method: str
    ways: int | None = None
    shots: int | None = None
    metric: str
    #: Texts, to keep the digits that the source gives.
    mean: str
    ci95: str = ""
    source: str
    #: Of this row.
    note: str = ""
    #: Of a group of rows, such as what they were trained on.
    setting: str = ""

    @property
    def slot(self) -> Slot:
        return Slot(self.metric, self.shots)

    @property
    def names(self) -> dict[str, tuple[str, ...]]:
        """What it answers to, by filter."""
        plain = {kind: (getattr(self, kind),) for kind in ("method", "backbone", "protocol", "metric")}
        return plain | {"dataset": (self.dataset, self.benchmark), "track": (TRACK,), "split": ("test",)}


@cache
def read_published() -> tuple[Published, ...]:
    return tuple(
        Published.model_validate({"benchmark": path.stem} | {name: text for name, text in line.items() if text})
        for path in sorted(shipped("results").glob("published/*.csv"))
        for line in csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    )


def admitted(filters: Filters, kinds: Sequence[str]) -> list[Published]:
    asked = [kind for kind in kinds if kind in filters.names]
    figures = (figure for figure in read_published() if filters.view.admits(figure.slot))
    return [figure for figure in figures if all(filters.admits(kind, *figure.names[kind]) for kind in asked)]


def beside(board: Board | MetaBoard, figures: Sequence[Published]) -> list[Published]:
    """Those of the board's own data and kind of task. A partial or altered copy has another name, and gets none."""
    if split_of(board.run) != "test":
        return []
    boards = board.boards if isinstance(board, MetaBoard) else [board]
    tasks = {(b.run.dataset, b.run.protocol, cell.ways) for b in boards for cell in b.rows[0].cells.values()}
    return [figure for figure in figures if (figure.dataset, figure.protocol, figure.ways) in tasks]


def related(boards: Sequence[Board], figures: Sequence[Published]) -> list[Published]:
    """Those of the protocols of boards that have no published figures of their own."""
    protocols = {board.run.protocol for board in boards if not beside(board, read_published())}
    return [figure for figure in figures if figure.protocol in protocols]


def published_blocks(figures: Sequence[Published]) -> list[Block]:
    return [
        Block.of(
            figure.model_dump(exclude={"benchmark", "note", "setting"})
            | {"mean": float(figure.mean), "ci95": float(figure.ci95) if figure.ci95 else None, "track": TRACK}
            | {"published": True, "notes": "; ".join(filter(None, [figure.setting, figure.note]))}
        )
        for figure in figures
    ]


def published_tables(figures: Sequence[Published], view: View) -> list[Table]:
    return [_table(same, view) for same in grouped(figures, lambda figure: figure.benchmark)]


def _table(figures: Sequence[Published], view: View) -> Table:
    data, backbone, metric = (names.dataset, names.backbone, names.metric) if view.paper else (str, str, str)
    first, cited = figures[0], list(dict.fromkeys(figure.source for figure in figures))
    sources = {source: f" ({number})" * (len(cited) > 1) for number, source in enumerate(cited, 1)}
    datasets = list(dict.fromkeys(figure.dataset for figure in figures))
    rows: dict[Line, dict[tuple[str, str], Entry]] = {}
    for same in grouped(figures, lambda figure: (figure.backbone, figure.setting)):
        section = ", ".join(
            filter(None, [f"backbone {backbone(same[0].backbone)}" * (same[0].backbone != _UNKNOWN), same[0].setting])
        )
        for figure in same:
            note = f", {figure.note}" if figure.note else ""
            line = Line(figure.method + note + sources[figure.source], section)
            heading = metric(figure.metric), shots_name(figure.shots)
            if len(datasets) > 1:
                heading = f"{heading[0]}, {heading[1]}" if figure.shots else heading[0], data(figure.dataset)
            entry = Entry(figure.mean, figure.ci95 and f"±{figure.ci95}", float(figure.mean))
            rows.setdefault(line, {})[heading] = entry
    headings = dict.fromkeys(heading for row in rows.values() for heading in row)
    ordered = [heading for same in grouped(headings, lambda heading: heading[0]) for heading in same]
    ways = {figure.ways for figure in figures}
    protocol = f"{first.ways}-way {first.protocol}" if first.ways and len(ways) == 1 else first.protocol
    return Table(
        f"Published figures: {data(first.benchmark if len(datasets) > 1 else first.dataset)}, {protocol}",
        list(rows),
        [Column(*heading, [row.get(heading, GAP) for row in rows.values()]) for heading in ordered],
        notes=["Not measured here. They hold for the authors' own backbones, data and tasks."],
        footnotes=[f"{sign.strip() or 'Source:'} {source}." for source, sign in sources.items()],
    )

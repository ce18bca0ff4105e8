"""Figures that others have published. They have tables of their own, and are never ranked or marked."""

import csv
from collections.abc import Sequence

from pydantic import BaseModel

from benchmark.reporting.boards import Board, grouped
from benchmark.reporting.layout import shots_name
from benchmark.reporting.records import COLUMNS, Record
from benchmark.reporting.rows import Slot
from benchmark.reporting.selection import Filters
from benchmark.reporting.table import GAP, Column, Entry, Table
from benchmark.storage.shipped import shipped

TRACK = "published"


class Published(BaseModel):
    """A line of `results/published/*.csv`."""

    dataset: str
    protocol: str
    backbone: str
    method: str
    ways: int | None = None
    shots: int | None = None
    metric: str
    #: Texts, to keep the digits that the source gives.
    mean: str
    ci95: str = ""
    source: str
    note: str = ""

    @property
    def slot(self) -> Slot:
        return Slot(self.metric, self.shots)


def read_published() -> list[Published]:
    figures = []
    for path in sorted(shipped("results").glob("published/*.csv")):
        for line in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
            figures.append(Published.model_validate({name: text for name, text in line.items() if text}))
    return figures


def beside(boards: Sequence[Board], filters: Filters) -> list[Published]:
    """For each board, those of its data set, or else of its protocol; with no board, those that the filters name."""
    kinds = ("method",) if boards else ("method", "dataset", "backbone", "protocol")
    if not (boards or filters.admits("track", TRACK)):
        return []
    figures, shown = read_published(), {(board.run.dataset, board.run.protocol) for board in boards}
    without_own = {protocol for _, protocol in shown - {(figure.dataset, figure.protocol) for figure in figures}}
    return [
        figure
        for figure in figures
        if (not boards or (figure.dataset, figure.protocol) in shown or figure.protocol in without_own)
        and filters.view.admits(figure.slot)
        and all(filters.admits(kind, getattr(figure, kind)) for kind in kinds)
    ]


def published_records(figures: Sequence[Published]) -> list[Record]:
    return [
        dict.fromkeys(COLUMNS)
        | figure.model_dump(exclude={"note"})
        | {"mean": float(figure.mean), "ci95": float(figure.ci95) if figure.ci95 else None}
        | {"track": TRACK, "published": True, "notes": figure.note}
        for figure in figures
    ]


def published_tables(figures: Sequence[Published]) -> list[Table]:
    return [_table(same) for same in grouped(figures, lambda f: (f.dataset, f.protocol, f.backbone))]


def _table(figures: Sequence[Published]) -> Table:
    first = figures[0]
    sources = list(dict.fromkeys(figure.source for figure in figures))
    rows: dict[str, dict[Slot, Entry]] = {}
    for figure in figures:
        note = f", {figure.note}" if figure.note else ""
        entry = Entry(figure.mean, figure.ci95 and f"±{figure.ci95}", float(figure.mean))
        rows.setdefault(f"{figure.method}{note} ({sources.index(figure.source) + 1})", {})[figure.slot] = entry
    columns = [
        Column(slot.metric, shots_name(slot.shots), [row.get(slot, GAP) for row in rows.values()])
        for slot in dict.fromkeys(figure.slot for figure in figures)
    ]
    protocol = f"{first.ways}-way episodic" if first.protocol == "episodic" else first.protocol
    return Table(
        f"Published figures: {first.dataset}, backbone {first.backbone}, {protocol}",
        list(rows),
        columns,
        notes=[f"Not measured here. They hold for the authors' own features of {first.dataset}, and no other data."],
        footnotes=[f"({number}) {source}." for number, source in enumerate(sources, 1)],
        facets={"dataset": first.dataset, "backbone": first.backbone, "track": TRACK, "protocol": first.protocol},
    )

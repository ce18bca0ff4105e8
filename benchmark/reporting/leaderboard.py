"""What `leaderboard` shows, in any format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark.errors import UserError
from benchmark.reporting import latex, markdown, terminal
from benchmark.reporting.boards import Board
from benchmark.reporting.layout import tables
from benchmark.reporting.published import TRACK, Published, beside, published_records, published_tables, read_published
from benchmark.reporting.records import COLUMNS, Record, long_records, to_csv, to_json
from benchmark.reporting.selection import Filters, read, select
from benchmark.reporting.table import Table
from benchmark.reporting.view import View

_RENDERERS: dict[str, Callable[[list[Table]], str]] = {
    "table": terminal.render,
    "markdown": markdown.render,
    "latex": latex.render,
}


@dataclass(frozen=True)
class Leaderboard:
    boards: list[Board]
    view: View
    published: list[Published]

    @classmethod
    def read(
        cls,
        folder: Path,
        filters: Filters,
        published: bool,
        on_damage: Callable[[UserError], None],
        to_draw: bool = False,
    ) -> "Leaderboard":
        if not published:
            return cls(select(folder, filters, on_damage, to_draw), filters.view, [])
        # Published figures can be looked up before anything has been run, and by names that no run has.
        results = read(folder, on_damage, to_draw)
        filters.check(results, also=[figure.model_dump() | {"track": TRACK} for figure in read_published()])
        boards = filters.boards(results)
        figures = beside(boards, filters)
        if not (boards or figures):
            raise UserError(f"No result in {folder} and no published figure passes all of the filters.")
        return cls(boards, filters.view, figures)

    def records(self) -> list[Record]:
        return long_records(self.boards, self.view) + published_records(self.published)

    def render(self, format: str) -> str:
        if format == "csv":
            return to_csv(self.records(), COLUMNS)
        if format == "json":
            return to_json(self.records())
        if format == "html":
            from benchmark.reporting import page  # It draws figures, whose libraries are slow to import.

            return page.render(self.boards, self.view, published_tables(self.published))
        shown = tables(self.boards, self.view) + published_tables(self.published)
        return _RENDERERS[format](shown)

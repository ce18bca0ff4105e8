"""The leaderboard as one HTML file that needs no other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from benchmark.reporting import remarks, svg
from benchmark.reporting.boards import Board, grouped
from benchmark.reporting.chart import Chart
from benchmark.reporting.commands import commands
from benchmark.reporting.gallery import charts
from benchmark.reporting.layout import shown_boards, table_of
from benchmark.reporting.meta_dataset import MetaBoard
from benchmark.reporting.published import Published, beside, published_tables
from benchmark.reporting.rows import recency
from benchmark.reporting.selection import BOARD_NAMES
from benchmark.reporting.summary import Summary
from benchmark.reporting.table import Table, groups, printable
from benchmark.reporting.view import View
from benchmark.result import About
from benchmark.runtime.digest import digest

_FACETS = ("dataset", "backbone", "track", "protocol")


@dataclass(frozen=True)
class Section:
    id: str
    table: Table
    #: For each filter, the names that it answers to.
    facets: dict[str, list[str]]
    published: Sequence[Table] = ()
    charts: Sequence[Chart] = ()


def environment(package: str) -> Environment:
    """For the templates in a package. Whatever they are given stays text."""
    return Environment(
        loader=PackageLoader(package, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(boards: Sequence[Board], view: View, published: Sequence[Published], only_summary: bool) -> str:
    boards = [board for board in boards if view.main_slots(board)]
    if only_summary:
        summaries = [Section("summary", Summary(boards, view).table(), _facets(boards))] if boards else []
        sections, rest = [], list(published)
    else:
        summaries = _summaries(boards, replace(view, times=False))
        sections = [_section(board, view, published) for board in shown_boards(boards, view)]
        placed = {figure for board in boards for figure in beside(board, published)}
        rest = [figure for figure in published if figure not in placed]
    others = [
        Section(f"published-{same[0].benchmark}", published_tables(same, view)[0], _published_facets(same))
        for same in grouped(rest, lambda figure: figure.benchmark)
    ]
    facets = defaultdict(set)
    for section in (*summaries, *sections, *others):
        for name, values in section.facets.items():
            facets[name].update(values)
    methods = _methods(boards)
    template = environment("benchmark.reporting").get_template("page.html.jinja")
    return template.render(
        summaries=summaries,
        boards=sections,
        others=others,
        facets=facets,
        methods=methods,
        method_groups={name: about.groups for name, about in methods.items()},
        metrics={slot.metric for board in boards for slot in view.main_slots(board)},
        tracks=remarks.TRACKS,
        groups=groups,
        commands=commands,
        svg=svg,
    )


def _summaries(boards: Sequence[Board], view: View) -> list[Section]:
    """One for each protocol: tables of unlike tasks would be mostly gaps."""
    return [
        Section(f"summary-{digest(_protocol(same[0]))[:6]}", Summary(same, view).table(), _facets(same))
        for same in grouped(sorted(boards, key=_protocol), _protocol)
    ]


def _protocol(board: Board) -> str:
    return board.run.protocol


def _section(board: Board | MetaBoard, view: View, published: Sequence[Published]) -> Section:
    parts = board.boards if isinstance(board, MetaBoard) else [board]
    drawn = [chart for _, chart in charts(board, lambda _: None)] if isinstance(board, Board) else []
    tables = published_tables(beside(board, published), view)
    return Section(f"board-{board.id}", table_of(board, view), _facets(parts), tables, drawn)


def _facets(boards: Sequence[Board]) -> dict[str, list[str]]:
    runs = [row.run for board in boards for row in board.rows]
    return {kind: sorted({name for run in runs for name in BOARD_NAMES[kind](run)}) for kind in _FACETS}


def _published_facets(figures: Iterable[Published]) -> dict[str, list[str]]:
    names = [figure.names for figure in figures]
    return {kind: sorted({name for each in names for name in each[kind]}) for kind in _FACETS}


def _methods(boards: Sequence[Board]) -> dict[str, About]:
    runs = sorted((row.run for board in boards for row in board.rows), key=recency)
    return dict(sorted({run.method: run.about for run in runs}.items()))

"""The leaderboard as one HTML file that needs no other."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from benchmark.reporting.boards import Board
from benchmark.reporting.gallery import drawn
from benchmark.reporting.layout import shown_boards, table_of
from benchmark.reporting.table import Table, groups, printable
from benchmark.reporting.view import View


def render(boards: Sequence[Board], view: View, published: Sequence[Table]) -> str:
    sections = [
        (table_of(board, view), _images(board) if isinstance(board, Board) else {})
        for board in shown_boards(boards, view)
    ]
    sections += [(table, {}) for table in published]
    facets: dict[str, set[str]] = {}
    for table, _ in sections:
        for name, value in table.facets.items():
            facets.setdefault(name, set()).add(value)
    environment = Environment(
        loader=PackageLoader("benchmark.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html.jinja").render(sections=sections, facets=facets, groups=groups)


def _images(board: Board) -> dict[str, str]:
    files = drawn(board, ["png"], on_skip=lambda _: None)
    return {name.removesuffix(".png").replace("_", " "): b64encode(content).decode() for name, content in files}

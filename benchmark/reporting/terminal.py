"""Tables as plain text, at most 80 columns wide. There is no markup, so a name cannot be taken for any."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from benchmark.reporting.boards import boards_of
from benchmark.reporting.layout import tables
from benchmark.reporting.rows import Mark
from benchmark.reporting.table import Column, Table, blocks, groups, printable
from benchmark.reporting.view import View
from benchmark.result import Result

WIDTH = 80
# Leaves room for five columns with intervals. A longer label gets lines of its own.
_LABEL_WIDTH = 20
_SIGNS = {Mark.BEST: "*", Mark.TIED: "~", None: " "}


def summary(results: Sequence[Result]) -> str:
    """The boards of these runs, as `run` prints them, with no final newline."""
    return render(tables(boards_of(results), View())).removesuffix("\n")


def render(shown: Sequence[Table]) -> str:
    return "\n\n".join("\n".join(_lines(table)) + "\n" for table in shown)


def _lines(table: Table) -> list[str]:
    title = _wrapped([table.title])
    lines = [*title, "=" * max(map(cell_len, title)), *_wrapped(table.notes)]
    labels = [printable(label) for label in table.labels]
    longest = max(map(cell_len, [table.corner, *labels]))
    room = WIDTH - min(longest, _LABEL_WIDTH)
    for block in blocks(table.columns, lambda columns: cell_len(_body(columns)[0]) <= room):
        heading, names, *rows = _body(block)
        width = min(longest, max(WIDTH - cell_len(heading), _LABEL_WIDTH))
        lines += ["", *([" " * width + heading] if heading.strip() else []), table.corner.ljust(width) + names]
        lines.append("-" * (width + cell_len(names)))
        for label, row in zip(labels, rows, strict=True):
            if cell_len(label) > width:
                lines += _wrapped([label])
                label = ""
            lines.append(label + " " * (width - cell_len(label)) + row)
    legend = _wrapped([*table.footnotes, *table.signs(_SIGNS[Mark.BEST], _SIGNS[Mark.TIED])])
    return [line.rstrip() for line in (*lines, *([""] if legend else []), *legend)]


def _body(columns: Sequence[Column]) -> list[str]:
    """The group headings, the column names and the rows, all of one width."""
    parts = []
    for group in groups(columns):
        lines = ["".join(cells) for cells in zip(*map(_cells, group), strict=True)]
        heading = printable(group[0].group)
        width = max(cell_len(lines[0]), cell_len(heading) + 2)
        parts.append([_right(line, width) for line in (heading.center(width - 2), *lines)])
    return ["".join(cells) for cells in zip(*parts, strict=True)]


def _cells(column: Column) -> list[str]:
    spread = max(len(entry.spread) for entry in column.entries)
    marked = any(entry.mark for entry in column.entries)
    texts = [
        printable(entry.text) + (f" {entry.spread:<{spread}}" if spread else "") + _SIGNS[entry.mark] * marked
        for entry in column.entries
    ]
    texts.insert(0, printable(column.name) + " " * marked)
    width = max(map(cell_len, texts)) + 2
    return [_right(text, width) for text in texts]


def _right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def _wrapped(texts: Sequence[str]) -> list[str]:
    lines = (line for text in texts for line in textwrap.wrap(printable(text), WIDTH, break_on_hyphens=False))
    return [piece for line in lines for piece in chop_cells(line, WIDTH)]

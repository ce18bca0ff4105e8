"""Tables as plain text, at most 80 columns wide. There is no markup, so a name cannot be taken for any.

rich's tables would take less code, but a hundred times as long for each cell.
"""

import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells

from benchmark.reporting.boards import boards_of
from benchmark.reporting.layout import shown_boards, table_of
from benchmark.reporting.ranking import Mark
from benchmark.reporting.table import Column, Table, blocks, groups, printable
from benchmark.reporting.view import View
from benchmark.result import Result

WIDTH = 80
# Leaves room for five columns with intervals. A longer label gets lines of its own.
_LABEL_WIDTH = 20
_SIGNS = {Mark.BEST: "*", Mark.TIED: "~", None: " "}


def summary(results: Sequence[Result]) -> str:
    """The boards of these runs, as `run` prints them, with no final newline."""
    return render([table_of(board, View()) for board in shown_boards(boards_of(results), View())]).removesuffix("\n")


def render(shown: Iterable[Table]) -> str:
    return "\n\n".join("\n".join(_lines(table)) + "\n" for table in shown)


def _lines(table: Table) -> list[str]:
    title = _wrapped([table.title])
    lines = [*title, "=" * max(map(cell_len, title)), *_wrapped(table.notes)]
    labels = [printable(line.label) for line in table.lines]
    longest = max(map(cell_len, [table.corner, *labels]))
    room = WIDTH - min(longest, _LABEL_WIDTH)
    cells = {id(column): _cells(column) for column in table.columns}

    def body(columns: Sequence[Column], length: int | None = None) -> list[str]:
        """The group headings, the column names and the rows, all of one width."""
        parts = []
        for group in groups(columns):
            texts = ["".join(row) for row in zip(*(cells[id(column)][:length] for column in group), strict=True)]
            heading = chop_cells(printable(group[0].group) or " ", room - 2)[0]
            more = " " * (cell_len(heading) + 2 - cell_len(texts[0]))
            width = cell_len(more + texts[0])
            parts.append([_right(heading.center(width - 2), width), *(more + text for text in texts)])
        return ["".join(row) for row in zip(*parts, strict=True)]

    for block in blocks(table.columns, lambda columns: cell_len(body(columns, 1)[1]) <= room):
        heading, names, *rows = body(block)
        width = min(longest, max(WIDTH - cell_len(names), _LABEL_WIDTH))
        lines += ["", *([" " * width + heading] if heading.strip() else []), table.corner.ljust(width) + names]
        lines.append("-" * (width + cell_len(names)))
        for section, numbers in table.sections(block):
            lines += _wrapped([f"-- {section} --"] if section else [])
            for number in numbers:
                label, space = labels[number], width - cell_len(labels[number])
                lines += [label + " " * space + rows[number]] if space >= 0 else _beneath(label, width, rows[number])
    legend = _wrapped([*table.footnotes, *table.signs(_SIGNS[Mark.BEST], _SIGNS[Mark.TIED])])
    return [line.rstrip() for line in (*lines, *([""] if legend else []), *legend)]


def _beneath(label: str, width: int, row: str) -> list[str]:
    return [*_wrapped([label]), " " * width + row]


def _cells(column: Column) -> list[str]:
    """Its name, then its entries, which are ours and have no wide characters."""
    spread = max(len(entry.spread) for entry in column.entries)
    gap = " " * bool(spread)
    signs: dict[Mark | None, str] = _SIGNS if any(entry.mark for entry in column.entries) else {None: ""}
    texts = [f"{entry.text}{gap}{entry.spread.ljust(spread)}{signs[entry.mark]}" for entry in column.entries]
    name = printable(column.name) + signs[None]
    width = max(cell_len(name), *map(len, texts)) + 2
    return [_right(name, width), *(text.rjust(width) for text in texts)]


def _right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def _wrapped(texts: Sequence[str]) -> list[str]:
    lines = (line for text in texts for line in textwrap.wrap(printable(text), WIDTH, break_on_hyphens=False))
    return [piece for line in lines for piece in chop_cells(line, WIDTH)]

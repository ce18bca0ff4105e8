"""Tables as GitHub's Markdown."""

import re
from collections.abc import Iterable

from benchmark.reporting.ranking import Mark
from benchmark.reporting.table import Column, Entry, Table, blocks, printable

# More than this and GitHub scrolls the table sideways.
_MOST_COLUMNS = 8
# An underscore inside a word is never emphasis, and leaving it bare keeps names searchable.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|:(?=//|\w+:)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_EMPHASIS = {Mark.BEST: "**", Mark.TIED: "*", None: ""}


def render(tables: Iterable[Table], heading: str = "Leaderboard") -> str:
    return "\n\n".join([f"# {heading}", *(part for table in tables for part in _parts(table))]) + "\n"


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip()).translate(_ENTITIES)


def _parts(table: Table) -> list[str]:
    parts = [f"## {escape(table.title)}", *(f"> {escape(note)}" for note in table.notes)]
    for block in blocks(table.columns, lambda columns: len(columns) <= _MOST_COLUMNS):
        lines = [[table.corner, *map(_heading, block)], [":--", *["--:"] * len(block)]]
        for heading, numbers in table.sections(block):
            lines += [[f"***{escape(heading)}***", *[""] * len(block)]] if heading else []
            lines += [[escape(table.lines[n].label), *(_entry(column.entries[n]) for column in block)] for n in numbers]
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    legend = [*map(escape, table.footnotes), *table.signs("**Bold**:", "*italic*:")]
    return [*parts, *([" ".join(legend)] if legend else [])]


def _heading(column: Column) -> str:
    return "<br>".join(escape(text) for text in (column.group, column.name) if text)


def _entry(entry: Entry) -> str:
    emphasis = _EMPHASIS[entry.mark]
    text = escape(entry.text) if entry.value is None else entry.text
    return f"{emphasis}{text}{emphasis} {entry.spread}".strip()

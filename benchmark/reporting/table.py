"""A table as the reader sees it. Every text format renders this, so all show the same thing."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from benchmark.reporting.ranking import Mark
from benchmark.reporting.rows import Row

_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")


class Entry(Struct, frozen=True, gc=False):
    text: str
    #: The interval's half-width, or nothing.
    spread: str = ""
    #: What to sort by.
    value: float | None = None
    mark: Mark | None = None


GAP, BLANK = Entry("–"), Entry("")


def number(value: float, ci95: float | None = None, digits: int = 1, mark: Mark | None = None, sign: str = "") -> Entry:
    mean, spread = _forms(digits, sign)
    return Entry(mean % value, "" if ci95 is None else spread % ci95, value, mark)


@cache
def _forms(digits: int, sign: str) -> tuple[str, str]:
    return f"%{sign}.{digits}f", f"±%.{digits}f"


@dataclass(frozen=True)
class Column:
    #: Neighbours with the same group share a heading.
    group: str
    name: str
    #: One for each line.
    entries: Sequence[Entry]
    lower_is_better: bool = False


class Line(NamedTuple):
    label: str
    #: Neighbours with the same section share a heading, and are ranked among themselves.
    section: str = ""
    #: What stands behind it, on each of the table's boards.
    rows: Sequence[Row] = ()


@dataclass(frozen=True)
class Table:
    title: str
    lines: Sequence[Line]
    columns: Sequence[Column]
    #: Above the figures: what they are of.
    notes: Sequence[str] = ()
    #: Below the figures: how to read them.
    footnotes: Sequence[str] = ()
    corner: str = "method"

    def sections(self, columns: Sequence[Column]) -> list[tuple[str, list[int]]]:
        """Each heading, which may be empty, with the numbers of its lines; but none with only gaps in `columns`."""
        found = groupby(range(len(self.lines)), lambda line: self.lines[line].section)
        return [
            (heading, lines)
            for heading, lines in ((heading, list(same)) for heading, same in found)
            if any(column.entries[line] is not GAP for column in columns for line in lines)
        ]

    def signs(self, best: str, tied: str) -> list[str]:
        """A line on the signs that the table uses, if it uses any."""
        used = {entry.mark for column in self.columns for entry in column.entries}
        signs = [f"{best} best"] * (Mark.BEST in used) + [f"{tied} tied with the best"] * (Mark.TIED in used)
        signs += [f"{GAP.text} no figure"] * any(entry is GAP for column in self.columns for entry in column.entries)
        return ["; ".join(signs) + "."] if signs else []


def groups(columns: Sequence[Column]) -> list[list[Column]]:
    return [list(group) for _, group in groupby(columns, lambda column: column.group)]


def blocks(columns: Sequence[Column], fits: Callable[[list[Column]], bool]) -> list[list[Column]]:
    """Cut a wide table into narrow ones, between groups where that is enough."""
    packed: list[list[Column]] = []
    for group in groups(columns):
        for piece in [group] if fits(group) else [[column] for column in group]:
            starts_long_group = piece is not group and piece[0] is group[0]
            if packed and not starts_long_group and fits(packed[-1] + piece):
                packed[-1] += piece
            else:
                packed.append(piece)
    return packed


def printable(text: str) -> str:
    """Spell out control characters, which could move a cursor or end a row."""
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in _UNSAFE else char for char in text)

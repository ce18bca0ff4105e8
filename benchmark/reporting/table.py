"""A table as the reader sees it. Every text format renders this, so all show the same thing."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from benchmark.reporting.rows import Mark

_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")


@dataclass(frozen=True)
class Entry:
    text: str
    #: The interval's half-width, or nothing.
    spread: str = ""
    #: What to sort by.
    value: float | None = None
    mark: Mark | None = None


GAP = Entry("–")


def number(value: float, ci95: float | None = None, digits: int = 1, mark: Mark | None = None, sign: str = "") -> Entry:
    return Entry(f"{value:{sign}.{digits}f}", "" if ci95 is None else f"±{ci95:.{digits}f}", value, mark)


@dataclass(frozen=True)
class Column:
    #: Neighbours with the same group share a heading.
    group: str
    name: str
    #: One for each row.
    entries: Sequence[Entry]
    lower_is_better: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    labels: Sequence[str]
    columns: Sequence[Column]
    #: Above the figures: what they are of.
    notes: Sequence[str] = ()
    #: Below the figures: how to read them.
    footnotes: Sequence[str] = ()
    corner: str = "method"
    #: What the HTML page filters by.
    facets: dict[str, str] = field(default_factory=dict)

    def signs(self, best: str, tied: str) -> list[str]:
        """A line on the signs that the table uses, if it uses any."""
        entries = [entry for column in self.columns for entry in column.entries]
        used = {entry.mark for entry in entries}
        signs = [f"{best} best"] * (Mark.BEST in used) + [f"{tied} tied with the best"] * (Mark.TIED in used)
        signs += [f"{GAP.text} no figure"] * (GAP in entries)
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

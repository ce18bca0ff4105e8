"""Tables as LaTeX floats, to `\\input` into a document that loads booktabs."""

import unicodedata
from collections.abc import Sequence

from benchmark.reporting.rows import Mark
from benchmark.reporting.table import Column, Entry, Table, blocks, groups, printable

# The paper's Table 1 with the base classes, times and seeds, which fills the width of a page.
_MOST_COLUMNS = 19
_LABEL_ON_ONE_LINE = 20
# With more columns than this, the gaps take whatever the width of the page leaves.
_NARROW = 8
# LaTeX stops when about fifty floats are waiting for a page.
_FLOATS_A_FLUSH = 20
_SPECIAL = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": "{`}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "–": "\\textendash{}",
}
# Grave, acute, circumflex, tilde, diaeresis, ring, caron and cedilla, which every font encoding has.
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327")
_EMPHASIS = {Mark.BEST: r"\textbf{%s}", Mark.TIED: r"\underline{%s}", None: "%s"}


def render(tables: Sequence[Table]) -> str:
    parts = [r"% Needs \usepackage{booktabs}."]
    for number, table in enumerate(tables, 1):
        parts += [_float(table), *([r"\clearpage"] if number % _FLOATS_A_FLUSH == 0 else [])]
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    return "".join(map(_character, printable(text))).replace("--", "-{}-")


def _character(char: str) -> str:
    if char in _SPECIAL:
        return _SPECIAL[char]
    letter, *accents = list(unicodedata.normalize("NFD", char))
    # pdflatex stops at a character that its fonts lack.
    known = char.isascii() or (ord(char) < 0x180 and letter.isascii() and _ACCENTS.issuperset(accents))
    return char if known else f"(U+{ord(char):04X})"


def _float(table: Table) -> str:
    texts = [f"{table.title}.", *table.notes, *table.footnotes, *table.signs("Bold:", "underlined:")]
    lines = [r"\begin{table*}[tp]", r"\centering", rf"\caption{{{escape(' '.join(texts))}}}"]
    lines.append(r"\scriptsize")
    for block in blocks(table.columns, lambda columns: len(columns) <= _MOST_COLUMNS):
        lines += [r"\par\smallskip", *_tabular(table, block)]
    return "\n".join([*lines, r"\end{table*}"])


def _tabular(table: Table, columns: Sequence[Column]) -> list[str]:
    headings, rules, first = [""], "", 2
    for group in groups(columns):
        headings.append(rf"\multicolumn{{{len(group)}}}{{c}}{{{escape(group[0].group)}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + len(group) - 1}}}" if group[0].group else ""
        first += len(group)
    names = [table.corner, *(escape(column.name.removesuffix("-shot")) for column in columns)]
    if any(column.name.endswith("-shot") for column in columns):
        names[0] += r" \hfill shots:"
    kinds, wide = "l" + "c" * len(columns), len(columns) > _NARROW
    begin = (
        rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{kinds}}}"
        if wide
        else rf"\begin{{tabular}}{{{kinds}}}"
    )
    lines = [rf"\setlength{{\tabcolsep}}{{{1 if wide else 5}pt}}", begin, r"\toprule"]
    lines += [_row(headings), rules, _row(names), r"\midrule"]
    for row, label in enumerate(table.labels):
        entries = [column.entries[row] for column in columns]
        lines.append(_row([_label(label), *map(_entry, entries)]))
    return [*filter(None, lines), r"\bottomrule", r"\end{tabular*}" if wide else r"\end{tabular}"]


def _label(label: str) -> str:
    return (
        rf"\parbox[t]{{9em}}{{\raggedright {escape(label)}\strut}}"
        if len(label) > _LABEL_ON_ONE_LINE
        else escape(label)
    )


def _entry(entry: Entry) -> str:
    """The interval goes under the mean: side by side, fifteen columns would not fit a page."""
    text = _EMPHASIS[entry.mark] % escape(entry.text)
    if not entry.spread:
        return text
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\[-1pt]\tiny{escape(entry.spread)}\end{{tabular}}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"

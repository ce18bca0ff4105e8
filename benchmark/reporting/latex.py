"""Tables as LaTeX floats, to `\\input` into a document that loads booktabs."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from math import ceil
from typing import NamedTuple

from benchmark.reporting.ranking import Mark
from benchmark.reporting.table import Column, Entry, Table, blocks, groups, printable

# Widths are in digits of the smallest type, of which 6.5 inches hold about 118; bold ones are wider.
_PAGE_WIDTH, _LONGEST_LABEL = 114, 32
# A float cannot be broken, so a long table becomes several. Heights are in lines of the smallest type.
_PAGE_HEIGHT, _CAPTION_CHARACTERS_A_LINE = 58, 60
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
    "–": r"\textendash{}",
    "†": r"$^\dagger$",
    "²": r"$^2$",
    **{
        char: f"$\\{name}$"
        for char, name in zip("αβγλμτ", ("alpha", "beta", "gamma", "lambda", "mu", "tau"), strict=True)
    },
}
# Grave, acute, circumflex, tilde, diaeresis, ring, caron and cedilla, which every font encoding has.
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327")
# On a narrower page, if the document loads graphicx.
_SHRINK = (r"\providecommand{\resizebox}[3]{#3}%", r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
_EMPHASIS = {Mark.BEST: r"\textbf{%s}", Mark.TIED: r"\underline{%s}", None: "%s"}


def render(tables: Iterable[Table]) -> str:
    parts = [r"% Needs \usepackage{booktabs}."]
    for number, text in enumerate((text for table in tables for text in _floats(table)), 1):
        parts += [text, *([r"\clearpage"] if number % _FLOATS_A_FLUSH == 0 else [])]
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


class _Line(NamedTuple):
    section: str
    text: str
    height: float


def _floats(table: Table) -> Iterator[str]:
    """Intervals go beside their means if the page has room for that, and else beneath."""
    labels = min(max(len(line.label) for line in table.lines), _LONGEST_LABEL)
    width = labels + _width(table.columns, is_stacked=False)
    is_stacked, is_roomy = width > _PAGE_WIDTH, width < 0.8 * _PAGE_WIDTH and len(table.lines) < 25
    room = _PAGE_WIDTH - min(labels, _LONGEST_LABEL // 2)
    caption = " ".join([f"{table.title}.", *table.notes, *table.footnotes, *table.signs("Bold:", "underlined:")])
    for block in blocks(table.columns, lambda columns: _width(columns, is_stacked) <= room):
        body = _body(table, block, is_stacked, min(labels, _PAGE_WIDTH - _width(block, is_stacked)))
        while body:
            height = _PAGE_HEIGHT - len(caption) / _CAPTION_CHARACTERS_A_LINE
            fitting = max(1, sum(total <= height for total in accumulate(line.height for line in body)))
            yield "\n".join(
                [
                    r"\begin{table*}[tp]",
                    r"\centering",
                    rf"\caption{{{escape(caption)}}}",
                    r"\smallskip\small" if is_roomy else r"\smallskip\scriptsize",
                    rf"\setlength{{\tabcolsep}}{{{2 if is_stacked else 4}pt}}%",
                    *_SHRINK,
                    *_head(table, block, is_stacked),
                    *_with_headings(body[:fitting]),
                    r"\bottomrule",
                    r"\end{tabular}}",
                    r"\end{table*}",
                ]
            )
            body, caption = body[fitting:], f"{table.title}, continued."


def _width(columns: Sequence[Column], is_stacked: bool) -> float:
    def of_column(column: Column) -> float:
        sizes = ((len(entry.text), 0.9 * len(entry.spread)) for entry in column.entries)
        widest = max(max(size) if is_stacked else sum(size) for size in sizes)
        return max(widest, len(_name(column, is_stacked))) + (1.2 if is_stacked else 2)

    return sum(max(sum(map(of_column, group)), len(group[0].group) + 2) for group in groups(columns))


def _name(column: Column, is_short: bool) -> str:
    """The corner says that the numbers are shots."""
    return column.name.removesuffix("-shot") if is_short and column.group else column.name


def _head(table: Table, columns: Sequence[Column], is_stacked: bool) -> list[str]:
    headings, rules, first = [""], "", 2
    for group in groups(columns):
        headings.append(rf"\multicolumn{{{len(group)}}}{{c}}{{{escape(group[0].group)}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + len(group) - 1}}}" if group[0].group else ""
        first += len(group)
    names = [_name(column, is_stacked) for column in columns]
    corner = table.corner.capitalize() + r" \hfill shots:" * (names != [column.name for column in columns])
    lines = [rf"\begin{{tabular}}{{l{'c' * len(columns)}}}", r"\toprule", *([_row(headings), rules] if rules else [])]
    return [*lines, _row([corner, *map(escape, names)])]


def _body(table: Table, columns: Sequence[Column], is_stacked: bool, label_width: float) -> list[_Line]:
    lines, width = [], label_width + _width(columns, is_stacked)
    for section, numbers in table.sections(columns):
        kind = "l" if len(section) < width else f"p{{{_em(width - 2)}}}"
        heading = rf"\multicolumn{{{len(columns) + 1}}}{{{kind}}}{{\textit{{{escape(section)}}}}} \\" if section else ""
        for number in numbers:
            label = escape(table.lines[number].label)
            height: float = ceil(len(table.lines[number].label) / label_width)
            if height > 1:
                label = label.replace("=", r"=\allowbreak{}")
                label = rf"\parbox[t]{{{_em(label_width)}}}{{\raggedright\hangindent=1em {label}\strut}}"
                height += 1  # Words seldom fill a line.
            text = _row([label, *(_entry(column.entries[number], is_stacked) for column in columns)])
            height = max(height, 2.2 * is_stacked) + 2 * (number == numbers[0])
            lines.append(_Line(heading, text + r" \addlinespace[2pt]" * is_stacked, height))
    return lines


def _em(digits: float) -> str:
    return f"{digits / 2:.1f}em"


def _with_headings(body: Sequence[_Line]) -> Iterator[str]:
    for heading, lines in groupby(body, lambda line: line.section):
        yield from filter(None, [r"\midrule", heading, *(line.text for line in lines)])


def _entry(entry: Entry, is_stacked: bool) -> str:
    text = _EMPHASIS[entry.mark] % escape(entry.text)
    if not entry.spread:
        return text
    if is_stacked:
        return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\[-1pt]\tiny{escape(entry.spread)}\end{{tabular}}"
    return rf"{text}\,{{\tiny{escape(entry.spread)}}}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"

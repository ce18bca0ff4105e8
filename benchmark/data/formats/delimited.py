"""Tables of features as text, as pandas, R and spreadsheets in any locale save them."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmark.data.formats.table import Table, checked_table, column_key, find_columns, require_size
from benchmark.data.own import plain
from benchmark.errors import UserError, listing

MAX_BYTES = 4 << 30
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_LONGEST_LINE = 1 << 24
_SIGNS = str.maketrans({"−": "-"} | dict.fromkeys("\u00a0\u202f"))
_GROUPED = {mark: re.compile(rf"\s*[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d+)?\s*") for mark in ".,"}


def read_delimited(path: Path, options: Mapping[str, str], anchor: str | None) -> Table:
    """The header is the first line that names the column `anchor`; with None, the first that has any text."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for text; save it as Parquet or .npz.")
    encoding = options["encoding"]
    try:
        file = path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    except LookupError:
        raise UserError(f"data.encoding={encoding} is not an encoding that Python knows.") from None
    with file:
        try:
            return _read(path, iter(lambda: file.readline(_LONGEST_LINE), ""), options, anchor)
        except UnicodeError:
            fix = "Save it as UTF-8, or name its encoding, as in --set data.encoding=cp1252 or utf-16."
            raise UserError(f"{path} is not {encoding} text. {fix}") from None
        except csv.Error as error:
            raise UserError(f"Cannot read {path} as a table: {error}.") from error


def _header(path: Path, lines: Iterator[str], anchor: str | None) -> tuple[int, str, list[str]]:
    """Its line number, its delimiter and its cells."""
    first: list[str] = []
    for number, line in enumerate(itertools.islice(lines, _LINES_ABOVE_HEADER), 1):
        delimiter = max(_DELIMITERS, key=line.count)
        cells = [plain(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
        if any(cells) and not line.startswith("sep="):
            if anchor is None or column_key(anchor) in map(column_key, cells):
                return number, delimiter, cells
            first = first or cells
    found = f"It starts with {listing(repr(cell[:30]) for cell in first)}" if first else "It is empty"
    raise UserError(f"{path} has no header with a column {anchor!r}. {found}. --set data.label=NAME names the labels.")


def _read(path: Path, lines: Iterator[str], options: Mapping[str, str], anchor: str | None) -> Table:
    above, delimiter, header = _header(path, lines, anchor)
    columns = find_columns(path, header, options)
    names = [header[place] for place in columns.features]
    width = max(place for place, name in enumerate(header) if name) + 1
    nameless = [place for place in range(1, width) if not header[place]]
    numbers = _Numbers(path, names, options["decimal"], delimiter)
    values, places = array("f"), []
    texts: dict[str, list[str]] = {role: [] for role in columns.texts}
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        line = above + reader.line_num
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise UserError(f"{path}: line {line:,} has {len(cells):,} cells, but the header names {width:,}.")
        if stray := [place for place in nameless if cells[place].strip()]:
            raise UserError(f"{path}: line {line:,} has a value in column {stray[0] + 1}, which has no name.")
        values.fromlist(numbers.read([cells[place] for place in columns.features], line))
        require_size(path, len(values))
        places.append(line)
        for role, place in columns.texts.items():
            texts[role].append(plain(cells[place]))
    if not places:
        raise UserError(f"{path} has no rows below its header.")
    numbers.require_certain()
    return checked_table(path, np.frombuffer(values, np.float32).reshape(-1, len(names)), names, texts, places)


class _Numbers:
    """Reads a decimal point or comma, and refuses a table in which the mark could be grouping thousands."""

    def __init__(self, path: Path, names: list[str], decimal: str, delimiter: str) -> None:
        if decimal not in ("auto", "point", "comma"):
            raise UserError(f"data.decimal={decimal} is not valid. Choose from: auto, point, comma.")
        self._path, self._names = path, names
        self._grouping = {"point": ",", "comma": "."}.get(decimal)
        #: The first cell that has each mark, and the marks known to be decimal.
        self._seen: dict[str, str] = {}
        self._certain = {"."} if delimiter == "," else set()

    def read(self, cells: list[str], line: int) -> list[float]:
        given, joined = cells, "\0".join(cells)
        if not joined.isascii():
            cells = [cell.translate(_SIGNS) for cell in cells]
        if mark := self._grouping:
            cells = [cell.replace(mark, "") if _GROUPED[mark].fullmatch(cell) else cell for cell in cells]
            # One that is left is in no place for grouping, so the cell must fail to read.
            cells = [cell.replace(mark, "?") for cell in cells]
        try:
            values = list(map(float, [cell.replace(",", ".") for cell in cells] if "," in joined else cells))
        except ValueError:
            place = next(place for place, cell in enumerate(cells) if not _is_number(cell))
            cell, name = given[place], self._names[place]
            where = f"{self._path}: line {line:,}, column {name}"
            if not cell.strip():
                raise UserError(f"{where} is empty.") from None
            if any(pattern.fullmatch(cell) for pattern in _GROUPED.values()):
                fix = "If it groups thousands, say which mark is decimal with --set data.decimal=point or comma"
            else:
                fix = f"Mend it, or if the column is no feature, add --set data.ignore={name}"
            raise UserError(f"{where}: {cell[:40]!r} is not a number. {fix}.") from None
        for mark in "" if self._grouping else ".,":
            if mark in joined and not (mark in self._seen and mark in self._certain):
                marked = [cell for cell in cells if mark in cell]
                self._seen.setdefault(mark, f"{marked[0]!r} on line {line:,}")
                if not all(map(_GROUPED[mark].fullmatch, marked)):
                    self._certain.add(mark)
        return values

    def require_certain(self) -> None:
        if len(self._seen) > 1 or not self._certain.issuperset(self._seen):
            raise UserError(
                f"{self._path}: cannot tell a decimal mark from one that groups thousands in "
                f"{' and '.join(self._seen.values())}. Add --set data.decimal=point or comma."
            )


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True

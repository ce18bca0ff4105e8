"""A user's table of features: what its columns mean, whatever its format."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.data.own import plain
from benchmark.errors import UserError, listing

#: Rows × features. A table is held in memory while it is read, at four bytes a value.
MAX_VALUES = 500_000_000
#: What `--set data.KEY=VALUE` may say about how to read one.
OPTIONS = {"label": "label", "ignore": "", "encoding": "utf-8", "decimal": "auto"}

# In order of preference. The last ones are what pandas and R call an index.
_IDS = ("id", "ids", "image_id", "path", "filepath", "file", "filename", "file_name", "image", "name", "index")
_INDEX = re.compile(r"unnamed: \d+|__index_level_\d+__")


@dataclass(frozen=True)
class Table:
    #: [rows, dim], finite.
    values: NDArray[np.float32]
    #: Of the features, where they have names.
    columns: list[str] | None
    #: Those of `label`, `split` and `id` that it has, as text.
    texts: Mapping[str, list[str]]


@dataclass(frozen=True)
class Columns:
    """Places in a header."""

    features: list[int]
    texts: dict[str, int]


def column_key(name: str) -> str:
    return plain(name).lower()


def find_columns(path: Path, header: Sequence[str], options: Mapping[str, str]) -> Columns:
    """Every column is a feature but the label, the split, ids, a first column with no name, and those ignored."""
    keys = [column_key(name) for name in header]
    ignored = {column_key(name) for name in options["ignore"].split(",")} - {""}
    if twice := [key for key, count in Counter(keys).items() if count > 1 and key and key not in ignored]:
        raise UserError(f"{path} has several columns called {twice[0]!r}.")
    usable = {key: place for place, key in enumerate(keys) if key not in ignored and (key or place == 0)}
    texts = {}
    for role, key in (("label", column_key(options["label"])), ("split", "split")):
        if key in usable:
            texts[role] = usable.pop(key)
    ids = [usable.pop(key) for key in (*_IDS, "", *filter(_INDEX.fullmatch, keys)) if key in usable]
    if not usable:
        raise UserError(f"{path} has no columns of features; it has {listing(map(repr, header))}.")
    return Columns(list(usable.values()), texts | ({"id": ids[0]} if ids else {}))


def require_size(path: Path, values: int) -> None:
    if values > MAX_VALUES:
        raise UserError(f"{path} is over the limit of {MAX_VALUES:,} values (rows × features).")


def as_texts(values: Iterable[Any]) -> list[str]:
    """3 and 3.0 are the same label, and a missing one is empty."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
        return plain(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))

    return ["" if value is None else text(value) for value in values]


def checked_table(
    path: Path | str,
    values: NDArray[Any],
    columns: list[str] | None,
    texts: Mapping[str, list[str]],
    lines: Sequence[int] | None = None,
) -> Table:
    """Messages give a text file's `lines`, or else rows counted from 0."""

    def place(row: int) -> str:
        return f"row {row:,}" if lines is None else f"line {lines[row]:,}"

    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        found = f"{values.dtype} of the shape {list(values.shape)}"
        raise UserError(f"{path}: features must be numbers, as [rows, dim] with at least one of each, not {found}.")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(values).all(1))):
        column = int(np.argmin(np.isfinite(values[bad[0]])))
        where = f"{place(bad[0])}, column {columns[column] if columns else column}"
        raise UserError(f"{path}: {where} is empty or non-finite (NaN or infinity); such rows: {len(bad):,}.")
    for role, column_texts in texts.items():
        if len(column_texts) != len(values):
            raise UserError(f"{path} has {len(values):,} rows of features but {len(column_texts):,} {role}s.")
    if "" in texts.get("label", ()):
        raise UserError(f"{path}: {place(texts['label'].index(''))} has no label.")
    return Table(values, columns, texts)

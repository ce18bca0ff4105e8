"""A user's table of features, whatever its format, and what the names in it mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.data.names import plain
from benchmark.errors import UserError, listing

#: Rows × features. A table is held in memory while it is read, at four bytes a value.
MAX_VALUES = 500_000_000
#: What `--set data.KEY=VALUE` may say about how to read one.
OPTIONS = {"label": "label", "ignore": "", "encoding": "utf-8", "decimal": "auto"}

#: What people call each part of a table, in order of preference. Plurals count too.
ROLES = {
    "features": (
        *("feature", "embedding", "feat", "all_feat", "image_feature", "image_embedding", "emb", "embed", "vector"),
        *("x", "data"),
    ),
    "label": (
        *("label", "class_name", "classname", "label_name", "class", "category", "all_label", "target", "y"),
        *("class_id", "label_id", "category_id", "class_idx"),
    ),
    "split": ("split", "subset", "partition"),
    "id": (
        *("id", "image_id", "path", "filepath", "file_path", "image_path", "img_path", "file", "filename"),
        *("file_name", "image_name", "image", "name", "index"),
    ),
}


@dataclass(frozen=True)
class Table:
    #: [rows, dim], finite.
    values: NDArray[np.float32]
    #: Of the features, where they have names.
    columns: list[str] | None
    #: Those of `label`, `split` and `id` that it has, as text.
    texts: Mapping[str, list[str]]
    #: By label, where the file has them: what a person calls the class, and that name as a text tower embeds it.
    names: Mapping[str, str] = field(default_factory=dict)
    text: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    #: How it was read, where that may surprise.
    notes: tuple[str, ...] = ()


def column_key(name: str) -> str:
    return plain(name).lower()


def in_role(role: str, names: Iterable[str], options: Mapping[str, str]) -> list[str]:
    """Those of `names` that may play a role, the likeliest first. A label that the user names is the only one."""
    given = role == "label" and options["label"] != OPTIONS["label"]
    words = [column_key(options["label"])] if given else ROLES[role]
    spelt = {re.sub(r"[ -]", "_", column_key(name)): name for name in names} | {
        column_key(name): name for name in names
    }
    return [spelt[key] for word in words for key in (word, f"{word}s", f"{word}es") if key in spelt]


def require_size(path: Path | str, values: int) -> None:
    if values > MAX_VALUES:
        raise UserError(f"{path} is over the limit of {MAX_VALUES:,} values (rows × features).")


def as_texts(values: Iterable[Any]) -> list[str]:
    """3 and 3.0 are the same label, and a missing one is empty."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
        return plain(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))

    return ["" if value is None else text(value) for value in values]


def place_of(row: int, lines: Sequence[int] | None) -> str:
    """Messages give a text file's `lines`, or else rows counted from 0."""
    return f"row {row:,}" if lines is None else f"line {lines[row]:,}"


def checked_table(
    path: Path | str,
    values: NDArray[Any],
    columns: list[str] | None,
    texts: Mapping[str, list[str]],
    lines: Sequence[int] | None = None,
) -> Table:
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        found = f"{values.dtype} of the shape {list(values.shape)}"
        raise UserError(f"{path}: features must be numbers, as [rows, dim] with at least one of each, not {found}.")
    require_size(path, values.size)
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(values).all(1))):
        column = int(np.argmin(np.isfinite(values[bad[0]])))
        where = f"{place_of(bad[0], lines)}, column {columns[column] if columns else column}"
        raise UserError(f"{path}: {where} is empty or non-finite (NaN or infinity); such rows: {len(bad):,}.")
    for role, column_texts in texts.items():
        if len(column_texts) != len(values):
            raise UserError(f"{path} has {len(values):,} rows of features but {len(column_texts):,} {role}s.")
    if "" in texts.get("label", ()):
        raise UserError(f"{path}: {place_of(texts['label'].index(''), lines)} has no label.")
    return Table(values, columns, texts)


def no_labels(source: Path | str, names: Iterable[str]) -> UserError:
    found = listing(repr(name[:30]) for name in names)
    return UserError(f"{source} has no labels{found and '; it has '}{found}. --set data.label=NAME names them.")

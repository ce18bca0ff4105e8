"""Labels for images from a table beside them, such as `labels.csv` or `metadata.jsonl`."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmark.data.files import is_image_name
from benchmark.data.formats.delimited import find_layout, text_errors
from benchmark.data.formats.frames import texts_of
from benchmark.data.formats.table import in_role, no_labels
from benchmark.data.names import SPLIT_NAMES, SPLITS, plain, split_in
from benchmark.data.reading import reading
from benchmark.errors import UserError, listing


class Listed(NamedTuple):
    #: Each example's path, label and side, which may be empty.
    examples: list[tuple[str, str, str]]
    notes: list[str]


class Finder:
    """The image that a table means, by any end of its path, with or without its suffix, in any letter case."""

    def __init__(self, root: Path, images: Sequence[str]) -> None:
        self._root = root
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for path in images:
            for ending in _endings(os.path.relpath(path, root)):
                self._by_ending[ending].append(path)
                self._by_ending[ending.rpartition(".")[0]].append(path)

    def matches(self, cell: str) -> list[str]:
        return next((self._by_ending[ending] for ending in _endings(cell) if ending in self._by_ending), [])

    def side(self, path: str | Path) -> str:
        """What the folders on the way to it, or a table's own name, say."""
        parts = Path(os.path.relpath(path, self._root)).parts[: -1 if is_image_name(Path(path).name) else None]
        return next(filter(None, (split_in(part)[0] for part in parts[::-1])), "")

    def find(self, cell: str, table: Path, side: str) -> str | None:
        found = self.matches(cell)
        if len(found) > 1:
            near = [path for path in found if Path(path).is_relative_to(table.parent)] or found
            exact = [path for path in near if Path(path) == table.parent / cell]
            found = exact or [path for path in near if side and self.side(path) == side] or near
        if len(found) > 1:
            raise UserError(f"{table}: {cell} could be {listing(found, 3)}. Give its folder too.")
        return found[0] if found else None


def _endings(path: str) -> list[str]:
    parts = plain(path).lower().replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _columns(path: Path, options: Mapping[str, str], finder: Finder) -> dict[str, list[str]]:
    """A table of any kind, as text."""
    suffix = path.suffix.lower()
    with reading(path, AttributeError), text_errors(path, options["encoding"]):
        if suffix == ".json":
            content = json.loads(path.read_bytes())
            if isinstance(content, dict):  # Files by label, or labels by file.
                by_label = all(isinstance(value, list) for value in content.values())
                pairs = [(file, key) for key in content for file in content[key]] if by_label else content.items()
                content = [{"file": file, "label": label} for file, label in pairs]
            frame = pd.DataFrame(content)
        elif suffix in (".jsonl", ".parquet"):
            frame = pd.read_parquet(path) if suffix == ".parquet" else pd.read_json(path, lines=True, dtype=False)
        else:
            layout = find_layout(path, options, lambda cells: any(finder.matches(c) or is_image_name(c) for c in cells))
            frame = pd.concat(layout.frames(dtype=str))
    return {str(name): texts_of(column) for name, column in frame.items()}


def read_list(path: Path, options: Mapping[str, str], finder: Finder) -> Listed | None:
    """None if the table names none of the images, or has nothing else."""
    columns = _columns(path, options, finder)
    ids = in_role("id", columns, options)

    def merit(name: str) -> tuple[bool, bool, int]:
        """Row numbers and class numbers may happen to be the stems of files."""
        found = [cell for cell in set(columns[name]) if cell and finder.matches(cell)]
        return any(map(is_image_name, found)), bool(found) and name in ids, len(found)

    files = max(columns, key=merit, default=None)
    if files is None or not merit(files)[2]:
        return None
    splits = in_role("split", columns, options)[:1]
    others = {name: cells for name, cells in columns.items() if name and name not in (files, *splits) and any(cells)}
    if not others:
        return None
    given = columns[splits[0]] if splits else [finder.side(path)] * len(columns[files])
    if odd := {side for side in given if side and side.lower() not in SPLIT_NAMES}:
        raise UserError(f"{path}: split {min(odd)!r} is not {listing(SPLITS)}.")
    examples, absent = [], []
    for cell, label, side in zip(columns[files], _labels(path, others, ids, options), given, strict=True):
        side = SPLIT_NAMES.get(side.lower(), "")
        if label and (image := finder.find(cell, path, side)):
            examples.append((image, label, side or finder.side(image)))
        elif label:
            absent.append(cell)
    note = f"{path.name} lists {len(absent):,} images that are not there: {listing(absent, 3)}."
    return Listed(examples, [note] * bool(absent))


def _labels(path: Path, columns: dict[str, list[str]], ids: list[str], options: Mapping[str, str]) -> list[str]:
    """The column that is called so, or the only one; or else a column for each class, with a 1 in one of them."""
    rest = [name for name in columns if name not in ids] or list(columns)
    if found := in_role("label", columns, options) or (rest if len(rest) == 1 and options["label"] == "label" else []):
        return columns[found[0]]
    rows = list(zip(*([cell.removesuffix(".0") for cell in columns[name]] for name in rest), strict=True))
    if not all(set(row) <= {"0", "1"} and row.count("1") <= 1 for row in rows):
        raise no_labels(path, columns)
    return [rest[row.index("1")] if "1" in row else "" for row in rows]

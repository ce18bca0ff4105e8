"""Reading a table of features from a file, and serving it class by class."""

import json
import re
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.core.stage import Stage
from benchmark.data.arrangement import arrange
from benchmark.data.arrays import Arrays, cached_arrays
from benchmark.data.catalog import Embeddings
from benchmark.data.formats import containers
from benchmark.data.formats.table import OPTIONS, Table, no_labels
from benchmark.data.hashes import Hashes, hash_bytes, stamp
from benchmark.data.names import SPLIT_NAMES, SPLITS, readable
from benchmark.data.reading import reading, refusal, stand_in
from benchmark.errors import MissingData, UserError, listing
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

READER = Stage("table", 1)
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat")
_ARROW_SUFFIXES = (".parquet", ".pq", ".feather", ".arrow")
_FORMATS = "a table of features and labels: .csv, .tsv, .parquet, .feather, .npz, .npy, .pt, .pkl, .h5, .mat or .json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, TokenError, SyntaxError, OverflowError)
#: How the name of a file of features turns into that of its labels.
_SIBLINGS = (("features?|feats?|embeddings?|embs?", ("labels", "label", "targets")), ("x", ("y", "Y")), ("f", ("l",)))


def _format(path: Path) -> str:
    """Its last known suffix, since another may follow for the compression."""
    known = (*TEXT_SUFFIXES, *_ARROW_SUFFIXES, *containers.READERS)
    if not path.is_file():
        raise MissingData(f"{path} is not a file. Give {_FORMATS}.")
    if suffix := next((suffix.lower() for suffix in path.suffixes[::-1] if suffix.lower() in known), None):
        return suffix
    raise UserError(f"Cannot read {path}. Give {_FORMATS}. Save a spreadsheet as CSV.")


def _labels_beside(path: Path) -> list[Path]:
    """`labels.npy` for `features.npy`, `y_train.npy` for `X_train.npy`, or `test_l.pt` for `test_f.pt`."""
    stems = (re.sub(rf"(?i)(?<![a-z])({old})(?![a-z])", new, path.stem) for old, news in _SIBLINGS for new in news)
    paths = (path.with_stem(stem) for stem in stems if stem != path.stem)
    return [each for each in paths if each.is_file()][:1]


def read_table(path: Path, options: Mapping[str, str], anchor: str | None) -> Table:
    """With an `anchor`, the name of the labels, the table is expected to have them."""
    suffix = _format(path)
    if reason := stand_in(path):
        raise refusal(path, reason)
    if suffix in containers.READERS:
        with reading(path, *_DAMAGE):
            content = containers.READERS[suffix](path)
            if anchor and not isinstance(content, dict) and (beside := _labels_beside(path)):
                content = {"features": content, anchor: containers.READERS[suffix](beside[0])}
            return containers.from_container(path, content, options)
    from benchmark.data.formats import delimited, frames  # pandas is slow to import.

    with reading(path, *_DAMAGE, *frames.ARROW_ERRORS):
        if suffix in TEXT_SUFFIXES:
            return delimited.read_delimited(path, options, labelled=anchor is not None)
        return (frames.read_parquet if suffix in _ARROW_SUFFIXES[:2] else frames.read_feather)(path, options)


def _row_hashes(table: Table) -> Hashes:
    """Adding zero turns -0.0, which text formats may drop, into 0.0."""
    return np.fromiter((hash_bytes(row + 0) for row in table.values), np.uint64)


class TableRows(Embeddings):
    """A labelled table's rows in a given order, which is class after class."""

    backbone = "imported"

    def __init__(self, table: Table, order: Ints, sizes: Ints) -> None:
        self.table, self.order, self.sizes = table, order, sizes
        if table.text:
            self.text = np.stack([table.text[table.texts["label"][row]] for row in order[np.cumsum(sizes) - 1]])

    @cached_property
    def content(self) -> str:
        return digest(_row_hashes(self.table)[self.order])

    def name(self, row: int) -> str:
        return self.table.texts["id"][self.order[row]] if "id" in self.table.texts else str(self.order[row])

    def read(self, rows: Ints) -> NDArray[np.floating]:
        return self.table.values[self.order[rows]]


class Grouped(TableRows):
    """A table by its own labels. The order of the file's rows plays no part, and copies count once."""

    def __init__(self, table: Table, source: Path | str) -> None:
        if "label" not in table.texts:
            raise no_labels(source, table.columns or ())
        labels, ids = table.texts["label"], table.texts.get("id")
        if table.names:
            repeats = Counter(table.names.values())
            called = {label: name + f" ({label})" * (repeats[name] > 1) for label, name in table.names.items()}
            labels = [called[label] for label in labels]
        if odd := {side for side in table.texts.get("split", ()) if side.lower() not in SPLIT_NAMES}:
            raise UserError(f"{source}: split {min(odd)!r} is not {listing(SPLITS)}. See data.ignore.")
        sides = [SPLIT_NAMES[side.lower()] for side in table.texts.get("split", ())]
        self.arranged = found = arrange(labels, _row_hashes(table), sides, lambda n: ids[n] if ids else f"row {n:,}")
        super().__init__(table, found.order, found.sizes)
        self.classes, self.content = found.classes, found.content
        self.notes = (*table.notes, *found.notes, *_doubts(table, found.classes))
        firsts = (table.texts["label"][row] for row in found.order[np.cumsum(found.sizes) - 1])
        self.names = readable([table.names.get(label, label) for label in firsts])


class TableFile(Embeddings):
    """A labelled table. What a catalog needs is cached, so the file is parsed only for rows that the cache lacks."""

    backbone = "imported"

    def __init__(self, path: Path, options: Mapping[str, str], cache: Cache) -> None:
        self._path, self._options = path, {name: options[name] for name in OPTIONS}
        _format(path)
        key = digest(READER, stamp([path.resolve(), *_labels_beside(path)]), self._options)
        arrays = cached_arrays(cache, key, self._index)
        index: dict[str, Any] = json.loads(arrays["about"].item())
        self.classes: list[str] = index["classes"]
        self.content: str = index["content"]
        self.columns: list[str] | None = index["columns"]
        self.placed: dict[str, list[str]] = index["placed"]
        self.notes: tuple[str, ...] = tuple(index["notes"])
        self.names: tuple[str, ...] | None = index["names"] and tuple(index["names"])
        self.sizes, self.sides, self.text = arrays["sizes"], arrays["sides"], arrays.get("text")

    @cached_property
    def _grouped(self) -> Grouped:
        return Grouped(read_table(self._path, self._options, self._options["label"]), self._path)

    def _index(self) -> Arrays:
        rows = self._grouped
        about: dict[str, Any] = {
            "classes": rows.classes,
            "content": rows.content,
            "notes": rows.notes,
            "names": rows.names,
        }
        about |= {"columns": rows.table.columns, "placed": rows.arranged.placed}
        arrays = {"about": np.array(json.dumps(about).encode()), "sizes": rows.sizes, "sides": rows.arranged.sides}
        return arrays if rows.text is None else arrays | {"text": rows.text}

    def name(self, row: int) -> str:
        return self._grouped.name(row)

    def read(self, rows: Ints) -> NDArray[np.floating]:
        if self._grouped.content != self.content:
            raise UserError(f"{self._path} changed during the run.")
        return self._grouped.read(rows)


def _doubts(table: Table, classes: list[str]) -> list[str]:
    """What is read as it stands, but is often a slip."""
    doubts = []
    sample = table.values[:: len(table.values) // 1000 + 1]
    whole = (sample == sample.round()).all(0)
    suspects = np.flatnonzero(whole & sample.any(0))
    if table.columns and len(suspects) and whole.mean() < 0.5:
        names = listing(table.columns[place] for place in suspects)
        doubts.append(f"Columns of whole numbers were read as features: {names}; data.ignore leaves them out.")
    spellings = defaultdict(list)
    for name in classes:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".,;\0")].append(repr(name))
    if alike := [" and ".join(names) for names in spellings.values() if len(names) > 1]:
        doubts.append(f"Some labels differ only in case or spelling, and each is a class: {listing(alike, 3)}.")
    return doubts

"""Reading a table of features from a file, and serving it class by class."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.core.stage import Stage
from benchmark.data.catalog import Embeddings
from benchmark.data.formats import delimited
from benchmark.data.formats.table import OPTIONS, Table, as_texts, checked_table, find_columns, require_size
from benchmark.data.hashes import stamp
from benchmark.data.own import SPLIT_NAMES
from benchmark.errors import MissingData, UserError, listing
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

READER = Stage("table", 1)
_FORMATS = "a .npz file with `features` and `labels`, or a .parquet, .csv or .tsv file with a `label` column"


def read_table(path: Path, options: Mapping[str, str], anchor: str | None) -> Table:
    """`anchor` is a column that tells a text file's header from any title above it."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise MissingData(f"{path} is not a file. Give {_FORMATS}.")
    if suffix == ".npz":
        return _read_npz(path, options)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path, options)
    if suffix in (".csv", ".tsv", ".txt"):
        return delimited.read_delimited(path, options, anchor)
    raise UserError(f"Cannot read {path}. Give {_FORMATS}.")


def _read_npz(path: Path, options: Mapping[str, str]) -> Table:
    wanted = {"label": (f"{options['label']}s", options["label"]), "split": ("split",), "id": ("ids", "id")}
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            if "features" not in names:
                raise UserError(f"{path} has no array `features`; it has {listing(names)}.")
            found = {role: name for role, each in wanted.items() for name in each[::-1] if name in names}
            values = _array(path, archive, "features")
            texts = {role: as_texts(_array(path, archive, name).ravel().tolist()) for role, name in found.items()}
    except (OSError, zipfile.BadZipFile, zlib.error, ValueError, EOFError, KeyError, RuntimeError, TokenError) as error:
        raise UserError(f"Cannot read {path} as a .npz file: {error}") from error
    return checked_table(path, values, None, texts)


def _array(path: Path, archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """The header is read first, so that a huge or pickled array is refused unread."""
    with archive.open(f"{name}.npy") as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise UserError(
                f"{path}: `{name}` holds pickled objects, which are never loaded. "
                f"Save it as np.asarray({name}, dtype={'float' if name == 'features' else 'str'})."
            )
        require_size(path, int(np.prod(shape, dtype=object)) * max(dtype.itemsize // 8, 1))
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _read_parquet(path: Path, options: Mapping[str, str]) -> Table:
    import pyarrow  # Slow to import.
    from pyarrow import compute, parquet

    def numbers(name: str) -> NDArray[Any]:
        """[rows, k]: a column may hold a number or a whole vector in each row."""
        column = file.read([name]).column(0)
        if pyarrow.types.is_nested(column.type):
            lengths = compute.list_value_length(column).fill_null(0).to_numpy()
            if len(odd := np.flatnonzero(lengths != lengths[0])):
                raise UserError(f"{path}: {name} has {lengths[odd[0]]} values in row {odd[0]}, {lengths[0]} in row 0.")
            column = compute.list_flatten(column)
        values: NDArray[Any] = column.to_numpy()
        if values.dtype.kind not in "fiub":
            raise UserError(f"{path}: column {name} does not hold numbers. To leave it out, --set data.ignore={name}.")
        with np.errstate(over="ignore"):
            return values.astype(np.float32, copy=False).reshape(rows, -1)

    try:
        with parquet.ParquetFile(path) as file:
            header, rows = file.schema_arrow.names, file.metadata.num_rows
            columns = find_columns(path, header, options)
            if not rows:
                raise UserError(f"{path} has no rows.")
            names = [header[place] for place in columns.features]
            # From the first row, since pyarrow aborts the process when asked for a damaged column's own counts.
            first = next(file.iter_batches(1, columns=names))
            nested = [column for column in first.columns if pyarrow.types.is_nested(column.type)]
            require_size(path, rows * (len(names) + sum(len(compute.list_flatten(each)) - 1 for each in nested)))
            values = np.concatenate([numbers(name) for name in names], axis=1)
            texts = {k: as_texts(file.read([header[v]]).column(0).to_pylist()) for k, v in columns.texts.items()}
    except (pyarrow.ArrowException, OSError, ValueError, StopIteration) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error
    return checked_table(path, values, names if len(names) == values.shape[1] else None, texts)


class Grouped(Embeddings):
    """A table's rows, class after class. Within a class a hash of each row orders it, so the file's order is moot."""

    backbone = "imported"

    def __init__(self, table: Table, source: Path | str) -> None:
        if "label" not in table.texts:
            raise UserError(f"{source} has no labels. Give {_FORMATS}, or --set data.label=NAME.")
        self.table = table
        self.classes = sorted(set(table.texts["label"]))
        number = {name: place for place, name in enumerate(self.classes)}
        labels = np.array([number[label] for label in table.texts["label"]], np.int64)
        # Adding zero turns -0.0, which text formats may drop, into 0.0.
        hashes = np.frombuffer(b"".join(hashlib.sha256(row + 0).digest()[:8] for row in table.values), "<u8")
        self._order = np.lexsort((hashes, labels))
        self.sizes: Ints = np.bincount(labels)
        self.content = digest(hashes[self._order])

    def read(self, rows: Ints) -> NDArray[np.floating]:
        return self.table.values[self._order[rows]]


class TableFile(Embeddings):
    """A labelled table. What a catalog needs is cached, so the file is parsed only for rows that the cache lacks."""

    backbone = "imported"

    def __init__(self, path: Path, options: Mapping[str, str], cache: Cache) -> None:
        self._path, self._options = path, {name: options[name] for name in OPTIONS}
        if not path.is_file():
            raise MissingData(f"{path} is not a file. Give {_FORMATS}.")
        key = digest("table", stamp([path.resolve()]), self._options, READER)
        index = cache.memo("index", key, self._index)
        self.classes: list[str] = index["classes"]
        self.sizes: list[int] = index["sizes"]
        self.content: str = index["content"]
        self.columns: list[str] | None = index["columns"]
        self.placed: dict[str, list[str]] = index["placed"]
        self.notes: tuple[str, ...] = tuple(index["notes"])

    @cached_property
    def _grouped(self) -> Grouped:
        return Grouped(read_table(self._path, self._options, self._options["label"]), self._path)

    def _index(self) -> dict[str, Any]:
        grouped, table = self._grouped, self._grouped.table
        placed: dict[str, list[str]] = {}
        for side, label in sorted(set(zip(table.texts.get("split", ()), table.texts["label"], strict=False))):
            if side.lower() not in SPLIT_NAMES:
                raise UserError(f"{self._path}: split {side!r} is not train, val or test. See data.ignore.")
            placed.setdefault(SPLIT_NAMES[side.lower()], []).append(label)
        about = {"classes": grouped.classes, "sizes": grouped.sizes.tolist(), "content": grouped.content}
        return about | {"columns": table.columns, "placed": placed, "notes": _doubts(table, grouped.classes)}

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
    if len({name.lower() for name in classes}) < len(classes):
        doubts.append("Some labels differ only in upper and lower case; each spelling is a class.")
    return doubts

"""A user's labelled examples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.data import class_folders
from benchmark.data.catalog import Catalog, Embeddings, Images
from benchmark.data.formats import table
from benchmark.data.formats.containers import as_array
from benchmark.data.formats.table_files import Grouped, TableFile
from benchmark.data.names import readable
from benchmark.data.photos import Levels
from benchmark.errors import UserError
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

#: A folder of images, a table's file, or `(features, labels)`.
Labelled = str | Path | tuple[Any, Any]
#: What `--set data.KEY=VALUE` may say about how to read them.
OPTIONS = table.OPTIONS | class_folders.OPTIONS


@dataclass(frozen=True)
class Examples:
    catalog: Catalog
    #: Where they were read from, if not from memory.
    path: Path | None = None
    #: The names of a table's features, where it has them.
    columns: list[str] | None = None
    #: How images of more than eight bits were scaled.
    levels: Levels | None = None

    @property
    def are_images(self) -> bool:
        return isinstance(self.catalog.examples, Images)

    @property
    def labels(self) -> Ints:
        return np.repeat(np.arange(len(self.catalog.classes)), self.catalog.sizes)

    def name(self, row: int) -> str:
        """An image's path within the folder, or a row's id or number."""
        name = self.catalog.examples.name(row)
        inside = self.are_images and self.path and Path(name).is_relative_to(self.path)
        return Path(name).relative_to(self.path or "").as_posix() if inside else name


class _Sorted(Embeddings):
    """Each class's rows by their distance from the mean. A hash would give other folds in other units."""

    def __init__(self, rows: Grouped | TableFile) -> None:
        self._rows, self.backbone, self.text = rows, rows.backbone, rows.text
        values = rows.read(np.arange(rows.sizes.sum()))
        centre = values.mean(0, dtype=np.float64)
        far = np.concatenate(
            [np.square(part - centre).sum(1) for part in np.array_split(values, len(values) // 4096 + 1)]
        )
        self._order = np.lexsort((far, np.repeat(np.arange(len(rows.sizes)), rows.sizes)))

    def name(self, row: int) -> str:
        return self._rows.name(self._order[row])

    def read(self, rows: Ints) -> NDArray[np.floating]:
        return self._rows.read(self._order[rows])


def path_of(given: str | Path) -> Path:
    """It may be written as for `--dataset`, which is how a table of image paths is told from one of features."""
    return Path(re.sub(r"^(folder|features):", "", str(given))).expanduser()


def read_examples(given: Labelled, options: Mapping[str, str], cache: Cache) -> Examples:
    if isinstance(given, tuple) and len(given) == 2:
        found = table_in_memory("The examples", given[0])
        labels = {"label": table.as_texts(np.ravel(as_array(given[1])).tolist())}
        checked = table.checked_table("The examples", found.values, found.columns, {**found.texts, **labels})
        return Examples(_catalog("the examples", Grouped(checked, "The examples")), columns=found.columns)
    if not isinstance(given, str | Path):
        raise UserError("The examples are the path of a folder or a table, or (features, labels).")
    path = path_of(given)
    if not path.exists():
        raise UserError(f"{path} does not exist. The examples are a folder of class folders, or a table of features.")
    if not (path.is_dir() or str(given).startswith("folder:")):
        rows = TableFile(path, options, cache)
        return Examples(_catalog(str(path), rows), path, rows.columns)
    folders = class_folders.read_class_folders(path, cache, options)
    catalog = Catalog(str(path), tuple(folders.classes), folders.images.sizes, folders.images, folders.content)
    catalog = replace(catalog, names=readable(folders.classes), notes=folders.notes)
    return Examples(catalog, path if path.is_dir() else path.parent, levels=folders.images.levels)


def _catalog(name: str, rows: Grouped | TableFile) -> Catalog:
    if len(rows.classes) < 2:
        raise UserError(f"There is one class in {name}, {rows.classes[0]!r}, and at least 2 are needed.")
    content = digest(rows.content, "sorted")
    return Catalog(name, tuple(rows.classes), rows.sizes, _Sorted(rows), content, notes=rows.notes, names=rows.names)


def table_in_memory(source: str, features: Any) -> table.Table:
    """From an array, a tensor, lists of numbers or a frame. A frame's index gives the ids."""
    try:
        values = as_array(features.to_numpy() if isinstance(features, pd.DataFrame) else features)
    except (ValueError, TypeError) as error:
        raise UserError(f"{source}: features must be numbers, as [rows, dim].") from error
    if not isinstance(features, pd.DataFrame):
        return table.checked_table(source, values, None, {})
    named = all(isinstance(name, str) for name in features.columns)
    columns = list(features.columns) if named else None
    return table.checked_table(source, values, columns, {"id": table.as_texts(features.index)})

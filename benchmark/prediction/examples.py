"""The examples that a predictor is given, labelled or new, as catalogs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.data.catalog import Catalog
from benchmark.data.class_folders import checked_content, images_under, read_class_folders
from benchmark.data.files import ImageFiles
from benchmark.data.formats.table import as_texts, checked_table
from benchmark.data.formats.table_files import Grouped, TableFile, read_table
from benchmark.errors import UserError, listing
from benchmark.runtime.progress import log
from benchmark.storage.cache import Cache

#: A folder of class folders, a table's file, or `(features, labels)`.
Labelled = str | Path | tuple[Any, Any]
#: Images or folders of them, a table's file, or an array of features.
New = str | Path | Sequence[str | Path] | NDArray[Any]


@dataclass(frozen=True)
class Examples:
    catalog: Catalog
    #: The names of a table's features, where it has them.
    columns: list[str] | None = None


def labelled(given: Labelled, options: Mapping[str, str], cache: Cache) -> Examples:
    if isinstance(given, tuple):
        labels = {"label": as_texts(np.ravel(given[1]).tolist())}
        rows = Grouped(checked_table("The examples", np.asarray(given[0]), None, labels), "The examples")
        return Examples(Catalog("the examples", tuple(rows.classes), rows.sizes, rows, rows.content))
    path = Path(given).expanduser()
    if path.is_dir():
        found = read_class_folders(path, cache)
        catalog = Catalog(str(path), tuple(found.classes), found.images.sizes, found.images, found.content)
        examples, notes = Examples(catalog), found.notes
    elif path.exists():
        table = TableFile(path, options, cache)
        catalog = Catalog(str(path), tuple(table.classes), np.array(table.sizes), table, table.content)
        examples, notes = Examples(catalog, table.columns), table.notes
    else:
        raise UserError(f"{path} does not exist. The examples are a folder of class folders, or a table of features.")
    for note in notes:
        log.warning(note)
    return examples


def new_images(given: New, cache: Cache) -> tuple[list[str], Catalog]:
    """Their paths, and a catalog with all of them in one class."""
    if isinstance(given, np.ndarray):
        raise UserError("It was fitted on images, so it takes image files or folders, not features.")
    paths = []
    for path in _paths(given):
        images, others = images_under(path) if path.is_dir() else ([os.fspath(path)], [])
        if not images:
            raise UserError(f"{path} holds no images.")
        if others:
            log.warning("Files that are not images were left out: %s.", listing(others, 3))
        paths += images
    files = ImageFiles([paths])
    return paths, Catalog("new images", ("",), files.sizes, files, checked_content(paths, cache))


def new_rows(
    given: New, options: Mapping[str, str], columns: list[str] | None, dim: int
) -> tuple[list[str], NDArray[np.float32]]:
    """Their ids or row numbers, and their features in the order of the fitted `columns`."""
    if isinstance(given, np.ndarray):
        source, table = "The array", checked_table("The array", given, None, {})
    else:
        path, *more = _paths(given)
        if more:
            raise UserError("It was fitted on a table of features, so it takes one table.")
        unlabelled = {**options, "ignore": f"{options['ignore']},{options['label']}"}
        source, table = str(path), read_table(path, unlabelled, None)
    values = table.values
    if columns and table.columns and columns != table.columns:
        if odd := sorted(set(columns) ^ set(table.columns)):
            raise UserError(f"{source} and the examples do not both have the columns {listing(odd)}.")
        place = {name: number for number, name in enumerate(table.columns)}
        values = values[:, [place[name] for name in columns]]
    if values.shape[1] != dim:
        raise UserError(f"{source} has {values.shape[1]} features, and the examples have {dim}.")
    return table.texts.get("id") or list(map(str, range(len(values)))), values


def _paths(given: str | Path | Sequence[str | Path]) -> list[Path]:
    paths = [given] if isinstance(given, str | Path) else list(given)
    if not paths or not all(isinstance(path, str | Path) for path in paths):
        raise UserError("Give paths of images, of folders or of a table; or features as a NumPy array.")
    return [Path(path).expanduser() for path in paths]

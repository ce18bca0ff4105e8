"""A user's images, labelled by the folders that they are in, by a table beside them, or by their names."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark.core.groups import Ints
from benchmark.data import layouts
from benchmark.data.arrangement import arrange
from benchmark.data.files import is_image_name, list_folders
from benchmark.data.names import plain, split_in
from benchmark.data.photos import Photos, checked_hashes, find_levels
from benchmark.errors import MissingData, UserError, listing
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

#: What `--set data.KEY=VALUE` may say about how to read a folder.
OPTIONS = {"level": "outer", "list": "", "label": "label", "encoding": "utf-8"}
_SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}
_LISTS = (".csv", ".tsv", ".jsonl", ".parquet", ".txt", ".json")
_MOST_LISTS = 20
_LAYOUT = (
    "It should hold <class>/<image>, perhaps under train/, val/ and test/; or the images and a table of their "
    "paths and labels. If the files are named like cat_12.jpg, add --set data.level=name."
)

#: Its path, its label, and its side or nothing.
Example = tuple[str, str, str]


@dataclass(frozen=True)
class ClassFolders:
    classes: list[str]
    images: Photos
    content: str
    #: The classes under each of train, val and test, and each row's place among those three, where it has them.
    placed: dict[str, list[str]]
    sides: Ints
    #: What was found, and whatever was merged or left out.
    notes: tuple[str, ...]


def images_under(folder: Path, above: tuple[Path, ...] = ()) -> tuple[list[str], list[str]]:
    """The images at any depth, in an order that every system agrees on; and the other files."""
    if folder.resolve() in above:
        raise UserError(f"{folder} is a link to a folder that holds it.")
    with os.scandir(folder) as entries:
        files = sorted(((entry.name, entry.path) for entry in entries if not entry.is_dir()), key=lambda f: plain(f[0]))
    shown = [(name, path) for name, path in files if not name.startswith(".") and name.lower() not in _SYSTEM_FILES]
    images, others = ([path for name, path in shown if is_image_name(name) == wanted] for wanted in (True, False))
    for inner in sorted(list_folders(folder), key=lambda path: plain(path.name)):
        inner_images, inner_others = images_under(inner, (*above, folder.resolve()))
        images += inner_images
        others += inner_others
    return images, others


def read_class_folders(root: Path, cache: Cache, options: Mapping[str, str] = OPTIONS) -> ClassFolders:
    options = {**OPTIONS, **options}
    if options["level"] not in layouts.LEVELS:
        raise UserError(f"data.level={options['level']} is not valid. Choose from: {listing(layouts.LEVELS)}.")
    if root.is_file() and root.suffix.lower() in _LISTS:
        root, options = root.parent, {**options, "list": root.name}
    if not root.is_dir():
        raise MissingData(f"{root} is not a folder{'; unpack it first' * root.is_file()}. {_LAYOUT}")
    examples, notes = _examples(root, options)
    paths, labels, sides = ([example[part] for example in examples] for part in range(3))
    if len(found := sorted(set(labels))) < 2:
        raise MissingData(
            f"{root} has {f'one class, {found[0]!r}' if found else 'no classes'}; 2 are needed. {_LAYOUT}"
        )
    hashes = checked_hashes(paths, cache)
    rows = arrange(labels, hashes, sides if all(sides) else (), lambda row: os.path.relpath(paths[row], root))
    levels = find_levels(paths, cache)
    by_class = [[paths[row] for row in each.tolist()] for each in np.split(rows.order, np.cumsum(rows.sizes)[:-1])]
    notes = [f"Found {len(rows.order):,} images of {len(found):,} classes: {listing(found, 5)}.", *rows.notes, *notes]
    if levels:
        notes.insert(1, "Images of more than 8 bits are scaled with {:g} as black and {:g} as white.".format(*levels))
    content = digest(rows.content, levels)
    return ClassFolders(rows.classes, Photos(by_class, levels), content, rows.placed, rows.sides, tuple(notes))


def _examples(root: Path, options: Mapping[str, str]) -> tuple[list[Example], list[str]]:
    images, others = images_under(root)
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in images:
        by_folder[os.path.dirname(path)].append(path)  # noqa: PTH120 - a Path for each of a million files is slow
    folders = {Path(folder).relative_to(root).parts: paths for folder, paths in by_folder.items()}
    layout = layouts.find_layout(folders)
    outer = {inner[0] for _, inner in layout.places.values()}
    only_sides = all(split_in(name)[0] for name in outer)
    tables = [Path(path) for path in others if path.lower().endswith(_LISTS)]
    tables = [
        path for path in tables if len(path.relative_to(root).parts) <= 4 and "submission" not in path.name.lower()
    ]
    tables = sorted(tables, key=lambda path: (_LISTS.index(path.suffix.lower()), len(path.parts)))[:_MOST_LISTS]
    examples: list[Example] = []
    notes: list[str] = []
    used: list[Path] = []
    if options["level"] == "name":
        sides = {folder: next(filter(None, (split_in(name)[0] for name in folder)), "") for folder in folders}
        named = ((path, side) for folder, side in sides.items() for path in folders[folder])
        examples = [(path, plain(layouts.class_in_name(path)), side) for path, side in named]
    elif options["list"] or (tables and (len(outer) < 2 or only_sides or any(map(layouts.CONTAINER.fullmatch, outer)))):
        examples, notes, used = _listed(root, tables, images, options)
    if not examples and not only_sides:
        _require_images(root, layout.parents, outer)
        for folder, (side, inner) in sorted(layout.places.items()):
            label = plain(layouts.class_of(inner, options["level"]))
            examples += [(path, label, side) for path in folders[folder]]
        notes = layout.notes + layouts.merged_note(layout) * (options["level"] == "outer")
    taken = {*(path for path, _, _ in examples), *map(str, used)}
    if ignored := [os.path.relpath(path, root) for path in others + images if path not in taken]:
        notes.append(f"Files that are not images of a class were left out: {listing(ignored, 3)}.")
        if tables and not used and tables[0].suffix.lower() != ".txt":
            notes[-1] += f" If {tables[0].name} has the labels, add --set data.list={tables[0].relative_to(root)}."
    return examples, notes


def _require_images(root: Path, parents: list[layouts.Folder], classes: set[str]) -> None:
    """An empty folder among the classes is one whose images went missing; one with other files is no class."""
    beside = (folder for parent in parents for folder in list_folders(root.joinpath(*parent)))
    empty = {folder.name for folder in beside if folder.name not in classes and images_under(folder) == ([], [])}
    if empty := {name for name in empty if not split_in(name)[0]}:
        found = listing(f"{name!r} has 0" for name in sorted(empty))
        raise UserError(f"{root}: each class folder needs images, but {found}. Fill it or remove it.")


def _listed(
    root: Path, tables: list[Path], images: list[str], options: Mapping[str, str]
) -> tuple[list[Example], list[str], list[Path]]:
    """From the table that `data.list` names; or else from the one that labels images, or one for each side."""
    from benchmark.data.image_lists import Finder, read_list  # pandas is slow to import.

    finder, named = Finder(root, images), options["list"]
    if named:
        tables = [path if (path := root / name.strip()).exists() else Path(name.strip()) for name in named.split(",")]
    found, faults = {}, []
    for path in tables:
        try:
            if (listed := read_list(path, options, finder)) and listed.examples:
                found[path] = listed
            elif named:
                raise UserError(f"{path} gives no label to any image under {root}.")
        except UserError as error:
            if named:
                raise
            faults += [error] * (path.suffix.lower() not in (".txt", ".json"))  # Those are often something else.
    if faults and not found:
        raise faults[0]
    labelled = [{path for path, _, _ in listed.examples} for listed in found.values()]
    if not named and sum(map(len, labelled)) > len(set().union(*labelled)):
        names = [os.path.relpath(path, root) for path in found]
        raise UserError(f"Several tables label the same images: {listing(names)}. Choose with --set data.list=FILE.")
    notes = [f"The labels are from {listing(path.name for path in found)}."] * bool(found)
    notes += [note for listed in found.values() for note in listed.notes]
    return [example for listed in found.values() for example in listed.examples], notes, list(found)

"""What the folders on the way to an image say: its class, and its side of a split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from benchmark.data.names import SPLIT_NAMES, split_in
from benchmark.errors import UserError, listing

#: The values of `data.level`.
LEVELS = ("outer", "both", "inner", "name")
#: Names of folders that only hold things.
CONTAINER = re.compile(r"(images?|imgs?|photos|pictures|jpe?g|png|data|all|unlabell?ed|unknown)([\W_].*|\d*)", re.I)

Folder = tuple[str, ...]


class Layout(NamedTuple):
    #: For each folder whose images are examples: its side, if any, and the folders from its class's down.
    places: dict[Folder, tuple[str, Folder]]
    #: Where class folders are.
    parents: list[Folder]
    notes: list[str]


def find_layout(folders: Iterable[Folder]) -> Layout:
    """`folders` are those that hold images. The ones that it does not place have no class."""
    everything = list(folders)
    top = _wrapper(everything)
    within = [folder for folder in everything if len(folder) > len(top)]
    sides = _sides({folder[len(top) :] for folder in within})
    if not sides:
        return Layout(_sides_within_classes({folder: folder[len(top) :] for folder in within}), [top], [])
    found: dict[Folder, dict[Folder, Folder]] = {}
    for name in sides:
        theirs = [folder for folder in within if folder[len(top)] == name]
        parent = _wrapper(theirs, len(top) + 1)
        found[parent] = {folder: folder[len(parent) :] for folder in theirs if len(folder) > len(parent)}
    classes = {parent: {inner[0] for inner in placed.values()} for parent, placed in found.items()}
    unlabelled = [parent for parent in found if _is_unlabelled(parent, classes, len(top))]
    places = {
        folder: (sides[parent[len(top)]], inner)
        for parent in found.keys() - unlabelled
        for folder, inner in found[parent].items()
    }
    names = listing("/".join(parent) for parent in unlabelled)
    note = f"The images in {names} are not in class folders, so they were left out; `predict` can label them."
    return Layout(_one_spelling(places), [each for each in found if each not in unlabelled], [note] * bool(unlabelled))


def _wrapper(folders: list[Folder], depth: int = 0) -> Folder:
    """The folders that wrap all the others, as unpacking an archive leaves them, from `depth` on."""
    top = folders[0][:depth] if folders else ()
    while len({folder[len(top)] for folder in folders if len(folder) > len(top)}) == 1:
        deeper = [folder for folder in folders if len(folder) > len(top) + 1]
        if not deeper or len(deeper) < sum(len(folder) > len(top) for folder in folders) - 1:
            break
        top = deeper[0][: len(top) + 1]
    return top


def _sides(folders: set[Folder]) -> dict[str, str]:
    """By name. A class may well be called `train` or `test tube`: it is a side only if it holds folders of its own."""
    nested = {folder[0] for folder in folders if len(folder) > 1}
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted({folder[0] for folder in folders}):
        if (found := split_in(name))[0]:
            alike[found[1]][name] = found[0]
    for rest, sides in sorted(alike.items()):
        alone = (
            not rest and nested <= sides.keys() and len({folder[:2] for folder in folders if folder[0] in nested}) > 1
        )
        if nested & sides.keys() and (len(set(sides.values())) > 1 or alone):
            return sides
    return {}


def _sides_within_classes(folders: dict[Folder, Folder]) -> dict[Folder, tuple[str, Folder]]:
    if all(len(inner) > 1 and inner[1].lower() in SPLIT_NAMES for inner in folders.values()):
        return {folder: (SPLIT_NAMES[inner[1].lower()], (inner[0], *inner[2:])) for folder, inner in folders.items()}
    return {folder: ("", inner) for folder, inner in folders.items()}


def _is_unlabelled(parent: Folder, classes: dict[Folder, set[str]], depth: int) -> bool:
    """Loaders want a folder even for images with no class. One unknown folder is a class only in a split of classes."""
    own, others = classes[parent], [names for each, names in classes.items() if each != parent and names]
    if len(own) != 1 or not others:
        return not own
    name = min(own)
    if name.lower() in {each.lower() for names in others for each in names}:
        return False
    apart = len(others) > 1 and sum(map(len, others)) == len(set().union(*others))
    return bool(CONTAINER.fullmatch(name) or split_in(name)[0] == split_in(parent[depth])[0]) or not apart


def _one_spelling(places: dict[Folder, tuple[str, Folder]]) -> dict[Folder, tuple[str, Folder]]:
    """`test/Cat` is `train/cat`, unless some side has both."""
    spellings: dict[str, set[tuple[bool, str, str]]] = defaultdict(set)
    for side, inner in places.values():
        spellings[inner[0].lower()].add((side != "train", side, inner[0]))
    usual = {key: min(found)[2] for key, found in spellings.items() if len({each[1] for each in found}) == len(found)}
    return {at: (side, (usual.get(inner[0].lower(), inner[0]), *inner[1:])) for at, (side, inner) in places.items()}


def class_of(inner: Folder, level: str) -> str:
    """Folders such as `images` name nothing."""
    named = [inner[0], *(name for name in inner[1:] if not CONTAINER.fullmatch(name))]
    return {"outer": named[0], "both": "/".join(named), "inner": named[-1]}[level]


def class_in_name(path: str) -> str:
    """`cat.12.jpg`, `cat_12.jpg` and `cat (12).jpg` are cats."""
    if name := re.sub(r"[\W_]*\d+\W*$", "", PurePath(path).stem):
        return name
    raise UserError(f"data.level=name takes the class from what comes before a file's number, but {path} has nothing.")


def merged_note(layout: Layout) -> list[str]:
    """Where classes hold several folders each, those may be the classes that are meant."""
    inner: dict[str, set[str]] = defaultdict(set)
    for _, folder in layout.places.values():
        inner[folder[0]].add(class_of(folder, "both"))
    if not (merged := sorted(name for name, found in inner.items() if len(found) > 1)):
        return []
    first = sorted(inner[merged[0]])
    return [
        f"The outer folders are the classes, and in {len(merged):,} of them inner folders were merged: {merged[0]} "
        f"holds {listing(first, 3)}. --set data.level=both makes each of those a class; data.level=inner also joins "
        "those of one name."
    ]

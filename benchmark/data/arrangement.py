"""From a user's examples, in any order and with any copies, to the rows of a catalog."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmark.core.groups import Ints
from benchmark.data.hashes import Hashes
from benchmark.data.names import SPLITS
from benchmark.errors import listing
from benchmark.runtime.digest import digest


@dataclass(frozen=True)
class Arrangement:
    classes: list[str]
    sizes: Ints
    #: For each row, its place among the examples as they were given.
    order: Ints
    content: str
    #: For each row, its side's place in `SPLITS`; empty where the data has no sides.
    sides: Ints
    #: The classes on each side.
    placed: dict[str, list[str]]
    notes: list[str]


def arrange(labels: Sequence[str], hashes: Hashes, sides: Sequence[str], name: Callable[[int], str]) -> Arrangement:
    """Within a class the examples' hashes order them, and equal ones count once: else a query could be its own shot.

    Of copies on several sides, that for training is kept.
    """
    classes = sorted(set(labels))
    number = {label: place for place, label in enumerate(classes)}
    numbers = np.array([number[label] for label in labels], np.int64)
    side_of = np.array([SPLITS.index(side) for side in sides], np.int64)
    order = np.lexsort((side_of, hashes, numbers) if len(sides) else (hashes, numbers))
    again = np.append(False, (hashes[order[1:]] == hashes[order[:-1]]) & (np.diff(numbers[order]) == 0))
    notes = []
    if again.any():
        first = int(again.argmax())
        example = f"{name(order[first])} repeats {name(order[first - 1])}"
        notes.append(f"Copies count once: {again.sum():,} of {len(order):,} examples were left out ({example}).")
    order = order[~again]
    by_hash = order[np.argsort(hashes[order], kind="stable")]
    if len(twice := np.flatnonzero(hashes[by_hash[1:]] == hashes[by_hash[:-1]])):
        pairs = (" and ".join(f"{name(row)} ({labels[row]})" for row in by_hash[at : at + 2]) for at in twice)
        notes.append(f"The same example is in two classes, and is used in both: {listing(pairs, 3)}.")
    present = {side: np.unique(numbers[side_of == place]) for place, side in enumerate(SPLITS) if len(sides)}
    placed = {side: [classes[each] for each in found] for side, found in present.items() if len(found)}
    side_of = side_of[order] if len(sides) else side_of
    return Arrangement(classes, np.bincount(numbers[order]), order, digest(hashes[order]), side_of, placed, notes)

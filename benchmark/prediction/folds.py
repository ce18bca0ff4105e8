"""Cross-validation: each example is scored by a classifier that was fitted without it."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmark.core.groups import Ints
from benchmark.runtime.digest import random_stream

Folds = Sequence[Ints]

_FOLDS = 10
# This many held-out examples pin an accuracy to two points. More would only cost time and memory.
_MOST_HELD = 2500


def shuffled(labels: Ints, *purpose: object) -> tuple[Ints, Ints]:
    """Places in `labels`, class after class and at random within each; and each one's turn in its class, from 0."""
    order = np.lexsort((random_stream(*purpose).random(len(labels)), labels))
    return order, np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])


def spare(labels: Ints, seed: int) -> Ints:
    """A quarter of each class, rounded up, but never its last example."""
    rows, turns = shuffled(labels, "spare", seed)
    sizes = np.bincount(labels)[labels[rows]]
    return np.sort(rows[(turns < sizes / 4) & (sizes > 1)])


def draw_folds(labels: Ints, seed: int, eligible: Ints | None = None) -> Folds:
    """Sets of examples to hold out in turn, each ascending. None takes all of a class.

    A fold takes about the same share of every class, so that no class is at a disadvantage while it is tested.
    """
    sizes = np.bincount(labels)
    rows = np.arange(len(labels)) if eligible is None else eligible
    if not len(rows := rows[sizes[labels[rows]] > 1]):
        return []
    order, turns = shuffled(labels[rows], "folds", seed)
    rows, count = rows[order], min(_FOLDS, int(turns.max()) + 1)
    if len(rows) > _MOST_HELD:
        # Each class gives one example before any gives a second, so that small classes are tested too.
        kept = np.sort(np.lexsort((random_stream("kept", seed).random(len(rows)), turns))[:_MOST_HELD])
        shares = np.bincount(labels[rows[kept]], minlength=len(sizes)) / sizes
        # The fewest folds that take about a tenth of a class, or one example of it.
        count = min(int(np.ceil(_FOLDS * np.median(shares[shares > 0]))), int(turns[kept].max()) + 1)
        rows, count = rows[kept], max(count, 1 + int(shares.max() == 1))
    return [np.sort(rows[first::count]) for first in range(count)]


def splits(folds: Folds, total: int) -> Iterator[tuple[Ints, Ints]]:
    """The examples to fit to, and those to test on."""
    return ((np.setdiff1d(np.arange(total), held, assume_unique=True), held) for held in folds)


def held_out(folds: Folds) -> Ints:
    """Fold after fold, which is the order of whatever is kept about them."""
    return np.concatenate([np.empty(0, np.int64), *folds])

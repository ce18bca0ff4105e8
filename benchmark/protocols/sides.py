"""The training, validation and test examples of a data set whose classes are all tested."""

import numpy as np

from benchmark.core.groups import Groups, Ints, spans
from benchmark.data.catalog import Catalog, ExampleSplit
from benchmark.runtime.digest import random_stream

# CoOp's shares, for data that has no split of its own.
_VALIDATION, _TEST = 0.2, 0.3


class Side:
    """Ascending rows, counted by class: by those in `classes`, or else by those that it has."""

    def __init__(self, catalog: Catalog, rows: Ints, classes: Ints | None = None) -> None:
        of_rows = catalog.classes_of(rows)
        self.classes = np.unique(of_rows) if classes is None else classes
        self.rows = rows[np.isin(of_rows, self.classes)]
        self.sizes: Ints = np.bincount(of_rows, minlength=len(catalog.classes))[self.classes]
        self.starts: Ints = np.cumsum(self.sizes) - self.sizes


def sides_of(catalog: Catalog, with_validation: bool) -> tuple[ExampleSplit, list[str]]:
    """The data's own sides, with those that it lacks drawn; and a note if any was."""
    sides = catalog.sides
    if sides is None:
        split = catalog.split
        # A user's split of the classes may leave some out.
        kept = np.sort(np.concatenate([split.train, split.val, split.test])) if split else np.arange(len(catalog.sizes))
        rest, test = _parted(catalog.groups(kept), _TEST)
        train, val = _parted(rest, _VALIDATION / (1 - _TEST))
        note = "Each class's examples were drawn into sides here: 50% training, 20% validation and 30% test."
        return ExampleSplit(train.rows, val.rows, test.rows), [note]
    if len(sides.val) or not with_validation:
        return sides, []
    train, val = _parted(Groups(sides.train, Side(catalog, sides.train).sizes), _VALIDATION)
    return ExampleSplit(train.rows, val.rows, sides.test), ["A fifth of the training side serves for validation."]


def _parted(groups: Groups, share: float) -> tuple[Groups, Groups]:
    """What is left, and a random `share` of each class: at least one example, and never the last."""
    taken = np.minimum(np.maximum(np.round(groups.sizes * share), 1), groups.sizes - 1).astype(np.int64)
    shuffled = np.lexsort((random_stream("sides", share).random(len(groups.rows)), groups.labels))
    chosen = np.zeros(len(groups.rows), bool)
    chosen[shuffled[spans(groups.starts, taken)]] = True
    return Groups(groups.rows[~chosen], groups.sizes - taken), Groups(groups.rows[chosen], taken)

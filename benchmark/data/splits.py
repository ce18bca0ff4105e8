"""Turning one kind of class split into the other, for data sets that publish only one."""

import numpy as np

from benchmark.core.groups import Ints
from benchmark.data.catalog import ClassSplit, LowShotSplit
from benchmark.runtime.digest import random_stream

_MOST_QUERIES = 50


def halves(classes: Ints) -> tuple[Ints, Ints]:
    """A fixed, random division into a validation half and a test half."""
    shuffled = random_stream("halves").permutation(classes)
    return np.sort(shuffled[: len(classes) // 2]), np.sort(shuffled[len(classes) // 2 :])


def held_out_counts(sizes: Ints) -> Ints:
    """A quarter of each class, and at most 50 examples, are queries."""
    return np.minimum(np.clip(sizes // 4, 1, _MOST_QUERIES), sizes)


def lowshot_from(split: ClassSplit, sizes: Ints, note: str = "") -> LowShotSplit | None:
    """Training classes are base; validation and test classes are the two novel halves."""
    if not len(split.train):
        return None
    return LowShotSplit(*halves(split.train), split.val, split.test, held_out_counts(sizes), note=note)


def episodic_from(split: LowShotSplit) -> ClassSplit:
    return ClassSplit(split.base, split.novel_val, split.novel_test)


def all_tested(classes: int) -> ClassSplit:
    """For data with no split of its classes, which is tested with a backbone from elsewhere."""
    none = np.empty(0, np.int64)
    return ClassSplit(none, none, np.arange(classes))

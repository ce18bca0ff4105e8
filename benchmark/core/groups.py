"""Rows of a data set, grouped by class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Groups:
    """Rows grouped by class: the first `sizes[0]` are of one class, and so on."""

    rows: Ints
    sizes: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def labels(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges `start, ..., start + size - 1`, one after another."""
    offsets: Ints = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return offsets + np.arange(len(offsets))

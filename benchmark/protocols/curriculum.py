"""What a backbone and a method may train and validate on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from benchmark.core.groups import Groups, Ints
from benchmark.core.solver import Solver
from benchmark.data.catalog import Catalog
from benchmark.runtime.digest import digest

NO_CLASSES: Ints = np.empty(0, np.int64)
# Test episodes mix classes of one example with classes of dozens, so training episodes do too.
MIXED_EPISODES = {"ways": 20, "shots": (1, 2, 5, 10), "many_share": 0.25}


@dataclass(frozen=True)
class Validation:
    """How checkpoints and settings are chosen."""

    #: A quick score, in percent.
    score: Callable[[Solver], float]
    #: The classes that it looks at.
    classes: Ints
    #: Whatever decides its tasks, besides the data and the seed. Trained weights are shared on that basis.
    identity: object


@dataclass(frozen=True)
class Curriculum:
    catalog: Catalog
    seed: int
    #: The only classes and rows that may be trained on.
    classes: Ints
    rows: Groups
    #: None where there is nothing to choose on.
    validation: Validation | None = None
    #: The ways and shots of every task to come, where they are fixed.
    shape: tuple[int, int] | None = None
    #: Values for the fields of `Training` that a method leaves as None.
    defaults: Mapping[str, Any] = field(default_factory=MIXED_EPISODES.copy)
    #: Sets of positions in `classes` that a training episode stays within.
    families: tuple[Ints, ...] = ()
    #: What the protocol calls the classes.
    term: str = "training"

    @cached_property
    def examples(self) -> str:
        """A digest of the labelled examples that are trained on."""
        return digest(self.catalog.content, self.rows.rows, self.rows.sizes)

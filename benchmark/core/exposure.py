"""What training has seen, which decides the track."""

from dataclasses import dataclass, field

import numpy as np

from benchmark.core.groups import Ints


@dataclass(frozen=True)
class Exposure:
    #: As `Catalog.identity` gives them.
    classes: frozenset[str] = frozenset()
    #: Data from outside the benchmark, which may hold anything.
    outside: bool = False
    #: Nobody has said.
    unknown: bool = False
    #: `Curriculum.examples` of a training done here. Empty where we have only the user's word.
    examples: str = ""
    #: A hash of each image of such a training.
    marks: Ints = field(default_factory=lambda: np.empty(0, np.int64), compare=False)


OUTSIDE, UNKNOWN = Exposure(outside=True), Exposure(unknown=True)

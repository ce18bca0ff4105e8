"""The classes' names, for learners that use them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from benchmark.core.groups import Ints
from benchmark.core.support import Support


@dataclass(frozen=True)
class Naming:
    classes_of: Callable[[Ints], Ints]
    #: [classes, dim], of unit length.
    text: Tensor
    #: [classes, prompts]; None where the text features came ready made.
    sentences: NDArray[np.str_] | None
    fingerprint: str
    #: [classes]: the lengths that `text` had at first.
    lengths: Tensor

    def added_to(self, support: Support, rows: Ints) -> Support:
        """`rows` is [episodes, ways]: one example of each label."""
        classes = self.classes_of(rows)
        sentences = None if self.sentences is None else self.sentences[classes]
        places = support.on_device(classes)
        return replace(support, text=self.text[places], sentences=sentences, text_lengths=self.lengths[places])

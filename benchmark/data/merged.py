"""Several data sets as one, to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmark.data.catalog import Catalog, ClassSplit, Images
from benchmark.data.views import Chained
from benchmark.runtime.digest import digest


@dataclass(frozen=True)
class _Merged(Catalog):
    def identity(self, class_name: str) -> str:
        """Classes are named by the identities that they have in their own data sets."""
        return class_name


def merged(sources: Sequence[Catalog]) -> Catalog:
    """Named `a+b`. A single source stays itself, so it shares what was cached for it."""
    if len(sources) == 1:
        return sources[0]
    images = [source.examples for source in sources if isinstance(source.examples, Images)]
    splits = [source.split for source in sources if source.split is not None]
    firsts = np.cumsum([0, *(len(source.classes) for source in sources[:-1])])
    parts = (
        np.concatenate([getattr(split, part) + first for split, first in zip(splits, firsts, strict=True)])
        for part in ("train", "val", "test")
    )
    return _Merged(
        "+".join(source.name for source in sources),
        tuple(source.identity(name) for source in sources for name in source.classes),
        np.concatenate([source.sizes for source in sources]),
        Chained(images, np.array([source.sizes.sum() for source in sources])),
        digest([source.fingerprint for source in sources]),
        ClassSplit(*parts),
    )

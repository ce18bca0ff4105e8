"""Several data sets as one, to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog, ClassSplit, Embeddings, Images
from benchmark.data.views import Chained
from benchmark.runtime.digest import digest


@dataclass(frozen=True)
class _Merged(Catalog):
    def identity(self, class_name: str) -> str:
        """Classes are named by the identities that they have in their own data sets."""
        return class_name


class _ChainedTables(Embeddings):
    def __init__(self, parts: Sequence[Embeddings], lengths: Ints) -> None:
        self._parts, self._ends, self.backbone = parts, np.cumsum(lengths), parts[0].backbone

    def read(self, rows: Ints) -> NDArray[np.floating]:
        shares = zip(
            self._parts, np.split(rows, np.searchsorted(rows, self._ends[:-1])), [0, *self._ends], strict=False
        )
        return np.concatenate([part.read(share - first) for part, share, first in shares if len(share)], dtype="f4")


def merged(sources: Sequence[Catalog]) -> Catalog:
    """Named `a+b`. A single source stays itself, so it shares what was cached for it."""
    if len(sources) == 1:
        return sources[0]
    images = [source.examples for source in sources if isinstance(source.examples, Images)]
    tables = [source.examples for source in sources if isinstance(source.examples, Embeddings)]
    lengths = np.array([source.sizes.sum() for source in sources])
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
        Chained(images, lengths) if images else _ChainedTables(tables, lengths),
        digest([source.fingerprint for source in sources]),
        ClassSplit(*parts),
    )

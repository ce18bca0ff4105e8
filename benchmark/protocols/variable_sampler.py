"""Meta-Dataset's episodes (Triantafillou et al. 2020, section 3.2), one step a function."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog, ClassSplit
from benchmark.data.meta_dataset.source_catalog import SourceCatalog
from benchmark.errors import Unsupported, UserError
from benchmark.protocols.episodes import Episodes
from benchmark.protocols.sampling import draw_episodes
from benchmark.runtime.digest import random_stream

FEWEST_WAYS, MOST_WAYS = 5, 50
MOST_QUERIES = 10
MOST_SUPPORT = 500
#: The most that one class adds to the size of the support set. It is no cap on that class's shots.
_MOST_CONTRIBUTION = 100
_LOG_WEIGHT = np.log(2)


def draw_classes(pools: Sequence[Ints], whole: bool, rng: np.random.Generator) -> Ints:
    """Classes of one pool: as many as fit if `whole`, else a uniform number of them.

    They come in random order, so that labels tell nothing.
    """
    pool = pools[int(rng.integers(len(pools)))]
    most = min(MOST_WAYS, len(pool))
    return rng.permutation(pool)[: most if whole else rng.integers(FEWEST_WAYS, most + 1)]


def query_count(sizes: Ints) -> int:
    """The same for every class, and at most half of the smallest."""
    return min(MOST_QUERIES, int(sizes.min()) // 2)


def support_budget(spare: Ints, share: float) -> int:
    """`spare` is what each class has left after its queries; `share` is in [0, 1)."""
    return min(MOST_SUPPORT, int(np.floor(share * np.minimum(spare, _MOST_CONTRIBUTION) + 1).sum()))


def shot_counts(sizes: Ints, spare: Ints, budget: int, log_weights: NDArray[np.float64]) -> Ints:
    """One for each class, and the rest by weighted size. What rounding and capping remove is not handed out."""
    weights = sizes * np.exp(log_weights)
    shots: Ints = np.floor(weights / weights.sum() * (budget - len(sizes))).astype(np.int64) + 1
    return np.minimum(shots, spare)


def draw_shape(sizes: Ints, rng: np.random.Generator) -> tuple[Ints, int]:
    """The shots of each class, and the queries of every class."""
    queries = query_count(sizes)
    spare = sizes - queries
    budget = support_budget(spare, rng.random())
    return shot_counts(sizes, spare, budget, rng.uniform(-_LOG_WEIGHT, _LOG_WEIGHT, len(sizes))), queries


def split_of(catalog: Catalog) -> ClassSplit:
    if catalog.split is None:
        raise Unsupported(f"{catalog.name} has no split of its classes for episodes.")
    return catalog.split


def pools_of(catalog: Catalog, classes: Ints) -> list[Ints]:
    """The sets of `classes` that an episode can stay within."""
    pools = [family[np.isin(family, classes)] for family in catalog.families] or [classes]
    return [pool for pool in pools if len(pool) >= FEWEST_WAYS]


class Sampler:
    """Episodes of one split. Refuses classes that cannot give any."""

    def __init__(self, catalog: Catalog, split: str) -> None:
        classes: Ints = getattr(split_of(catalog), split)
        self._catalog, self._split, self._pools = catalog, split, pools_of(catalog, classes)
        if not self._pools:
            found = f"{catalog.name} has {len(classes)} {split} classes"
            within = " within one family" if catalog.families else ""
            raise UserError(f"{found}, but variable episodes need {FEWEST_WAYS}{within}.")
        catalog.require(classes, catalog.sizes[classes], 2, "examples (a shot and a query)")

    def episode(self, *identity: object) -> Episodes:
        """It depends on the data set, the split and `identity` alone."""
        catalog = self._catalog
        rng = random_stream("variable", catalog.name, self._split, *identity)
        classes = draw_classes(self._pools, isinstance(catalog, SourceCatalog) and catalog.whole_families, rng)
        shots, queries = draw_shape(catalog.sizes[classes], rng)
        starts, sizes = catalog.starts[None, classes], catalog.sizes[None, classes]
        return Episodes(shots, *draw_episodes(starts, sizes, shots, queries, rng))

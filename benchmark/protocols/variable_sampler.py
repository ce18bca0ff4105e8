"""Meta-Dataset's episodes (Triantafillou et al. 2020, section 3.2), one step a function."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints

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

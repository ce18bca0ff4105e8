"""Drawing without replacement, for many classes and episodes at once."""

import numpy as np

from benchmark.core.groups import Ints, spans


def draw_distinct(sizes: Ints, count: int, rng: np.random.Generator) -> Ints:
    """[*sizes.shape, count]: distinct numbers below each size, uniform and in random order.

    Where a size is under `count`, only the first `size` numbers mean anything. The cost does not depend
    on the sizes, so a class may have millions of examples.
    """
    remaining = np.maximum(sizes - np.arange(count).reshape(-1, *[1] * sizes.ndim), 1)
    draws: Ints = rng.integers(remaining)
    # Draw j is a rank among the numbers that earlier draws left; working backwards turns ranks into numbers.
    for earlier in range(count - 2, -1, -1):
        draws[earlier + 1 :] += draws[earlier + 1 :] >= draws[earlier]
    return np.moveaxis(draws, 0, -1)


def draw_episodes(
    starts: Ints, sizes: Ints, shots: Ints, queries: int, rng: np.random.Generator
) -> tuple[Ints, Ints, Ints]:
    """Support rows, query rows and query labels, each [episodes, n].

    `starts` and `sizes`, [episodes, ways], say where each episode's classes lie; `shots` is [ways].
    Queries are shuffled, so that their order tells nothing.
    """
    episodes, ways = sizes.shape
    width = queries + int(shots.max())
    rows = (starts[..., None] + draw_distinct(sizes, width, rng)).reshape(episodes, -1)
    firsts = np.arange(ways) * width
    order = rng.permuted(np.tile(np.arange(ways * queries), (episodes, 1)), axis=1)
    labels = order // queries
    query = np.take_along_axis(rows, firsts[labels] + order % queries, axis=1)
    return rows[:, spans(firsts + queries, shots)], query, labels


def draw_unequal_episodes(
    starts: Ints, sizes: Ints, shots: Ints, queries: int, rng: np.random.Generator, alpha: float
) -> tuple[Ints, Ints, Ints]:
    """As `draw_episodes`, but classes share ways × `queries` queries by a Dirichlet(`alpha`) draw (Veilleux 2021)."""
    episodes, ways = sizes.shape
    total = ways * queries
    ends = np.round(rng.dirichlet(np.full(ways, alpha), episodes).cumsum(1) * total)
    labels = (np.arange(total)[:, None] >= ends[:, None, :-1]).sum(-1)
    width = total + int(shots.max())
    rows = (starts[..., None] + draw_distinct(sizes, width, rng)).reshape(episodes, -1)
    order = rng.permuted(np.tile(np.arange(total), (episodes, 1)), axis=1)
    labels = np.take_along_axis(labels, order, axis=1)
    query = np.take_along_axis(rows, labels * width + order, axis=1)
    return rows[:, spans(np.arange(ways) * width + total, shots)], query, labels

"""Episodes of base classes to meta-train on."""

import numpy as np

from benchmark.core.groups import Groups, Ints
from benchmark.core.method import Training
from benchmark.protocols.episodes import Episodes
from benchmark.protocols.sampling import draw_distinct, draw_episodes


def training_episodes(
    groups: Groups, families: tuple[Ints, ...], training: Training, rng: np.random.Generator
) -> Episodes:
    """One step's batch. Ways, shots and queries shrink to what the classes have."""
    assert training.ways and training.shots and training.many_share is not None  # noqa: PT018
    classes = families[rng.integers(len(families))] if families else np.arange(len(groups.sizes))
    ways = min(training.ways, len(classes))
    chosen = classes[draw_distinct(np.full(training.batch, len(classes)), ways, rng)]
    sizes = groups.sizes[chosen]
    many = rng.permutation(ways) < round(training.many_share * ways)
    wanted = np.where(many, training.many_shots, rng.choice(training.shots, ways))
    smallest = int(sizes.min())
    queries = max(min(training.queries, smallest - max(training.shots)), 1)
    shots = np.minimum(wanted, sizes.min(0) - queries)
    support, query, labels = draw_episodes(groups.starts[chosen], sizes, shots, queries, rng)
    return Episodes(shots, groups.rows[support], groups.rows[query], labels, chosen)

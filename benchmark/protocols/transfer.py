"""Training on the training classes of any data sets, for tasks that may come from another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from benchmark.core.groups import Groups, Ints
from benchmark.core.solver import Solver
from benchmark.core.stage import Stage
from benchmark.data.catalog import Catalog
from benchmark.data.merged import merged
from benchmark.errors import UserError
from benchmark.protocols.curriculum import MIXED_EPISODES, Curriculum, Validation
from benchmark.protocols.episodes import Episodes, validation_score
from benchmark.protocols.sampling import draw_episodes
from benchmark.protocols.variable_sampler import MOST_QUERIES, Sampler, pools_of, split_of
from benchmark.runtime.digest import random_stream

TRANSFER = Stage("transfer", 1)
# An episode has some 500 images, so far fewer of them than of five-way ones tell checkpoints apart.
_VALIDATION_EPISODES, _VALIDATION_EPISODES_ON_IMAGES = 64, 8

Shape = tuple[int, int] | None


def training_classes_of(
    sources: Sequence[Catalog], seed: int, shape: Shape = None, defaults: Mapping[str, Any] = MIXED_EPISODES
) -> Curriculum:
    """Nothing here depends on the tested data, so one trained model serves every data set that is tested."""
    catalog = merged(sources)
    split = split_of(catalog)
    groups = [source.groups(split_of(source).train) for source in sources]
    rows = np.concatenate([each.rows + first for each, first in zip(groups, _first_rows(sources), strict=True)])
    joined = Groups(rows, np.concatenate([each.sizes for each in groups]))
    validation = Validation(partial(_validate, sources, shape, seed), split.val, TRANSFER) if len(split.val) else None
    return Curriculum(catalog, seed, split.train, joined, validation, shape, defaults, _families(sources, shape))


def _first_rows(sources: Sequence[Catalog]) -> Ints:
    return np.cumsum([0, *(source.sizes.sum() for source in sources[:-1])])


def _families(sources: Sequence[Catalog], shape: Shape) -> tuple[Ints, ...]:
    families, first = [], 0
    for source in sources:
        train = split_of(source).train
        # Episodes of a fixed shape are tested across families, and may have more ways than a family.
        pools = [train] if shape else pools_of(source, train) or [train]
        families.append([first + np.flatnonzero(np.isin(train, pool)) for pool in pools])
        first += len(train)
    # Repeating them makes every source equally likely, however many families it has.
    common = math.lcm(*map(len, families))
    return tuple(pool for pools in families for pool in pools * (common // len(pools)))


def _validate(sources: Sequence[Catalog], shape: Shape, seed: int, solver: Solver) -> float:
    """The sources take turns. Those with too few validation classes for an episode are left out."""
    drawers = []
    for source, first in zip(sources, _first_rows(sources), strict=True):
        classes = split_of(source).val
        if shape is None:
            if pools_of(source, classes):
                drawers.append((partial(Sampler(source, "val").episode, "checkpoint", seed), first))
        else:
            classes = classes[source.sizes[classes] > shape[1]]
            if len(classes) >= (shape[0] if solver.model.learner.fixed_ways else 2):
                drawers.append((partial(_fixed_episode, source, classes, shape, seed), first))
    if not drawers:
        raise UserError(f"{merged(sources).name} has too few validation classes to choose a checkpoint on.")
    count, episodes = _VALIDATION_EPISODES_ON_IMAGES if solver.on_images else _VALIDATION_EPISODES, []
    for number, (draw, first) in enumerate(islice(cycle(drawers), count)):
        own = draw(number)
        episodes.append(replace(own, support=own.support + first, queries=own.queries + first))
    return validation_score(solver, episodes, seed)


def _fixed_episode(source: Catalog, pool: Ints, shape: tuple[int, int], seed: int, number: int) -> Episodes:
    ways, shots = shape
    rng = random_stream("transfer", seed, number)
    classes = rng.permutation(pool)[None, :ways]
    counts, sizes = np.full(classes.size, shots), source.sizes[classes]
    queries = min(MOST_QUERIES, int(sizes.min()) - shots)
    return Episodes(counts, *draw_episodes(source.starts[classes], sizes, counts, queries, rng))

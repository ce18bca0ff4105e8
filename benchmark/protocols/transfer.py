"""`--train-on`: where a model is trained and validated when that is not the data set that tests it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from benchmark.core.base import Inputs
from benchmark.core.groups import Groups, Ints
from benchmark.core.model import Model
from benchmark.data.catalog import Catalog
from benchmark.data.merged import merged
from benchmark.errors import UserError
from benchmark.protocols.episodes import Episodes
from benchmark.protocols.protocol import Evaluation, Protocol
from benchmark.protocols.sampling import draw_episodes
from benchmark.protocols.variable import Sampler, pools_of, split_of, training_pools, validation_count, validation_score
from benchmark.protocols.variable_sampler import MOST_QUERIES
from benchmark.running.job import Job
from benchmark.runtime.digest import random_stream


class Transfer(Protocol):
    """The training classes of `sources`, for tasks like those of `tested`.

    Nothing here depends on the tested data, so one trained model serves every data set that is tested.
    """

    name = "transfer"
    options = ()

    def __init__(self, sources: Sequence[Catalog], tested: Protocol) -> None:
        super().__init__(merged(sources), Job(method="", dataset="", seed=tested.job.seed))
        self._sources = sources
        self._first_rows = np.cumsum([0, *(source.sizes.sum() for source in sources[:-1])])
        self.shape, self.training_defaults, self.settings = tested.shape, tested.training_defaults, {}
        split = split_of(self.catalog)
        self.training_classes, self.unseen_classes = split.train, split.val
        groups = [source.groups(split_of(source).train) for source in sources]
        rows = np.concatenate([each.rows + first for each, first in zip(groups, self._first_rows, strict=True)])
        self.training_rows = Groups(rows, np.concatenate([each.sizes for each in groups]))

        families, first_class = [], 0
        for source, each in zip(sources, groups, strict=True):
            # Episodes of a fixed shape are tested across families, and may have more ways than a family.
            pools = [np.arange(len(each.sizes))] if self.shape else training_pools(source)
            families.append([pool + first_class for pool in pools])
            first_class += len(each.sizes)
        # Repeating them makes every source equally likely, however many families it has.
        common = math.lcm(*map(len, families))
        self.training_families = tuple(pool for pools in families for pool in pools * (common // len(pools)))

    def validate(self, model: Model, inputs: Inputs) -> float:
        """The sources take turns. Those with too few validation classes for an episode are left out."""
        by_source = [
            (source, Sampler(source, "val") if self.shape is None else None, first)
            for source, first in zip(self._sources, self._first_rows, strict=True)
            if self._can_validate(source, model)
        ]
        if not by_source:
            raise UserError(f"{self.catalog.name} has too few validation classes to choose a checkpoint on.")
        episodes = []
        for number, (source, sampler, first) in enumerate(islice(cycle(by_source), validation_count(model))):
            own = sampler.episode("checkpoint", self.job.seed, number) if sampler else self._fixed(source, number)
            episodes.append(replace(own, support=own.support + first, queries=own.queries + first))
        return validation_score(model, inputs, episodes, self.job.seed)

    def _can_validate(self, source: Catalog, model: Model) -> bool:
        if self.shape is None:
            return bool(pools_of(source, split_of(source).val))
        return len(self._large_enough(source)) >= (self.shape[0] if model.learner.fixed_ways else 2)

    def _large_enough(self, source: Catalog) -> Ints:
        assert self.shape is not None
        classes = split_of(source).val
        return classes[source.sizes[classes] > self.shape[1]]

    def _fixed(self, source: Catalog, number: int) -> Episodes:
        assert self.shape is not None
        ways, shots = self.shape
        rng = random_stream(self.name, self.job.seed, number)
        classes = rng.permutation(self._large_enough(source))[None, :ways]
        counts, sizes = np.full(classes.size, shots), source.sizes[classes]
        queries = min(MOST_QUERIES, int(sizes.min()) - shots)
        return Episodes(counts, *draw_episodes(source.starts[classes], sizes, counts, queries, rng))

    def test_rows(self) -> Ints:
        raise TypeError("tasks are tested on the protocol that this one trains for")

    def evaluate(self, model: Model, inputs: Inputs) -> Evaluation:
        raise TypeError("tasks are tested on the protocol that this one trains for")

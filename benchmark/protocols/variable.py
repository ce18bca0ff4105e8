"""Meta-Dataset's protocol: episodes of variable ways and shots, scored by top-1 accuracy."""

from functools import cached_property

import numpy as np

from benchmark.core.base import Inputs
from benchmark.core.groups import Ints
from benchmark.core.model import Model
from benchmark.core.parts import AdaptingLearner
from benchmark.data.catalog import Catalog, ClassSplit
from benchmark.data.meta_dataset.source_catalog import SourceCatalog
from benchmark.errors import UserError
from benchmark.protocols.episodes import Episodes, rows_of, score_episodes
from benchmark.protocols.protocol import Evaluation, Protocol, percentages
from benchmark.protocols.sampling import draw_episodes
from benchmark.protocols.variable_sampler import FEWEST_WAYS, draw_classes, draw_shape
from benchmark.result import Figure
from benchmark.running.job import Job
from benchmark.runtime.digest import random_stream

EPISODES = 600
# An episode has some 500 images, so far fewer of them than of five-way ones tell checkpoints apart.
_VALIDATION_EPISODES, _VALIDATION_EPISODES_ON_PIXELS = 64, 8


def split_of(catalog: Catalog) -> ClassSplit:
    if catalog.split is None:
        raise UserError(f"{catalog.name} has no split of its classes for episodes.")
    return catalog.split


def pools_of(catalog: Catalog, classes: Ints) -> list[Ints]:
    """The sets of `classes` that an episode can stay within."""
    pools = [family[np.isin(family, classes)] for family in catalog.families] or [classes]
    return [pool for pool in pools if len(pool) >= FEWEST_WAYS]


def training_pools(catalog: Catalog) -> list[Ints]:
    """As `pools_of`, in positions among the training classes; all of them where no family is large enough."""
    train = split_of(catalog).train
    return [np.flatnonzero(np.isin(train, pool)) for pool in pools_of(catalog, train) or [train]]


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


def validation_count(model: Model) -> int:
    on_pixels = model.encoder is not None and isinstance(model.learner, AdaptingLearner)
    return _VALIDATION_EPISODES_ON_PIXELS if on_pixels else _VALIDATION_EPISODES


def validation_score(model: Model, inputs: Inputs, episodes: list[Episodes], seed: int) -> float:
    inputs.ensure(rows_of(episodes))
    return float(score_episodes(model, inputs, episodes, seed).mean()) * 100


class Variable(Protocol):
    name = "variable"
    options = ("episodes",)

    def __init__(self, catalog: Catalog, job: Job) -> None:
        super().__init__(catalog, job)
        split = split_of(catalog)
        self._sampler, self._count = Sampler(catalog, job.split), job.episodes or EPISODES
        self.training_classes, self.training_rows = split.train, catalog.groups(split.train)
        self.training_families = tuple(training_pools(catalog))
        self.unseen_classes = np.union1d(split.val, split.test)
        self.settings = {"split": job.split, "episodes": self._count}
        # Test episodes mix classes of one example with classes of dozens, so training episodes do too.
        self.training_defaults = {"ways": 20, "shots": (1, 2, 5, 10), "many_share": 0.25}

    @cached_property
    def episodes(self) -> list[Episodes]:
        return [self._sampler.episode(self.job.seed, number) for number in range(self._count)]

    def validate(self, model: Model, inputs: Inputs) -> float:
        sampler, seed = Sampler(self.catalog, "val"), self.job.seed
        episodes = [sampler.episode("checkpoint", seed, number) for number in range(validation_count(model))]
        return validation_score(model, inputs, episodes, seed)

    def test_rows(self) -> Ints:
        return rows_of(self.episodes)

    def evaluate(self, model: Model, inputs: Inputs) -> Evaluation:
        scores = percentages(score_episodes(model, inputs, self.episodes, self.job.seed))
        return Evaluation([Figure(metric="accuracy", ways=None, shots=None, scores=scores)])

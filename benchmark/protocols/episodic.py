"""The classic protocol: many episodes of fixed ways, shots and queries, scored by top-1 accuracy."""

from functools import cached_property

import numpy as np

from benchmark.core.base import Inputs
from benchmark.core.groups import Ints
from benchmark.core.model import Model
from benchmark.core.parts import AdaptingLearner
from benchmark.data.catalog import Catalog
from benchmark.errors import UserError
from benchmark.protocols.episodes import Episodes, rows_of, score_episodes
from benchmark.protocols.protocol import Evaluation, Protocol, percentages
from benchmark.protocols.sampling import draw_distinct, draw_episodes
from benchmark.result import Figure
from benchmark.running.job import Job
from benchmark.runtime.digest import random_stream

WAYS, SHOTS, QUERIES, EPISODES = 5, (1, 5), 15, 2000
# Episodes are drawn in blocks, each from its own stream, so episode i is the same however many are asked for.
_BLOCK = 200
_VALIDATION_EPISODES, _VALIDATION_EPISODES_ON_PIXELS = 200, 40


class Episodic(Protocol):
    name = "episodic"
    options = ("shots", "ways", "queries", "episodes")

    def __init__(self, catalog: Catalog, job: Job) -> None:
        super().__init__(catalog, job)
        if catalog.split is None:
            raise UserError(f"{catalog.name} has no split of its classes for episodes.")
        self._split = split = catalog.split
        self._classes: Ints = getattr(split, job.split)
        self._fixed = catalog.runs if job.split == "test" else None
        if self._fixed is None:
            self._shots = tuple(sorted(set(job.shots or SHOTS)))
            ways, self._episodes = job.ways or WAYS, job.episodes or EPISODES
            self._queries = job.queries or QUERIES
            self._require(self._classes, job.split, ways, self._shots[-1] + self._queries)
        else:
            (self._episodes, ways), self._shots, self._queries = self._fixed.shape, (1,), 1
            fixed = {"ways": ways, "shots": (1,), "queries": 1, "episodes": self._episodes}
            if any(getattr(job, option) not in (None, value) for option, value in fixed.items()):
                raise UserError(f"{catalog.name} is {self._episodes} fixed runs of {ways} ways and one shot.")
        self._ways = ways
        self.shape = (ways, self._shots[0])
        self.training_classes, self.training_rows = split.train, catalog.groups(split.train)
        self.unseen_classes = np.union1d(split.val, split.test)
        self.settings = {"split": job.split, "ways": ways, "queries": self._queries, "episodes": self._episodes}
        if self._fixed is not None:
            self.settings["fixed"] = True  # Every seed meets the same episodes, which intervals must allow for.
        self.training_defaults = {"ways": ways, "shots": self._shots[:1], "many_share": 0.0}

    def _require(self, classes: Ints, split: str, ways: int, examples: int) -> None:
        if len(classes) < ways:
            found = f"{self.catalog.name} has {len(classes)} {split} classes"
            raise UserError(f"{found}, but {ways}-way episodes need {ways}.")
        self.catalog.require(classes, self.catalog.sizes[classes], examples, "examples (shots + queries)")

    def parts(self) -> list[Protocol]:
        """As in the literature, a method is trained for each number of shots."""
        return [Episodic(self.catalog, self.job.model_copy(update={"shots": (n,)})) for n in self._shots]

    def draw(self, classes: Ints, ways: int, queries: int, episodes: int, stream: str) -> list[Episodes]:
        shots = np.full(ways, self._shots[0])
        blocks = []
        for start in range(0, episodes, _BLOCK):
            rng = random_stream(self.name, stream, self.job.seed, start)
            chosen = classes[draw_distinct(np.full(_BLOCK, len(classes)), ways, rng)]
            rows = draw_episodes(self.catalog.starts[chosen], self.catalog.sizes[chosen], shots, queries, rng)
            blocks.append(Episodes(shots, *rows)[: episodes - start])
        return blocks

    @cached_property
    def episodes(self) -> list[Episodes]:
        if self._fixed is None:
            return self.draw(self._classes, self._ways, self._queries, self._episodes, self.job.split)
        rng = random_stream(self.name, "runs")
        labels = rng.permuted(np.tile(np.arange(self._ways), (self._episodes, 1)), axis=1)
        support = self.catalog.starts[self._fixed]
        return [Episodes(np.ones(self._ways, np.int64), support, np.take_along_axis(support, labels, 1) + 1, labels)]

    def validate(self, model: Model, inputs: Inputs) -> float:
        classes = self._split.val
        # Where validation classes are fewer than the ways, a method that can take smaller episodes gets them.
        ways = self._ways if model.learner.fixed_ways else max(min(self._ways, len(classes)), 2)
        self._require(classes, "validation", ways, self._shots[0] + 1)
        queries = min(QUERIES, int(self.catalog.sizes[classes].min()) - self._shots[0])
        on_pixels = model.encoder is not None and isinstance(model.learner, AdaptingLearner)
        count = _VALIDATION_EPISODES_ON_PIXELS if on_pixels else _VALIDATION_EPISODES
        blocks = self.draw(classes, ways, queries, count, "checkpoint")
        inputs.ensure(rows_of(blocks))
        return float(score_episodes(model, inputs, blocks, self.job.seed).mean()) * 100

    def test_rows(self) -> Ints:
        return rows_of(self.episodes)

    def evaluate(self, model: Model, inputs: Inputs) -> Evaluation:
        scores = percentages(score_episodes(model, inputs, self.episodes, self.job.seed))
        return Evaluation([Figure(metric="accuracy", ways=self._ways, shots=self._shots[0], scores=scores)])

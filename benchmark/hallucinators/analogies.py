"""Hallucination by analogy (Hariharan and Girshick 2017): for A : B :: C : D, predict B from A, C and D."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.bounds import ExampleCount, Rate, Steps
from benchmark.core.groups import Ints
from benchmark.core.parts import Hallucinator
from benchmark.core.stage import Stage
from benchmark.core.support import Support
from benchmark.errors import Unsupported
from benchmark.hallucinators.mining import best_analogies, k_means
from benchmark.learners.logistic import LogisticRegression
from benchmark.runtime.compute import reduced
from benchmark.runtime.progress import track

_HIDDEN, _BATCH, _MSE_WEIGHT = 512, 128, 10.0
_MOST_CLUSTERED, _CLASSES_AT_ONCE = 1300, 16


class Analogies(Hallucinator):
    stage = Stage("analogies", 1)
    standardised = True
    n_aug: ExampleCount = 20
    #: For each base class, or as many as its smallest has examples.
    centroids: Annotated[int, Field(ge=2, le=200)] = 100
    #: How many random centroid pairs are matched, each against every pair of every other class. 0 is all.
    pairs: Annotated[int, Field(ge=0, le=100_000_000)] = 20_000
    generator_steps: Steps = 2000
    generator_rate: Rate = 1e-3

    def build(self, base: Base) -> None:
        k = min(self.centroids, int(base.sizes.min()))
        if k < 2 or len(base.sizes) < 2:
            raise Unsupported("analogies need two base classes, and two examples in each")
        self.rms = nn.Buffer(base.sample.x.new_tensor(base.rms))
        self.centres = nn.Buffer(torch.zeros(len(base.sizes), k, base.dim))
        self.network = nn.Sequential(
            *(nn.Linear(3 * base.dim, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()),
            *(nn.Linear(_HIDDEN, base.dim), nn.Identity() if base.signed else nn.ReLU()),
        ).requires_grad_(False)

    def prepare(self, base: Base, rng: torch.Generator) -> None:
        classes, k, _ = self.centres.shape
        positions = np.arange(min(int(base.sizes.max()), _MOST_CLUSTERED))
        for block in np.array_split(np.arange(classes), -(-classes // _CLASSES_AT_ONCE)):
            # Smaller classes wrap around to fill the batch.
            points = base.take(block[:, None], positions % base.sizes[block, None])
            self.centres[block[0] : block[-1] + 1] = k_means(points, k)
        unordered = torch.triu_indices(k, k, 1, device=rng.device)
        chosen = torch.randperm(classes * unordered.shape[1], generator=rng, device=rng.device)[: self.pairs or None]
        own, place = torch.unravel_index(chosen, (classes, unordered.shape[1]))
        pairs = torch.stack([own, *unordered[:, place]], dim=1)
        matches, cosines = best_analogies(self.centres, pairs)
        if not (cosines > 0).any():
            raise Unsupported("the base classes' examples are all alike, so there are no analogies")
        analogies = torch.cat([pairs, matches], dim=1)[cosines > 0]
        # The best match for B : A is that for A : B, reversed.
        both_ways = torch.cat([analogies, analogies[:, [0, 2, 1, 3, 5, 4]]])
        self._train(both_ways, LogisticRegression().solve(base.sample)[0], rng)

    def _train(self, analogies: Tensor, classifier: Tensor, rng: torch.Generator) -> None:
        optimiser = torch.optim.Adam(self.network.requires_grad_(True).parameters(), fused=True)
        for step in track(range(self.generator_steps), "analogy generator"):
            drawn = torch.randint(len(analogies), (_BATCH,), generator=rng, device=rng.device)
            own, a, b, other, c, d = analogies[drawn].T
            made = self._transform(self.centres[own, a], self.centres[other, c], self.centres[other, d])
            error = functional.mse_loss(made, self.centres[own, b]) / self.rms**2
            loss = functional.cross_entropy(made @ classifier[:-1] + classifier[-1], own) + _MSE_WEIGHT * error
            optimiser.param_groups[0]["lr"] = self.generator_rate * (1 - step / self.generator_steps)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        self.network.requires_grad_(False)

    def _transform(self, a: Tensor, c: Tensor, d: Tensor) -> Tensor:
        with reduced():
            made: Tensor = self.network(torch.cat([a, c, d], dim=-1) / self.rms)
        return made.float() * self.rms

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        seeds = support.pick(counts, rng)
        classes, k, _ = self.centres.shape
        drawn = torch.randint(classes * k * (k - 1), seeds.shape[:2], generator=rng, device=seeds.device)
        other, c, offset = torch.unravel_index(drawn, (classes, k, k - 1))
        return self._transform(seeds, self.centres[other, c], self.centres[other, (c + 1 + offset) % k])

"""A hallucinator after distribution calibration (Yang, Liu and Xu 2021), with no power transform and few draws."""

import torch
from torch import Tensor
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.bounds import ExampleCount, Share, Weight
from benchmark.core.groups import Ints
from benchmark.core.parts import Hallucinator
from benchmark.core.stage import Stage
from benchmark.core.support import Support
from benchmark.learners.calibration import BaseClasses

_RESIDUALS = 32


class Calibration(Hallucinator):
    """A Gaussian between a seed and its nearest base classes' means, with the mean of their covariances."""

    stage = Stage("calibration", 1)
    standardised = True

    n_aug: ExampleCount = 20
    neighbours: ExampleCount = 2
    #: The neighbours' share of the mean. The paper's is neighbours / (neighbours + 1).
    borrowed: Share = 0.3
    #: A factor on the standard deviation.
    spread: Weight = 1.0

    def build(self, base: Base) -> None:
        self.base_classes = BaseClasses(base, _RESIDUALS)

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        seeds = support.pick(counts, rng)
        means, rows = self.base_classes.nearest(seeds.flatten(0, 1), self.neighbours)
        mix = torch.randn(rows.shape, generator=rng, device=seeds.device) * self.spread
        mix /= min(self.neighbours, len(self.base_classes.means)) ** 0.5
        noise = functional.embedding_bag(rows, self.base_classes.residuals, mode="sum", per_sample_weights=mix)
        return seeds.lerp(means.mean(1).view_as(seeds), self.borrowed) + noise.view_as(seeds)

"""Distribution calibration (Yang, Liu and Xu 2021): borrow the statistics of the nearest base classes."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.groups import Ints
from benchmark.core.parts import Hallucinator
from benchmark.core.stage import Stage
from benchmark.core.support import Support
from benchmark.learners.layers import nearness

_RESIDUALS = 32


class Calibration(Hallucinator):
    """A Gaussian between a seed and its nearest base classes' means, with the mean of their covariances.

    A normal mix of a class's centred examples has that class's covariance. So no matrix is formed or factorised,
    and no feature, signed or constant, can give a NaN.
    """

    stage = Stage("calibration", 1)

    n_aug: PositiveInt = 20
    neighbours: PositiveInt = 2
    #: The neighbours' share of the mean. The paper's is neighbours / (neighbours + 1).
    borrowed: Annotated[float, Field(ge=0, le=1)] = 0.3
    #: A factor on the standard deviation.
    spread: NonNegativeFloat = 1.0

    def build(self, base: Base) -> None:
        sample = base.sample.capped(min(_RESIDUALS, int(base.sample.counts.min())))
        examples = sample.x[0].unflatten(0, (sample.ways, -1))
        self.means = nn.Buffer(base.sample.class_means()[0])
        self.residuals = nn.Buffer((examples - examples.mean(1, keepdim=True)) / max(examples.shape[1] - 1, 1) ** 0.5)

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        seeds, (classes, size, _) = support.pick(counts, rng), self.residuals.shape
        k = min(self.neighbours, classes)
        nearest = nearness(seeds.flatten(0, 1)[None], self.means[None])[0].topk(k).indices
        rows = (nearest[..., None] * size + torch.arange(size, device=seeds.device)).flatten(1)
        mix = torch.randn(rows.shape, generator=rng, device=seeds.device) * self.spread / k**0.5
        noise = functional.embedding_bag(rows, self.residuals.flatten(0, 1), mode="sum", per_sample_weights=mix)
        return seeds.lerp(self.means[nearest].mean(1).view_as(seeds), self.borrowed) + noise.view_as(seeds)

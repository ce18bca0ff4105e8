"""Hallucinators with nothing to train: the paper's ablations (Wang et al. 2018, section 6.2)."""

import torch
from torch import Tensor, nn

from benchmark.core.base import Base
from benchmark.core.bounds import PartShare, Weight
from benchmark.core.groups import Ints
from benchmark.core.parts import Hallucinator
from benchmark.core.stage import Stage
from benchmark.core.support import Support


class Gaussian(Hallucinator):
    """A real example plus noise with the base classes' diagonal within-class covariance."""

    stage = Stage("gaussian", 1)
    standardised = True

    #: A factor on the standard deviation.
    spread: Weight = 1.0
    #: False gives each example the covariance of the base class whose mean is nearest to its seed.
    shared: bool = True

    def build(self, base: Base) -> None:
        sample = base.sample
        means = sample.class_means()
        squares = sample.class_means((sample.x - means[:, sample.y]).square())[0]
        counts = sample.on_device(sample.counts)[:, None]
        self.means = nn.Buffer(means[0])
        self.variances = nn.Buffer(squares * counts / (counts - 1).clamp(min=1))
        self.floor = -torch.inf if base.signed else 0.0

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        seeds = support.pick(counts, rng)
        nearest = None if self.shared else torch.cdist(seeds, self.means[None]).argmin(-1)
        variance = self.variances.mean(0) if nearest is None else self.variances[nearest]
        noise = torch.randn(seeds.shape, generator=rng, device=seeds.device)
        return (seeds + self.spread * variance.sqrt() * noise).clamp(min=self.floor)


class Dropout(Hallucinator):
    """A real example with some features zeroed and the rest scaled up to keep the mean."""

    stage = Stage("dropout", 1)
    standardised = True

    drop: PartShare = 0.1

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        seeds = support.pick(counts, rng)
        kept = torch.rand(seeds.shape, generator=rng, device=seeds.device) >= self.drop
        return seeds * kept / (1 - self.drop)


class Weighted(Hallucinator):
    """A convex mix of the class's real examples, uniform over all such mixes."""

    stage = Stage("weighted", 1)
    standardised = True

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        starts, sizes = (support.on_device(each.repeat(counts)) for each in (support.starts, support.counts))
        slots = torch.arange(int(support.counts[counts > 0].max()), device=starts.device)
        weights = support.x.new_empty(len(support.x), len(starts), len(slots)).exponential_(generator=rng)
        weights = weights.clamp(min=1e-12) * (slots < sizes[:, None])
        members = support.x[:, starts[:, None] + slots % sizes[:, None]]
        return torch.einsum("enk,enkd->end", weights / weights.sum(-1, keepdim=True), members)

"""Our own closed-form head: class means shrunk by how much their examples can be trusted.

Classes are taken to be Gaussian, with means that are themselves drawn from a Gaussian; both covariances come
from the base classes. The expected mean of a class with n examples is then its sample mean, shrunk along each
axis by n·between / (n·between + within). One-shot and many-shot classes so compete fairly with no prior.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.bounds import ExampleCount, Factor, PartShare, Power, Share, Weight
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.covariance import Covariance, Whitening, deviations
from benchmark.learners.layers import signed_power

_BANK_ROWS = 4000
# The inverse temperature, on cosines, at which a mean's nearness to the bank is measured.
_HUB_SHARPNESS = 10.0


class TwoCovariance(Learner):
    stage = Stage("two covariance", 1)
    standardised = True
    #: Features are raised to this power first, which makes them less skewed.
    power: Power = 0.8
    #: How far the within-class covariance is whitened, and how far the between-class one is believed.
    whiten: PartShare = 0.0
    anisotropy: Share = 0.0
    #: Moves an uncertain mean towards the `neighbours` base examples nearest to it.
    pull: Weight = 0.7
    neighbours: ExampleCount = 32
    #: Penalises an uncertain mean that is near to everything, and so would attract other classes' queries.
    hubness: Weight = 0.0
    #: A factor on the scores. It changes no ranking.
    sharpness: Factor = 6.0

    def build(self, base: Base) -> None:
        sample = base.sample.capped(max(2 * _BANK_ROWS // base.sample.ways, 8))
        powered = signed_power(sample.x, self.power)
        self.centre = nn.Buffer(powered.mean(1))
        centred = functional.normalize(powered - self.centre, dim=-1)
        self.whitening = Whitening(deviations(sample.with_x(centred))[0], self.whiten)
        embedded = functional.normalize(self.whitening(centred), dim=-1)
        within, between = deviations(sample.with_x(embedded))
        self.within, self.between = nn.Buffer(within.square().mean() + 1e-9), Covariance(between, self.anisotropy)
        self.bank = nn.Buffer(embedded[0, :: -(-len(sample.y) // _BANK_ROWS)].clone())

    def embed(self, x: Tensor) -> Tensor:
        return functional.normalize(self.whitening(signed_power(x, self.power) - self.centre), dim=-1)

    def fit(self, support: Support) -> Classifier:
        means, shots = support.class_means(self.embed(support.x)), support.on_device(support.counts)[:, None]
        doubt = self.within / (shots * self.between.mean + self.within)
        if self.pull:
            nearest = (means @ self.bank.T).topk(min(self.neighbours, len(self.bank))).indices
            nearby = functional.embedding_bag(nearest.flatten(0, 1), self.bank).view_as(means)
            means = functional.normalize(means + self.pull * doubt * nearby, dim=-1) * means.norm(dim=-1, keepdim=True)
        means = self.between.scaled(means, lambda between: shots * between / (shots * between + self.within))
        bias = -means.square().sum(-1) / 2
        if self.hubness:
            cosines = functional.normalize(means, dim=-1) @ self.bank.T
            crowding = (_HUB_SHARPNESS * cosines).logsumexp(-1) / _HUB_SHARPNESS
            excess = crowding - crowding.mean(1, keepdim=True)
            bias = bias - self.hubness * doubt[:, 0] * means.norm(dim=-1) * excess
        scale = self.sharpness / (self.within * means.shape[-1])
        return lambda queries: scale * torch.baddbmm(bias[:, None], self.embed(queries), means.mT)

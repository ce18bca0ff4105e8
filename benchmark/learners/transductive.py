"""Learners that use a task's unlabelled queries together. Both assume that classes are about equally common."""

import math
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import nearness, signed_power

_SINKHORN_ROUNDS = 30


class _Transductive(Learner):
    transductive: ClassVar[bool] = True
    differentiable: ClassVar[bool] = False

    #: Features are raised to this power, centred on the base classes and scaled to unit length.
    power: PositiveFloat = 1.0
    #: Examples kept of each large class.
    most_shots: PositiveInt = 100

    def build(self, base: Base) -> None:
        self.centre = nn.Buffer(signed_power(base.sample.x, self.power).mean(1))

    def embed(self, x: Tensor) -> Tensor:
        return functional.normalize(signed_power(x, self.power) - self.centre, dim=-1)

    def fit(self, support: Support) -> Classifier:
        support = support.capped(self.most_shots)
        embedded = support.with_x(self.embed(support.x).detach())
        return lambda queries: self.infer(embedded, self.embed(queries).detach())

    def infer(self, support: Support, queries: Tensor) -> Tensor:
        raise NotImplementedError


class Tim(_Transductive):
    """TIM (Boudiaf et al. 2020): tune a cosine classifier to be sure of each query and even over them all."""

    stage = Stage("tim", 1)

    inner_steps: NonNegativeInt = 50
    inner_rate: PositiveFloat = 1e-3
    #: Weights of the support set's cross-entropy and of each query's entropy, against the marginal entropy.
    support_weight: NonNegativeFloat = 0.1
    confidence_weight: NonNegativeFloat = 0.1
    sharpness: PositiveFloat = 10.0

    def infer(self, support: Support, queries: Tensor) -> Tensor:
        weights = support.class_means().requires_grad_()
        optimiser = torch.optim.Adam([weights], self.inner_rate, fused=True)

        def scores(x: Tensor) -> Tensor:
            # Classes run along the rows: a softmax over a short last axis is several times slower.
            return (self.sharpness * functional.normalize(weights, dim=-1)) @ x.mT

        with torch.enable_grad():
            for _ in range(self.inner_steps):
                log_chances = scores(queries).log_softmax(1)
                chances = log_chances.exp()
                misfit = -(support.targets.T * scores(support.x).log_softmax(1)).sum()
                doubt = -(chances * log_chances).sum(1).mean(-1).sum()
                evenness = torch.special.entr(chances.mean(-1)).sum()
                optimiser.zero_grad()
                (self.support_weight * misfit + self.confidence_weight * doubt - evenness).backward()
                optimiser.step()
        return scores(queries).detach().mT


class PtMap(_Transductive):
    """PT-MAP (Hu, Gripon and Pateux 2021): share the queries evenly by optimal transport, and move the means."""

    stage = Stage("pt map", 1)

    power: PositiveFloat = 0.5
    inner_steps: NonNegativeInt = 10
    inner_rate: PositiveFloat = 0.2
    sharpness: PositiveFloat = 10.0

    def _assign(self, queries: Tensor, means: Tensor) -> Tensor:
        """Log-chances that sum to one for each query, and to the same for each class."""
        logits = (self.sharpness * nearness(queries, means)).log_softmax(-1)
        kernel = logits.clamp(min=math.log(1e-20)).exp()
        by_class = torch.ones_like(kernel[:, :1])
        for _ in range(_SINKHORN_ROUNDS):
            by_query = 1 / (kernel @ by_class.mT)
            by_class = kernel.shape[1] / kernel.shape[2] / (by_query.mT @ kernel)
        return (logits + by_class.log()).log_softmax(-1)

    def infer(self, support: Support, queries: Tensor) -> Tensor:
        means, shots = support.class_means(), support.on_device(support.counts)[:, None]
        sums = means * shots
        for _ in range(self.inner_steps):
            chances = self._assign(queries, means).exp().mT
            means = means.lerp((sums + chances @ queries) / (shots + chances.sum(-1, keepdim=True)), self.inner_rate)
        return self._assign(queries, means)

"""Learners that use a task's unlabelled queries together."""

import math
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from benchmark.core.bounds import ExampleCount, Factor, Power, Rate, Share, Steps, Weight
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import nearness, signed_power

_SINKHORN_ROUNDS = 30


class _Transductive(Learner):
    transductive: ClassVar[bool] = True
    differentiable: ClassVar[bool] = False

    #: False keeps the features' own origin, as the authors do.
    standardised: bool = True  # type: ignore[misc]
    #: Features are raised to this power and scaled to unit length.
    power: Power = 1.0
    #: Examples kept of each large class.
    most_shots: ExampleCount = 100

    def embed(self, x: Tensor) -> Tensor:
        """Of the support sets, or of the queries."""
        return functional.normalize(signed_power(x, self.power), dim=-1)

    def fit(self, support: Support) -> Classifier:
        support = support.capped(self.most_shots)
        embedded = support.with_x(self.embed(support.x).detach())
        return lambda queries: self.infer(embedded, self.embed(queries).detach())

    def infer(self, support: Support, queries: Tensor) -> Tensor:
        raise NotImplementedError


class Tim(_Transductive):
    """TIM-GD (Boudiaf et al. 2020): move the class means to be sure of each query and even over them all."""

    stage = Stage("tim", 1)

    inner_steps: Steps = 150
    inner_rate: Rate = 1e-4
    #: Weights of the support set's cross-entropy and of each query's entropy, against the marginal entropy.
    support_weight: Weight = 0.1
    confidence_weight: Weight = 0.1
    sharpness: Factor = 15.0

    def slopes(self, support: Support, of_support: Tensor, of_queries: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's derivatives by the log-chances of the support rows and of the queries, [episodes, ways, rows]."""
        chances = of_queries.exp()
        marginal = chances.mean(-1, keepdim=True).clamp(min=1e-30).log()
        by_query = chances * (marginal - self.confidence_weight * of_queries) / chances.shape[-1]
        return -self.support_weight * support.targets.T.expand_as(of_support), by_query

    def infer(self, support: Support, queries: Tensor) -> Tensor:
        # Classes run along the rows: a softmax over a short last axis is several times slower.
        x, weights = torch.cat([support.x, queries], dim=1), support.class_means()
        sizes = [len(support.y), queries.shape[1]]
        optimiser = torch.optim.Adam([weights], self.inner_rate, fused=True)

        def scores() -> Tensor:
            bias = weights.square().sum(-1, keepdim=True)
            return torch.baddbmm(bias, weights, x.mT, beta=-self.sharpness / 2, alpha=self.sharpness)

        for _ in range(self.inner_steps):
            log_chances = scores().log_softmax(1)
            slopes = torch.cat(self.slopes(support, *log_chances.split(sizes, -1)), dim=-1)
            slopes = self.sharpness * (slopes - log_chances.exp() * slopes.sum(1, keepdim=True))
            weights.grad = torch.baddbmm(slopes.sum(-1, keepdim=True) * weights, slopes, x, beta=-1)
            optimiser.step()
        return scores()[..., sizes[0] :].mT


class AlphaTim(Tim):
    """Alpha-TIM (Veilleux et al. 2021): Tsallis entropies mind less if the queries' classes are unequal."""

    stage = Stage("alpha tim", 1)

    inner_steps: Steps = 1000
    support_weight: Weight = 1.0
    confidence_weight: Weight = 1.0
    #: None takes the authors': 2 at one shot, 7 from five, and 5 between.
    alpha: Annotated[float, Field(gt=1, le=100)] | None = None

    def slopes(self, support: Support, of_support: Tensor, of_queries: Tensor) -> tuple[Tensor, Tensor]:
        shots = support.counts.mean()
        alpha = self.alpha or (2.0 if shots < 2 else 5.0 if shots < 5 else 7.0)
        chances = of_queries.exp()
        # Powers too small for a normal float32 would slow every later product.
        powers = (alpha * of_queries).clamp(min=-60).exp()
        by_query = chances * chances.mean(-1, keepdim=True) ** (alpha - 1) - self.confidence_weight * powers
        by_query *= alpha / (alpha - 1) / chances.shape[-1]
        return -self.support_weight * support.targets.T.expand_as(of_support), by_query


class PtMap(_Transductive):
    """PT-MAP (Hu, Gripon and Pateux 2021): share the queries evenly by optimal transport, and move the means."""

    stage = Stage("pt map", 1)

    power: Power = 0.5
    inner_steps: Steps = 20
    inner_rate: Share = 0.2
    sharpness: Factor = 10.0

    def embed(self, x: Tensor) -> Tensor:
        unit = super().embed(x)
        return functional.normalize(unit - unit.mean(1, keepdim=True), dim=-1)

    def _assign(self, queries: Tensor, means: Tensor, by_class: Tensor) -> tuple[Tensor, Tensor]:
        """Log-chances that sum to one for each query and to the same for each class, and the classes' factors.

        The means move little in a step, so the last step's factors are nearly right already.
        """
        logits = (self.sharpness * nearness(queries, means)).log_softmax(-1)
        kernel = logits.clamp(min=math.log(1e-20)).exp()
        for _ in range(_SINKHORN_ROUNDS):
            by_query = 1 / (kernel @ by_class.mT)
            by_class = kernel.shape[1] / kernel.shape[2] / (by_query.mT @ kernel)
        return (logits + by_class.log()).log_softmax(-1), by_class

    def infer(self, support: Support, queries: Tensor) -> Tensor:
        means, shots = support.class_means(), support.on_device(support.counts)[:, None]
        sums, by_class = means * shots, torch.ones_like(means[..., :1].mT)
        for _ in range(self.inner_steps):
            log_chances, by_class = self._assign(queries, means, by_class)
            chances = log_chances.exp().mT
            means = means.lerp((sums + chances @ queries) / (shots + chances.sum(-1, keepdim=True)), self.inner_rate)
        return self._assign(queries, means, by_class)[0]

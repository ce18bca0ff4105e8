"""Distribution calibration (Yang, Liu and Xu 2021): borrow the statistics of the nearest base classes."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from benchmark.core.base import Base
from benchmark.core.bounds import ExampleCount, Power, Weight
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support, each_episode
from benchmark.learners.layers import centre_of, nearness, signed_power
from benchmark.learners.logistic import LogisticRegression

_RESIDUALS = 600


class BaseClasses(nn.Module):
    """Each base class's mean, and at most `most` of its centred examples.

    A normal mix of those has the class's covariance. So no matrix is formed or factorised, and no feature, signed
    or constant, can give a NaN.
    """

    def __init__(self, base: Base, most: int) -> None:
        super().__init__()
        self.size = min(most, int(base.sample.counts.min()))
        examples = base.sample.capped(self.size).x[0].unflatten(0, (-1, self.size))
        self.means = nn.Buffer(base.sample.class_means()[0])
        centred = examples - examples.mean(1, keepdim=True)
        self.residuals = nn.Buffer(centred.flatten(0, 1) / max(self.size - 1, 1) ** 0.5)

    def nearest(self, x: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """For [n, dim] points: the nearest classes' means, [n, count, dim], and their rows of `residuals`."""
        classes = nearness(x[None], self.means[None])[0].topk(min(count, len(self.means))).indices
        rows = classes[..., None] * self.size + torch.arange(self.size, device=x.device)
        return self.means[classes], rows.flatten(1)


class DistributionCalibration(Learner):
    """As in the authors' code, the task's features are raised to the power, and the base classes' are not."""

    stage = Stage("distribution calibration", 1)
    standardised = True
    differentiable: ClassVar[bool] = False

    power: Power = 0.5
    neighbours: ExampleCount = 2
    #: Added to every entry of the covariance.
    alpha: Weight = 0.21
    #: Examples drawn for each class, shared among its real ones.
    draws: ExampleCount = 750

    def build(self, base: Base) -> None:
        self.base_classes = BaseClasses(base, _RESIDUALS)

    def _with_draws(self, real: Tensor, rng: torch.Generator) -> Tensor:
        """One class's rows, and then those drawn around them."""
        means, rows = self.base_classes.nearest(real, self.neighbours)
        each, count = self.draws // len(real), means.shape[1]
        centres = (real + means.sum(1)) / (count + 1)
        mix = torch.randn(len(real), each, rows.shape[1] + 1, generator=rng, device=real.device)
        drawn = [own[:, 1:] @ self.base_classes.residuals[lent] for own, lent in zip(mix, rows, strict=True)]
        noise = torch.stack(drawn) / count**0.5 + self.alpha**0.5 * mix[..., :1]
        return torch.cat([real, (centres[:, None] + noise).flatten(0, 1)])

    def _fit_one(self, x: Tensor, counts: list[int]) -> Classifier:
        # A generator of its own keeps an episode's draws from depending on its place in the batch.
        rng = torch.Generator(x.device).manual_seed(0)
        classes = [self._with_draws(real, rng) for real in x.split(counts)]
        task = Support(torch.cat(classes)[None], np.array([len(each) for each in classes]))
        # scikit-learn's default penalty. That spares the bias, and centring leaves ours little to do.
        centre = centre_of(task)
        classify = LogisticRegression(weight_decay=1 / len(task.y)).fit(task.with_x(task.x - centre))
        return lambda queries: classify(queries - centre)

    def fit(self, support: Support) -> Classifier:
        support = support.capped(self.draws)
        counts = support.counts.tolist()
        classify = each_episode([self._fit_one(x, counts) for x in signed_power(support.x, self.power)])
        return lambda queries: classify(signed_power(queries, self.power))

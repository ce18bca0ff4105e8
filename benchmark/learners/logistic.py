"""Logistic regression with classes weighted equally (Hariharan and Girshick 2017).

They take 10,000 steps of SGD. The problem is convex, so we go to the same optimum with L-BFGS.
"""

from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from benchmark.core.bounds import Factor, Steps
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import eigh
from benchmark.learners.lbfgs import minimise
from benchmark.runtime.compute import current

_CHUNK = 2048
# Large classes are first solved on this many examples each, which leaves few passes over all of them.
_WARM_START_SHOTS = 64
# From this many rows, rounding errors average out and products may run in reduced precision.
_MANY_ROWS = 2000


class LogisticRegression(Learner):
    stage = Stage("logistic regression", 1)
    standardised = True
    differentiable: ClassVar[bool] = False

    #: On weights and biases, against the mean loss.
    weight_decay: Factor = 0.01
    iterations: Steps = 100
    #: How near the loss must come to its minimum.
    tolerance: Annotated[float, Field(gt=0, le=1)] = 1e-5

    def fit(self, support: Support) -> Classifier:
        weights = self.solve(support)
        return lambda queries: torch.baddbmm(weights[:, -1:], queries, weights[:, :-1])

    @torch.no_grad()
    def solve(self, support: Support) -> Tensor:
        """[episodes, dim + 1, ways]; the last row is the bias."""
        sample = support.capped(_WARM_START_SHOTS)
        basis, stiffness = self._whitening(sample, len(sample.y) == len(support.y))
        position = basis.new_zeros(len(basis), basis.shape[2], support.ways)
        if len(support.y) > 4 * len(sample.y):
            position = self._minimise(sample, basis, stiffness, position)
        return basis @ self._minimise(support, basis, stiffness, position)

    def _whitening(self, sample: Support, whole: bool) -> tuple[Tensor, Tensor]:
        """Directions for the weights in which the loss curves about equally, and their squared lengths.

        With fewer rows than features, the optimum lies in the span of the rows, so only that is searched.
        """
        rows = functional.pad(sample.x, (0, 1), value=1) * (sample.shares / sample.ways).sqrt()[:, None]
        if whole and rows.shape[1] < rows.shape[2]:
            variances, turn = eigh(rows @ rows.mT)
            axes = rows.mT @ (turn * torch.where(variances > 1e-6 * variances[:, -1:], variances.rsqrt(), 0)[:, None])
        else:
            variances, axes = eigh(rows.mT @ rows)
        # A softmax over this many classes curves about 1 / ways times as much as least squares.
        stiffness = 1 / (variances.clamp(min=0) / sample.ways + self.weight_decay)
        return axes * stiffness.sqrt()[:, None], stiffness[..., None]

    def _minimise(self, support: Support, basis: Tensor, stiffness: Tensor, start: Tensor) -> Tensor:
        precision = current().reduced_type if len(support.y) >= _MANY_ROWS else torch.float32
        # Rows are moved into the basis once. Their mean would swamp eight bits, so it is carried apart.
        mean = support.class_means().mean(1, keepdim=True)
        offset = mean @ basis[:, :-1] + basis[:, -1:]
        low_basis = basis[:, :-1].to(precision)
        rows = [(x - mean).to(precision) @ low_basis for x in support.x.split(_CHUNK, 1)]
        labels = support.y.expand(len(basis), -1)[..., None].split(_CHUNK, 1)
        shares = (support.shares / support.ways)[:, None].split(_CHUNK)

        def objective(position: Tensor) -> tuple[Tensor, Tensor]:
            gradient = self.weight_decay * stiffness * position
            loss = (gradient * position).sum((1, 2), keepdim=True) / 2
            low, shift, total = position.to(precision), offset @ position, torch.zeros_like(position[:, :1])
            for x, y, share in zip(rows, labels, shares, strict=True):
                chances = (x @ low).float().add_(shift).softmax(-1)
                right = chances.gather(-1, y)
                loss -= (right.clamp(min=1e-30).log() * share).sum(1, keepdim=True)
                errors = chances.scatter_(-1, y, right - 1).mul_(share)
                gradient += x.mT @ errors.to(precision)
                total += errors.sum(1, keepdim=True)
            return loss, gradient + offset.mT * total

        return minimise(objective, start, self.iterations, self.tolerance)

"""Logistic regression with classes weighted equally (Hariharan and Girshick 2017).

They take 10,000 steps of SGD. The problem is convex, so we go to the same optimum with L-BFGS.
"""

from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from benchmark.core.parts import Learner
from benchmark.core.support import Classifier, Support

_CHUNK = 4096
# Large classes are first solved on this many examples each, which leaves few passes over all of them.
_WARM_START_SHOTS = 64
_TOLERANCE = 1e-5


class LogisticRegression(Learner):
    differentiable: ClassVar[bool] = False

    #: On weights and biases, against the mean loss.
    weight_decay: PositiveFloat = 0.01
    iterations: PositiveInt = 100

    def fit(self, support: Support) -> Classifier:
        weights = self.solve(support)
        return lambda queries: torch.baddbmm(weights[:, -1:], queries, weights[:, :-1])

    @torch.no_grad()
    def solve(self, support: Support) -> Tensor:
        """[episodes, dim + 1, ways]; the last row is the bias."""
        sample = support.capped(_WARM_START_SHOTS)
        basis, stiffness = self._whitening(sample)
        position = basis.new_zeros(len(basis), basis.shape[2], support.ways)
        if len(support.y) > 4 * len(sample.y):
            position = self._minimise(sample, basis, stiffness, position)
        return basis @ self._minimise(support, basis, stiffness, position)

    def _whitening(self, sample: Support) -> tuple[Tensor, Tensor]:
        """Directions for the weights in which the loss curves about equally, and their squared lengths.

        With fewer rows than features, the optimum lies in the span of the rows, so only that is searched.
        """
        rows = functional.pad(sample.x, (0, 1), value=1) * (sample.shares / sample.ways).sqrt()[:, None]
        if rows.shape[1] < rows.shape[2] and sample.counts.max() < _WARM_START_SHOTS:
            axes, triangle = torch.linalg.qr(rows.mT)
            variances, turn = torch.linalg.eigh(triangle @ triangle.mT)
            axes = axes @ turn
        else:
            variances, axes = torch.linalg.eigh(rows.mT @ rows)
        # A softmax over this many classes curves about 1 / ways times as much as least squares.
        stiffness = 1 / (variances.clamp(min=0) / sample.ways + self.weight_decay)
        return axes * stiffness.sqrt()[:, None], stiffness[..., None]

    def _minimise(self, support: Support, basis: Tensor, stiffness: Tensor, start: Tensor) -> Tensor:
        position = start.clone()
        shares = support.shares / support.ways
        # The labels' part of the loss is linear in the weights: it needs only the class means.
        pull = functional.pad(support.class_means(), (0, 1), value=1).mT / support.ways

        def loss_and_gradient() -> Tensor:
            weights = basis @ position
            decay = self.weight_decay * stiffness * position
            loss, gradient = (decay * position).sum() / 2 - (pull * weights).sum(), -pull
            for x, share in zip(support.x.split(_CHUNK, 1), shares.split(_CHUNK), strict=True):
                scores = torch.baddbmm(weights[:, -1:], x, weights[:, :-1])
                chances = scores.softmax(-1)
                loss = loss + ((scores.amax(-1) - chances.amax(-1).log()) * share).sum()
                chances *= share[:, None]
                gradient = gradient + torch.cat([x.mT @ chances, chances.sum(1, keepdim=True)], dim=1)
            position.grad = basis.mT @ gradient + decay
            return loss

        optimiser = torch.optim.LBFGS(
            [position],
            max_iter=self.iterations,
            tolerance_change=_TOLERANCE,
            history_size=10,
            line_search_fn="strong_wolfe",
        )
        optimiser.step(loss_and_gradient)
        return position

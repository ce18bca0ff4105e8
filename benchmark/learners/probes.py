"""Linear probes that start from the classes' names, and are trained on each task."""

import math
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from benchmark.core.bounds import ExampleCount, Rate, Steps
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import eigh, unit
from benchmark.learners.named import LOGIT_SCALE, _Named

_MOMENTUM = 0.9
_TEXT_START, _TEXT_EVERY = 250.0, 10
_WARM_UP_RATE = 1e-5
# CLAP's steps depend on the length of the text features. CLIP's are about this long.
_TEXT_LENGTH = 10.0


class LpPlusPlus(_Named):
    """LP++ (Huang et al. 2024): a linear probe plus each class's own share of its zero-shot score.

    Step sizes come from the data. Validation labels choose the step to stop at; without any it is the last.
    """

    stage = Stage("lp++", 1)
    differentiable: ClassVar[bool] = False

    inner_steps: Steps = 300

    @torch.no_grad()
    def fit_unit(self, support: Support, text: Tensor) -> Classifier:
        x, targets, rows = support.x, support.targets, len(support.y)
        cosines, row_weights = x @ text.mT, targets.sum(-1, keepdim=True)
        rate = 4 * rows / eigh(x @ x.mT if rows < x.shape[2] else x.mT @ x)[0][:, -1, None, None]
        text_rate = rows / 4 / cosines.square().sum(1, keepdim=True).amax(-1, keepdim=True)
        # The bias is the weight of a last feature, which is always one.
        x, weights = functional.pad(x, (0, 1), value=1), functional.pad(support.class_means(), (0, 1)).mT
        weights = weights * rows / support.ways
        shares = _TEXT_START * (cosines * targets).sum((1, 2), keepdim=True).expand(-1, 1, support.ways)
        velocity, text_slope = torch.zeros_like(weights), torch.zeros_like(shares)

        def joined() -> Tensor:
            return weights + functional.pad(text, (0, 1)).mT * shares

        held, best, most_hits = support.validation, None, -1
        held = held and held.with_x(functional.pad(unit(held.x), (0, 1), value=1))
        for step in range(1, self.inner_steps + 1):
            scores = x @ joined()
            # Chances too small for a normal float32 would slow the product many times.
            errors = scores.log_softmax(-1).clamp_(min=-50).exp_() * row_weights - targets
            velocity = torch.baddbmm(velocity, x.mT, errors, beta=_MOMENTUM)
            weights = weights - rate * velocity
            # The authors' code never clears this gradient.
            text_slope += (errors * cosines).sum(1, keepdim=True)
            if step % _TEXT_EVERY == 0:
                shares = shares - text_rate * text_slope
            if held is not None and (hits := int(((held.x @ joined()).argmax(-1) == held.y).sum())) >= most_hits:
                best, most_hits = joined(), hits
        final = joined() if best is None else best
        return lambda queries: torch.baddbmm(final[:, -1:], queries, final[:, :-1])


class Clap(_Named):
    """CLAP (Silva-Rodríguez et al. 2024): cosine weights start at the text, and are held near it where it is right."""

    stage = Stage("clap", 1)
    differentiable: ClassVar[bool] = False

    inner_epochs: Steps = 300
    inner_rate: Rate = 0.1
    inner_batch: ExampleCount = 256

    @torch.no_grad()
    def fit_unit(self, support: Support, text: Tensor) -> Classifier:
        x, ways, rows = support.x, support.ways, len(support.y)
        confidence = ((LOGIT_SCALE * x @ text.mT).softmax(-1) * support.targets).sum(1)[..., None] * ways
        start = text * (_TEXT_LENGTH if support.text_lengths is None else support.text_lengths[..., None])
        weights, velocity, size = start.clone(), torch.zeros_like(start), min(self.inner_batch, rows)
        # A generator of its own keeps an episode's order from depending on its place in the batch.
        rng = torch.Generator(x.device).manual_seed(0)
        for epoch in range(self.inner_epochs):
            rate = self.inner_rate * (1 + math.cos(math.pi * (epoch - 1) / self.inner_epochs)) / 2
            order = torch.randperm(rows, generator=rng, device=x.device)
            for batch in order[: rows - rows % size].split(size):
                some, targets = x[:, batch], support.targets[batch] * rows / size
                lengths = weights.norm(dim=-1, keepdim=True)
                directions = weights / lengths
                chances = (LOGIT_SCALE * (directions @ some.mT)).log_softmax(1).clamp_(min=-50).exp_()
                slope = (LOGIT_SCALE * (chances * targets.sum(-1) - targets.T)) @ some
                slope = slope.addcmul_(directions, (slope * directions).sum(-1, keepdim=True), value=-1).div_(lengths)
                velocity = slope.addcmul_(confidence, weights - start, value=2 / ways).add_(velocity, alpha=_MOMENTUM)
                weights.sub_(velocity, alpha=rate if epoch else _WARM_UP_RATE)
        final = LOGIT_SCALE * unit(weights).mT
        return lambda queries: queries @ final

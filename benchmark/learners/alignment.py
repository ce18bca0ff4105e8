"""Pre-classifier alignment (Li, Liu and Bilen 2021): a linear map of the features, learned for each task."""

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from benchmark.core.bounds import ExampleCount, Rate, Steps
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support, each_episode
from benchmark.errors import Unsupported
from benchmark.learners.layers import unit

_SHARPNESS = 10.0
# The map and its optimiser then take about 2 GB.
_WIDEST = 8192


def prototype_scores(x: Tensor, prototypes: Tensor) -> Tensor:
    return _SHARPNESS * unit(x) @ unit(prototypes).mT


def prototype_loss(x: Tensor, support: Support) -> Tensor:
    """Of `x`, whose rows have the labels of the support set's, against that set's class means."""
    return -(prototype_scores(x, support.class_means()).log_softmax(-1) * support.targets).sum()


class Alignment(Learner):
    """The map starts as the identity, and comes before cosines to the class means."""

    stage = Stage("alignment", 1)
    differentiable: ClassVar[bool] = False

    #: False keeps the features' own origin, as the authors do.
    standardised: bool = True  # type: ignore[misc]
    inner_steps: Steps = 40
    #: Of Adadelta. The authors take 1 for a domain that the backbone has not seen, and 0.1 for one that it has.
    inner_rate: Rate = 1.0
    #: Examples kept of each large class.
    most_shots: ExampleCount = 100

    def _fit_one(self, support: Support) -> Classifier:
        x = support.x.detach()
        mapping = torch.eye(x.shape[-1], device=x.device, requires_grad=True)
        optimiser = torch.optim.Adadelta([mapping], self.inner_rate)
        with torch.enable_grad():
            for _ in range(self.inner_steps):
                optimiser.zero_grad()
                mapped = x @ mapping
                prototype_loss(mapped, support.with_x(mapped)).backward()
                optimiser.step()
        learned = mapping.detach()
        prototypes = support.class_means(x) @ learned
        return lambda queries: prototype_scores(queries @ learned, prototypes)

    def fit(self, support: Support) -> Classifier:
        if (dim := support.x.shape[-1]) > _WIDEST:
            raise Unsupported(f"it takes {_WIDEST:,} features at most, not {dim:,}")
        support = support.capped(self.most_shots)
        if len(support.x) == 1:
            return self._fit_one(support)

        # A map has dim² values, so those of a batch are learned and used one at a time.
        def classify(number: int, queries: Tensor) -> Tensor:
            return self._fit_one(support.episode(number))(queries)

        return each_episode([partial(classify, number) for number in range(len(support.x))])

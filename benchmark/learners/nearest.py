"""Baselines with nothing to train."""

from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import nearness


class NearestMean(Learner):
    """The class whose mean is nearest, by Euclidean distance."""

    stage = Stage("nearest mean", 1)

    def fit(self, support: Support) -> Classifier:
        means = support.class_means()
        return lambda queries: nearness(queries, means)


class SimpleShot(Learner):
    """The nearest mean after centring on the base classes and scaling to unit length (Wang et al. 2019)."""

    stage = Stage("simple shot", 1)

    #: A factor on the scores. It changes no ranking, but the prior needs a softmax that is not flat.
    sharpness: PositiveFloat = 2.0

    def build(self, base: Base) -> None:
        self.centre = nn.Buffer(base.mean)

    def embed(self, x: Tensor) -> Tensor:
        return functional.normalize(x - self.centre, dim=-1)

    def fit(self, support: Support) -> Classifier:
        means = support.class_means(self.embed(support.x))
        return lambda queries: self.sharpness * nearness(self.embed(queries), means)


class NearestNeighbor(Learner):
    """The class of the nearest support example, by Euclidean distance."""

    stage = Stage("nearest neighbor", 1)

    def fit(self, support: Support) -> Classifier:
        def classify(queries: Tensor) -> Tensor:
            each = nearness(queries, support.x)
            best = each.new_zeros(*each.shape[:2], support.ways)
            return best.scatter_reduce(2, support.y.expand_as(each), each, "amax", include_self=False)

        return classify

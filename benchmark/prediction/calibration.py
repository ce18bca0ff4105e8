"""From a method's scores to probabilities that can be believed."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional

from benchmark.core.groups import Ints
from benchmark.prediction.candidates import Candidate, labels_of, plain_views
from benchmark.prediction.folds import Folds, held_out, splits
from benchmark.running.planning import RECOMMENDED
from benchmark.runtime.compute import on_device

Floats = NDArray[np.float64]

# On gauged scores of photos, the best factor was seldom further than this from the usual one, in natural logarithms.
_SPREAD = 0.5


def usual_sharpness(ways: int) -> float:
    """A factor on gauged scores, for where there is no evidence. More classes take more to outweigh."""
    return 5.5 + math.log(ways)


def best_sharpness(scores: Tensor, labels: Tensor) -> float:
    """Temperature scaling (Guo et al. 2017), with a prior.

    A few dozen examples are often all right, and alone they would ask for certainty. The prior's tails are heavy,
    so a method that knows nothing is still brought down to chance.
    """
    usual = usual_sharpness(scores.shape[1])

    def cost(step: float) -> float:
        loss = functional.cross_entropy(usual * math.exp(step) * scores, labels, reduction="sum")
        return float(loss) + math.log1p((step / _SPREAD) ** 2)

    return usual * math.exp(minimize_scalar(cost, bounds=(-7, 5), options={"xatol": 0.005}).x)


@dataclass(frozen=True)
class Trial:
    """What a candidate made of the held-out examples."""

    rows: Ints
    labels: Ints
    sharpness: float
    #: For each example: the likeliest class, its probability, that of the given class, and Brier's score.
    predicted: Ints
    confidence: Floats
    given: Floats
    loss: Floats
    #: Whether its method is one that does well on most data.
    favoured: bool = False

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.predicted == self.labels)

    @property
    def weights(self) -> Floats:
        """They add up to one, and make every class count the same."""
        shares = 1 / np.bincount(self.labels)[self.labels]
        return np.asarray(shares / shares.sum())

    @property
    def brier(self) -> float:
        return float(self.weights @ self.loss)

    @property
    def accuracy(self) -> float:
        return float(self.weights @ self.right)


def tried(candidate: Candidate, folds: Folds) -> Trial:
    x, rows = plain_views(candidate.support), held_out(folds)
    labels = labels_of(candidate.support)[rows]
    scores = torch.cat([candidate.fitted(kept)(x[on_device(held)]) for kept, held in splits(folds, len(x))])
    sharpness = best_sharpness(scores, on_device(labels))
    chances = (sharpness * scores).softmax(1)
    given = chances.gather(1, on_device(labels[:, None]))[:, 0]
    figures = torch.stack([chances.amax(1), given, chances.square().sum(1) - 2 * given + 1])
    confidence, own, loss = figures.cpu().double().numpy()
    favoured = RECOMMENDED in candidate.method.groups and not candidate.own_base
    return Trial(rows, labels, sharpness, scores.argmax(1).cpu().numpy(), confidence, own, loss, favoured)

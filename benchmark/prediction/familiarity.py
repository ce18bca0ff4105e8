"""Whether an example belongs to any of the classes. It goes by the features, so every method has it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmark.core.support import Support
from benchmark.prediction.candidates import CHUNK, only, plain_views
from benchmark.prediction.folds import Folds, splits
from benchmark.runtime.compute import on_device

#: The share of the classes' own new examples that is to count as known.
KEPT = 0.95


class Familiarity:
    """The cosine of an example and the nearest class, both seen from the middle of the classes."""

    def __init__(self, support: Support) -> None:
        self._centre = support.class_means()[0].mean(0)
        centred = support.x - self._centre
        self._unit = float(centred.abs().max()) or 1.0  # Squares of tiny features would vanish.
        centred /= self._unit
        self._reach = centred.norm(dim=-1).max()
        self._classes = functional.normalize(support.class_means(functional.normalize(centred, dim=-1))[0], dim=-1)

    def __call__(self, x: Tensor) -> Tensor:
        """[queries]. What lies further out than any example is marked down, whatever its direction."""
        centred = (x - self._centre) / self._unit
        cosines = [(chunk @ self._classes.T).amax(1) for chunk in functional.normalize(centred, dim=-1).split(CHUNK)]
        within: Tensor = self._reach / centred.norm(dim=-1).clamp(min=1e-12)
        return torch.cat(cosines) * within.clamp(max=1)

    def between_classes(self) -> float:
        """The usual cosine of a class and its nearest neighbour, but for how far centring pushes them apart."""
        nearest = [(chunk @ self._classes.T).topk(2).values[:, 1] for chunk in self._classes.split(CHUNK)]
        return float(torch.cat(nearest).median()) + 1 / (len(self._classes) - 1)


def least_known(support: Support, folds: Folds) -> float:
    """The familiarity that `KEPT` of new examples reach. With none to hold out, more than classes have in common."""
    if not folds:
        return Familiarity(support).between_classes()
    x = plain_views(support)
    found = torch.cat([Familiarity(only(support, kept))(x[on_device(held)]) for kept, held in splits(folds, len(x))])
    # This rule places a quantile so that a new draw falls below it that often, however few the draws so far.
    return float(np.quantile(found.cpu().numpy(), 1 - KEPT, method="weibull"))

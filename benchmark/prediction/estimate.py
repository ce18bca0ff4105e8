"""Choosing among candidates, and an accuracy that the choice does not flatter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from benchmark.prediction.calibration import Floats, Trial
from benchmark.runtime.digest import random_stream

_RESAMPLES = 1000
# Held-out examples are one another's teachers, so their mistakes come together. On photos, the variance of an accuracy
# was about this many times that of independent ones.
_DEPENDENCE = 1.3


@dataclass(frozen=True)
class Estimate:
    """In percent, with its 95% interval."""

    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, share: float, count: float, taught: float = 1.0) -> Self:
        """Clopper and Pearson's interval, which keeps its width when every example is right. It is rounded outwards.

        The classifiers that were tested had the share `taught` of the examples. One that has them all may do better, so
        at the upper end the odds of a mistake are cut to that share.
        """
        right, wrong = share * count, (1 - share) * count
        low = betaincinv(right, wrong + 1, 0.025) if right > 1e-6 else 0
        high = float(betaincinv(right + 1, wrong, 0.975)) if wrong > 1e-6 else 1.0
        high /= high + taught * (1 - high)
        return cls(round(100 * share, 1), math.floor(1000 * low) / 10, math.ceil(1000 * high) / 10)


def worth(trial: Trial) -> float:
    """How many independent examples its own are worth. Unequal weights make them fewer (Kish's effective size)."""
    return 1 / float(trial.weights @ trial.weights) / _DEPENDENCE


def _costs(trials: Sequence[Trial]) -> Floats:
    """[candidates, examples]. Brier's score tells more from few examples than the count of mistakes does.

    A favourite starts half a mistake ahead. Where nearly all are right, a smaller lead is mere boldness.
    """
    return np.stack([trial.loss + (not trial.favoured) / len(trial.loss) for trial in trials])


def best_of(trials: Sequence[Trial]) -> int:
    return int((_costs(trials) @ trials[0].weights).argmin())


def estimate_of(trials: Sequence[Trial], seed: int, taught: float = 1.0) -> Estimate:
    """The winner's accuracy, less what it owes to having been chosen on the same examples.

    The choice is made again on bootstrap samples, and judged on the examples that each leaves out (Tsamardinos,
    Greasidou and Borboudakis 2018).
    """
    winner = best_of(trials)
    weights, right = trials[winner].weights, np.stack([trial.right for trial in trials]).astype(float)
    count = len(weights)
    drawn = random_stream("bootstrap", seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    choices = ((drawn * weights) @ _costs(trials).T).argmin(1)
    left_out = (drawn == 0) * weights
    luck = (left_out * (right[winner] - right[choices])).sum() / max(left_out.sum(), 1e-12)
    share = np.clip(trials[winner].accuracy - max(luck, 0), 0, 1)
    return Estimate.of(float(share), worth(trials[winner]), taught)

"""Means, 95% intervals and paired differences, many at once. `docs/leaderboards.md` says what each covers."""

from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import chain
from math import hypot, isnan

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import stdtrit

#: For each seed, a score for each trial or episode.
Scores = Mapping[int, Sequence[float]]
Floats = NDArray[np.float64]
#: One part of the variance of each mean, and its degrees of freedom.
_Component = tuple[Floats, int]


class Design(Enum):
    """How seeds and tasks relate, which decides what is independent. `Scoring.interval` names the first three."""

    #: Every seed meets the same few trials.
    TRIALS = "trials"
    #: Each seed draws its own episodes.
    EPISODES = "episodes"
    #: Every seed meets the same episodes.
    FIXED_EPISODES = "fixed episodes"
    #: One task, whose score is stored again for every trial.
    ONE_TASK = "one task"


class Estimate(Struct, frozen=True, gc=False):
    mean: float
    #: Half the width of the interval; None where the runs give no measure of spread.
    ci95: float | None
    #: Distinct trials or episodes.
    tasks: int = 0


def estimates(samples: Sequence[Scores], design: Design) -> list[Estimate]:
    return _by_shape([samples], design)


def differences(first: Sequence[Scores], second: Sequence[Scores], design: Design) -> list[Estimate]:
    """Each of `first` minus its partner in `second`, task by task wherever the two met the same tasks."""
    if design is not Design.EPISODES:
        return _by_shape([first, second], design)
    found = []
    for a, b in zip(first, second, strict=True):
        if is_paired(a, b, design):
            found += _by_shape([[side] for side in common_tasks(a, b, design)], design)
        else:
            one, other = estimates([a, b], design)
            ci95 = None if one.ci95 is None or other.ci95 is None else hypot(one.ci95, other.ci95)
            found.append(Estimate(one.mean - other.mean, ci95))
    return found


def is_paired(a: Scores, b: Scores, design: Design) -> bool:
    return design is not Design.EPISODES or not a.keys().isdisjoint(b)


def common_tasks(a: Scores, b: Scores, design: Design) -> tuple[Scores, Scores]:
    """The scores that `differences` uses: episodes pair only within a seed."""
    if design is Design.EPISODES and is_paired(a, b, design):
        seeds = sorted(a.keys() & b.keys())
        return {seed: a[seed] for seed in seeds}, {seed: b[seed] for seed in seeds}
    return a, b


def _by_shape(sides: Sequence[Sequence[Scores]], design: Design) -> list[Estimate]:
    """One side, or two to subtract. Samples with as many seeds and tasks are worked out in one array."""
    if design is Design.EPISODES:  # Seeds only add episodes.
        sides = [[{0: list(chain(*sample.values()))} for sample in side] for side in sides]
    tasks = [len(next(iter(sample.values()))) for sample in sides[0]]
    shapes = list(zip(tasks, *(map(len, side) for side in sides), strict=True))
    found = [Estimate(0.0, None)] * len(shapes)
    for shape in set(shapes):
        alike = [place for place, own in enumerate(shapes) if own == shape]
        arrays = [_array([side[place] for place in alike], shape[0]) for side in sides]
        means, widths, distinct = _of_arrays(arrays, design)
        for place, mean, width in zip(alike, means.tolist(), widths.tolist(), strict=True):
            found[place] = Estimate(mean, None if isnan(width) else width, distinct)
    return found


def _array(samples: Sequence[Scores], tasks: int) -> Floats:
    """[samples, seeds, tasks]"""
    scores = chain.from_iterable([row for sample in samples for row in sample.values()])
    return np.fromiter(scores, np.float64).reshape(len(samples), -1, tasks)


def _of_arrays(sides: Sequence[Floats], design: Design) -> tuple[Floats, Floats, int]:
    """Each side is [samples, seeds, tasks]. A width is NaN where there is no interval."""
    by_task = sides[0].mean(1) - sum(side.mean(1) for side in sides[1:])
    means, tasks = by_task.mean(1), by_task.shape[1]
    none = np.full(len(means), np.nan)
    if design in (Design.EPISODES, Design.FIXED_EPISODES):
        return means, 1.96 * by_task.std(1) / tasks**0.5 if tasks > 1 else none, tasks
    between_seeds = [_between_seeds(side) for side in sides if side.shape[1] > 1]
    if design is Design.ONE_TASK:
        widths = _student(between_seeds) if len(between_seeds) == len(sides) else none
        # Zero width would claim a certainty that one repeated number does not give.
        return means, np.where(widths > 0, widths, none), 1
    return means, _student([(by_task.var(1, ddof=1) / tasks, tasks - 1), *between_seeds]) if tasks > 1 else none, tasks


def _between_seeds(scores: Floats) -> _Component:
    """What whole seeds add to the variance, beyond the noise that the trial means already hold."""
    _, seeds, tasks = scores.shape
    spread = scores.mean(2).var(1, ddof=1)
    residuals = scores - scores.mean(1, keepdims=True)
    noise = residuals.var(2, ddof=1).sum(1) / (seeds - 1) / tasks if tasks > 1 else 0.0
    return np.maximum(spread - noise, 0.0) / seeds, seeds - 1


def _student(components: Sequence[_Component]) -> Floats:
    """Satterthwaite's degrees of freedom, which for one component are its own."""
    parts, degrees = np.array([part for part, _ in components]), np.array([[count] for _, count in components])
    variance = parts.sum(0)
    varies = variance >= 1e-18  # Less is the rounding error of equal scores.
    freedom = 1 / ((parts[:, varies] / variance[varies]) ** 2 / degrees).sum(0)
    distinct, places = np.unique(freedom, return_inverse=True)  # The quantile is slow.
    widths = np.zeros(len(variance))
    widths[varies] = stdtrit(distinct, 0.975)[places] * np.sqrt(variance[varies])
    return widths

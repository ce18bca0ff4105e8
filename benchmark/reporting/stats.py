"""Means, 95% intervals, paired differences and ranks. `docs/leaderboards.md` says what each covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import fsum, hypot, sqrt
from statistics import fmean
from typing import TypeVar

from scipy.special import stdtrit

K = TypeVar("K")

#: For each seed, a score for each trial or episode.
Scores = Mapping[int, Sequence[float]]
#: One part of the variance of a mean, and its degrees of freedom.
_Component = tuple[float, int]


class Design(Enum):
    """How seeds and tasks relate, which decides what is independent."""

    #: Every seed meets the same few trials.
    TRIALS = auto()
    #: One task, whose score is stored again for every trial.
    ONE_TASK = auto()
    #: Each seed draws its own episodes.
    EPISODES = auto()
    #: Every seed meets the same episodes.
    FIXED_EPISODES = auto()


@dataclass(frozen=True)
class Estimate:
    mean: float
    #: Half the width of the interval; None where the runs give no measure of spread.
    ci95: float | None
    #: Distinct trials or episodes.
    tasks: int = 0


def estimate(scores: Scores, design: Design) -> Estimate:
    if design is Design.EPISODES:
        return _over_episodes([score for seed in sorted(scores) for score in scores[seed]])
    return _over_shared_tasks(_task_means(scores), [scores], design)


def is_paired(a: Scores, b: Scores, design: Design) -> bool:
    return design is not Design.EPISODES or not a.keys().isdisjoint(b)


def common_tasks(a: Scores, b: Scores, design: Design) -> tuple[Scores, Scores]:
    """The scores that `difference` uses: episodes pair only within a seed."""
    if design is Design.EPISODES and is_paired(a, b, design):
        return {seed: a[seed] for seed in a if seed in b}, {seed: b[seed] for seed in b if seed in a}
    return a, b


def difference(a: Scores, b: Scores, design: Design) -> Estimate:
    """a − b, task by task wherever the two met the same tasks."""
    if not is_paired(a, b, design):
        first, second = estimate(a, design), estimate(b, design)
        ci95 = None if first.ci95 is None or second.ci95 is None else hypot(first.ci95, second.ci95)
        return Estimate(first.mean - second.mean, ci95)
    a, b = common_tasks(a, b, design)
    if design is Design.EPISODES:
        return estimate({seed: _minus(a[seed], b[seed]) for seed in a}, design)
    return _over_shared_tasks(_minus(_task_means(a), _task_means(b)), [a, b], design)


def ranks(estimates: Mapping[K, Estimate]) -> dict[K, float]:
    """Meta-Dataset's rule: all that are within reach of the best remaining one share their places."""
    remaining = sorted(estimates, key=lambda key: -estimates[key].mean)
    places: dict[K, float] = {}
    while remaining:
        group = [key for key in remaining if within_reach(estimates[remaining[0]], estimates[key])]
        places |= dict.fromkeys(group, len(places) + (len(group) + 1) / 2)
        remaining = [key for key in remaining if key not in places]
    return places


def within_reach(a: Estimate, b: Estimate) -> bool:
    return abs(a.mean - b.mean) <= hypot(a.ci95 or 0, b.ci95 or 0)


def _over_episodes(values: Sequence[float]) -> Estimate:
    count = len(values)
    return Estimate(fmean(values), 1.96 * sqrt(_squares(values)) / count if count > 1 else None, count)


def _over_shared_tasks(by_task: Sequence[float], sides: Sequence[Scores], design: Design) -> Estimate:
    if design is Design.FIXED_EPISODES:
        return _over_episodes(by_task)
    mean, count = fmean(by_task), len(by_task)
    between_seeds = [_between_seeds(side) for side in sides if len(side) > 1]
    if design is Design.ONE_TASK:
        # Zero width would claim a certainty that one repeated number does not give.
        return Estimate(mean, (_student(between_seeds) or None) if len(between_seeds) == len(sides) else None, 1)
    if count == 1:
        return Estimate(mean, None, 1)
    return Estimate(mean, _student([(_squares(by_task) / (count - 1) / count, count - 1), *between_seeds]), count)


def _between_seeds(scores: Scores) -> _Component:
    """What whole seeds add to the variance, beyond the noise that the trial means already hold."""
    by_task = _task_means(scores)
    seeds, tasks = len(scores), len(by_task)
    spread = _squares([fmean(row) for row in scores.values()]) / (seeds - 1)
    residual = fsum(_squares(_minus(row, by_task)) for row in scores.values())
    noise = residual / ((seeds - 1) * (tasks - 1)) / tasks if tasks > 1 else 0.0
    return max(spread - noise, 0.0) / seeds, seeds - 1


def _student(components: Sequence[_Component]) -> float:
    """Satterthwaite's degrees of freedom, which for one component are its own."""
    variance = fsum(part for part, _ in components)
    if variance < 1e-18:  # Rounding error of equal scores.
        return 0.0
    freedom = 1 / fsum((part / variance) ** 2 / degrees for part, degrees in components)
    return float(stdtrit(freedom, 0.975)) * sqrt(variance)


def _task_means(scores: Scores) -> list[float]:
    return [fsum(column) / len(column) for column in zip(*scores.values(), strict=True)]


def _minus(a: Sequence[float], b: Sequence[float]) -> list[float]:
    return [x - y for x, y in zip(a, b, strict=True)]


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return fsum([(value - mean) ** 2 for value in values])

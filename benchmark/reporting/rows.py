"""A row of a board: the runs of one method with one set of overrides, pooled over seeds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from math import isclose
from typing import NamedTuple

from benchmark.reporting import stats
from benchmark.reporting.stats import Design, Estimate
from benchmark.result import Result

#: No novel example takes part in these, so neither shots nor trials change them.
BASE_METRICS = ("base_top5", "base_top1")
CORE_SECONDS, WALL_SECONDS = "core-seconds", "wall seconds"


class Slot(NamedTuple):
    metric: str
    shots: int | None


class Mark(StrEnum):
    BEST = "best"
    TIED = "tied"


@dataclass
class Cell:
    design: Design
    ways: int | None
    scores: dict[int, list[float]] = field(default_factory=dict)

    @cached_property
    def estimate(self) -> Estimate:
        return stats.estimate(self.scores, self.design)

    def minus(self, other: "Cell") -> Estimate:
        return stats.difference(self.scores, other.scores, self.design)


class Cost(NamedTuple):
    """For one seed."""

    training: float
    evaluation: float
    unit: str


class Row:
    def __init__(self, results: Iterable[Result]) -> None:
        #: Newest first.
        self.runs = sorted(results, key=lambda run: (run.created.timestamp(), run.key), reverse=True)
        newest = self.runs[0]
        self.method, self.end_to_end, self.transductive = newest.method, newest.end_to_end, newest.transductive
        self.overrides = [f"{key}={value}" for key, value in sorted(newest.overrides.items())]
        self.qualifiers = ["end to end"] * self.end_to_end + ["transductive"] * self.transductive + self.overrides
        self.label = f"{self.method} [{'; '.join(self.qualifiers)}]" if self.qualifiers else self.method
        self.cells: dict[Slot, Cell] = {}
        self._figures_used: Counter[int] = Counter()
        for number, run in enumerate(self.runs):
            for figure in run.figures:
                slot = Slot(figure.metric, figure.shots)
                if slot not in self.cells:
                    self.cells[slot] = Cell(_design(run, figure.metric), figure.ways)
                if run.seed not in self.cells[slot].scores:
                    self.cells[slot].scores[run.seed] = figure.scores
                    self._figures_used[number] += 1

    @cached_property
    def cost(self) -> Cost:
        """A run counts by the share of its figures that no newer run has replaced."""
        used = [(self.runs[i], count / len(self.runs[i].figures)) for i, count in self._figures_used.items()]
        on_cpu = all(run.environment.get("device") == "cpu" for run, _ in used)
        clock = "cpu" if on_cpu else "wall"
        training: dict[int, float] = defaultdict(float)
        evaluation = 0.0
        for run, share in used:
            evaluation += share * getattr(run.evaluation_seconds, clock)
            if run.protocol == "lowshot":  # One model serves every number of shots.
                training.setdefault(run.seed, getattr(run.training_seconds, clock))
            else:
                training[run.seed] += share * getattr(run.training_seconds, clock)
        seeds = len(training)
        return Cost(sum(training.values()) / seeds, evaluation / seeds, CORE_SECONDS if on_cpu else WALL_SECONDS)


def row_key(result: Result) -> object:
    return result.method, tuple(sorted(result.overrides.items())), result.end_to_end


def marks(cells: Mapping[Row, Cell], official: bool = False) -> dict[Row, Mark]:
    """The best, and those that the paired test (or else Meta-Dataset's rule) cannot tell from it."""
    if len(cells) < 2:
        return {}
    best = max(cells.values(), key=lambda cell: cell.estimate.mean)
    found = {}
    for row, cell in cells.items():
        if isclose(cell.estimate.mean, best.estimate.mean):
            found[row] = Mark.BEST
        elif stats.within_reach(best.estimate, cell.estimate) if official else _not_behind(cell, best):
            found[row] = Mark.TIED
    return found


def _not_behind(cell: Cell, best: Cell) -> bool:
    lead = best.minus(cell)
    return lead.ci95 is not None and lead.mean <= lead.ci95


def _design(run: Result, metric: str) -> Design:
    if run.protocol == "lowshot":
        return Design.ONE_TASK if metric in BASE_METRICS else Design.TRIALS
    return Design.FIXED_EPISODES if run.protocol_settings.get("fixed") else Design.EPISODES

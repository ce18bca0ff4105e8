"""A row of a board: one version of one method with one set of options, pooled over seeds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache, cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from benchmark.reporting.stats import Estimate
from benchmark.result import Result

CORE_SECONDS, WALL_SECONDS = "core-seconds", "wall seconds"
END_TO_END, TRANSDUCTIVE, YOURS = "end to end", "transductive", "yours"
#: After the label of a row whose meta-training kept the weights that it began with.
UNTRAINED = "†"


class Slot(NamedTuple):
    metric: str
    shots: int | None


# Many thousands of cells share a few slots.
_slot = cache(Slot)


class Cell(Struct, gc=False):
    ways: int | None
    scores: dict[int, list[float]]
    #: The board works these out, all at once.
    estimate: Estimate = Estimate(0.0, None)


class Cost(NamedTuple):
    """For one seed."""

    training: float
    evaluation: float
    unit: str


class Row:
    def __init__(self, results: Iterable[Result], yours: bool = False) -> None:
        """`yours` marks a row of the user's among those that ship with the package."""
        stored = sorted(results, key=recency, reverse=True)
        #: The one last run, which decides the version.
        self.run = run = stored[0]
        self.method, self.end_to_end, self.transductive = run.method, run.end_to_end, run.transductive
        self.yours = yours
        self.other_versions = len({each.method_fingerprint for each in stored}) - 1
        self.overrides = [f"{key}={value}" for key, value in sorted(run.overrides.items())]
        self.tuned = [f"{key}={','.join(values)}" for key, values in sorted(run.tuned.items())]
        self.qualifiers = [
            *[END_TO_END] * run.end_to_end,
            *[TRANSDUCTIVE] * run.transductive,
            *sorted(run.uses),
            *self.overrides,
            *(f"tuned {grid}" for grid in self.tuned),
            *[YOURS] * yours,
        ]
        self.label = f"{self.method} [{'; '.join(self.qualifiers)}]" if self.qualifiers else self.method
        self.cells: dict[Slot, Cell] = {}
        #: The runs behind the cells, last run first.
        self.runs: list[Result] = []
        self._shares: list[float] = []
        for each in stored:
            if each.method_fingerprint == run.method_fingerprint and (taken := self._take(each)):
                self.runs.append(each)
                self._shares.append(taken / len(each.figures))

    def _take(self, run: Result) -> int:
        """How many of the run's figures no later run has replaced."""
        taken, seed, cells = 0, run.seed, self.cells
        for figure in run.figures:
            slot = _slot(figure.metric, figure.shots)
            if slot not in cells:
                cells[slot] = Cell(figure.ways, {seed: figure.scores})
            elif seed not in cells[slot].scores:
                cells[slot].scores[seed] = figure.scores
            else:
                continue
            taken += 1
        return taken

    @property
    def models(self) -> list[dict[str, Any]]:
        """What validation said of each model behind the row."""
        return [model for run in self.runs for model in run.validation]

    @cached_property
    def untrained(self) -> bool:
        return any(model.get("kept") == 0 for model in self.models)

    @property
    def marked_label(self) -> str:
        return self.label + UNTRAINED * self.untrained

    @cached_property
    def cost(self) -> Cost:
        """A run counts by the share of its figures that are shown."""
        on_cpu = all(run.environment.get("device") == "cpu" for run in self.runs)
        clock = "cpu" if on_cpu else "wall"
        training: dict[int, float] = defaultdict(float)
        evaluation = 0.0
        for run, share in zip(self.runs, self._shares, strict=True):
            evaluation += share * getattr(run.evaluation_seconds, clock)
            if run.scoring.model_for_each_shots:
                training[run.seed] += share * getattr(run.training_seconds, clock)
            else:
                training.setdefault(run.seed, getattr(run.training_seconds, clock))
        seeds = len(training)
        return Cost(sum(training.values()) / seeds, evaluation / seeds, CORE_SECONDS if on_cpu else WALL_SECONDS)

    def environment(self, name: str) -> list[str]:
        """Such as the devices that its runs were on."""
        return sorted({str(run.environment[name]) for run in self.runs if name in run.environment})


def row_key(run: Result) -> Hashable:
    tuned = frozenset((key, *values) for key, values in run.tuned.items())
    return run.method, frozenset(run.overrides.items()), tuned, frozenset(run.uses), run.end_to_end


def recency(run: Result) -> tuple[float, str]:
    return run.ran.timestamp(), run.key

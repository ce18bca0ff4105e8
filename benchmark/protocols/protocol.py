"""What every protocol provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor

from benchmark.core.base import Inputs
from benchmark.core.groups import Groups, Ints
from benchmark.core.model import Model
from benchmark.core.support import Classifier
from benchmark.data.catalog import Catalog
from benchmark.errors import UserError
from benchmark.result import Cloud, Figure, PriorCurve
from benchmark.running.job import Job


@dataclass
class Evaluation:
    figures: list[Figure]
    prior_curves: list[PriorCurve] = field(default_factory=list)
    clouds: list[Cloud] = field(default_factory=list)

    def extend(self, other: "Evaluation") -> None:
        self.figures += other.figures
        self.prior_curves += other.prior_curves
        self.clouds += other.clouds


class Protocol(ABC):
    """Tasks on one data set. They depend on the job's seed and task options, never on the method."""

    name: ClassVar[str]
    #: Those of the job's task options (shots, ways, queries, trials, episodes) that it takes.
    options: ClassVar[tuple[str, ...]]

    #: What must be equal for two runs to have met the same tasks, besides shots and seed.
    settings: dict[str, Any]
    #: The only classes and rows that a backbone or a method may train on.
    training_classes: Ints
    training_rows: Groups
    #: The classes that a backbone must not have seen, for a run to be clean.
    unseen_classes: Ints
    #: Values for the fields of `Training` that a method leaves as None.
    training_defaults: dict[str, Any]
    #: Sets of positions in `training_classes` that a training episode stays within.
    training_families: tuple[Ints, ...] = ()
    #: The ways and shots of every task, where they are fixed.
    shape: tuple[int, int] | None = None

    def __init__(self, catalog: Catalog, job: Job) -> None:
        """Refuses, before any work, options that the data cannot meet."""
        self.catalog, self.job, self.notes = catalog, job, list(catalog.notes)
        for option in ("shots", "ways", "queries", "trials", "episodes"):
            if getattr(job, option) is not None and option not in self.options:
                taken = ", ".join(f"--{name}" for name in self.options)
                raise UserError(f"The {self.name} protocol has no --{option}; it takes {taken}.")

    def parts(self) -> list["Protocol"]:
        """Each part gets a model of its own."""
        return [self]

    @abstractmethod
    def validate(self, model: Model, inputs: Inputs) -> float:
        """A quick score on validation classes only, for choosing a checkpoint.

        Of the job's options only the seed and `shape` may matter, since weights are shared on that basis.
        """

    @abstractmethod
    def test_rows(self) -> Ints:
        """The rows that `evaluate` reads, so that they, and no others, can be embedded beforehand."""

    @abstractmethod
    def evaluate(self, model: Model, inputs: Inputs) -> Evaluation: ...


def checked_scores(classify: Classifier, queries: Tensor, ways: int) -> Tensor:
    """A wrong shape or a NaN fails the run instead of counting as a guess."""
    scores = classify(queries)
    if scores.shape != (*queries.shape[:2], ways):
        expected = [*queries.shape[:2], ways]
        raise UserError(f"The method gave scores of shape {list(scores.shape)}, not {expected}.")
    if not torch.isfinite(scores.float().abs().amax()):
        raise UserError("The method gave scores that are not finite. If it was trained, lower training.rate.")
    return scores.float()


def percentages(fractions: Tensor) -> list[float]:
    return (fractions.cpu().double() * 100).round(decimals=4).tolist()

"""A classifier for a user's classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from torch import Tensor

from benchmark.prediction.calibration import Trial, tried, usual_sharpness
from benchmark.prediction.candidates import Candidate, Scorer
from benchmark.prediction.familiarity import Familiarity, least_known
from benchmark.prediction.folds import Folds
from benchmark.prediction.queries import Batch, ImageReader, New, RowReader
from benchmark.runtime.compute import Compute

COLUMNS = ("id", "label", "confidence", "known")


@dataclass(frozen=True)
class Calibration:
    #: The factor on the scores before their softmax.
    sharpness: float
    #: The familiarity below which an example is of none of the classes.
    threshold: float

    @classmethod
    def of(cls, candidate: Candidate, folds: Folds, trial: Trial | None = None) -> Self:
        support = candidate.support
        sharpness = (trial or tried(candidate, folds)).sharpness if folds else usual_sharpness(support.ways)
        return cls(sharpness, least_known(support, folds))


@dataclass(frozen=True, repr=False, eq=False)
class Predictor:
    """`benchmark.fit` and `benchmark.load` give one. It takes what it was fitted on: images, or rows of features."""

    classes: list[str]
    candidate: Candidate
    calibration: Calibration
    reader: ImageReader | RowReader
    compute: Compute

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.candidate.method.name}, {len(self.classes):,} classes>"

    def predict(self, new: New) -> pd.DataFrame:
        """`id`, `label`, `confidence` and `known` for each new example, in the order given.

        An image that cannot be read has no label and no confidence.
        """
        return pd.concat(list(self.stream(new)) or [pd.DataFrame(columns=COLUMNS)], ignore_index=True)

    def stream(self, new: New) -> Iterator[pd.DataFrame]:
        """As `predict`, in parts as they are ready. Memory does not grow with the number of images."""
        names = np.array(self.classes, object)
        for batch, chances in self._chances(new):
            label, confidence = np.full(len(batch.ids), None, object), np.full(len(batch.ids), np.nan)
            known = batch.read.copy()
            if len(batch.x):
                best, place = chances.max(1)
                label[batch.read], confidence[batch.read] = names[place.cpu().numpy()], best.cpu().numpy()
                known[batch.read] = (self.familiarity(batch.x) >= self.calibration.threshold).cpu().numpy()
            yield pd.DataFrame(dict(zip(COLUMNS, (batch.ids, label, confidence, known), strict=True)))

    def probabilities(self, new: New) -> pd.DataFrame:
        """A row for each new example, by its id, and a column for each class."""
        ids, parts = [], [np.empty((0, len(self.classes)), np.float32)]
        for batch, chances in self._chances(new):
            ids += batch.ids
            parts.append(np.full((len(batch.ids), len(self.classes)), np.nan, np.float32))
            parts[-1][batch.read] = chances.cpu().numpy()
        return pd.DataFrame(np.concatenate(parts), pd.Index(ids, name="id"), self.classes, copy=False)

    @cached_property
    def scorer(self) -> Scorer:
        return self.candidate.fitted()

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.candidate.support)

    def _chances(self, new: New) -> Iterator[tuple[Batch, Tensor]]:
        """The caller's code runs between batches, so the device is chosen for each one anew."""
        batches = self._batches(new)
        while True:
            with self.compute.active():
                if (batch := next(batches, None)) is None:
                    return
                scores = self.scorer(batch.x) if len(batch.x) else batch.x.new_zeros(0, len(self.classes))
            yield batch, scores.mul_(self.calibration.sharpness).softmax(1)

    def _batches(self, new: New) -> Iterator[Batch]:
        if not self.scorer.transductive:
            yield from self.reader.batches(new)
        elif batches := list(self.reader.batches(new)):
            yield Batch.joined(batches)

"""Batches of episodes, and their top-1 scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from benchmark.core.base import Inputs
from benchmark.core.groups import Ints
from benchmark.core.model import Model
from benchmark.core.support import Support
from benchmark.protocols.metrics import hits, standing
from benchmark.protocols.protocol import checked_scores
from benchmark.runtime.compute import generator
from benchmark.runtime.progress import track

# Input values in one call of a method: enough to hide Python's overhead, few enough to stay in cache.
_BATCH_VALUES = 1 << 21


@dataclass(frozen=True)
class Episodes:
    """Episodes of one shape. `counts` is [ways]; the others are [episodes, n] rows or labels."""

    counts: Ints
    support: Ints
    queries: Ints
    labels: Ints
    #: For training episodes, [episodes, ways]: which base class each label is.
    base_classes: Ints | None = None

    def __len__(self) -> int:
        return len(self.support)

    def __getitem__(self, part: slice) -> "Episodes":
        return Episodes(self.counts, self.support[part], self.queries[part], self.labels[part])


def rows_of(blocks: Sequence[Episodes]) -> Ints:
    return np.unique(np.concatenate([rows.ravel() for each in blocks for rows in (each.support, each.queries)]))


def score_episodes(model: Model, inputs: Inputs, blocks: Sequence[Episodes], seed: int) -> Tensor:
    """The share of right answers in each episode, in order."""
    row_values = inputs.take(blocks[0].support[0, :1]).numel()
    batches = []
    for block in blocks:
        size = max(_BATCH_VALUES // (row_values * (block.support.shape[1] + block.queries.shape[1])), 1)
        batches += [block[start : start + size] for start in range(0, len(block), size)]
    accuracies = []
    for number, batch in enumerate(track(batches, "episodes")):
        support = Support(inputs.take(batch.support), batch.counts)
        classify = model.fit(support, generator("episodes", seed, number))
        scores = checked_scores(classify, inputs.take(batch.queries), support.ways)
        accuracies.append(hits(*standing(scores, support.on_device(batch.labels)), k=1).mean(1))
    return torch.cat(accuracies)

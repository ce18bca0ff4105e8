"""Our data sets in the forms that other libraries take."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from benchmark.backbones.pixels import Pixels
from benchmark.core.base import Inputs
from benchmark.core.groups import Groups
from benchmark.data.catalog import Images
from benchmark.data.dataset import Dataset
from benchmark.errors import UserError
from benchmark.learners.l2l import why_unavailable
from benchmark.running.planning import setups_of
from benchmark.running.sweep import open_study


class _Examples(torch.utils.data.Dataset[tuple[Tensor, int]]):
    def __init__(self, inputs: Inputs, groups: Groups) -> None:
        self._inputs, self._groups = inputs, groups

    def __len__(self) -> int:
        return len(self._groups.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self._inputs.take(self._groups.rows[[index]])[0], int(self._groups.labels[index])


def learn2learn_dataset(dataset: str | Dataset, split: Literal["train", "val", "test"], **options: Any) -> Any:
    """One split as a `learn2learn.data.MetaDataset` of (image in 0..1, label), or (features, label).

    `options` are those of `run`, such as `data_root`. Nothing is decoded until it is drawn.
    """
    if reason := why_unavailable():
        raise UserError(f"Cannot make a MetaDataset: {reason}")
    from learn2learn.data import MetaDataset

    study, runner = open_study(dataset=dataset, **options)
    bench = runner.workbench(setups_of(study, runner.registry)[0])
    catalog = bench.catalog
    groups = catalog.groups(getattr(catalog.split, split))
    inputs: Inputs
    if isinstance(catalog.examples, Images):
        inputs = Pixels(catalog.examples, catalog.content, bench.recipe, bench.cache)
    else:
        inputs = bench.features
        inputs.ensure(groups.rows)
    # Given the labels, learn2learn does not read every example to find them.
    by_label = dict(enumerate(part.tolist() for part in np.split(np.arange(len(groups.rows)), groups.starts[1:])))
    return MetaDataset(_Examples(inputs, groups), labels_to_indices=by_label)

"""A method fitted to a user's labelled examples, for labelling new ones."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from benchmark.backbones.features import Extracted, Features, Imported
from benchmark.core.groups import Ints
from benchmark.core.method import Method
from benchmark.core.settings import under
from benchmark.core.solver import checked_scores
from benchmark.core.support import Support
from benchmark.data.catalog import Catalog, Embeddings
from benchmark.data.formats import table
from benchmark.errors import Unsupported, UserError
from benchmark.prediction.examples import Labelled, New, labelled, new_images, new_rows
from benchmark.prediction.fitting import trained_model
from benchmark.running.study import Study
from benchmark.runtime import compute
from benchmark.runtime.progress import track
from benchmark.storage.cache import Cache
from benchmark.storage.usage import in_use

_CHUNK = 1024


class Predictor:
    """`benchmark.fit` makes one."""

    def __init__(self, method: str | Method, examples: Labelled, train_on: str | Path | None, **options: Any) -> None:
        study, name = Study.of(**options), getattr(method, "name", method)
        self._cache, self._compute = Cache.at(study.execution.cache), compute.choose(study.execution.device)
        self._reading, seed = table.OPTIONS | under("data", study.changes.settings), study.grid.seed[0]
        with in_use(self._cache), self._compute.active():
            self._examples = labelled(examples, self._reading, self._cache)
            catalog = self._examples.catalog
            self.classes = list(catalog.classes)
            if len(self.classes) < 2:
                raise UserError(f"{catalog.name} has one class, and at least 2 are needed.")
            try:
                trained, self._base_features = trained_model(method, catalog, train_on, options)
                self._model = trained.model
            except Unsupported as reason:
                raise UserError(f"{name} cannot be fitted: {reason}.") from reason
            features = self._features(catalog)
            if features.dim != self._base_features.dim:
                raise UserError(f"The examples have {features.dim} features, and {train_on} {self._base_features.dim}.")
            x = features.take(np.arange(catalog.sizes.sum()))
            with torch.no_grad(), compute.seeded("fit", seed):
                self._classify = self._model.fit(Support(x[None], catalog.sizes), compute.generator("fit", seed))

    def _features(self, catalog: Catalog) -> Features:
        base = self._base_features
        if isinstance(catalog.examples, Embeddings) != isinstance(base, Imported):
            raise UserError("The examples and --train-on must both be images, or both tables of features.")
        return (
            Extracted(catalog, base.backbone, self._cache)
            if isinstance(base, Extracted)
            else Imported(catalog, self._cache)
        )

    def probabilities(self, new: New) -> pd.DataFrame:
        """The softmax of the scores: a row for each new example, by path, id or number, and a column for each class."""
        with in_use(self._cache), self._compute.active(), torch.no_grad(), compute.seeded("predict"):
            ids, batches = self._batches(new)
            chances = [checked_scores(self._classify, x[None], len(self.classes))[0].softmax(-1).cpu() for x in batches]
        return pd.DataFrame(torch.cat(chances).numpy(), pd.Index(ids, name="id"), self.classes)

    def predict(self, new: New) -> pd.DataFrame:
        """`id`, `label` and `confidence` for each new example, in the order given."""
        chances = self.probabilities(new)
        best = {"label": chances.idxmax(axis=1).to_numpy(), "confidence": chances.max(axis=1).to_numpy(float)}
        return pd.DataFrame({"id": chances.index} | best)

    def _batches(self, new: New) -> tuple[list[str], Iterator[Tensor]]:
        if isinstance(self._base_features, Imported):
            ids, values = new_rows(new, self._reading, self._examples.columns, self._base_features.dim)
            return ids, (torch.from_numpy(values[rows]).to(self._compute.device) for rows in self._chunks(len(ids)))
        ids, catalog = new_images(new, self._cache)
        return ids, map(self._features(catalog).take, self._chunks(len(ids)))

    def _chunks(self, count: int) -> Iterable[Ints]:
        chunks = 1 if self._model.learner.transductive else -(-count // _CHUNK)
        return track(np.array_split(np.arange(count), chunks), "predict")

"""What a model is fed: cached features, or images that go through its own backbone."""

import numpy as np
import torch
from torch import Tensor

from benchmark.backbones.encoder import Encoder
from benchmark.backbones.features import Extracted, Features, embed
from benchmark.backbones.pixels import Pixels
from benchmark.backbones.text import naming_of
from benchmark.core.groups import Ints
from benchmark.core.method import Method
from benchmark.core.model import Model
from benchmark.core.naming import Naming
from benchmark.core.solver import Solver
from benchmark.core.support import Support
from benchmark.errors import Unsupported
from benchmark.protocols.episodes import Episodes


class _Embedded:
    """Features from an encoder as it is now, computed once for each image and held in memory."""

    def __init__(self, encoder: Encoder, pixels: Pixels) -> None:
        self._encoder, self._pixels = encoder, pixels
        self._rows: Ints = np.empty(0, np.int64)
        self._table: list[Tensor] = []

    def ensure(self, rows: Ints) -> None:
        if len(missing := np.setdiff1d(rows, self._rows)):
            self._pixels.ensure(missing)
            order = np.argsort(every := np.concatenate([self._rows, missing]))
            self._rows = every[order]
            self._table = [torch.cat([*self._table, embed(self._encoder, self._pixels.take, missing)])[order]]

    def take(self, rows: Ints) -> Tensor:
        self.ensure(rows)
        return self._table[0][np.searchsorted(self._rows, rows)]


def naming_for(method: Method, features: Features) -> Naming | None:
    """The names, if the method uses them and there are any."""
    learner = method.learner
    naming = naming_of(features, method.prompt) if "names" in (*learner.needs, *learner.wants) else None
    if naming is None and "names" in learner.needs:
        raise Unsupported(f"it needs the classes' names, which cannot be had for {features.catalog.name}")
    return naming


def solver_of(model: Model, method: Method, features: Features) -> Solver:
    """`model` is what `method` became in training."""
    naming = naming_for(method, features)
    if model.encoder is None and method.support_views == 1:
        return Solver(model, features, naming)
    assert isinstance(features, Extracted)
    if isinstance(model.encoder, Encoder):
        adapts = "images" in model.learner.needs
        return Solver(model, features.pixels if adapts else _Embedded(model.encoder, features.pixels), naming)
    return Solver(model, features, naming, features.views(method.support_views))


def training_scores(
    model: Model, features: Features, naming: Naming | None, episodes: Episodes, rng: torch.Generator
) -> Tensor:
    """The scores of a batch of training episodes. Images get random views."""

    def take(rows: Ints) -> Tensor:
        if not isinstance(model.encoder, Encoder):
            return features.take(rows)
        assert isinstance(features, Extracted)
        return model.encoder.augmented(features.pixels.take(rows), rng)

    support = Support(take(episodes.support), episodes.counts, episodes.base_classes)
    if naming is not None:
        support = naming.added_to(support, episodes.support[:, support.starts])
    return (model.fit if model.encoder is None else model.fit_images)(support, rng)(take(episodes.queries))

"""What a model is fed: cached features, or images that go through its own copy of the backbone."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from benchmark.backbones.augment import random_view
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.features import Features, embed
from benchmark.backbones.pixels import Pixels
from benchmark.core.base import Inputs
from benchmark.core.groups import Ints
from benchmark.core.model import Model
from benchmark.core.parts import AdaptingLearner


class TrainableEncoder(nn.Module):
    """A copy of a backbone. If it was trained before, its batch statistics stay as they are.

    The statistics of one small episode are noisy, and would let its queries inform one another.
    """

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(encoder)
        # Training shows it random views instead, and each further view would multiply its cost.
        self.encoder.recipe = replace(encoder.recipe, views=1)

    def train(self, mode: bool = True) -> "TrainableEncoder":
        self.encoder.train(mode and self.encoder.recipe.epochs == 0)
        return self

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.encoder(images)
        return features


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
            self._table = [torch.cat([*self._table, embed(self._encoder, self._pixels, missing)])[order]]

    def take(self, rows: Ints) -> Tensor:
        self.ensure(rows)
        return self._table[0][np.searchsorted(self._rows, rows)].float()


def test_inputs(model: Model, features: Features) -> Inputs:
    if not isinstance(model.encoder, TrainableEncoder):
        return features
    assert features.pixels is not None
    adapts = isinstance(model.learner, AdaptingLearner)
    return features.pixels if adapts else _Embedded(model.encoder.encoder, features.pixels)


def training_inputs(model: Model, features: Features, rows: Ints, rng: torch.Generator) -> Tensor:
    if not isinstance(model.encoder, TrainableEncoder):
        return features.take(rows)
    assert features.pixels is not None
    views = random_view(features.pixels.take(rows.ravel()), model.encoder.encoder.recipe, rng)
    return torch.unflatten(views, 0, rows.shape)

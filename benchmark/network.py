"""A backbone that a plugin brings, with its weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import nn

from benchmark.backbones.backbone import OUTSIDE, Backbone
from benchmark.backbones.encoder import Encoder
from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog
from benchmark.errors import UserError
from benchmark.plugins.loading import code_of
from benchmark.runtime.compute import current, seeded
from benchmark.runtime.digest import digest
from benchmark.storage.weights import Weights


@dataclass(frozen=True)
class Network:
    """A plugin file exports `BACKBONES = [Network(...)]`. It is used as it is, never trained as a classifier."""

    name: str
    #: Returns a module, weights loaded, that maps normalised RGB images [n, 3, size, size] to [n, dim].
    build: Callable[[], nn.Module]
    size: int = 224
    #: The central share of a cropped image that it is shown.
    centre: float = 1.0
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    #: Every class that it saw, by name. None means outside data, which puts runs on the pretrained track.
    trained_on: Sequence[str] | None = None
    description: str = ""

    def encoder(self, recipe: Recipe) -> Encoder:
        if isinstance(self.trained_on, str):
            raise UserError(f"The backbone {self.name}: trained_on must be a list of class names, or None.")
        centre = self.centre if recipe.fit == "crop" else 1.0
        applied = Recipe(size=self.size, fit=recipe.fit, centre=centre, augment=recipe.augment, views=recipe.views)
        with seeded("network", self.name):
            encoder = Encoder(self.build(), applied, self.mean, self.std).to(current().device).eval()
        with torch.no_grad():
            shape = encoder.network(torch.zeros(2, 3, self.size, self.size, device=current().device)).shape
        if len(shape) != 2 or shape[0] != 2:
            raise UserError(f"The backbone {self.name} maps 2 images to the shape {list(shape)}, not [2, dim].")
        return encoder

    def backbone(self, recipe: Recipe, catalog: Catalog) -> Backbone:
        """Its weights and its code are both in the fingerprint, so changing either misses the cache."""
        encoder = self.encoder(recipe)
        code = code_of(self.build, *(type(module) for module in encoder.network.modules()))
        fingerprint = digest(Weights.of(encoder).fingerprint(), encoder.recipe.identity(), code)
        if self.trained_on is None:
            return Backbone(self.name, encoder, fingerprint, OUTSIDE)
        return Backbone(self.name, encoder, fingerprint, frozenset(map(catalog.identity, self.trained_on)))

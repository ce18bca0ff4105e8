"""A backbone that a plugin brings, with its weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import nn

from benchmark.backbones.backbone import Backbone, adjusted
from benchmark.backbones.encoder import Encoder
from benchmark.core.code import code_of, is_from_library
from benchmark.core.exposure import OUTSIDE, UNKNOWN, Exposure
from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog
from benchmark.errors import UserError, listing
from benchmark.runtime.compute import current, seeded
from benchmark.runtime.progress import log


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

    def encoder(self, suggested: Recipe, given: Mapping[str, str]) -> Encoder:
        if isinstance(self.trained_on, str):
            raise UserError(f"The backbone {self.name}: trained_on must be a list of class names, or None.")
        recipe = adjusted(Recipe(size=self.size, fit=suggested.fit, augment=suggested.augment), given)
        recipe = replace(recipe, centre=self.centre if recipe.fit == "crop" else 1.0)
        with seeded("network"):
            encoder = Encoder(self.build(), recipe, self.mean, self.std).to(current().device).eval()
        with torch.no_grad():
            shape = encoder.network(torch.zeros(2, 3, self.size, self.size, device=current().device)).shape
        if len(shape) != 2 or shape[0] != 2:
            raise UserError(f"The backbone {self.name} maps 2 images to the shape {list(shape)}, not [2, dim].")
        return encoder

    def backbone(self, suggested: Recipe, given: Mapping[str, str], catalogs: Sequence[Catalog]) -> Backbone:
        """Its weights and its own code are both in the fingerprint. `catalogs` give meaning to class names."""
        encoder = self.encoder(suggested, given)
        kinds = {self.build, *map(type, encoder.network.modules())}
        layers = sorted(getattr(kind, "__qualname__", "") for kind in kinds if is_from_library(kind))
        code = code_of(*(kind for kind in kinds if not is_from_library(kind)))
        # One file may make several networks of the same weights and layers, so the name counts too.
        return Backbone.of(self.name, encoder, self._exposure(encoder, catalogs), (code, layers, self.name))

    def _exposure(self, encoder: Encoder, catalogs: Sequence[Catalog]) -> Exposure:
        """A claim that cannot be held against the data earns no clean track."""
        if self.trained_on is None:
            return OUTSIDE
        if not self.trained_on and encoder.network.state_dict():
            log.warning("%s has weights but trained_on=[], so its track is unknown.", self.name)
            return UNKNOWN
        known = {name for catalog in catalogs for name in catalog.classes}
        if foreign := sorted(set(self.trained_on) - known):
            log.warning(
                "%s saw classes that this data lacks (%s), so it is pretrained.", self.name, listing(foreign, 3)
            )
            return OUTSIDE
        return Exposure(frozenset(c.identity(name) for c in catalogs for name in set(self.trained_on) & {*c.classes}))

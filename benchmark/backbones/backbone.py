"""A backbone: weights, their own preprocessing, and what they have seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from benchmark.backbones.encoder import Encoder
from benchmark.core.exposure import Exposure
from benchmark.core.recipe import Recipe
from benchmark.core.settings import changed
from benchmark.runtime.compute import current
from benchmark.runtime.digest import digest
from benchmark.storage.weights import Weights

#: What a user can change in how any backbone is applied. The rest of a recipe belongs to its weights.
ADJUSTABLE = ("fit", "views")


@dataclass(frozen=True)
class Backbone:
    name: str
    #: Shared by every method, so it is frozen. Whatever trains or adapts it takes a copy.
    encoder: Encoder
    #: A digest of the weights and of how they are applied.
    fingerprint: str
    exposure: Exposure
    origin: str = "trained elsewhere"
    #: For one that was trained here, the content of its file.
    file: Weights | None = None

    @classmethod
    def of(cls, name: str, encoder: Encoder, exposure: Exposure, identity: object = None, **more: Any) -> Self:
        """`identity` is whatever decides its features besides the weights and the recipe."""
        fingerprint = digest(Weights.of(encoder).fingerprint(), encoder.recipe.application(), identity)
        return cls(name, encoder.to(current().device).eval().requires_grad_(False), fingerprint, exposure, **more)


def adjusted(recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
    """With those of the user's `backbone.` settings that concern weights which exist already."""
    return changed(recipe, {key: value for key, value in given.items() if key in ADJUSTABLE})

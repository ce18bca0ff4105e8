"""Backbones that were trained elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from benchmark.backbones.backbone import Backbone, adjusted
from benchmark.backbones.encoder import Encoder
from benchmark.core.exposure import OUTSIDE
from benchmark.core.recipe import ARCHITECTURES, Recipe
from benchmark.errors import UserError, unknown_name

#: What `list backbones` shows.
LISTED = {
    "resnet18.a1_in1k": "Pretrained on ImageNet-1k. Any timm model works by its name",
    "resnet50.a1_in1k": "Pretrained on ImageNet-1k",
    "vit_small_patch14_dinov2.lvd142m": "DINOv2, self-supervised on 142 million images",
}
_LARGEST_HUB_SIZE = 384


def load_pretrained(name: str, suggested: Recipe, given: Mapping[str, str]) -> Backbone:
    """`suggested` is the data set's recipe, and `given` the user's `backbone.` settings."""
    import timm  # Slow to import.

    if not timm.is_model(name):
        raise unknown_name("backbone", name, [*ARCHITECTURES, *LISTED])
    try:
        config = timm.get_pretrained_cfg(name)
        if config is None:
            raise ValueError("timm has no weights for it")
        size = config.input_size[-1]
        # DINOv2 is published at 518 pixels, but is usually evaluated at 224, for a fifth of the work.
        smaller: dict[str, Any] = {"img_size": 224} if config.fixed_input_size and size > _LARGEST_HUB_SIZE else {}
        network = timm.create_model(name, pretrained=True, num_classes=0, **smaller)
    except Exception as error:  # The hub client raises its HTTP library's errors, which have no common base.
        raise UserError(f"Cannot load the pretrained backbone {name}: {error}") from error
    recipe = adjusted(Recipe(size=smaller.get("img_size", size), augment=suggested.augment), given)
    recipe = replace(recipe, centre=min(config.crop_pct, 1.0) if recipe.fit == "crop" else 1.0)
    return Backbone.of(name, Encoder(network, recipe, config.mean, config.std), OUTSIDE)

"""A backbone by name: one of ours, trained here on base classes, or a pretrained one from timm."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from benchmark.backbones import architectures, augment, muon, optimisers, pretrain
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.pixels import Pixels
from benchmark.core.groups import Groups, Ints
from benchmark.core.recipe import ARCHITECTURES, Recipe
from benchmark.data.catalog import Catalog, Images
from benchmark.errors import UserError, unknown_name
from benchmark.runtime.compute import current, seeded
from benchmark.runtime.digest import digest, source_digest
from benchmark.runtime.progress import log
from benchmark.storage.cache import Cache
from benchmark.storage.weights import Weights, cached_weights

#: Stands for the classes of a backbone that was trained on data from outside the benchmark.
OUTSIDE = "outside"
_LONG_SECONDS = 3 * 3600
_LARGEST_HUB_SIZE = 384


@dataclass(frozen=True)
class Backbone:
    name: str
    encoder: Encoder
    #: A digest of the weights and of how they are applied.
    fingerprint: str
    #: Identities of the classes that it was trained on, or `OUTSIDE`.
    seen: frozenset[str] | str


def load_backbone(name: str, recipe: Recipe, catalog: Catalog, classes: Ints, groups: Groups, cache: Cache) -> Backbone:
    """`groups` holds the only rows that training may see; they belong to `classes`."""
    seen: frozenset[str] | str
    if name in ARCHITECTURES:
        encoder, seen = _trained(name, recipe, catalog, groups, cache), frozenset(catalog.identities(classes))
    else:
        encoder, seen = _from_hub(name, recipe), OUTSIDE
    fingerprint = digest(Weights.of(encoder).fingerprint(), encoder.recipe.identity())
    return Backbone(name, encoder.to(current().device).eval(), fingerprint, seen)


def _trained(name: str, recipe: Recipe, catalog: Catalog, groups: Groups, cache: Cache) -> Encoder:
    assert isinstance(catalog.examples, Images)
    if len(groups.sizes) < 2:
        raise UserError(
            f"{catalog.name} has no training classes for {name}. Train on another data set with "
            "--train-on, or use a pretrained backbone such as --backbone resnet18.a1_in1k."
        )
    if name == "conv4" and recipe.train_sizes:
        raise UserError("conv4 flattens its last layer, so it takes one size only: drop backbone.train_sizes.")
    with seeded("backbone", recipe.seed):
        network, dim = architectures.build(name, recipe)
    encoder = Encoder(network, recipe)
    pixels = Pixels(catalog.examples, catalog.content, recipe, cache)
    modules = [module.__name__ for module in (architectures, augment, muon, optimisers, pretrain)]
    code = source_digest(*modules, Encoder.__module__, follow_imports=False)
    key = digest(name, replace(recipe, views=1), pixels.key, groups, current().precision, code)

    def train(checkpoint: Path) -> Weights:
        log.info("Training %s on %d classes of %s (once; resumable)", name, len(groups.sizes), catalog.name)
        return pretrain.pretrain(encoder, dim, pixels, groups, checkpoint, _estimate(name))

    encoder.load_state_dict(cached_weights(cache, "backbones", key, train).tensors)
    return encoder


def _estimate(name: str) -> Callable[[int], None]:
    """Time the first steps, and speak up before a long training gets under way."""
    times: list[float] = []

    def on_step(remaining: int) -> None:
        if len(times) == 4:
            return
        times.append(time.monotonic())
        if len(times) == 4 and (seconds := remaining * (times[3] - times[1]) / 2) > _LONG_SECONDS:
            log.warning(
                "Training %s will take about %s on %s. Ctrl-C loses nothing: the same command resumes.\n"
                "Faster routes:\n"
                "  --features DIR               features that you already have\n"
                "  --backbone resnet18.a1_in1k  pretrained weights (ranked on the pretrained track)\n"
                "  --set backbone.epochs=N      fewer epochs; backbone.size=N for smaller images\n"
                "  --device cuda                a GPU",
                *(name, timedelta(minutes=round(seconds / 60)), current().device),
            )

    return on_step


def _from_hub(name: str, recipe: Recipe) -> Encoder:
    import timm  # Slow to import.

    if not timm.is_model(name):
        raise unknown_name("backbone", name, [*ARCHITECTURES, *timm.list_pretrained()])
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
    applied = Recipe(
        size=smaller.get("img_size", size),
        fit=recipe.fit,
        centre=min(config.crop_pct, 1.0) if recipe.fit == "crop" else 1.0,
        augment=recipe.augment,
        views=recipe.views,
    )
    return Encoder(network, applied, config.mean, config.std)

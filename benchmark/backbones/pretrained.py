"""Backbones that were trained elsewhere."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache as once
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from benchmark.backbones.backbone import Backbone, adjusted, frozen
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.hub.model import Model, Towers
from benchmark.backbones.hub.names import find, short_name
from benchmark.core.exposure import OUTSIDE
from benchmark.core.recipe import ARCHITECTURES, Recipe
from benchmark.core.stage import Stage
from benchmark.data.hashes import hash_file, stamp
from benchmark.errors import UserError, unknown_name
from benchmark.runtime.compute import seeded
from benchmark.runtime.digest import digest
from benchmark.runtime.stopwatch import off_the_clock
from benchmark.storage.cache import Cache

#: How a library's network is pooled and its images are prepared.
LOADING = Stage("hub loading", 1)
#: What `list backbones` shows.
LISTED = {
    "clip_vit_b32": "OpenAI's CLIP ViT-B/32, with its text tower; 512 features",
    "siglip_vit_b16": "Google's SigLIP ViT-B/16, with its text tower; 768 features, for four times the work",
    "dinov2_vit_s14": "DINOv2 ViT-S/14, self-supervised on 142 million images; 384 features",
    "resnet18.a1_in1k": "Pretrained on ImageNet-1k. Other models of timm, open_clip and transformers work by name too",
    "resnet50.a1_in1k": "Pretrained on ImageNet-1k",
}


def load_pretrained(name: str, suggested: Recipe, given: Mapping[str, str], cache: Cache | None = None) -> Backbone:
    """`suggested` is the data set's recipe, and `given` the user's `backbone.` settings.

    What a run must know about a model is cached, so the network is built only if something has to be embedded.
    """
    cache = cache or Cache.at()
    with _explained(name):
        model = find(name, cache)
    if model is None:
        raise unknown_name("backbone", name, [*ARCHITECTURES, *LISTED])

    @once
    def towers() -> Towers:
        with _explained(name), off_the_clock(), seeded("loading"):
            return model.build(True)

    key = digest(LOADING, model.design, stamp([*model.weights, *model.settings]), version(model.library))
    card = cache.memo("models", key, lambda: _card(model, towers()))
    own = TypeAdapter(Recipe).validate_python(card["recipe"])
    recipe = adjusted(replace(own, augment=suggested.augment), given)
    if recipe.fit != own.fit:
        recipe = replace(recipe, centre=1.0, resize=None if recipe.fit == "aligned" else recipe.resize)

    def encoder() -> Encoder:
        built = towers()
        return frozen(Encoder(built.image, recipe, built.mean, built.std, built.text))

    fingerprint = digest(LOADING, card["identity"], recipe.application())
    return Backbone(short_name(name), once(encoder), recipe, card["reads"], fingerprint, OUTSIDE)


def _card(model: Model, towers: Towers) -> dict[str, Any]:
    """The files' bytes stand for the weights, since libraries rename and regroup tensors from version to version."""
    identity = digest([hash_file(path) for path in model.weights], model.design, towers.mean, towers.std)
    return {"identity": identity, "recipe": asdict(towers.recipe), "reads": towers.text is not None}


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Three libraries and their HTTP client have no common base of errors.
        reason = " ".join(str(error).split())[:400].rstrip(".")
        raise UserError(f"Cannot load the backbone {name}: {reason}.") from error

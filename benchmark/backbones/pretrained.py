"""Backbones that were trained elsewhere."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache as once
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from benchmark.backbones import architectures
from benchmark.backbones.backbone import Backbone, adjusted, frozen
from benchmark.backbones.checkpoint_file import CheckpointFile
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.hub.model import Model, Towers
from benchmark.backbones.hub.names import find, parted, short_name
from benchmark.core.exposure import OUTSIDE, UNKNOWN
from benchmark.core.recipe import ARCHITECTURES, Recipe, Resize
from benchmark.core.settings import changed, field_names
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
_WEIGHTS_SUFFIXES = (".pth", ".pt", ".bin", ".ckpt", ".safetensors", ".tar")
_IMAGENET_RECIPE = Recipe(size=224, centre=0.875, resize=Resize("bilinear"))
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_pretrained(name: str, suggested: Recipe, given: Mapping[str, str], cache: Cache) -> Backbone:
    """`suggested` is the data set's recipe, and `given` the user's `backbone.` settings."""
    design, written = parted(name, cache)
    if not written and (os.path.isfile(os.path.expanduser(name)) or name.endswith(_WEIGHTS_SUFFIXES)):  # noqa: PTH111, PTH113 - they take any text
        raise UserError(f"A checkpoint does not say what network it is for. Name that too: --backbone resnet50:{name}")
    checkpoint = CheckpointFile(written) if written else None
    if checkpoint and design in ARCHITECTURES:
        return Backbone.of(name, _built_in(design, checkpoint, suggested, given), UNKNOWN)
    with _explained(name):
        model = find(design, cache, checkpoint)
    if model is None:
        raise unknown_name("backbone", design, [*ARCHITECTURES, *LISTED])
    return _of_library(name if checkpoint else short_name(design), model, checkpoint, suggested, given, cache)


def _of_library(
    name: str,
    model: Model,
    checkpoint: CheckpointFile | None,
    suggested: Recipe,
    given: Mapping[str, str],
    cache: Cache,
) -> Backbone:
    """What a run must know about a model is cached, so the network is built only if something has to be embedded."""

    @once
    def towers() -> Towers:
        with _explained(name), off_the_clock(), seeded("loading"):
            return model.build()

    def describe() -> dict[str, Any]:
        built = towers()
        # The files stand for the weights, since libraries rename and regroup tensors from version to version.
        weights = checkpoint.taken if checkpoint else [hash_file(path) for path in model.weights]
        identity = digest(weights, model.design, built.mean, built.std)
        return {"identity": identity, "recipe": asdict(built.recipe), "reads": built.text is not None}

    files = stamp([*model.weights, *model.settings])
    key = digest(LOADING, model.design, files, version(model.library), *([checkpoint.part] if checkpoint else []))
    card = cache.memo("models", key, describe)
    own = TypeAdapter(Recipe).validate_python(card["recipe"])
    recipe = _refitted(adjusted(replace(own, augment=suggested.augment), given), own)

    @once
    def encoder() -> Encoder:
        built = towers()
        return frozen(Encoder(built.image, recipe, built.mean, built.std, built.text))

    fingerprint = digest(LOADING, card["identity"], recipe.application())
    exposure = UNKNOWN if checkpoint else OUTSIDE
    return Backbone(name, encoder, recipe, card["reads"], fingerprint, exposure, of_library=True)


def _refitted(recipe: Recipe, own: Recipe) -> Recipe:
    """Whoever asks for another fit than the model's own wants no border cut off."""
    if recipe.fit == own.fit:
        return recipe
    return replace(recipe, centre=1.0, resize=None if recipe.fit == "aligned" else recipe.resize)


def _built_in(name: str, checkpoint: CheckpointFile, suggested: Recipe, given: Mapping[str, str]) -> Encoder:
    """Our own files hold their normalisation. Anyone else's ResNet is taken for torchvision's, as on ImageNet."""
    given = {key: value for key, value in given.items() if key in field_names(Recipe)}
    tensors = checkpoint.tensors
    ours = any(key.endswith("std") and f"{key[:-3]}network.conv1.weight" in tensors for key in tensors)
    centred = any(key.endswith("1.centre.running_mean") for key in tensors)
    if name in ("resnet10", "resnet18", "resnet50") and not (ours or centred):
        recipe = _refitted(changed(replace(_IMAGENET_RECIPE, augment=suggested.augment), given), _IMAGENET_RECIPE)
        channels = 1 if recipe.grey else 3
        with seeded("loading"):
            network = architectures.resnet(name, channels, recipe.size)
        checkpoint.fill(network)
        return Encoder(network, recipe, _IMAGENET_MEAN[:channels], _IMAGENET_STD[:channels])
    recipe = replace(changed(suggested.suited_to(name), given), head="cosine" if centred else "linear")
    with seeded("loading"):
        network, _ = architectures.build(name, recipe)
    checkpoint.fill(network)
    return Encoder(network, recipe)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Three libraries and their HTTP client have no common base of errors.
        reason = " ".join(str(error).split())[:400].rstrip(".")
        raise UserError(f"Cannot load the backbone {name}: {reason}.") from error

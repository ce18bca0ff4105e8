"""Models of timm."""

import json
import math
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import torch

from benchmark.backbones.checkpoint_file import CheckpointFile
from benchmark.backbones.hub.model import Model, Towers, square_side
from benchmark.backbones.hub.repository import Repository
from benchmark.core.recipe import Fit, Recipe, Resize
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_FITS: dict[str, Fit] = {"center": "crop", "squash": "stretch", "border": "pad"}


def registered(name: str, cache: Cache) -> dict[str, Any]:
    """What timm knows under a name, in the form of its config.json. Empty if nothing."""

    def look_up() -> dict[str, Any]:
        import timm  # Slow to import.

        architecture, _, tag = name.partition(".")
        if not timm.is_model(name) or (tag and name not in timm.list_models(architecture + ".*", include_tags=True)):
            return {}
        published = timm.get_pretrained_cfg(name)
        config = {"architecture": architecture, "pretrained_cfg": published.to_dict() if published else {}}
        return dict(json.loads(json.dumps(config)))

    return dict(cache.memo("timm", digest(name, version("timm")), look_up))


def timm_model(config: dict[str, Any], repository: Repository | None, checkpoint: CheckpointFile | None) -> Model:
    architecture, published = config["architecture"], config.get("pretrained_cfg", config)
    arguments = dict(config.get("model_args", {}))
    if architecture.startswith("vit_") and "_dinov2" in architecture:
        arguments.setdefault("img_size", 224)  # Published at 518 pixels, but evaluated at 224, for a fifth of the work.
    if architecture.startswith("vit_") and "_dinov3" in architecture:
        arguments.setdefault("global_pool", "token")  # Its authors' choice; timm's is the mean.
    if architecture.startswith("vit_") and "quickgelu" not in architecture and published.get("tag") == "openai":
        arguments.setdefault("act_layer", "quick_gelu")
    if checkpoint:
        weights = [checkpoint.path]
    else:
        named = published.get("hf_hub_filename")
        weights = repository.weights(*_WEIGHTS, *filter(None, [named])) if repository else [_from_url(published)]
    settings = [path] if repository and repository.local and (path := repository.file("config.json")) else []
    build = partial(_build, architecture, arguments, published, checkpoint or weights[0])
    return Model("timm", (architecture, arguments), weights, settings, build)


def _from_url(published: dict[str, Any]) -> Path:
    """A few of timm's models are not on the hub."""
    if not published.get("url"):
        raise ValueError("timm has no weights for it")
    # Where timm itself keeps them.
    path = Path(torch.hub.get_dir(), "checkpoints", Path(urlparse(published["url"]).path).name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(published["url"], str(path))
    return path


def _build(
    architecture: str, arguments: dict[str, Any], published: dict[str, Any], weights: Path | CheckpointFile
) -> Towers:
    import timm  # Slow to import.
    from timm.data.config import resolve_data_config

    if not timm.is_model(architecture):
        raise ValueError(f"timm {timm.__version__} has no architecture {architecture}")
    known = {key: value for key, value in published.items() if key in timm.models.PretrainedCfg.__dataclass_fields__}
    if isinstance(weights, Path):
        source = known | {"file": str(weights), "source": ""}
        network = timm.create_model(architecture, True, source, **{**arguments, "num_classes": 0})
    else:
        network = timm.create_model(architecture, False, known or None, **{**arguments, "num_classes": 0})
        # Each family's module has one, which reads its authors' checkpoints and resizes position embeddings.
        convert = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", lambda state, _: state)
        weights.fill(network, lambda state: convert(state, network))
    look = resolve_data_config(model=network)
    size = square_side(arguments.get("img_size") or look["input_size"][1:])
    resize = Resize(look["interpolation"], fill=tuple(round(255 * share) for share in look["mean"]))
    fit = _FITS[look["crop_mode"]]
    recipe = Recipe(
        size=size,
        fit=fit,
        centre=size / math.floor(size / look["crop_pct"]),
        grey=look["input_size"][0] == 1,
        resize=resize if fit == "pad" else Resize(resize.filter),
    )
    return Towers(network, recipe, tuple(look["mean"]), tuple(look["std"]))

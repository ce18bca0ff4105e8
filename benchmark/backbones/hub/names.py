"""From what the user typed to a model."""

import os
import re
from pathlib import Path

from benchmark.backbones.hub.from_open_clip import CONFIG, open_clip_model
from benchmark.backbones.hub.from_timm import registered, timm_model
from benchmark.backbones.hub.from_transformers import transformers_model
from benchmark.backbones.hub.model import Model
from benchmark.backbones.hub.repository import Repository
from benchmark.storage.cache import Cache

SHORT_NAMES = {
    "clip_vit_b32": "timm/vit_base_patch32_clip_224.openai",
    "siglip_vit_b16": "google/siglip-base-patch16-224",
    "dinov2_vit_s14": "vit_small_patch14_dinov2.lvd142m",
}
ON_HUB = ("hf-hub:", "hf_hub:", "https://huggingface.co/")
IN_FOLDER = "local-dir:"


def short_name(name: str) -> str:
    """The name itself, if it has no short one."""
    bare = _address(name).removeprefix("timm/")
    return next((short for short, long in SHORT_NAMES.items() if long.removeprefix("timm/") == bare), name)


def _address(name: str) -> str:
    return next((name.removeprefix(prefix).rstrip("/") for prefix in ON_HUB if name.startswith(prefix)), name)


def find(name: str, cache: Cache, weighted: bool = True) -> Model | None:
    """None if the name has the form of no model. Its weights are downloaded, unless only its design is wanted."""
    name = SHORT_NAMES.get(name, name)
    folder = Path(os.path.expanduser(name.removeprefix(IN_FOLDER)))  # noqa: PTH111 - it takes any text
    # A bare word is timm's, whatever folders happen to lie about.
    if re.fullmatch(r"[\w.-]+", name) and (config := registered(name, cache)):
        address = config["pretrained_cfg"].get("hf_hub_id")
        repository = Repository(address) if address else None
        # timm would give CLIP's own weights the wrong activation and crop, and drop their projection and text tower.
        is_clip = re.search(r"_clip(?!_gap)", config["architecture"]) and "_ft_" not in name
        if weighted and is_clip and repository and repository.file(CONFIG):
            return open_clip_model(repository, weighted)
        return timm_model(config, repository, weighted)
    if os.path.isdir(folder):  # noqa: PTH112
        return _in(Repository(str(folder.resolve()), local=True), weighted)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", _address(name)):
        return _in(Repository(_address(name)), weighted)
    return None


def _in(repository: Repository, weighted: bool) -> Model:
    if repository.file(CONFIG):
        return open_clip_model(repository, weighted)
    config = repository.settings("config.json")
    if "architecture" in config:
        return timm_model(config, repository, weighted)
    if "model_type" in config:
        return transformers_model(repository, weighted)
    raise ValueError(f"found neither {CONFIG} nor a config.json of timm or transformers there")

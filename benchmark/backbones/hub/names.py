"""From what the user typed to a model."""

import os
import re
from pathlib import Path

from benchmark.backbones.checkpoint_file import CheckpointFile
from benchmark.backbones.hub.from_open_clip import CONFIG, built_in, built_in_model, open_clip_model
from benchmark.backbones.hub.from_timm import registered, timm_model
from benchmark.backbones.hub.from_transformers import transformers_model
from benchmark.backbones.hub.model import Model
from benchmark.backbones.hub.repository import Repository
from benchmark.errors import UserError, listing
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


def parted(name: str, cache: Cache) -> tuple[str, str]:
    """`ARCHITECTURE:PATH` as its two parts. The path is empty for any other name."""
    prefix = next((each for each in (*ON_HUB, IN_FOLDER) if name.startswith(each)), "")
    rest = name.removeprefix(prefix)
    design, _, written = rest.partition(":")
    if not written or os.path.exists(rest):  # noqa: PTH110 - it takes any text
        return name, ""
    if re.fullmatch(r"\w+", written) and not Path(written).is_file() and (known := built_in(design, cache)):
        if written not in known["published"]:
            raise UserError(
                f"open_clip's {design} has no weights {written!r}. It has {listing(known['published'], 20)}."
            )
        return known["published"][written], ""
    return prefix + design, written


def find(name: str, cache: Cache, checkpoint: CheckpointFile | None) -> Model | None:
    """None if the name has the form of no model. Its weights are downloaded, unless a checkpoint replaces them."""
    name = SHORT_NAMES.get(name, name)
    folder = Path(os.path.expanduser(name.removeprefix(IN_FOLDER)))  # noqa: PTH111 - it takes any text
    # A bare word is timm's, whatever folders happen to lie about.
    if re.fullmatch(r"[\w.-]+", name) and (config := registered(name, cache)):
        address = config["pretrained_cfg"].get("hf_hub_id")
        repository = Repository(address) if address else None
        # timm would give CLIP's own weights the wrong activation and crop, and drop their projection and text tower.
        is_clip = re.search(r"_clip(?!_gap)", config["architecture"]) and "_ft_" not in name
        if is_clip and not checkpoint and repository and repository.file(CONFIG):
            return open_clip_model(repository, checkpoint)
        return timm_model(config, repository, checkpoint)
    if known := built_in(name, cache):
        if checkpoint:
            return built_in_model(name, known["design"], checkpoint)
        raise UserError(
            f"Say which weights, as {name}:PATH or {name}:TAG. Its tags: {listing(known['published'], 20)}."
        )
    if os.path.isdir(folder):  # noqa: PTH112
        return _in(Repository(str(folder.resolve()), local=True), checkpoint)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", _address(name)):
        return _in(Repository(_address(name)), checkpoint)
    return None


def _in(repository: Repository, checkpoint: CheckpointFile | None) -> Model:
    if repository.file(CONFIG):
        return open_clip_model(repository, checkpoint)
    config = repository.settings("config.json")
    if "architecture" in config:
        return timm_model(config, repository, checkpoint)
    if "model_type" in config:
        return transformers_model(repository, checkpoint)
    raise ValueError(f"found neither {CONFIG} nor a config.json of timm or transformers there")

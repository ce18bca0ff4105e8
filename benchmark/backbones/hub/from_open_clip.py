"""Models of open_clip."""

import importlib.util
import json
import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmark.backbones.checkpoint_file import CheckpointFile
from benchmark.backbones.hub.blocks import shorten
from benchmark.backbones.hub.model import Model, Towers, hushed, require, square_side
from benchmark.backbones.hub.repository import Repository
from benchmark.core.recipe import Fit, Recipe, Resize
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

CONFIG = "open_clip_config.json"
_LIBRARY = "open_clip_torch"
_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.safetensors", "open_clip_pytorch_model.bin")
_FITS: dict[str, Fit] = {"shortest": "crop", "squash": "stretch", "longest": "pad"}


def built_in(name: str, cache: Cache) -> dict[str, Any]:
    """What open_clip knows under a name such as `ViT-B-32`: its design, and where each set of weights is."""
    if not re.fullmatch(r"([A-Z]|convnext_|coca_)[\w-]+", name) or importlib.util.find_spec("open_clip") is None:
        return {}

    def look_up() -> dict[str, Any]:
        import open_clip  # Slow to import.

        if name not in open_clip.list_models():
            return {}
        tags = open_clip.list_pretrained_tags_by_model(name)
        places = {tag: open_clip.get_pretrained_cfg(name, tag).get("hf_hub") for tag in tags}
        published = {tag: "/".join(place.split("/")[:2]) for tag, place in places.items() if place}
        return {"design": open_clip.get_model_config(name), "published": published}

    return dict(cache.memo("open_clip", digest(name, version(_LIBRARY)), look_up))


def built_in_model(name: str, design: object, checkpoint: CheckpointFile) -> Model:
    return Model(_LIBRARY, design, [checkpoint.path], [], partial(_build, name, name, checkpoint))


def open_clip_model(repository: Repository, checkpoint: CheckpointFile | None) -> Model:
    require("open_clip", repository.address)
    config, design = repository.file(CONFIG), repository.settings(CONFIG)["model_cfg"]
    assert config is not None
    weights = checkpoint.path if checkpoint else repository.weights(*_WEIGHTS)[0]
    folder = f"local-dir:{config.parent}"
    # A tokenizer with files of its own has them beside the weights, where only the library knows their names.
    fetches = "hf_tokenizer_name" in design.get("text_cfg", {}) and not repository.local
    build = partial(_build, folder, f"hf-hub:{repository.address}" if fetches else folder, checkpoint or weights)
    return Model(_LIBRARY, design, [weights], [config], build)


def _build(source: str, tokenizer_source: str, weights: Path | CheckpointFile) -> Towers:
    import open_clip  # Slow to import.

    with hushed():  # It would warn that the weights are random.
        _refuse_code(open_clip.get_model_config(source), tokenizer_source)
        model = open_clip.create_model(source, load_weights=False, pretrained_text=False)
    if isinstance(weights, Path):
        open_clip.load_checkpoint(model, str(weights))
    else:
        weights.fill(model)
    tokenizer = open_clip.get_tokenizer(tokenizer_source)
    look = open_clip.get_model_preprocess_cfg(model)
    fit = _FITS[look["resize_mode"]]
    resize = Resize(look["interpolation"], fill=(look["fill_color"],) * 3 if fit == "pad" else ())
    image = model.visual
    del model.visual
    if type(image) is open_clip.transformer.VisionTransformer:
        shorten(image.transformer, first_token_only=image.pool_type == "tok" and image.attn_pool is None)
        image.output_tokens = False
    causal = type(model) is open_clip.CLIP and model.attn_mask is not None and model.text_pool_type == "argmax"
    if causal:
        shorten(model.transformer, first_token_only=False)
    # A function, unlike the tokenizer and its large tables, is shared by copies of the tower.
    text = (_CausalText if causal else _Text)(model, lambda sentences: tokenizer(sentences))
    recipe = Recipe(size=square_side(look["size"]), fit=fit, resize=resize)
    return Towers(image, recipe, tuple(look["mean"]), tuple(look["std"]), text)


def _refuse_code(design: dict[str, Any], source: str) -> None:
    """open_clip hands some text towers to transformers, which would offer to run code that comes with them."""
    text = design.get("text_cfg", {})
    if "trust_remote_code" in json.dumps(design):
        raise ValueError("it asks to run code of its own, which is never done")
    if text.get("hf_model_name") or text.get("hf_tokenizer_name"):
        require("transformers", source)
        import transformers

        if name := text.get("hf_model_name"):
            transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if name := text.get("hf_tokenizer_name"):
            place = source.removeprefix("local-dir:") if source.startswith("local-dir:") else name
            transformers.AutoTokenizer.from_pretrained(place, trust_remote_code=False)


class _Text(nn.Module):
    def __init__(self, model: Any, tokenize: Callable[[list[str]], Tensor]) -> None:
        super().__init__()
        self.model, self._tokenize = model, tokenize

    def forward(self, sentences: list[str]) -> Tensor:
        return self._encode(self._tokenize(list(sentences)).to(self.model.logit_scale.device))

    def _encode(self, tokens: Tensor) -> Tensor:
        features: Tensor = self.model.encode_text(tokens)
        return features


class _CausalText(_Text):
    """No token sees a later one, so the padding, which is most of a prompt's 77 tokens, is left out."""

    def _encode(self, tokens: Tensor) -> Tensor:
        model, ends = self.model, tokens.argmax(-1)
        length = int(ends.max()) + 1
        x = model.token_embedding(tokens[:, :length]) + model.positional_embedding[:length]
        x = model.transformer(x, attn_mask=model.attn_mask[:length, :length])
        x, projection = model.ln_final(x[torch.arange(len(x)), ends]), model.text_projection
        features: Tensor = x @ projection if isinstance(projection, Tensor) else projection(x) if projection else x
        return features

"""Models of open_clip."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmark.backbones.hub.blocks import shorten
from benchmark.backbones.hub.model import Model, Towers, hushed, require, square_side
from benchmark.backbones.hub.repository import Repository
from benchmark.core.recipe import Fit, Recipe, Resize

CONFIG = "open_clip_config.json"
_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.safetensors", "open_clip_pytorch_model.bin")
_FITS: dict[str, Fit] = {"shortest": "crop", "squash": "stretch", "longest": "pad"}


def open_clip_model(repository: Repository, weighted: bool) -> Model:
    require("open_clip", repository.address)
    config = repository.file(CONFIG)
    assert config is not None
    weights = repository.weights(*_WEIGHTS) if weighted else []
    build = partial(_build, repository, config.parent, weights)
    return Model("open_clip_torch", repository.settings(CONFIG)["model_cfg"], weights, [config], build)


def _build(repository: Repository, folder: Path, weights: list[Path], weighted: bool) -> Towers:
    import open_clip  # Slow to import.

    with hushed():  # It would warn that the weights are random.
        model = open_clip.create_model(f"local-dir:{folder}", load_weights=False, pretrained_text=False)
    if weighted:
        open_clip.load_checkpoint(model, str(weights[0]))
    # A tokenizer with files of its own has them beside the weights, where only the library knows their names.
    own_files = "hf_tokenizer_name" in repository.settings(CONFIG)["model_cfg"].get("text_cfg", {})
    source = f"hf-hub:{repository.address}" if own_files and not repository.local else f"local-dir:{folder}"
    tokenizer = open_clip.get_tokenizer(source)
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

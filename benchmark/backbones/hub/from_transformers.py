"""Models of transformers."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from benchmark.backbones.checkpoint_file import CheckpointFile, State
from benchmark.backbones.hub.model import Model, Towers, hushed, require, square_side
from benchmark.backbones.hub.repository import Repository
from benchmark.core.recipe import Recipe, Resize
from benchmark.data.decode import resized
from benchmark.errors import listing

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
# Notes on how the file was saved, and on a head that is dropped.
_BESIDE_THE_DESIGN = ("transformers_version", "torch_dtype", "dtype", "_name_or_path", "id2label", "label2id")
# Their `pooler_output` has been through a layer that pretraining leaves untrained, or there is none.
_READ_AT_CLASS_TOKEN = ("vit", "deit", "vit_mae", "vit_msn")


def transformers_model(repository: Repository, checkpoint: CheckpointFile | None) -> Model:
    require("transformers", repository.address)
    config = repository.file("config.json")
    preparation = repository.file("preprocessor_config.json") or repository.file("processor_config.json")
    if config is None or preparation is None:
        raise ValueError("it has no preprocessor_config.json to say how images are prepared. Is it a model of images?")
    design = {key: value for key, value in repository.settings("config.json").items() if key not in _BESIDE_THE_DESIGN}
    weights = [checkpoint.path] if checkpoint else repository.weights(*_WEIGHTS)
    return Model(
        "transformers", design, weights, [config, preparation], partial(_build, repository, config.parent, checkpoint)
    )


def _build(repository: Repository, folder: Path, checkpoint: CheckpointFile | None) -> Towers:
    import transformers  # Slow to import.

    if (kind := repository.settings("config.json").get("model_type")) not in transformers.CONFIG_MAPPING:
        raise ValueError(f"transformers {transformers.__version__} has no {kind}, and a model's own code is never run")
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    with hushed():
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model = _network(folder, checkpoint)
    look = _preparation(processor)
    if not hasattr(model, "get_text_features"):
        return Towers(_Image(model), *look)
    with hushed():
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository.address, trust_remote_code=False)
    length = min(tokenizer.model_max_length, model.config.text_config.max_position_embeddings)
    # SigLIP reads its last position, padding or not, and was trained with no mask.
    full = str(kind).startswith("siglip")
    options = {"padding": "max_length", "return_attention_mask": False} if full else {"padding": True}

    def tokenize(sentences: list[str]) -> Any:
        return tokenizer(sentences, truncation=True, max_length=length, return_tensors="pt", **options)

    return Towers(_Image(_without(model, "text")), *look, _Text(_without(model, "vis"), tokenize))


def _network(folder: Path, checkpoint: CheckpointFile | None) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type == "vit_mae":
        config.mask_ratio = 0.0
    classifies = any(name.endswith("ForImageClassification") for name in config.architectures or ())
    kind: Any = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    if config.architectures and config.architectures[0].endswith("VisionModelWithProjection"):
        kind = getattr(transformers, config.architectures[0])
    options: dict[str, Any] = {"trust_remote_code": False, "dtype": torch.float32}
    if checkpoint is None:
        model, report = kind.from_pretrained(folder, config=config, output_loading_info=True, **options)
    else:
        model = kind.from_config(config, **options) if hasattr(kind, "from_config") else kind(config)
        report = {"missing_keys": ()}
    if classifies:
        model.classifier = nn.Identity()  # What it then calls logits is what its head would be given.
    elif config.model_type in _READ_AT_CLASS_TOKEN:
        model.pooler = None
    if checkpoint:
        checkpoint.fill(model, partial(_renamed, model))
    if missing := sorted(set(report["missing_keys"]) & set(model.state_dict())):
        raise ValueError(f"its weights lack {listing(missing, 4)}")
    return model


def _renamed(model: Any, state: State) -> State:
    """Saved files keep older names than the library's layers have, and only its loader knows the translation."""
    options = {"config": model.config, "ignore_mismatched_sizes": True, "output_loading_info": True}
    loaded, report = type(model).from_pretrained(None, state_dict=state, **options)
    wrong = {
        *report["missing_keys"],
        *(each if isinstance(each, str) else each[0] for each in report["mismatched_keys"]),
    }
    renamed = {name: value for name, value in loaded.state_dict().items() if name not in wrong}
    return renamed | {name: torch.empty(0) for name in report["unexpected_keys"]}


def _without(model: Any, tower: str) -> Any:
    """The model less the parts whose names begin so. The weights are not copied."""
    other = copy.deepcopy(model, {id(value): value for value in model.parameters()})
    for name in [name for name, _ in other.named_children() if name.startswith(tower)]:
        delattr(other, name)
    return other


def _preparation(processor: Any) -> tuple[Recipe, tuple[float, ...], tuple[float, ...]]:
    settings = processor.to_dict()
    sides = {key: value for key, value in dict(settings["size"]).items() if value}
    keeps_proportions, side = "shortest_edge" in sides, square_side(list(sides.values()))
    size = side
    if settings.get("do_center_crop"):
        size = square_side([value for value in dict(settings["crop_size"]).values() if value])
    elif settings.get("crop_pct"):  # ConvNeXt's way, which squashes from 384 pixels.
        keeps_proportions, side = (True, int(size / settings["crop_pct"])) if size < 384 else (False, size)
    resize = Resize(Image.Resampling(settings["resample"]).name.lower(), rounds_down=True)
    recipe = Recipe(size=size, fit="crop" if keeps_proportions else "stretch", centre=size / side, resize=resize)
    normalises = settings.get("do_normalize")
    mean, std = (settings["image_mean"], settings["image_std"]) if normalises else (0.0, 1.0)
    mean, std = (tuple(np.ravel(each).tolist()) for each in (mean, std))

    # A processor is a program, which may do more than these settings tell.
    coarse = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    picture = Image.fromarray(coarse).resize((420, 300), Image.Resampling.BICUBIC)
    ours = np.asarray(resized(picture, size, recipe.fit, side, resize)) / 255
    theirs = processor(images=picture, return_tensors="pt")["pixel_values"][0].movedim(0, -1).numpy()
    if theirs.shape != ours.shape or np.abs(theirs * std + mean - ours).mean() > 0.01:
        raise ValueError(f"its {type(processor).__name__} does more than resize, crop and normalise")
    return recipe, mean, std


def _pooled(output: Any) -> Tensor:
    """transformers 4 gives a tower's features bare."""
    return output if isinstance(output, Tensor) else output.pooler_output


class _Image(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        if hasattr(self.model, "get_text_features"):
            return _pooled(self.model.get_image_features(pixel_values=images))
        kind, options = self.model.config.model_type, {}
        if kind == "vit_mae":  # It would shuffle the patches.
            patches = self.model.embeddings.patch_embeddings.num_patches
            options["noise"] = torch.arange(patches, device=images.device).expand(len(images), -1)
        output = self.model(pixel_values=images, **options)
        found: list[Tensor] = [output[key] for key in ("logits", "image_embeds", "pooler_output") if key in output]
        if found:
            return found[0].flatten(1)
        tokens: Tensor = output.last_hidden_state
        if tokens.ndim == 4:
            return tokens.mean((2, 3))
        return tokens[:, 0] if kind in _READ_AT_CLASS_TOKEN else tokens.mean(1)


class _Text(nn.Module):
    def __init__(self, model: Any, tokenize: Callable[[list[str]], Any]) -> None:
        super().__init__()
        self.model, self._tokenize = model, tokenize

    def forward(self, sentences: list[str]) -> Tensor:
        tokens = self._tokenize(list(sentences)).to(next(self.parameters()).device)
        return _pooled(self.model.get_text_features(**tokens))

"""Learners that tune a pretrained backbone on each task. They get a copy of it, so no task sees another's changes."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.bounds import ExampleCount, PartShare, Rate, Steps
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.errors import Unsupported
from benchmark.learners.alignment import prototype_loss, prototype_scores
from benchmark.learners.layers import unit
from benchmark.learners.named import LOGIT_SCALE
from benchmark.runtime.progress import track

# Pixels whose activations are held at once: 32 images of 224 × 224.
_PIXELS_AT_ONCE = 32 * 224**2
# The projections to queries, keys and values, as transformers and timm name them.
_ATTENTION = ("q_proj", "k_proj", "v_proj", "qkv", "query", "key", "value")
# The factor on cosines to learned class weights. CLIP's suits only the narrow range of cosines to text.
_NAMELESS_SCALE = 20.0


def _chunks(images: Tensor) -> tuple[Tensor, ...]:
    return torch.split(images, max(_PIXELS_AT_ONCE // images.shape[-1] ** 2, 1), dim=1)


@torch.no_grad()
def _features(backbone: nn.Module, images: Tensor) -> Tensor:
    return torch.cat([backbone(chunk) for chunk in _chunks(images)], dim=1)


class Pmf(Learner):
    """The last stage of P>M>F (Hu et al. 2022): augmented support images should match the plain ones' prototypes."""

    stage = Stage("pmf", 1)
    needs = ("images",)
    differentiable: ClassVar[bool] = False

    inner_steps: Steps = 50
    #: Of Adam. At zero the backbone stays as it is.
    inner_rate: Rate = 1e-5

    def _backward(self, backbone: Any, support: Support) -> None:
        groups = [support.x, backbone.augmented(support.x)]
        fits = 2 * support.x.shape[1] * support.x.shape[-1] ** 2 <= _PIXELS_AT_ONCE
        plain, varied = (backbone(each) if fits else _features(backbone, each).requires_grad_() for each in groups)
        prototype_loss(varied, support.with_x(plain)).backward()
        if not fits:
            # The same gradient in bounded memory: each chunk runs again, to pass back its features' share.
            for images, features in zip(groups, (plain, varied), strict=True):
                assert features.grad is not None
                chunks = _chunks(images)
                for chunk, slope in zip(chunks, torch.split(features.grad, chunks[0].shape[1], 1), strict=True):
                    backbone(chunk).backward(slope)

    def fit_images(self, backbone: Any, support: Support) -> Classifier:
        optimiser = torch.optim.Adam(backbone.network.parameters(), self.inner_rate, fused=True)
        for _ in track(range(self.inner_steps if self.inner_rate else 0), "tune the backbone"):
            self._backward(backbone, support)
            optimiser.step()
            optimiser.zero_grad()
        prototypes = support.class_means(_features(backbone, support.x))
        return lambda queries: prototype_scores(_features(backbone, queries), prototypes)


def why_no_lora() -> str:
    return "" if find_spec("peft") else 'it needs peft: pip install "lowshot-bench[lora]"'


def _batches(rows: int, size: int) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(rows).split(size)


class Lora(Learner):
    """CLIP-LoRA (Zanella and Ben Ayed 2024): low-rank adapters on the attention of both towers.

    Without names, the classes' weights start as their mean features, and are learned with the adapters.
    """

    stage = Stage("lora", 1)
    needs = ("images",)
    wants = ("names",)
    differentiable: ClassVar[bool] = False

    rank: Annotated[int, Field(ge=1, le=256)] = 2
    steps_per_shot: Steps = 500
    inner_rate: Rate = 2e-4
    inner_batch: ExampleCount = 32
    dropout: PartShare = 0.25

    def _adapters(self, tower: nn.Module) -> list[nn.Parameter]:
        """They are added to `tower` in place."""
        from peft import LoraConfig, inject_adapter_in_model  # Slow to import.

        linear = (name for name, layer in tower.named_modules() if isinstance(layer, nn.Linear))
        if not (targets := [name for name in linear if name.rpartition(".")[2] in _ATTENTION]):
            raise Unsupported("it needs a transformer, and this backbone has no attention layers that it knows")
        config = LoraConfig(r=self.rank, lora_alpha=1, use_rslora=True, lora_dropout=self.dropout)
        config.target_modules = targets
        inject_adapter_in_model(config, tower)
        for name, layer in tower.named_modules():
            layer.training = "lora_dropout" in name
        return [parameter for parameter in tower.parameters() if parameter.requires_grad]

    def fit_images(self, backbone: Any, support: Support) -> Classifier:
        trained, sentences = self._adapters(backbone.network), support.sentences
        if sentences is None:
            trained.append(own := nn.Parameter(unit(support.class_means(_features(backbone, support.x))[0])))
        else:
            trained += self._adapters(backbone.text)

        def weights() -> Tensor:
            if sentences is None:
                return _NAMELESS_SCALE * unit(own).T
            text = unit(backbone.text(sentences.ravel().tolist()).float()).unflatten(0, (support.ways, -1))
            return LOGIT_SCALE * unit(text.mean(1)).T

        steps = self.steps_per_shot * int(np.median(support.counts))
        optimiser = torch.optim.AdamW(trained, self.inner_rate, weight_decay=1e-2, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps, min(1e-6, self.inner_rate))
        batches = _batches(len(support.y), self.inner_batch)
        for _ in track(range(steps), "tune the adapters"):
            batch = next(batches).to(support.x.device)
            scores = unit(backbone(backbone.augmented(support.x[0, batch]))) @ weights()
            functional.cross_entropy(scores, support.y[batch], weight=1 / support.y.bincount()).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        backbone.eval()
        with torch.no_grad():
            final = weights()
        return lambda queries: unit(_features(backbone, queries)) @ final

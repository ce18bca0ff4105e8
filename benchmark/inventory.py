"""Plain descriptions of everything that can be named, for `list`."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmark.backbones.recipe import ARCHITECTURES
from benchmark.errors import unknown_name
from benchmark.registry import Registry

_PRETRAINED = {
    "resnet18.a1_in1k": "Pretrained on ImageNet-1k. Any timm model works by its name",
    "resnet50.a1_in1k": "Pretrained on ImageNet-1k",
    "vit_small_patch14_dinov2.lvd142m": "DINOv2, self-supervised on 142 million images",
}


def inventory(kind: str, plugins: Sequence[Path] = ()) -> list[dict[str, Any]]:
    """Each entry has a `name` and a `description`, and an `error` if it cannot be used."""
    registry = Registry(plugins)
    entries: list[dict[str, Any]]
    if kind == "methods":
        entries = [
            {"name": m.name, "description": m.description, "groups": list(m.groups), "error": m.unavailable}
            | {"transductive": m.learner.transductive, "settings": m.settings()}
            for m in registry.methods.values()
        ]
    elif kind == "hallucinators":
        entries = [
            {"name": name, "description": (inspect.getdoc(h) or "").partition("\n")[0], "settings": h.settings()}
            for name, h in registry.hallucinators.items()
        ]
    elif kind == "datasets":
        fields = ("name", "description", "groups", "protocols", "backbone", "options", "licence", "citation")
        entries = [{name: getattr(dataset, name) for name in fields} for dataset in registry.datasets.values()]
    elif kind == "backbones":
        entries = [{"name": name, "description": text} for name, text in (ARCHITECTURES | _PRETRAINED).items()]
    else:
        raise unknown_name("kind", kind, ["methods", "hallucinators", "datasets", "backbones"])
    broken = [{"name": Path(b.source).name, "description": "Broken plugin", "error": b.error} for b in registry.broken]
    return entries + broken

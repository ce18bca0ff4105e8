"""Plain descriptions of everything that can be named, for `list`."""

import inspect
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmark.core.recipe import ARCHITECTURES
from benchmark.errors import unknown_name
from benchmark.plugins.registry import Registry

KINDS = ("methods", "hallucinators", "datasets", "backbones", "protocols")


def inventory(kind: str, paths: Sequence[Path] = ()) -> list[dict[str, Any]]:
    """Each entry has a `name` and a `description`, and an `error` if it cannot be used."""
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    registry = Registry(paths)
    entries: list[dict[str, Any]] = json.loads(json.dumps(_entries(kind, registry), default=str))
    broken = [{"name": Path(b.source).name, "description": "Broken plugin", "error": b.error} for b in registry.broken]
    return entries + broken


def _summary(thing: object) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]


def _entries(kind: str, registry: Registry) -> list[dict[str, Any]]:
    if kind == "methods":
        return [
            {"name": m.name, "description": m.description, "groups": list(m.groups), "error": m.unavailable}
            | {"title": m.title, "citation": m.citation, "needs": m.learner.needs}
            | {"transductive": m.learner.transductive, "settings": m.settings()}
            for m in registry.methods.values()
        ]
    if kind == "hallucinators":
        found = registry.hallucinators.items()
        return [{"name": name, "description": _summary(each), "settings": each.settings()} for name, each in found]
    if kind == "protocols":
        kinds = registry.protocols.values()
        return [{"name": each.name, "description": _summary(each), "options": each.option_names()} for each in kinds]
    if kind == "datasets":
        fields = ("name", "description", "groups", "protocols", "backbone", "options", "licence", "citation")
        return [{name: getattr(dataset, name) for name in fields} for dataset in registry.datasets.values()]
    from benchmark.backbones.pretrained import LISTED

    brought = {name: network.description for name, network in registry.backbones.items()}
    return [{"name": name, "description": text} for name, text in (ARCHITECTURES | LISTED | brought).items()]

"""Plain descriptions of everything that can be named, for `list`."""

import inspect
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmark.core.recipe import ARCHITECTURES
from benchmark.data.hashes import stamp
from benchmark.errors import unknown_name
from benchmark.plugins import loading as plugins
from benchmark.plugins.registry import Registry
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache, read_checked, write_checked
from benchmark.storage.shipped import shipped

KINDS = ("methods", "hallucinators", "datasets", "backbones")
_PRETRAINED = {
    "resnet18.a1_in1k": "Pretrained on ImageNet-1k. Any timm model works by its name",
    "resnet50.a1_in1k": "Pretrained on ImageNet-1k",
    "vit_small_patch14_dinov2.lvd142m": "DINOv2, self-supervised on 142 million images",
}


def inventory(kind: str, paths: Sequence[Path] = ()) -> list[dict[str, Any]]:
    """Each entry has a `name` and a `description`, and an `error` if it cannot be used.

    Loading methods imports torch, so the answer is cached until a file that it came from changes.
    """
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    files = [file.resolve() for path in paths for file in plugins.plugin_files(path)]
    key = digest(kind, list(map(str, files)), sys.executable, __file__, os.environ.get("PYTHONPATH"))
    cache = Cache.at()
    with suppress(OSError):
        stored = read_checked(cache.root / "inventory" / key / "value.json")
        if stored and stored["stamp"] == stamp(stored["sources"]):
            return list(stored["entries"])
    registry = Registry(paths)
    entries: list[dict[str, Any]] = json.loads(json.dumps(_entries(kind, registry), default=str))
    if not registry.broken:  # What breaks a plugin may be mended where no stamp would show it.
        with suppress(OSError), cache.entry("inventory", key) as folder:
            sources = _sources()
            write_checked(folder / "value.json", {"sources": sources, "stamp": stamp(sources), "entries": entries})
    broken = [{"name": Path(b.source).name, "description": "Broken plugin", "error": b.error} for b in registry.broken]
    return entries + broken


def _sources() -> list[str]:
    """Loaded files of the project and of plugins; and the folders that change when one, or a package, is added."""
    ours = {"benchmark", *(name.partition(".")[0] for name in plugins.installed_plugins())}
    files = {
        file
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
        and (name.partition(".")[0] in ours or name.startswith(plugins.MODULE_PREFIX) or not plugins.is_installed(file))
    }
    folders = {*sys.path, *(str(shipped(name)) for name in plugins.BUILTIN_FOLDERS)}
    return sorted(path for path in files | folders if path and Path(path).exists())


def _entries(kind: str, registry: Registry) -> list[dict[str, Any]]:
    if kind == "methods":
        return [
            {"name": m.name, "description": m.description, "groups": list(m.groups), "error": m.unavailable}
            | {"transductive": m.learner.transductive, "settings": m.settings()}
            for m in registry.methods.values()
        ]
    if kind == "hallucinators":
        return [
            {"name": name, "description": (inspect.getdoc(h) or "").partition("\n")[0], "settings": h.settings()}
            for name, h in registry.hallucinators.items()
        ]
    if kind == "datasets":
        fields = ("name", "description", "groups", "protocols", "backbone", "options", "licence", "citation")
        return [{name: getattr(dataset, name) for name in fields} for dataset in registry.datasets.values()]
    brought = {name: network.description for name, network in registry.backbones.items()}
    return [{"name": name, "description": text} for name, text in (ARCHITECTURES | _PRETRAINED | brought).items()]

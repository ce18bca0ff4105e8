"""`check`: the contract for named methods, or for everything that plugin files export."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from benchmark.core.method import Method
from benchmark.core.recipe import Recipe
from benchmark.errors import UserError
from benchmark.network import Network
from benchmark.plugins import loading as plugins
from benchmark.plugins.contract import Finding, check_method
from benchmark.plugins.registry import Registry

# A hallucinator is tried with this method, which needs no training and passes gradients.
_HOST = "nearest_mean"


def findings(methods: Sequence[str | Method], paths: Sequence[Path]) -> Iterator[tuple[str, list[Finding]]]:
    """Each name with its findings. A plugin that does not load is a failure, under its file's name."""
    if not (methods or paths):
        raise UserError("Give --plugin PATH or --method NAME.")
    registry = Registry(paths, [method for method in methods if isinstance(method, Method)])
    files = {str(file.resolve()) for path in paths for file in plugins.plugin_files(path)}
    own = {
        export: [name for name in found if not methods and registry.sources.get((export, name)) in files]
        for export, found in (
            ("METHODS", registry.methods),
            ("HALLUCINATORS", registry.hallucinators),
            ("BACKBONES", registry.backbones),
            ("DATASETS", registry.datasets),
            ("PROTOCOLS", registry.protocols),
        )
    }
    for broken in registry.broken:
        if not files or str(Path(broken.source).resolve()) in files:
            yield Path(broken.source).name, [Finding("loads", "failed", broken.error)]
    named = [method if isinstance(method, str) else method.name for method in methods]
    for name in registry.method_names([*named, *own["METHODS"], *(f"{_HOST}+{h}" for h in own["HALLUCINATORS"])]):
        yield name, check_method(registry.method(name))
    for name in own["BACKBONES"]:
        yield name, [_check_network(registry.backbones[name])]
    for name in own["DATASETS"]:
        yield name, [Finding("data", "skipped", f"it loads; `data check {name}` reads its files")]
    for name in own["PROTOCOLS"]:
        yield name, [Finding("protocol", "skipped", f"it loads; `export episodes --protocol {name}` shows its tasks")]


def _check_network(network: Network) -> Finding:
    check = "finite features that do not depend on the batch"
    images = torch.rand(3, 3, network.size, network.size, generator=torch.Generator().manual_seed(0))
    try:
        encoder = network.encoder(Recipe(), {})
        with torch.no_grad():
            together, apart = encoder(images), encoder(images[:2])
    except Exception as error:
        return Finding(check, "failed", f"{type(error).__name__}: {error}")
    return Finding(check, "passed" if together[:2].allclose(apart, rtol=1e-3, atol=1e-4) else "failed")

"""Methods, hallucinators, data sets and backbones by name."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchmark.core.recipe import ARCHITECTURES
from benchmark.data.catalog import Catalog
from benchmark.data.dataset import Dataset, Location
from benchmark.errors import UserError, listing, unknown_name
from benchmark.plugins import loading as plugins
from benchmark.runtime.digest import digest, source_digest
from benchmark.storage.shipped import shipped

if TYPE_CHECKING:
    from benchmark.core.method import Method
    from benchmark.core.parts import Hallucinator
    from benchmark.network import Network

_EXPORTS = ("METHODS", "HALLUCINATORS", "DATASETS", "BACKBONES")


@dataclass(frozen=True)
class Broken:
    """A plugin that could not be used. It stops nothing else."""

    source: str
    error: str


class Registry:
    """Built-in plugins, then installed packages', then the given paths, then objects given directly."""

    def __init__(self, paths: Sequence[Path] = (), extra: Sequence["Method | Dataset"] = ()) -> None:
        self._files = [file for path in paths for file in plugins.plugin_files(path)]
        self._extra = extra
        self.broken: list[Broken] = []
        #: The file that each export and name came from, once that export has been asked for.
        self.sources: dict[tuple[str, str], str] = {}

    def _load(self, sources: Iterable[Path | str]) -> list[ModuleType]:
        modules = []
        for source in sources:
            try:
                modules.append(plugins.load(source))
            except (Exception, SystemExit) as error:
                self.broken.append(Broken(str(source), f"{type(error).__name__}: {error}"))
        return list(dict.fromkeys(modules))

    @cached_property
    def _outside(self) -> list[ModuleType]:
        """The plugins that are not built in."""
        modules = self._load([*plugins.installed_plugins(), *self._files])
        for module in modules:
            # Pins the key to the code that was loaded, whatever is edited while a long run goes on.
            source_digest(module.__name__)
            if not any(hasattr(module, name) for name in _EXPORTS):
                self._complain(module, f"it exports none of {listing(_EXPORTS)}")
        return modules

    def _modules(self, folder: str) -> list[ModuleType]:
        built_in = self._load(plugins.plugin_files(shipped(folder)))
        return list(dict.fromkeys(built_in + self._outside))

    @cached_property
    def _method_modules(self) -> list[ModuleType]:
        return self._modules("methods")

    def _complain(self, module: ModuleType, error: str) -> None:
        self.broken.append(Broken(str(module.__file__), error))

    def _collect(
        self, modules: list[ModuleType], export: str, kind: type, fault: Callable[[Any], str] = lambda _: ""
    ) -> dict[str, Any]:
        """What the modules export under one name. An item with a `fault` is left out alone."""
        found: dict[str, Any] = {}
        by_key = export == "HALLUCINATORS"
        for module in modules:
            exported: Any = getattr(module, export, {} if by_key else [])
            shaped = isinstance(exported, Mapping if by_key else list | tuple)
            if not shaped or not all(isinstance(item, kind) for item in (exported.values() if by_key else exported)):
                self._complain(module, f"{export} must be a {'dict' if by_key else 'list'} of {kind.__name__} objects")
                continue
            for name, item in exported.items() if by_key else ((item.name, item) for item in exported):
                if not isinstance(name, str) or not re.fullmatch(r"[^\s,]+", name) or name == "all":
                    self._complain(module, f"{name!r} cannot be a name; use text without spaces or commas, not 'all'")
                elif reason := fault(item):
                    self._complain(module, f"{name}: {reason}")
                elif found.setdefault(name, item) is not item:
                    self._complain(module, f"the name {name!r} is taken; choose another")
                else:
                    self.sources[export, name] = str(module.__file__)
        return found | {item.name: item for item in self._extra if isinstance(item, kind)}

    @cached_property
    def methods(self) -> dict[str, "Method"]:
        from benchmark.core.method import Method  # Imports torch, which data sets do without.

        for item in self._extra:
            if isinstance(item, Method) and (reason := _method_fault(item)):
                raise UserError(f"The method {item.name}: {reason}.")
        return self._collect(self._method_modules, "METHODS", Method, _method_fault)

    @cached_property
    def hallucinators(self) -> dict[str, "Hallucinator"]:
        from benchmark.core.parts import Hallucinator

        return self._collect(self._method_modules, "HALLUCINATORS", Hallucinator)

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        found = self._collect(self._modules("datasets"), "DATASETS", Dataset)
        for module in self._outside:
            for name, dataset in found.items():
                if self.sources.get(("DATASETS", name)) == str(module.__file__):
                    found[name] = replace(dataset, load=partial(_load_with_code, dataset, module.__name__))
        return found

    @cached_property
    def backbones(self) -> dict[str, "Network"]:
        """Only those that plugins bring."""
        from benchmark.network import Network

        taken = "the name is taken; choose another"
        return self._collect(self._outside, "BACKBONES", Network, lambda n: taken if n.name in ARCHITECTURES else "")

    def method(self, name: str) -> "Method":
        """A registered method, or `METHOD+HALLUCINATOR`."""
        if name in self.methods:
            return self.methods[name]
        plain, plus, added = name.rpartition("+")
        if not plus:
            raise self._unknown("method", name, [*self.methods, *_groups(self.methods), "all"])
        method = self.method(plain)
        if added not in self.hallucinators:
            raise self._unknown("hallucinator", added, self.hallucinators)
        return replace(method, name=name, hallucinator=self.hallucinators[added], retrain=True, at_test={})

    def dataset(self, name: str) -> Dataset:
        """A registered data set, or `FAMILY:MEMBER` of one that is registered as `FAMILY:NAME`."""
        family, colon, member = name.partition(":")
        if colon and member and (template := self.datasets.get(f"{family}:NAME")):
            return replace(template, name=name, options={**template.options, "name": member})
        if name not in self.datasets:
            raise self._unknown("data set", name, [*self.datasets, *_groups(self.datasets)])
        return self.datasets[name]

    def method_names(self, names: Iterable[str]) -> list[str]:
        """With groups such as `paper` spelt out, each name checked and given once."""
        groups = _groups(self.methods) | {"all": list(self.methods)}
        expanded = (each for name in names for each in _members(name, self.methods, groups))
        return list(dict.fromkeys(self.method(name).name for name in expanded))

    def dataset_names(self, names: Iterable[str]) -> list[str]:
        expanded = (each for name in names for each in _members(name, self.datasets, _groups(self.datasets)))
        return list(dict.fromkeys(self.dataset(name).name for name in expanded))

    def _unknown(self, kind: str, name: str, known: Iterable[str]) -> UserError:
        broken = "".join(f"\nThe plugin {each.source} is broken: {each.error}" for each in self.broken)
        return UserError(f"{unknown_name(kind, name, known)}{broken}")


def _method_fault(method: "Method") -> str:
    from benchmark.core.parts import Hallucinator, Learner

    if not isinstance(method.learner, Learner) or not isinstance(method.hallucinator, Hallucinator | None):
        return "it takes instances of Learner and Hallucinator, as in Method(name, MyLearner(), MyHallucinator())"
    if isinstance(method.groups, str):
        return "groups must be a tuple of names"
    try:
        json.dumps(method.settings(), allow_nan=False)
    except Exception as error:
        return f"its settings cannot be stored as JSON ({error}); use plain values, or override settings()"
    return ""


def _load_with_code(dataset: Dataset, module: str, location: Location) -> Catalog:
    """A plugin's code decides what its files become, so it counts as part of their content."""
    catalog = dataset.load(location)
    return replace(catalog, content=digest(catalog.content, source_digest(module)))


def _members(name: str, items: Mapping[str, object], groups: Mapping[str, list[str]]) -> list[str]:
    return [name] if name in items else groups.get(name, [name])


def _groups(items: Mapping[str, "Method"] | Mapping[str, Dataset]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, item in items.items():
        for group in item.groups:
            groups.setdefault(group, []).append(name)
    return groups

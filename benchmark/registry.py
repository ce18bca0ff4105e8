"""Methods, hallucinators and data sets by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchmark import plugins
from benchmark.data.dataset import Dataset
from benchmark.errors import UserError, unknown_name

if TYPE_CHECKING:
    from benchmark.core.method import Method
    from benchmark.core.parts import Hallucinator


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
        modules = self._load([*plugins.installed_plugins(), *self._files])
        for module in modules:
            if not any(hasattr(module, name) for name in ("METHODS", "HALLUCINATORS", "DATASETS")):
                self._complain(module, "it exports none of METHODS, HALLUCINATORS and DATASETS")
        return modules

    def _modules(self, folder: str) -> list[ModuleType]:
        built_in = self._load(plugins.plugin_files(plugins.builtin_folder(folder)))
        return list(dict.fromkeys(built_in + self._outside))

    @cached_property
    def _method_modules(self) -> list[ModuleType]:
        return self._modules("methods")

    def _complain(self, module: ModuleType, error: str) -> None:
        self.broken.append(Broken(str(module.__file__), error))

    def _collect(self, modules: list[ModuleType], export: str, kind: type) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for module in modules:
            exported = getattr(module, export, [])
            items = exported.values() if isinstance(exported, Mapping) else exported
            if not isinstance(items, Iterable) or not all(isinstance(item, kind) for item in items):
                self._complain(module, f"{export} must hold only {kind.__name__} objects")
                continue
            names = exported if isinstance(exported, Mapping) else [item.name for item in items]
            for name, item in zip(names, items, strict=True):
                if found.setdefault(name, item) is not item:
                    self._complain(module, f"the name {name!r} is taken; choose another")
        return found | {item.name: item for item in self._extra if isinstance(item, kind)}

    @cached_property
    def methods(self) -> dict[str, "Method"]:
        from benchmark.core.method import Method  # Imports torch, which data sets do without.

        return self._collect(self._method_modules, "METHODS", Method)

    @cached_property
    def hallucinators(self) -> dict[str, "Hallucinator"]:
        from benchmark.core.parts import Hallucinator

        return self._collect(self._method_modules, "HALLUCINATORS", Hallucinator)

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        return self._collect(self._modules("datasets"), "DATASETS", Dataset)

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


def _members(name: str, items: Mapping[str, object], groups: Mapping[str, list[str]]) -> list[str]:
    return [name] if name in items else groups.get(name, [name])


def _groups(items: Mapping[str, "Method"] | Mapping[str, Dataset]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, item in items.items():
        for group in item.groups:
            groups.setdefault(group, []).append(name)
    return groups

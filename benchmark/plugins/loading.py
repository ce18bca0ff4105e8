"""Finding and loading plugin files."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

from benchmark.core.code import PINNED, source_digest
from benchmark.errors import UserError
from benchmark.plugins.isolation import OwnFolder, run_file
from benchmark.runtime.digest import digest

ENTRY_POINT_GROUP = "lowshot_bench.plugins"


@dataclass(frozen=True)
class _Loaded:
    module: ModuleType
    code: str
    read: frozenset[Path]


_loaded: dict[Path, _Loaded] = {}


def plugin_files(path: Path) -> list[Path]:
    """A file, or the files of a folder that do not start with `_` or `.`."""
    if path.is_dir():
        return sorted(path.glob("[!_.]*.py"))
    if not path.is_file():
        raise UserError(f"The plugin {path} does not exist.")
    if path.suffix != ".py":
        raise UserError(f"The plugin {path} must be a .py file, or a folder of them.")
    return [path]


@cache
def load_built_in(path: Path) -> ModuleType:
    module = ModuleType(f"lowshot_built_in_{digest(str(path))}")
    sys.modules[module.__name__] = module
    run_file(path, module)
    return module


def load_file(path: Path) -> ModuleType:
    """Run a user's plugin file, again only if it or something that it took from its folder has changed."""
    path = path.resolve()
    known = _loaded.get(path)
    if known is None or known.code != source_digest(path, path.parent, known.read):
        folder = OwnFolder(path.parent)
        module, read = folder.load(path)
        # The key describes the code that was loaded, whatever is edited while a long run goes on.
        known = _loaded[path] = _Loaded(module, source_digest(path, path.parent, read), read)
        setattr(folder.package, PINNED, known.code)
    return known.module


def installed_plugins() -> list[str]:
    """The modules that installed packages offer."""
    return sorted(entry.module for entry in metadata.entry_points(group=ENTRY_POINT_GROUP))


def load(source: Path | str) -> ModuleType:
    return load_file(source) if isinstance(source, Path) else import_module(source)

"""Finding and loading plugin files."""

import os
import sys
import sysconfig
import uuid
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

from benchmark.errors import UserError
from benchmark.runtime.digest import digest, has_source, source_digest
from benchmark.storage.shipped import shipped

ENTRY_POINT_GROUP = "lowshot_bench.plugins"
MODULE_PREFIX = "lowshot_plugin_"
BUILTIN_FOLDERS = ("methods", "datasets")

_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_loaded: dict[Path, tuple[bytes, ModuleType]] = {}


def plugin_files(path: Path) -> list[Path]:
    """A file, or the files of a folder that do not start with `_` or `.`."""
    if path.is_dir():
        return sorted(path.glob("[!_.]*.py"))
    if not path.is_file():
        raise UserError(f"The plugin {path} does not exist.")
    if path.suffix != ".py":
        raise UserError(f"The plugin {path} must be a .py file, or a folder of them.")
    return [path]


def load_file(path: Path) -> ModuleType:
    """Run a plugin file, again only if it has changed.

    It is compiled from its text: Python's bytecode cache can miss an edit made within the same second.
    """
    path = path.resolve()
    source = path.read_bytes()
    if path not in _loaded or _loaded[path][0] != source:
        module = ModuleType(MODULE_PREFIX + digest(str(path)))
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        # A user's plugin can import the files beside it. They go last on the path, so that they shadow nothing.
        beside = [] if path.parent in map(shipped, BUILTIN_FOLDERS) else [str(path.parent)]
        sys.path += beside
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        finally:
            for folder in beside:
                sys.path.remove(folder)
        _loaded[path] = (source, module)
    return _loaded[path][1]


def installed_plugins() -> list[str]:
    """The modules that installed packages offer."""
    return sorted(entry.module for entry in metadata.entry_points(group=ENTRY_POINT_GROUP))


def load(source: Path | str) -> ModuleType:
    return load_file(source) if isinstance(source, Path) else import_module(source)


def is_installed(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def code_of(*things: object) -> str:
    """A digest of the modules that define these classes or functions; of a library, its version stands for it.

    Code that cannot be read, as in a notebook, gets a new digest each time, so it is never cached.
    """
    own, versions = set(), set()
    for thing in things:
        name = getattr(thing.func if isinstance(thing, partial) else thing, "__module__", None) or "builtins"
        version = getattr(sys.modules.get(name.partition(".")[0]), "__version__", None)
        file = getattr(sys.modules.get(name), "__file__", None)
        standard = name.partition(".")[0] in sys.stdlib_module_names
        if standard or (version and file and is_installed(file)):
            versions.add(f"{name} {version}")
        elif has_source(name):
            own.add(name)
        else:
            return uuid.uuid4().hex
    return digest(source_digest(*own), sorted(versions))

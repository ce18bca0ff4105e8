"""Each plugin file imports from its own folder, so two plugins can each have a `utils.py`."""

import builtins
import os
import sys
import uuid
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmark.core.code import is_library, is_ours

_PREFIX = "lowshot_plugin_"
_opened: ContextVar[list[str] | None] = ContextVar("opened", default=None)


def run_file(path: Path, module: ModuleType) -> None:
    """It is compiled from its text: Python's bytecode cache can miss an edit made within the same second."""
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)


class OwnFolder:
    """A package with a name of its own, whose modules find one another by their plain names."""

    def __init__(self, folder: Path) -> None:
        _install_hooks()
        self._folder = folder
        self.package = ModuleType(_PREFIX + uuid.uuid4().hex)
        self.package.__path__ = [str(folder)]
        vars(self.package)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        sys.modules[self.package.__name__] = self.package
        sys.path_importer_cache.pop(str(folder), None)

    def load(self, path: Path) -> tuple[ModuleType, frozenset[Path]]:
        """The plugin, and the files of its folder that it read while loading."""
        module = ModuleType(f"{self.package.__name__}.__plugin__")
        module.__package__, sys.modules[module.__name__] = self.package.__name__, module
        before, opened = set(sys.modules), list[str]()
        token = _opened.set(opened)
        sys.path.append(str(self._folder))  # For `importlib.import_module`, which goes round `__import__`.
        try:
            _Loader(module.__name__, str(path)).exec_module(module)
        finally:
            _opened.reset(token)
            sys.path.remove(str(self._folder))
            for name in set(sys.modules) - before:
                file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
                if file and self._holds(file) and not (name.startswith(_PREFIX) or is_ours(name)):
                    del sys.modules[name]
        return module, frozenset(_source_of(Path(file)) for file in opened if self._holds(file))

    def _holds(self, file: str) -> bool:
        ours = Path(__file__).resolve().parents[1]
        return Path(file).is_relative_to(self._folder) and not (is_library(file) or Path(file).is_relative_to(ours))

    def _import(
        self, name: str, outer: Any = None, inner: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self._provides(top):
            return __import__(name, outer, inner, fromlist or (), level)
        module = __import__(f"{self.package.__name__}.{name}", outer, inner, fromlist or ())
        return module if fromlist else sys.modules[f"{self.package.__name__}.{top}"]

    def _provides(self, name: str) -> bool:
        """A file beside the plugin shadows no library."""
        if name in sys.stdlib_module_names or is_ours(name) or not PathFinder.find_spec(name, [str(self._folder)]):
            return False
        return not PathFinder.find_spec(name, [entry for entry in sys.path if is_library(entry + os.sep)])


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(sys.modules[self.name.partition(".")[0]])["__builtins__"]
        run_file(Path(self.path), module)


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


def _source_of(file: Path) -> Path:
    return file.parents[1] / f"{file.name.partition('.')[0]}.py" if file.parent.name == "__pycache__" else file


def _note_reading(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        file, _, flags = arguments
        if isinstance(file, str | os.PathLike) and not flags & (os.O_WRONLY | os.O_RDWR):
            opened.append(os.path.realpath(file))


@cache
def _install_hooks() -> None:
    sys.meta_path.insert(0, _Finder())
    sys.addaudithook(_note_reading)

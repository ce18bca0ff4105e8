"""Digests that are the same in every process: of values, and of source code."""

import ast
import dataclasses
import functools
import hashlib
import json
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def digest(*values: object) -> str:
    """A 16-digit hash of JSON-like values, arrays and dataclasses."""
    text = json.dumps(values, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"cannot digest a {type(value).__name__}")


def seed_of(*purpose: object) -> int:
    return int(digest(*purpose), 16) >> 1


def random_stream(*purpose: object) -> np.random.Generator:
    """A NumPy generator that depends only on `purpose`."""
    return np.random.default_rng(seed_of(*purpose))


def has_source(module_name: str) -> bool:
    path = Path(getattr(sys.modules.get(module_name), "__file__", None) or "")
    return path.suffix == ".py" and path.is_file()


def source_digest(*module_names: str, follow_imports: bool = True) -> str:
    """Hash the code of loaded modules, and of the project's or plugin's modules that they import.

    Comments, docstrings and layout do not count, so rewording them costs nobody a retraining.
    """
    pending = [sys.modules[name] for name in module_names]
    packages = {"benchmark", *(name.partition(".")[0] for name in module_names)}
    codes: dict[str, str] = {}
    while pending:
        module = pending.pop()
        if module.__name__ in codes or not has_source(module.__name__):
            continue
        third_party = any(Path(str(module.__file__)).is_relative_to(folder) for folder in _INSTALLED)
        if third_party and module.__name__.partition(".")[0] not in packages:
            continue
        codes[module.__name__], imports = _parse(module)
        if follow_imports:
            pending += [sys.modules[name] for name in imports if name in sys.modules]
    return digest(sorted(codes.values()))


# Cached by module object: the key must describe the code that was loaded, and a reloaded plugin is a new one.
@functools.cache
def _parse(module: ModuleType) -> tuple[str, list[str]]:
    tree = ast.parse(Path(str(module.__file__)).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
    return digest(ast.unparse(tree)), list(_imports(tree, module.__package__ or ""))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            name = ".".join(filter(None, [parent, node.module]))
            yield from (name, *(f"{name}.{alias.name}" for alias in node.names))

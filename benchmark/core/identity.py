"""What stands for a part, a protocol or a method in keys."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from benchmark.core.code import is_ours, module_digest


def code_identity(kind: type, root: type) -> list[object]:
    """For `kind` and each class between it and `root`: its stage if it is built in, or else a digest of its code."""
    lineage = [each for each in kind.__mro__ if issubclass(each, root)]
    found = (vars(each).get("stage") if is_ours(each.__module__) else _plugin_identity(each) for each in lineage)
    return list(filter(None, found))


def _plugin_identity(kind: type) -> tuple[str, str]:
    """One file may hold several classes, so here the name counts."""
    return module_digest(kind.__module__), kind.__qualname__


def differences(value: Any, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The fields of a dataclass, or else `settings`, that are not at their defaults. So a new field changes no key."""
    defaults = {
        field.name: field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        for field in dataclasses.fields(value)
    }
    settings = {name: getattr(value, name) for name in defaults} if settings is None else settings
    return {name: given for name, given in settings.items() if name not in defaults or given != defaults[name]}

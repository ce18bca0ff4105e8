"""What is wrong with a method or a protocol as it was declared. Empty text means nothing."""

import inspect
import json
from collections.abc import Collection

from benchmark.core.method import Method
from benchmark.core.parts import Hallucinator, Learner
from benchmark.core.settings import configured, field_names, method_keys, resolve_keys
from benchmark.errors import UserError, unknown_name
from benchmark.protocols.protocol import Protocol


def method_fault(method: Method, presets: Collection[str]) -> str:
    """`presets` are the names that a preset may have."""
    learner = method.learner
    if not isinstance(learner, Learner) or not isinstance(method.hallucinator, Hallucinator | None):
        return "it takes instances of Learner and Hallucinator, as in Method(name, MyLearner(), MyHallucinator())"
    if isinstance(method.groups, str):
        return "groups must be a tuple of names"
    if isinstance(learner.needs, str) or not {*learner.needs} <= {"names", "images"} or {*learner.wants} - {"names"}:
        return 'needs must be a tuple of "names" or "images", and wants a tuple of "names"'
    if type(learner).fit_images is not Learner.fit_images and type(learner).needs is Learner.needs:
        return 'its fit_images would never be called; add needs = ("images",) to the learner'
    try:
        json.dumps(method.settings(), allow_nan=False)
    except Exception as error:
        return f"its settings cannot be stored as JSON ({error}); use plain values, or override settings()"
    try:
        _check_settings(method, presets)
    except UserError as error:
        return str(error).rstrip(".")
    return ""


def _check_settings(method: Method, presets: Collection[str]) -> None:
    for name in method.presets:
        if name not in presets:
            raise unknown_name("preset", name, presets)
    for key in method.at_test:
        if key not in field_names(method.hallucinator):
            raise unknown_name("at_test setting", key, field_names(method.hallucinator))
    for kind, tables in (("presets", method.presets.values()), ("candidates", method.candidates)):
        for settings in tables:
            if not hasattr(settings, "keys"):
                raise UserError(f"each of its {kind} must be a dict of settings")
            for key in settings:
                if not resolve_keys(method, {key: None}):
                    raise unknown_name(f"setting in its {kind}:", key, method_keys(method))
            configured(method, settings)


def protocol_fault(kind: type) -> str:
    if not issubclass(kind, Protocol) or inspect.isabstract(kind):
        return "it must be a subclass of Protocol that defines draw()"
    return ""

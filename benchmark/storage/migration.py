"""Result files of earlier formats, as the present one has them. The files themselves are never rewritten."""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from benchmark.core.settings import flat_texts

Fields = dict[str, Any]


def from_format_1(old: Fields) -> Fields:
    """Format 1 left to its readers what format 2 stores: it knew three protocols, by name."""
    recipe = old.get("settings", {}).get("backbone") or {}
    classes = "base" if old["protocol"] == "lowshot" else "training"
    trained_here = f"trained on the {classes} classes of {', '.join(old['trained_on'])}"
    return old | {
        "format_version": 2,
        "ran": old["created"],
        "about": _methods().get(old["method"], {}),
        "views": 1 if old.get("end_to_end") else recipe.get("views", 1),
        "backbone_origin": trained_here if "epochs" in recipe else "trained elsewhere",
        "scoring": _scoring(old["protocol"], old["protocol_settings"]),
        "resolved": _resolved(old, recipe) if old.get("job") else {},
    }


@cache
def _methods() -> dict[str, Fields]:
    """The built-in ones of that release."""
    lines = csv.DictReader(Path(__file__).with_name("format_1_methods.csv").read_text(encoding="utf-8").splitlines())
    return {line.pop("name"): line | {"groups": line["groups"].split()} for line in lines}


def _scoring(protocol: str, settings: Mapping[str, Any]) -> Fields:
    if protocol == "lowshot":
        return {
            "version": 0,
            "title": protocol,
            "headline": ["novel_top5", "base_top5", "joint_top5", "joint_prior_top5"],
            "interval": "trials",
            "tasks": settings.get("trials"),
            "constant": ["base_top5", "base_top1"],
        }
    return {
        "version": 0,
        "title": f"{settings['ways']}-way {protocol}" if settings.get("ways") else protocol,
        "headline": ["accuracy"],
        "interval": "fixed episodes" if settings.get("fixed") else "episodes",
        "tasks": settings.get("episodes"),
        "model_for_each_shots": True,
    }


def _resolved(old: Fields, recipe: Mapping[str, Any]) -> Fields:
    """A setting on which a run's models differ was filled in by the protocol, and will be again."""
    first, *others = map(flat_texts, old.get("settings", {}).get("models") or [{}])
    settings = {
        key: value
        for key, value in first.items()
        if key.startswith(("learner.", "hallucinator.", "training.", "retrain"))
        and not key.endswith(".class")
        and all(model.get(key) == value for model in others)
    }
    applied = {key: value for key, value in recipe.items() if "epochs" in recipe or key in ("fit", "views")}
    settings |= flat_texts({"backbone": {key: value for key, value in applied.items() if value is not None}})
    tasks = {key: value for key, value in old["protocol_settings"].items() if key != "fixed"}
    tasks["shots"] = sorted({figure["shots"] for figure in old["figures"] if figure["shots"]}) or None
    chosen = {"protocol": old["protocol"], "backbone": old["backbone"] if recipe else None}
    return dict(old["job"], **tasks, **chosen, settings=old["job"].get("settings", {}) | settings)

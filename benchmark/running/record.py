"""What a result says of its run, besides the scores."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from pydantic_core import to_jsonable_python

from benchmark.backbones.backbone import ADJUSTABLE
from benchmark.backbones.features import Features
from benchmark.core.method import Method
from benchmark.core.recipe import ARCHITECTURES
from benchmark.core.settings import flat_texts, method_keys, resolve_keys
from benchmark.errors import UserError
from benchmark.protocols.protocol import Protocol
from benchmark.result import About, Figure, Result, Scoring
from benchmark.running.job import Job
from benchmark.running.options import Tasks
from benchmark.running.workbench import Workbench
from benchmark.runtime import compute
from benchmark.training.feeding import naming_for

NAMES = "class names"
_PACKAGES = ("lowshot-bench", "torch", "numpy", "pillow", "timm", "open_clip_torch", "transformers")


def about(method: Method) -> About:
    return About(title=method.title, description=method.description, citation=method.citation, groups=[*method.groups])


def scoring(protocol: Protocol, figures: Sequence[Figure]) -> Scoring:
    return Scoring(
        version=protocol.version(),
        title=protocol.title,
        headline=list(protocol.headline),
        interval=protocol.interval,
        tasks=len(figures[0].scores),
        constant=list(protocol.constant),
        model_for_each_shots=protocol.shape is not None,
    )


def uses(options: Sequence[Method], features: Features, end_to_end: bool) -> list[str]:
    """What any of a method's candidates is helped by, so that the row is the same whichever wins."""
    views = max(option.support_views for option in options)
    helps = {
        NAMES: any(naming_for(option, features) for option in options),
        f"{views} support views": views > 1,
        "adapts the backbone": any("images" in option.learner.needs for option in options) and not end_to_end,
    }
    return [name for name, used in helps.items() if used]


def settings(job: Job, method: Method, bench: Workbench, models: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """`settings`, `job` and `resolved`. `models` has the settings of each model that was tested."""
    recipe, options = bench.recorded_recipe(), bench.protocol(job.seed).options
    # What was searched for, or differs between the models, was filled in by the run and will be again.
    searched = {key for candidate in method.candidates for key in resolve_keys(method, candidate)}
    first, *others = map(flat_texts, models)
    keys = [key for key in method_keys(method) if key in first and key not in searched]
    fixed = {key: first[key] for key in keys if all(other.get(key) == first[key] for other in others)}
    applied = {k: v for k, v in (recipe or {}).items() if bench.backbone_name in ARCHITECTURES or k in ADJUSTABLE}
    plugin_options = {key: value for key, value in options.items() if key not in Tasks.model_fields}
    given = {key: value for key, value in job.changes.settings.items() if key.startswith("data.")}
    resolved = job.recorded() | {key: value for key, value in options.items() if key not in plugin_options}
    resolved |= {
        "protocol": bench.kind.name,
        "backbone": bench.backbone_name if recipe else None,
        "settings": given | fixed | flat_texts({"backbone": applied, "protocol": plugin_options}),
    }
    every = {"settings": {"models": models, "backbone": recipe}, "job": job.recorded(), "resolved": resolved}
    return dict(to_jsonable_python(every))  # As they will be read back.


def environment() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    chosen = compute.current()
    hardware = (
        torch.cuda.get_device_name(chosen.device)
        if chosen.device.type == "cuda"
        else torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    )
    return {
        "device": chosen.device.type,
        "hardware": hardware,
        "precision": chosen.precision,
        "threads": torch.get_num_threads(),
        "versions": versions,
    }


def ran_again(path: Path) -> Result:
    """A stored result. Boards show the version of a row that ran last, so it is stamped anew if another has since."""
    result = Result.load(path)
    for other_path in path.parent.glob(f"{path.name.rpartition('-')[0]}-*.json"):
        with suppress(UserError):
            other = Result.load(other_path) if other_path != path else result
            rivals = other.method_fingerprint != result.method_fingerprint or other.seed == result.seed
            if other.ran > result.ran and other.board == result.board and rivals:
                result = result.model_copy(update={"ran": datetime.now(UTC)})
                result.save(path)
    return result

"""Run a stored result's job again, and say what differs.

A result file is data. It supplies names and settings only; code comes from what the user names again.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmark.core.recipe import ARCHITECTURES
from benchmark.core.settings import method_keys
from benchmark.errors import UserError
from benchmark.result import Result
from benchmark.running.job import Job
from benchmark.running.runner import Runner
from benchmark.running.sweep import sweep

_NEVER_FROM_A_FILE = {"plugins", "device", "download", "force", "results", "cache"}


@dataclass(frozen=True)
class Reproduction:
    stored: Result
    fresh: Result
    #: In the data, the code, the defaults or the environment; there may be some even if the scores are equal.
    differences: list[str]

    @property
    def equal(self) -> bool:
        """Whether every score of every trial or episode is the same."""
        return self.stored.figures == self.fresh.figures


def reproduce(path: Path, **given: Any) -> Reproduction:
    """`given` holds options of `run` that say where things are now. No result file is written or changed."""
    stored = Result.load(path)
    options = {key: value for key, value in stored.job.items() if key not in _NEVER_FROM_A_FILE}
    if not ({"method", "dataset"} <= set(options) <= set(Job.model_fields) and _is_well_formed(stored)):
        raise UserError(f"{path} does not record a job that this version can run.")
    options |= {"protocol": stored.protocol, "precision": stored.environment.get("precision")}
    job = Job.checked(**options | {key: value for key, value in given.items() if value is not None})
    try:
        restored, defaults = _as_it_was(job, stored)
        fresh = _run(restored, stored.environment.get("threads"))
    except UserError as error:
        if (used := stored.job.get("plugins")) and not job.plugins:
            advice = "Code named in a result is never run unasked: if you trust it, pass --plugin again."
            raise UserError(f"{error}\nThe run used the plugins {used!r}. {advice}") from error
        raise
    return Reproduction(stored, fresh, defaults + list(_differences(stored, fresh, restored=bool(defaults))))


def _is_well_formed(stored: Result) -> bool:
    """`Result` leaves these open, since boards never look inside them."""
    models = stored.settings.get("models", [])
    tables = (stored.job.get("settings", {}), stored.settings.get("backbone") or {})
    return isinstance(models, list) and all(isinstance(table, dict) for table in (*tables, *models))


def _run(job: Job, threads: object) -> Result:
    count = max(min(threads, os.cpu_count() or 1), 1) if isinstance(threads, int) else None
    with tempfile.TemporaryDirectory() as scratch:
        outcome = sweep(**job.model_dump(exclude={"results"}), results=scratch, threads=count)
    if outcome.errors:
        raise outcome.errors[0]
    return outcome.results[0]


def _as_it_was(job: Job, stored: Result) -> tuple[Job, list[str]]:
    """The job, with every default that has changed since set back to its stored value."""
    runner = Runner(job.plugins)
    notes: list[str] = []

    def moved(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
        found = {key: then[key] for key in then if key in now and _plain(then[key]) != _plain(now[key])}
        notes.extend(f"defaults: {key} was {then[key]} and is now {now[key]}; used the former" for key in found)
        return found

    def amended(options: Mapping[str, Any], settings: Mapping[str, Any]) -> Job:
        return Job.checked(**job.model_dump() | dict(options) | {"settings": job.settings | dict(settings)})

    runner.registry.method(job.method)
    bench = runner.workbench(job)
    if stored.settings.get("backbone") and job.backbone is None and not job.train_on:
        job = amended(moved({"backbone": stored.backbone}, {"backbone": bench.dataset.backbone}), {})
    protocol = bench.protocol(job)
    task = moved({k: v for k, v in stored.protocol_settings.items() if k in protocol.options}, protocol.settings)
    if "shots" in protocol.options and job.shots is None:
        shots = sorted({figure.shots for figure in stored.figures if figure.shots})
        usual = [part.shape[1] for part in protocol.parts() if part.shape] or getattr(protocol, "shots", shots)
        task |= moved({"shots": shots}, {"shots": usual})
    job = amended(task, {})

    bench, method = runner.workbench(job), runner.method(job)
    now = _flat(method.settings())
    for name, value in bench.training_protocol(bench.protocol(job).parts()[0]).training_defaults.items():
        now[f"training.{name}"] = value if now[f"training.{name}"] is None else now[f"training.{name}"]
    # A value that differs between a run's models was filled in by the protocol, and will be again.
    first, *others = [_flat(model) for model in stored.settings.get("models") or [{}]]
    then = {key: first[key] for key in method_keys(method) if key in first and not isinstance(first[key], dict)}
    then = {key: value for key, value in then.items() if all(model.get(key) == value for model in others)}
    if recipe := stored.settings.get("backbone"):
        ours = stored.backbone in ARCHITECTURES
        then |= _flat({"backbone": {k: v for k, v in recipe.items() if ours or k in ("fit", "views")}})
        now |= _flat({"backbone": asdict(bench.recipe)})
    return amended({}, moved(then, now)), notes


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """One level down, under the keys of `--set`."""
    flat = {key: value for key, value in settings.items() if not isinstance(value, dict)}
    parts = {key: value for key, value in settings.items() if isinstance(value, dict)}
    return flat | {f"{part}.{key}": value for part, values in parts.items() for key, value in values.items()}


def _differences(stored: Result, fresh: Result, restored: bool) -> Iterator[str]:
    if stored.data_fingerprint != fresh.data_fingerprint:
        yield f"data: the examples or their split have changed ({stored.dataset}, now {fresh.dataset})"
    elif stored.features_fingerprint != fresh.features_fingerprint:
        yield "features: the backbone's weights, or the code that applies it, differ"
    # A backbone's settings show in the features, and a stored result may list fewer of them.
    elif stored.settings.get("models") != fresh.settings["models"]:
        yield "settings: the method has settings that cannot be set back to the stored ones"
    elif stored.dataset != fresh.dataset:
        yield f"name: the same data was called {stored.dataset}, and is now {fresh.dataset}"
    elif restored and stored.figures != fresh.figures:
        yield "code: more than the defaults may have changed"
    elif not restored and stored.key != fresh.key:
        yield "code: the source of the method, its training or the protocol has changed"
    then, now = _flat(stored.environment), _flat(fresh.environment)
    yield from (f"environment: {k} was {then[k]} and is now {now.get(k)}" for k in then if then[k] != now.get(k))

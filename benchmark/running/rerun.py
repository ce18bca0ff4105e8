"""Run a stored result's job again, and say what differs.

A result file is data. It supplies names and settings only; code comes from what the user names again.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.core.settings import flat_texts, method_keys
from benchmark.errors import UserError
from benchmark.result import Result
from benchmark.running.job import SHARED
from benchmark.running.options import FIELDS, Execution
from benchmark.running.outcome import Outcome
from benchmark.running.planning import plan
from benchmark.running.sweep import open_study
from benchmark.storage.usage import in_use

_NEVER_FROM_A_FILE = {"plugins", "download", *Execution.model_fields}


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
    """No result file is written or changed."""
    stored = Result.load(path)
    options = {key: value for key, value in stored.resolved.items() if key not in _NEVER_FROM_A_FILE}
    if not ({"method", "dataset"} <= options.keys() <= FIELDS.keys() and isinstance(options.get("settings"), dict)):
        raise UserError(f"{path} does not record a job that this version can run.")
    threads, parents = stored.environment.get("threads"), path.resolve().parents
    options |= {
        "precision": stored.environment.get("precision"),
        "threads": max(min(threads, os.cpu_count() or 1), 1) if isinstance(threads, int) else None,
        # The backbones that were trained for it lie beside its runs.
        "results": next((folder.parent for folder in parents if folder.name == "runs"), None),
    }
    try:
        fresh, dropped = _measured(options | {key: value for key, value in given.items() if value is not None})
    except UserError as error:
        if (used := stored.resolved.get("plugins")) and not given.get("plugins"):
            advice = "Code named in a result is never run unasked: if you trust it, pass --plugin again."
            raise UserError(f"{error}\nThe run used the plugins {used!r}. {advice}") from error
        raise
    return Reproduction(stored, fresh, [*dropped, *_differences(stored, fresh)])


def _measured(options: dict[str, Any]) -> tuple[Result, list[str]]:
    study, runner = open_study(**options)
    if len(study.grid.method) != 1:
        raise UserError("The result does not name one method.")
    known = method_keys(runner.registry.method(study.grid.method[0]))
    known += [key.partition(".")[2] for key in known]
    kept = {key: value for key, value in options["settings"].items() if key in known or key.startswith(SHARED)}
    (study, runner), outcome = open_study(**options | {"settings": kept}), Outcome()
    with in_use(runner.stock.cache), runner.compute.active():
        for job in plan(study, runner, outcome):
            with outcome.catching(job.setup.dataset, job.method):
                gone = [f"settings: the method no longer has {key}" for key in options["settings"] if key not in kept]
                return runner.measure(job), gone
    raise outcome.errors[0] if outcome.errors else UserError(f"{outcome.skipped[0]}.")


def _differences(stored: Result, fresh: Result) -> Iterator[str]:
    # The fresh run sets everything, so whatever it overrides and the stored run did not is a changed default.
    moved = {key: value for key, value in fresh.overrides.items() if key not in stored.overrides}
    yield from (f"defaults: {key} was {value} and is now another; used the former" for key, value in moved.items())
    if stored.scoring.version != fresh.scoring.version:
        yield f"protocol: its version was {stored.scoring.version} and is now {fresh.scoring.version}"
    elif stored.data_fingerprint != fresh.data_fingerprint:
        yield f"data: the examples or their split have changed ({stored.dataset}, now {fresh.dataset})"
    elif stored.features_fingerprint != fresh.features_fingerprint:
        yield "features: the backbone's weights, or the code that applies it, differ"
    elif stored.dataset != fresh.dataset:
        yield f"name: the same data was called {stored.dataset}, and is now {fresh.dataset}"
    elif stored.method_fingerprint != fresh.method_fingerprint and not (moved and stored.figures == fresh.figures):
        yield "code: the method or its training has changed"
    then, now = flat_texts(stored.environment), flat_texts(fresh.environment)
    yield from (f"environment: {k} was {then[k]} and is now {now.get(k)}" for k in then if then[k] != now.get(k))

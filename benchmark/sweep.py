"""Methods × data sets × seeds. One failed run does not end the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmark.backbones.recipe import Recipe
from benchmark.core.method import Method
from benchmark.data.dataset import Dataset
from benchmark.errors import MissingData, Unsupported, UserError, unknown_name
from benchmark.progress import log
from benchmark.request import Job, split_list
from benchmark.result import Result
from benchmark.runner import Runner
from benchmark.settings import field_names, method_keys


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    #: Runs that failed, in order. `UserError`s are the user's to mend; anything else is a fault.
    errors: list[Exception] = field(default_factory=list)
    #: Why runs were left out: an unfit method, or an absent member of a group of data sets.
    skipped: list[str] = field(default_factory=list)


def sweep(method: Any, dataset: Any, seed: Any = 0, **options: Any) -> Outcome:
    """`method` and `dataset` are names, objects or lists of them; `options` are the fields of `Job`."""
    methods, datasets = split_list(method), split_list(dataset)
    template = Job.checked(method="", dataset="", **options)
    objects = [item for item in (*methods, *datasets) if isinstance(item, Method | Dataset)]
    runner = Runner(template.plugins, objects)
    registry = runner.registry
    named_datasets = [getattr(item, "name", item) for item in datasets]
    method_names = registry.method_names(getattr(item, "name", item) for item in methods)
    dataset_names = registry.dataset_names(named_datasets)
    seeds = list(dict.fromkeys(split_list(seed)))
    if not (method_names and dataset_names and seeds):
        raise UserError("Name at least one method, data set and seed.")
    for broken in registry.broken:
        log.warning("The plugin %s is broken: %s", broken.source, broken.error)
    _check_keys(template, [registry.method(name) for name in method_names], map(registry.dataset, dataset_names))

    outcome = Outcome()
    for name in dataset_names:
        jobs = [Job.checked(method=m, dataset=name, seed=s, **options) for s in seeds for m in method_names]
        try:
            runner.workbench(jobs[0]).protocol(jobs[0])
            jobs = [job for job in jobs if _attempt(job, runner.check, outcome)]
            if jobs:
                runner.prepare(jobs[0])
        except UserError as error:
            if isinstance(error, MissingData) and name not in named_datasets:
                _skip(outcome, f"{name} is not here; `data check {name}` says how to get it")
            else:
                outcome.errors.append(error)
            continue
        for job in jobs:
            _attempt(job, lambda job: outcome.results.append(runner.run(job)), outcome)
    if not outcome.results and not outcome.errors:
        outcome.errors.append(UserError("Nothing could run: " + "; ".join(outcome.skipped) + "."))
    return outcome


def _attempt(job: Job, action: Any, outcome: Outcome) -> bool:
    try:
        action(job)
    except Unsupported as reason:
        _skip(outcome, f"{job.method} cannot run on {job.dataset}: {reason}")
    except UserError as error:
        outcome.errors.append(UserError(f"{job.method} on {job.dataset}: {error}"))
    except Exception as error:
        error.add_note(f"while running {job.method} on {job.dataset}")
        outcome.errors.append(error)
    else:
        return True
    return False


def _skip(outcome: Outcome, reason: str) -> None:
    if reason not in outcome.skipped:
        outcome.skipped.append(reason)


def _check_keys(job: Job, methods: Sequence[Method], datasets: Any) -> None:
    """A setting that no method or data set of the sweep has is a slip, not something to ignore."""
    known = {key for method in methods for key in method_keys(method)}
    known |= {f"data.{name}" for dataset in datasets for name in dataset.options}
    known |= set() if job.features else {f"backbone.{name}" for name in field_names(Recipe)}
    bare = {key.partition(".")[2] for key in known if not key.startswith(("data.", "backbone."))}
    for key in job.settings:
        if key not in known | bare:
            raise unknown_name("setting", key, known)

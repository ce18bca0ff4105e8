"""Methods × data sets × seeds. One failed run does not end the others."""

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from benchmark.core.method import Method
from benchmark.core.recipe import Recipe
from benchmark.core.settings import field_names, method_keys, split_list
from benchmark.data.dataset import Dataset
from benchmark.errors import MissingData, Unsupported, UserError, unknown_name
from benchmark.result import Result
from benchmark.running.dispatch import Resources, dispatch
from benchmark.running.failures import disk_full, is_disk_full
from benchmark.running.job import Job
from benchmark.running.runner import Runner
from benchmark.running.workbench import Workbench, with_group_defaults
from benchmark.runtime.progress import log
from benchmark.storage.cache import Cache
from benchmark.storage.usage import in_use


@dataclass
class Outcome:
    #: In the order asked for, however they were run.
    results: list[Result] = field(default_factory=list)
    #: Runs that failed. `UserError`s and `OSError`s are the user's to mend; anything else is a fault.
    errors: list[Exception] = field(default_factory=list)
    #: Why runs were left out: an unfit method, or an absent member of a group of data sets.
    skipped: list[str] = field(default_factory=list)
    _announced: int = field(default=0, init=False, repr=False)

    def skip(self, reason: str) -> None:
        if reason not in self.skipped:
            self.skipped.append(reason)

    def announce_skipped(self) -> None:
        for reason in self.skipped[self._announced :]:
            log.warning("Skipped: %s.", reason)
        self._announced = len(self.skipped)

    def fail(self, error: Exception, dataset: str, method: str | None = None) -> None:
        """Record what stopped one method, or all of them, on a data set."""
        if is_disk_full(error):
            raise error  # Every other run would meet it too.
        what = f"{method} on {dataset}" if method else dataset
        if isinstance(error, Unsupported) and method:
            self.skip(f"{method} cannot run on {dataset}: {error}")
            return
        if isinstance(error, BrokenExecutor):
            error = RuntimeError(f"{what}: its worker died each time, perhaps for want of memory")
        elif not isinstance(error, UserError):
            error.add_note(f"while running {what}")
        elif method:
            error = UserError(f"{what}: {error}")
        if not isinstance(error, UserError | OSError) or str(error) not in map(str, self.errors):
            self.errors.append(error)


def sweep(
    method: Any,
    dataset: Any,
    seed: Any = 0,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> Outcome:
    """`method` and `dataset` are names, objects or lists of them; `options` are the fields of `Job`."""
    resources = Resources(workers, scheduler, threads)
    methods, datasets = split_list(method), split_list(dataset)
    template = Job.checked(method="", dataset="", **options)
    objects = [item for item in (*methods, *datasets) if isinstance(item, Method | Dataset)]
    if objects and not resources.serial:
        raise UserError(f"Workers load methods and data sets by name: put {objects[0].name} in a plugin file.")
    runner = Runner(template.plugins, objects)
    registry = runner.registry
    named_datasets = [getattr(item, "name", item) for item in datasets]
    method_names = registry.method_names(getattr(item, "name", item) for item in methods)
    dataset_names = registry.dataset_names(named_datasets)
    seeds = list(dict.fromkeys(Job.checked(method="", dataset="", seed=each).seed for each in split_list(seed)))
    if not (method_names and dataset_names and seeds):
        raise UserError("Name at least one method, data set and seed.")
    for broken in registry.broken:
        log.warning("The plugin %s is broken: %s", broken.source, broken.error)
    check_keys(template, list(map(registry.method, method_names)), list(map(registry.dataset, dataset_names)))

    outcome, cache = Outcome(), Cache.at(template.cache)
    try:
        with in_use(cache):
            groups = []
            for name in dataset_names:
                common = template.model_copy(update={"dataset": name, "cache": cache.root})
                common = with_group_defaults(common, named_datasets, registry)
                jobs = [common.model_copy(update={"method": m, "seed": s}) for s in seeds for m in method_names]
                groups.append(_fit_jobs(jobs, runner, outcome, optional=name not in named_datasets))
            if any(groups):
                outcome.announce_skipped()
                _run([jobs for jobs in groups if jobs], runner, resources, outcome)
    except OSError as error:
        if not is_disk_full(error):
            raise
        outcome.errors.append(disk_full())
    if outcome.results or outcome.errors:
        outcome.announce_skipped()
    else:
        outcome.errors.append(UserError("Nothing could run: " + "; ".join(outcome.skipped) + "."))
    return outcome


def _fit_jobs(jobs: list[Job], runner: Runner, outcome: Outcome, optional: bool) -> list[Job]:
    """Those of one data set's jobs that nothing is known to stop. An `optional` data set may be absent."""
    name = jobs[0].dataset
    try:
        bench = runner.workbench(jobs[0])
        _ = bench.catalog, bench.dataset  # The latter loads what --train-on names.
        _check_protocol(bench, jobs[0])
    except Exception as error:
        if isinstance(error, MissingData) and optional:
            outcome.skip(f"{name} is not here; `data check {name}` says how to get it")
        elif isinstance(error, Unsupported) and optional:
            outcome.skip(str(error).rstrip("."))
        else:
            outcome.fail(error, name)
        return []
    fit = []
    for job in jobs:
        try:
            runner.check(job)
        except Exception as error:
            outcome.fail(error, name, job.method)
        else:
            fit.append(job)
    return fit


def _check_protocol(bench: Workbench, job: Job) -> None:
    """The user's own data is split here. Its notes say how, and how to change that, which helps where it pinches."""
    notes = bench.catalog.notes if "split_seed" in bench.dataset.options else ()
    try:
        protocol = bench.protocol(job)
    except UserError as error:
        if not notes:
            raise
        raise UserError(" ".join([str(error), *notes])) from error
    if notes and not (len(protocol.training_classes) or job.train_on):
        log.warning(notes[0])


def _run(groups: list[list[Job]], runner: Runner, resources: Resources, outcome: Outcome) -> None:
    order = [(job.dataset, job.seed, job.method) for jobs in groups for job in jobs]
    done: dict[tuple[str, int, str], Result] = {}
    try:
        with closing(dispatch(groups, runner, resources)) as finished:
            for step, value in finished:
                job = step.job
                if isinstance(value, Exception):
                    outcome.fail(value, job.dataset, None if step.shared else job.method)
                    continue
                done[job.dataset, job.seed, job.method] = value
                if len(order) > 1:
                    log.info("Done %d of %d: %s on %s", len(done), len(order), job.method, job.dataset)
    finally:
        outcome.results = [done[key] for key in order if key in done]


def check_keys(job: Job, methods: Sequence[Method], datasets: Sequence[Dataset]) -> None:
    """A setting that no method or data set of the sweep has is a slip, not something to ignore."""
    known = {key for method in methods for key in method_keys(method)}
    known |= {f"data.{name}" for dataset in datasets for name in dataset.options}
    known |= set() if job.features else {f"backbone.{name}" for name in field_names(Recipe)}
    bare = {key.partition(".")[2] for key in known if not key.startswith(("data.", "backbone."))}
    for key in job.settings:
        if key not in known | bare:
            raise unknown_name("setting", key, known)

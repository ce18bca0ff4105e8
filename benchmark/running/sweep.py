"""Backbones × data sets × seeds × methods. One failed run does not end the others."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from benchmark.core.method import Method
from benchmark.core.settings import split_list
from benchmark.data.dataset import Dataset
from benchmark.errors import UserError, is_disk_full
from benchmark.plugins.registry import Registry
from benchmark.running.failures import disk_full
from benchmark.running.job import Job
from benchmark.running.outcome import Outcome
from benchmark.running.parallel import run_on_workers
from benchmark.running.planning import plan
from benchmark.running.runner import Runner
from benchmark.running.study import Study
from benchmark.runtime.progress import log
from benchmark.storage.usage import in_use


def open_study(**options: Any) -> tuple[Study, Runner]:
    """From the options of `run`. Methods and data sets may be objects, too."""
    objects = []
    for option in ("method", "dataset"):
        if items := split_list(options.get(option)):
            objects += [item for item in items if isinstance(item, Method | Dataset)]
            options[option] = [item.name if isinstance(item, Method | Dataset) else item for item in items]
    study = Study.of(**options)
    if objects and not study.execution.serial:
        raise UserError(f"Workers load methods and data sets by name: put {objects[0].name} in a plugin file.")
    return study, Runner(Registry(study.changes.plugins, objects), study.execution)


def sweep(**options: Any) -> Outcome:
    (study, runner), outcome = open_study(**options), Outcome()
    try:
        with in_use(runner.stock.cache), runner.compute.active():
            jobs = plan(study, runner, outcome)
            for broken in runner.registry.broken:
                log.warning("The plugin %s is broken: %s", broken.source, broken.error)
            if jobs:
                outcome.announce_skipped()
                (_run_here if study.execution.serial else run_on_workers)(jobs, runner, outcome)
    except OSError as error:
        if not is_disk_full(error):
            raise
        outcome.errors.append(disk_full())
    if outcome.results or outcome.errors:
        outcome.announce_skipped()
    else:
        outcome.errors.append(UserError("Nothing could run: " + "; ".join(outcome.skipped) + "."))
    return outcome


def _run_here(jobs: Sequence[Job], runner: Runner, outcome: Outcome) -> None:
    for setup, group in groupby(jobs, lambda job: job.setup):
        with outcome.catching(setup.dataset):
            runner.prepare(setup)
            for job in group:
                with outcome.catching(setup.dataset, job.method):
                    outcome.add(runner.run(job), len(jobs))

"""One step of a sweep, and how another process takes it on."""

import logging
import os
import threading
import traceback
import uuid
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch

from benchmark.errors import MissingData, Unsupported, UserError
from benchmark.result import Result
from benchmark.running.job import Job
from benchmark.running.runner import Runner
from benchmark.runtime.progress import log


@dataclass(frozen=True)
class Step:
    job: Job
    threads: int
    #: Whether it only makes the backbone that all jobs on its data set share.
    shared: bool = False
    attempt: int = 1


@dataclass(frozen=True)
class Origin:
    """What the sweep's relative paths and defaults mean."""

    folder: Path = field(default_factory=Path.cwd)
    data: str = field(default_factory=lambda: os.environ.get("LOWSHOT_DATA", ""))
    log_level: int = field(default_factory=log.getEffectiveLevel)
    #: A worker outlives a sweep, and files may have changed before the next one.
    sweep: str = field(default_factory=lambda: uuid.uuid4().hex)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count != before:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if torch.get_num_threads() != before:
            torch.set_num_threads(before)


def perform(runner: Runner, step: Step) -> Result | None:
    with using_threads(step.threads):
        try:
            if step.shared:
                runner.prepare(step.job)
                return None
            return runner.run(step.job)
        except SystemExit as error:
            raise RuntimeError("a plugin tried to exit") from error


# torch's global generators and the working folder belong to the process, so its threads take turns.
_turn = threading.Lock()
_runners: dict[Origin, Runner] = {}


def perform_elsewhere(origin: Origin, step: Step) -> Result | None:
    """`perform` in a worker, which gets only names and paths and loads the plugins itself."""
    with _turn, chdir(origin.folder):
        os.environ["LOWSHOT_DATA"] = origin.data
        log.setLevel(origin.log_level)
        if not log.hasHandlers():
            log.addHandler(logging.StreamHandler())
        try:
            if origin not in _runners:
                _runners.clear()
                _runners[origin] = Runner(step.job.plugins)
            return perform(_runners[origin], step)
        except Exception as error:
            raise _portable(error) from None


def _portable(error: Exception) -> Exception:
    """A plugin's own exception class would not unpickle in the parent."""
    for kind in (Unsupported, MissingData, UserError):
        if isinstance(error, kind):
            return kind(str(error))
    if isinstance(error, OSError) and type(error).__module__ == "builtins":
        return error
    return RuntimeError("in a worker:\n" + "".join(traceback.format_exception(error)).rstrip())

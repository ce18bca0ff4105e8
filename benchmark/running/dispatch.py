"""Feeding a sweep's jobs to an executor. Serial, local and cluster runs all take this path."""

import math
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import torch

from benchmark.errors import UserError
from benchmark.result import Result
from benchmark.running.executors import Inline, Processes, cluster
from benchmark.running.job import Job
from benchmark.running.runner import Runner
from benchmark.running.worker import Origin, Step, perform, perform_elsewhere
from benchmark.runtime.progress import log

_ATTEMPTS = 3
_MOST = 1024


@dataclass(frozen=True)
class Resources:
    workers: int = 1
    scheduler: str | None = None
    #: For each run. Their number decides the order of sums, so by default every worker uses this process's.
    threads: int | None = None

    def __post_init__(self) -> None:
        for option, value in (("workers", self.workers), ("threads", self.threads)):
            if value is not None and not 1 <= value <= _MOST:
                raise UserError(f"--{option} {value}: it must be from 1 to {_MOST}.")
        if self.scheduler and self.workers > 1:
            raise UserError("Give --workers or --scheduler, not both.")

    @property
    def serial(self) -> bool:
        return self.workers == 1 and not self.scheduler


def dispatch(
    groups: Sequence[Sequence[Job]], runner: Runner, resources: Resources
) -> Generator[tuple[Step, Result | Exception], None, None]:
    """Yield each job's result or error as it comes. A group's jobs wait for the step that they share."""
    threads = resources.threads or torch.get_num_threads()
    followers = {jobs[0].dataset: [Step(job, threads=threads) for job in jobs] for jobs in groups}
    ready = deque(Step(jobs[0], shared=True, threads=threads) for jobs in groups)
    running: dict[Future[Result | None], Step] = {}
    with ExitStack() as stack:
        if resources.scheduler:
            executor, room = stack.enter_context(cluster(resources.scheduler)), math.inf
        else:
            room = resources.workers
            executor = stack.enter_context(Inline() if resources.serial else Processes(resources.workers))
        action = partial(perform, runner) if resources.serial else partial(perform_elsewhere, Origin())
        while ready or running:
            while ready and len(running) < room:
                step = ready.popleft()
                running[executor.submit(action, step)] = step
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                step = running.pop(future)
                try:
                    result = future.result()
                except Exception as error:
                    if isinstance(error, BrokenExecutor) and step.attempt < _ATTEMPTS:
                        log.warning("A worker died during %s on %s; trying again.", step.job.method, step.job.dataset)
                        ready.appendleft(replace(step, attempt=step.attempt + 1))
                    else:
                        yield step, error
                    continue
                if result is None:
                    ready.extendleft(reversed(followers[step.job.dataset]))
                else:
                    yield step, result

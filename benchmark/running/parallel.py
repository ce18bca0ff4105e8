"""A sweep's jobs on local processes or on a Dask cluster."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import torch

from benchmark.core.settings import resolve_keys
from benchmark.errors import UserError
from benchmark.running.job import Job
from benchmark.running.options import Execution
from benchmark.running.outcome import Outcome
from benchmark.running.runner import Runner
from benchmark.running.worker import Origin, perform, start_local_worker
from benchmark.runtime.progress import log

_ATTEMPTS = 3
_CONNECT_SECONDS = 10
_WAIT_POLICY = "OMP_WAIT_POLICY"

Submit = Callable[..., Future[Any]]
#: A job's number, and the name and arguments of a `Runner`'s method.
Step = tuple[int, str, tuple[Any, ...]]


def run_on_workers(jobs: Sequence[Job], runner: Runner, outcome: Outcome) -> None:
    """In three rounds, each of which finds the work of the one before on disk: backbones, searches, runs."""
    # The number of threads decides the order of sums, so by default every worker uses this process's.
    execution = runner.execution.model_copy(update={"threads": torch.get_num_threads()})
    origin, done = Origin(execution, jobs[0].changes.plugins), {}
    with _cluster(execution.scheduler) if execution.scheduler else _processes(execution) as submit:
        firsts = [next(group) for _, group in groupby(range(len(jobs)), lambda number: jobs[number].setup)]
        failed = []
        for number, future in _finished(submit, origin, [(n, "prepare", (jobs[n].setup,)) for n in firsts], jobs):
            if error := future.exception():
                failed.append(jobs[number].setup)
                outcome.fail(error, jobs[number].setup.dataset)
        ready = [number for number, job in enumerate(jobs) if job.setup not in failed]
        shares = [(n, "try_candidate", (jobs[n], share)) for n in ready for share in _shares(jobs[n], runner)]
        for _ in _finished(submit, origin, shares, jobs):
            pass  # A candidate that fails will fail its run, which reports it.
        try:
            for number, future in _finished(submit, origin, [(n, "run", (jobs[n],)) for n in ready], jobs):
                with outcome.catching(jobs[number].setup.dataset, jobs[number].method):
                    done[number] = future.result()
                    outcome.add(done[number], len(jobs))
        finally:
            outcome.results = [done[number] for number in sorted(done)]


def _shares(job: Job, runner: Runner) -> range:
    method = runner.method(job)
    return range(len(method.candidates) if resolve_keys(method, job.changes.tune) else 0)


def _finished(
    submit: Submit, origin: Origin, steps: Sequence[Step], jobs: Sequence[Job]
) -> Iterator[tuple[int, Future[Any]]]:
    """Each step's job and future, as it ends. Dask itself gives a dead worker's step to another."""
    from pebble import ProcessExpired

    running = {submit(perform, origin, *step[1:]): (step, 1) for step in steps}
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            step, attempt = running.pop(future)
            if isinstance(future.exception(), ProcessExpired):
                job = jobs[step[0]]
                if attempt < _ATTEMPTS:
                    log.warning("A worker died during %s on %s; trying again.", job.method, job.setup.dataset)
                    running[submit(perform, origin, *step[1:])] = step, attempt + 1
                    continue
                future = Future()
                future.set_exception(RuntimeError("its worker died each time, perhaps for want of memory"))
            yield step[0], future


@contextmanager
def _processes(execution: Execution) -> Iterator[Submit]:
    """Steps in progress at the end are cut off; their stages resume from disk."""
    from pebble import ProcessPool

    # Workers may have more threads than there are cores. Threads that spin while idle would starve the others.
    sets_policy = _WAIT_POLICY not in os.environ
    os.environ.setdefault(_WAIT_POLICY, "PASSIVE")
    context: Any = multiprocessing.get_context("spawn")
    pool = ProcessPool(execution.workers, 0, start_local_worker, [context.Value("i", 0)], context)
    try:
        yield lambda function, *arguments: pool.schedule(function, list(arguments))
    finally:
        pool.stop()  # type: ignore[no-untyped-call]
        pool.join()
        if sets_policy:
            del os.environ[_WAIT_POLICY]


@contextmanager
def _cluster(address: str) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("--scheduler needs Dask: pip install 'lowshot-bench[cluster]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False).submit  # type: ignore[no-untyped-call]

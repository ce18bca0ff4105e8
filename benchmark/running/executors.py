"""Where a sweep's steps run: in this process, in local processes or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from tqdm import tqdm

from benchmark.errors import UserError

T = TypeVar("T")

_CONNECT_SECONDS = 10
_WAIT_POLICY = "OMP_WAIT_POLICY"


class Inline(Executor):
    """Does each call at once, in this thread, so that Ctrl-C and debuggers reach it."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Processes(Executor):
    """Takes at most `count` calls at a time. Each process has a pool of its own, so a death breaks one call."""

    def __init__(self, count: int) -> None:
        # Workers have more threads than there are cores. Threads that spin while idle would starve the others.
        self._set_policy = _WAIT_POLICY not in os.environ
        os.environ.setdefault(_WAIT_POLICY, "PASSIVE")
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held_end = self._context.Pipe(duplex=False)
        self._pools = [self._pool(slot) for slot in range(count)]
        self._calls: list[Future[Any] | None] = [None] * count

    def _pool(self, slot: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _start, (slot, self._lifeline))

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        slot = next(slot for slot, call in enumerate(self._calls) if call is None or call.done())
        try:
            call = self._pools[slot].submit(fn, *args, **kwargs)
        except BrokenExecutor:
            self._pools[slot] = self._pool(slot)
            call = self._pools[slot].submit(fn, *args, **kwargs)
        self._calls[slot] = call
        return call

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Calls in progress are cut off; their stages resume from the cache."""
        for pool, call in zip(self._pools, self._calls, strict=True):
            if call is None or call.done():
                pool.shutdown()
        self._held_end.close()
        for pool in self._pools:
            pool.shutdown(wait, cancel_futures=True)
        if self._set_policy:
            os.environ.pop(_WAIT_POLICY, None)


def _start(slot: int, lifeline: Connection) -> None:
    """The parent alone answers Ctrl-C. However it ends, its end of the lifeline closes and the worker goes too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    # tqdm's own lock is a named semaphore, which a worker that is cut off would leak.
    tqdm.set_lock(threading.RLock())
    import torch

    if (gpus := torch.cuda.device_count()) > 1:
        torch.cuda.set_device(slot % gpus)


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The scheduler itself gives a dead worker's call to another."""
    try:
        from distributed import Client
    except ImportError:
        raise UserError("--scheduler needs Dask: pip install 'lowshot-bench[cluster]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]

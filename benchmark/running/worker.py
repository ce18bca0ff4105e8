"""How another process takes on a step of a sweep."""

import logging
import multiprocessing
import os
import threading
import traceback
import uuid
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from benchmark.errors import MissingData, Unsupported, UserError
from benchmark.plugins.registry import Registry
from benchmark.running.failures import explained
from benchmark.running.options import Execution
from benchmark.running.runner import Runner
from benchmark.runtime.process import set_up_own_process
from benchmark.runtime.progress import log


@dataclass(frozen=True)
class Origin:
    """What a worker needs to make the sweep's runner, and what its relative paths and defaults mean."""

    execution: Execution
    plugins: tuple[Path, ...]
    folder: Path = field(default_factory=Path.cwd)
    variables: tuple[tuple[str, str], ...] = field(
        default_factory=lambda: tuple((name, os.environ.get(name, "")) for name in ("LOWSHOT_DATA", "LOWSHOT_CACHE"))
    )
    log_level: int = field(default_factory=log.getEffectiveLevel)
    #: A worker outlives a sweep, and files may have changed before the next one.
    sweep: str = field(default_factory=lambda: uuid.uuid4().hex)


def start_local_worker(started: Any) -> None:
    """`started` counts the workers, so that each takes the next GPU. However the parent ends, the worker goes too."""

    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    set_up_own_process()
    # tqdm's own lock is a named semaphore, which a worker that is cut off would leak.
    tqdm.set_lock(threading.RLock())
    if (gpus := torch.cuda.device_count()) > 1:
        with started.get_lock():
            torch.cuda.set_device(started.value % gpus)
            started.value += 1


# torch's global generators and the working folder belong to the process, so its threads take turns.
_turn = threading.Lock()
_runners: dict[Origin, Runner] = {}


def perform(origin: Origin, action: str, arguments: tuple[Any, ...]) -> Any:
    """Call a method of this worker's runner."""
    with _turn, chdir(origin.folder):
        os.environ.update(origin.variables)
        log.setLevel(origin.log_level)
        if not log.hasHandlers():
            log.addHandler(logging.StreamHandler())
        try:
            if origin not in _runners:
                _runners.clear()
                _runners[origin] = Runner(Registry(origin.plugins), origin.execution)
            with _runners[origin].compute.active():
                return getattr(_runners[origin], action)(*arguments)
        except (Exception, SystemExit) as error:
            raise _portable(explained(error)) from None


def _portable(error: Exception) -> Exception:
    """A plugin's own exception class would not unpickle in the parent."""
    for kind in (Unsupported, MissingData, UserError):
        if isinstance(error, kind):
            return kind(str(error))
    if isinstance(error, OSError) and type(error).__module__ == "builtins":
        return error
    return RuntimeError("in a worker:\n" + "".join(traceback.format_exception(error)).rstrip())

"""Messages and progress bars on stderr. Both follow the level of the `benchmark` logger."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("benchmark")


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Iterate with a bar and an estimate. Quick loops show nothing, and log files get few updates."""
    interval = 0.2 if sys.stderr.isatty() else 20.0
    return tqdm(
        items,
        desc=label,
        total=total,
        leave=False,
        delay=max(1.0, interval),
        mininterval=interval,
        maxinterval=60.0,
        disable=not log.isEnabledFor(logging.INFO),
    )

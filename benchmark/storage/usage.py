"""What the cache holds, and freeing it. Only folders that `Cache.entry` made are ever touched."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from benchmark.errors import UserError
from benchmark.storage.cache import ENTRY_MARK, Cache

_RUNNING = "running"


@dataclass(frozen=True)
class Entry:
    folder: Path
    size: int
    #: When it was last written, as a timestamp.
    written: float

    @property
    def kind(self) -> str:
        return self.folder.parent.name


def entries(cache: Cache) -> list[Entry]:
    """An entry is a folder named by a digest, with our mark in it or our lock file beside it."""
    found = []
    marked = {mark.parent for mark in cache.root.glob(f"*/*/{ENTRY_MARK}")}
    for folder in sorted(marked | {lock.with_suffix("") for lock in cache.root.glob("*/*.lock")}):
        if re.fullmatch(r"[0-9a-f]{16}", folder.name) and folder.is_dir() and not folder.is_symlink():
            with suppress(FileNotFoundError):  # A running command replaces files as they are counted.
                stats = [path.lstat() for path in folder.rglob("*") if not path.is_dir() and path.name != ENTRY_MARK]
                written = max((stat.st_mtime for stat in stats), default=folder.stat().st_mtime)
                found.append(Entry(folder, sum(stat.st_size for stat in stats), written))
    return found


@contextmanager
def in_use(cache: Cache) -> Iterator[None]:
    """Mark the cache for a command's whole length, since entries are read without their locks."""
    marker = cache.root / _RUNNING / f"{uuid.uuid4().hex}.lock"
    marker.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(marker):
            yield
    finally:
        marker.unlink(missing_ok=True)


def free(cache: Cache, chosen: list[Entry]) -> list[Entry]:
    """Delete entries, and return those that went. Lock files stay: another command may be waiting on one."""
    for marker in (cache.root / _RUNNING).glob("[0-9a-f]" * 32 + ".lock"):
        try:
            with FileLock(marker, timeout=0):  # A killed command leaves its marker, unlocked.
                marker.unlink(missing_ok=True)
        except Timeout:
            raise UserError(f"A run is using the cache {cache.root}, so nothing was deleted.") from None
    freed = []
    for entry in chosen:
        with suppress(Timeout), FileLock(entry.folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(entry.folder)
            freed.append(entry)
    return freed

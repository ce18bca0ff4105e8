"""Unpacking downloads."""

import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

from benchmark.data.reading import reading
from benchmark.runtime.progress import log


def unpack(archive: Path, member: str) -> None:
    """Put the archive's top-level `member` beside it, whole or not at all. Nothing is written elsewhere."""
    log.info("Unpacking %s", archive)
    damaged = (tarfile.TarError, zipfile.BadZipFile, zlib.error)
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=archive.parent) as staging, reading(archive, *damaged):
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(staging)  # It makes no links, and drops `..` and leading slashes.
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(staging, filter="data")
        if not Path(staging, member).exists():
            raise KeyError(member)
        Path(staging, member).rename(archive.parent / member)

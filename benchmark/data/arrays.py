"""Indexes that are too long for JSON, built once."""

import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.errors import UserError
from benchmark.storage.cache import Cache, write_atomically

Arrays = dict[str, NDArray[Any]]


def read_arrays(folder: Path) -> Arrays | None:
    """None if they are absent, or if the archive's checksums show damage."""
    damage = (OSError, EOFError, ValueError, zipfile.BadZipFile)
    with suppress(*damage), np.load(BytesIO((folder / "arrays.npz").read_bytes())) as stored:
        return dict(stored)
    return None


def write_arrays(folder: Path, arrays: Arrays) -> None:
    content = BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    write_atomically(folder / "arrays.npz", content.getvalue())


def cached_arrays(cache: Cache, key: str, build: Callable[[], Arrays]) -> Arrays:
    with cache.entry("index", key) as folder:
        if (arrays := read_arrays(folder)) is None:
            try:
                arrays = build()
            except UserError:
                shutil.rmtree(folder)  # Refused input leaves no entry.
                raise
            write_arrays(folder, arrays)
        return arrays

"""Indexes that are too long for JSON, built once."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.storage.cache import Cache, write_atomically

Arrays = dict[str, NDArray[Any]]


def cached_arrays(cache: Cache, key: str, build: Callable[[], Arrays]) -> Arrays:
    """The archive's checksums show damage, and a damaged index is built again."""
    with cache.entry("index", key) as folder:
        path = folder / "arrays.npz"
        with suppress(OSError, EOFError, ValueError, zipfile.BadZipFile), np.load(BytesIO(path.read_bytes())) as stored:
            return dict(stored)
        arrays, content = build(), BytesIO()
        np.savez(content, **arrays)  # type: ignore[arg-type]
        write_atomically(path, content.getvalue())
        return arrays

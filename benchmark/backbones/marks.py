"""A hash of each example, by which two data sets can be seen to share one."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog, Images
from benchmark.data.decode import DECODING, decode
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache
from benchmark.storage.rows import RowStore

_SIDE = 32
_BLANK = 0


def marks_of(catalog: Catalog, rows: Ints, cache: Cache) -> Ints:
    """Distinct and ascending. They come from pixels, so names and packing play no part."""
    examples = catalog.examples

    def compute(chunk: Ints) -> Ints:
        if isinstance(examples, Images):
            return np.array([_mark(decode(examples, row, _SIDE, "stretch", False)) for row in chunk.tolist()])
        return np.array([_mark(values) for values in examples.read(chunk).astype(np.float32)])

    store = RowStore(cache, "marks", digest(catalog.content, DECODING), {"dataset": catalog.name})
    store.ensure(rows, compute, "marks")
    return np.setdiff1d(store.values[store.places(rows)], [_BLANK]).astype(np.int64)


def _mark(values: NDArray[np.generic]) -> int:
    """Any two data sets may hold a picture of one colour."""
    if (values == values[:1, :1] if values.ndim > 1 else values == values[0]).all():
        return _BLANK
    return int.from_bytes(hashlib.blake2b(values.tobytes(), digest_size=8).digest(), signed=True)

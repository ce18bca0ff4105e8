"""Small made-up data for tests."""

import numpy as np

from benchmark.data.catalog import Catalog, ClassSplit, Embeddings
from benchmark.data.dataset import Dataset
from benchmark.data.splits import lowshot_from
from benchmark.storage.digest import digest


class Table(Embeddings):
    backbone = "table"
    trained_on = ()

    def __init__(self, values):
        self.values = values

    def read(self, rows):
        return self.values[rows]


def blobs_catalog(classes=(12, 8, 8), size=28, dim=16, spread=1.0, signed=False, seed=0):
    """Gaussian classes of features, in numbers of training, validation and test classes."""
    rng = np.random.default_rng(seed)
    total = sum(classes)
    sizes = np.full(total, size)
    values = np.repeat(rng.normal(size=(total, dim)), sizes, axis=0) + spread * rng.normal(size=(sizes.sum(), dim))
    values = (values if signed else np.maximum(values + 1, 0)).astype(np.float32)
    split = ClassSplit(*np.split(np.arange(total), np.cumsum(classes)[:2]))
    names = tuple(f"class{number:02d}" for number in range(total))
    return Catalog("blobs", names, sizes, Table(values), digest(values), split, lowshot_from(split, sizes))


def blobs(**options):
    """`blobs_catalog` as a data set that `run` accepts."""
    return Dataset("blobs", "Gaussian classes", lambda _: blobs_catalog(**options))

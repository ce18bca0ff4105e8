"""Features in Hariharan and Girshick's format: `train.hdf5` and `val.hdf5`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.core.groups import Ints
from benchmark.data.catalog import Embeddings
from benchmark.data.hashes import stamp
from benchmark.data.reading import refusal
from benchmark.errors import MissingData, UserError
from benchmark.runtime.digest import digest
from benchmark.runtime.progress import track
from benchmark.storage.cache import Cache

_CHUNK = 16384


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py  # Slow to import.

    if not path.is_file():
        raise MissingData(f"{path} is missing. A features folder holds train.hdf5 and val.hdf5.")
    try:
        with h5py.File(path, "r") as file:
            if missing := [name for name in ("all_feats", "all_labels", "count") if name not in file]:
                raise UserError(f"{path} has no {missing[0]}; it needs all_feats, all_labels and count.")
            yield file
    except OSError as error:
        raise refusal(path, error) from error


class FeatureFile:
    def __init__(self, path: Path, classes: int, cache: Cache) -> None:
        self.path = path
        with _opened(path) as file:
            # Rows from `count` on are padding that claims to be of class 0.
            count = int(np.ravel(file["count"][()])[0])
            self.labels: Ints = file["all_labels"][:count].astype(np.int64).ravel()
            shape = file["all_feats"].shape
        if len(shape) != 2 or not 0 < count <= min(shape[0], len(self.labels)):
            raise UserError(f"{path}: count is {count:,}, but all_feats has the shape {shape}.")
        if len(bad := np.flatnonzero((self.labels < 0) | (self.labels >= classes))):
            raise UserError(f"{path}: row {bad[0]:,} has label {self.labels[bad[0]]}, outside 0 to {classes - 1}.")
        self.dim = shape[1]
        self.content = str(cache.memo("index", digest("hdf5", stamp([path])), self._scan))

    def _scan(self) -> str:
        hashed = hashlib.sha256(self.labels.tobytes())
        with _opened(self.path) as file:
            for start in track(range(0, len(self.labels), _CHUNK), f"check {self.path.name}"):
                chunk = file["all_feats"][start : min(start + _CHUNK, len(self.labels))]
                if len(bad := np.flatnonzero(~np.isfinite(chunk).all(1))):
                    raise UserError(f"{self.path}: row {start + bad[0]:,} has non-finite features (NaN or infinity).")
                hashed.update(chunk.astype(np.float32).data)  # As they are used, whatever they are stored as.
        return hashed.hexdigest()[:16]

    def read(self, rows: Ints) -> NDArray[np.floating]:
        """HDF5 is slow at picking single rows, so runs of nearby ones are read whole."""
        wanted, places = np.unique(rows, return_inverse=True)
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 16) + 1)
        with _opened(self.path) as file:
            features = file["all_feats"]
            values = np.concatenate([features[run[0] : run[-1] + 1][run - run[0]] for run in runs])
        return np.asarray(values[places], np.float16 if values.dtype == np.float16 else np.float32)


class FeatureFolder(Embeddings):
    """Within each class, the training file's rows come first, then the validation file's."""

    def __init__(self, folder: Path, classes: int, cache: Cache) -> None:
        self.backbone = "imported"
        self.train, self.val = (FeatureFile(folder / f"{name}.hdf5", classes, cache) for name in ("train", "val"))
        if self.train.dim != self.val.dim:
            raise UserError(f"{folder}: train.hdf5 has {self.train.dim} features and val.hdf5 {self.val.dim}.")
        labels = np.concatenate([self.train.labels, self.val.labels])
        self.sizes: Ints = np.bincount(labels, minlength=classes)
        self.held_out: Ints = np.bincount(self.val.labels, minlength=classes)
        self.content = digest(self.train.content, self.val.content)
        self._order = np.argsort(labels, kind="stable")
        self._dtype = np.result_type(*(file.read(np.zeros(1, np.int64)) for file in (self.train, self.val)))

    def name(self, row: int) -> str:
        source, first_val = int(self._order[row]), len(self.train.labels)
        return f"train/{source}" if source < first_val else f"val/{source - first_val}"

    def read(self, rows: Ints) -> NDArray[np.floating]:
        source, first_val = self._order[rows], len(self.train.labels)
        values = np.empty((len(rows), self.train.dim), self._dtype)
        for file, mask, start in ((self.train, source < first_val, 0), (self.val, source >= first_val, first_val)):
            if mask.any():
                values[mask] = file.read(source[mask] - start)
        return values

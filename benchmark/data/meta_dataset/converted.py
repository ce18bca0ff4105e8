"""A source as Meta-Dataset's own tools leave it: converted records, or its tensorflow-datasets builder."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from benchmark.core.groups import Ints
from benchmark.data.catalog import Images
from benchmark.data.dataset import Location
from benchmark.data.files import content_digest
from benchmark.data.formats.records import RecordFile, TFRecordFile, index_records
from benchmark.data.meta_dataset.photos import open_unturned
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.meta_dataset.specs import Spec
from benchmark.data.meta_dataset.tfds import Prepared, find_prepared, places_under
from benchmark.data.reading import read_json, reading, refusal
from benchmark.data.views import Runs
from benchmark.errors import UserError
from benchmark.storage.cache import Cache

_SPEC = "dataset_spec.json"
_MOST_INDEXED = 5_000_000
_PARENTS = ("", "records", "meta_dataset", "meta_dataset/records", "meta-dataset/records")


class _SortedRecords(Images):
    """Records in class order. Only the spec says where a class begins, so each record's label is checked."""

    def __init__(self, files: Sequence[RecordFile], sizes: Ints) -> None:
        self._files, self._classes = files, Runs(sizes)
        self._runs = Runs(np.array([file.count for file in files], np.int64))

    def name(self, row: int) -> str:
        number, place = self._runs.locate(row)
        return self._files[number].name(place)

    def open(self, row: int) -> Image.Image:
        number, place = self._runs.locate(row)
        image, label = self._files[number].example(place)
        if label != (expected := self._classes.locate(row)[0]):
            raise refusal(self._files[number].path, f"record {place} has the label {label}, not {expected}")
        return open_unturned(BytesIO(image))


class _Metadata(BaseModel):
    dataset_specs: dict[str, Spec]


def find_converted(location: Location, name: str) -> Copy | None:
    for folder in (*(location.root / parent / name for parent in _PARENTS), location.root):
        if (folder / _SPEC).is_file():
            spec = read_json(folder / _SPEC, Spec)
            if folder != location.root or spec.name == name:
                return _from_records(folder, spec, location.cache)
    built = find_prepared(places_under(location.root), f"meta_dataset/{name}")
    return None if built is None else _from_builder(built, location.cache)


def _from_records(folder: Path, spec: Spec, cache: Cache) -> Copy:
    with reading(folder / _SPEC, RecursionError):
        classes, sizes = spec.classes(), spec.sizes()
    paths = [folder / f"{number}.tfrecords" for number in range(len(sizes))]
    sizes *= [path.is_file() for path in paths]
    files = [TFRecordFile(paths[n], int(sizes[n]), ("image", "label"), cache) for n in np.flatnonzero(sizes)]
    return _copy(classes, sizes, files, cache)


def _from_builder(folder: Path, cache: Cache) -> Copy:
    path = folder / "metadata.json"
    with reading(path, RecursionError):
        spec = read_json(path, _Metadata).dataset_specs["v1"]
        classes, sizes = spec.classes(), spec.sizes()
    files = Prepared(folder, cache).shards
    if (found := sum(file.count for file in files)) != sizes.sum():
        counts = f"{found:,} records, not the {sizes.sum():,} that metadata.json lists"
        raise UserError(f"{folder} holds {counts}, so its classes cannot be told apart. Build it again.")
    return _copy(classes, sizes, files, cache)


def _copy(classes: Classes, sizes: Ints, files: Sequence[RecordFile], cache: Cache) -> Copy:
    images = _SortedRecords(files, sizes)
    if sizes.sum() > _MOST_INDEXED:  # Quick Draw, whose records are JPEGs and so equal no other form anyway.
        return Copy(classes, sizes, images, content_digest([file.path for file in files], cache))
    return Copy.by_content(classes, sizes, images, index_records(files, cache)[1])

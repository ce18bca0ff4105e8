"""Prepared tensorflow-datasets directories.

Their descriptions are read as plain JSON: the library would import whichever class `features.json` names.
"""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt
from pydantic.alias_generators import to_camel

from benchmark.data.formats.records import ArrayRecordFile, RecordFile, TFRecordFile, index_records
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.names import SPLIT_NAMES, SPLITS
from benchmark.data.reading import read_json, read_lines, reading
from benchmark.data.views import Chained, Selection
from benchmark.errors import UserError, listing
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

_INFO = "dataset_info.json"


class _Described(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Split(_Described):
    name: str
    shard_lengths: list[NonNegativeInt] = []


class _Info(_Described):
    name: str
    file_format: str = "tfrecord"
    splits: list[_Split]


def places_under(root: Path) -> list[Path]:
    return [root, root / "tensorflow_datasets"]


def find_prepared(places: Iterable[Path], name: str) -> Path | None:
    """The newest version of `builder` or `builder/config`. A place may be that data set's own folder."""
    for place in places:
        for pattern in (f"{name}/*/{_INFO}", f"{name}/*/*/{_INFO}"):
            if found := _versions(place.glob(pattern)):
                return _newest(name, found)
        own = _versions(info for depth in range(3) for info in place.resolve().glob("*/" * depth + _INFO))
        if found := [folder for folder in own if folder.parent.match(name) or folder.parent.parent.match(name)]:
            return _newest(name, found)
        if (place / _INFO).is_file() and read_json(place / _INFO, _Info).name == name:
            return place
    return None


def _versions(infos: Iterable[Path]) -> list[Path]:
    """An unfinished preparation has letters in its folder's name."""
    return [info.parent for info in infos if all(part.isdecimal() for part in info.parent.name.split("."))]


def _newest(name: str, folders: list[Path]) -> Path:
    if len(configs := sorted({folder.parent.name for folder in folders})) > 1:
        raise UserError(f"{name} has several configs. Name one: {listing(f'tfds:{name}/{c}' for c in configs)}.")
    return max(folders, key=lambda folder: [int(part) for part in folder.name.split(".")])


class Prepared:
    """One version's folder. `image` and `label` name its features, where it has several that could be meant."""

    def __init__(self, folder: Path, cache: Cache, image: str = "image", label: str = "label") -> None:
        self.folder, self._cache, self._wanted = folder, cache, (image, label)
        self.info = read_json(folder / _INFO, _Info)

    @cached_property
    def _features(self) -> dict[str, dict[str, Any]]:
        """Each feature's settings, by kind and name. The file has had three layouts."""
        path = self.folder / "features.json"
        top = read_json(path, dict[str, Any])
        by_kind: dict[str, dict[str, Any]] = {"Image": {}, "ClassLabel": {}}
        with reading(path, AttributeError):
            content = top.get("featuresDict") or top["content"]
            for name, feature in content.get("features", content).items():
                kind = (feature.get("pythonClassName") or feature["type"]).rpartition(".")[2]
                by_kind.setdefault(kind, {})[name] = feature.get("classLabel") or feature.get("content")
        return by_kind

    def _key(self, kind: str, wanted: str, option: str) -> str:
        names = list(self._features[kind])
        if wanted in names or (len(names) == 1 and wanted == option):
            return wanted if wanted in names else names[0]
        if not names:
            raise UserError(f"{self.folder} is not an image classification set: it has no {kind} feature.")
        raise UserError(f"{self.folder} has no {wanted!r}. Add --set data.{option}=NAME, one of: {listing(names)}.")

    @cached_property
    def _keys(self) -> tuple[str, str]:
        return self._key("Image", self._wanted[0], "image"), self._key("ClassLabel", self._wanted[1], "label")

    @cached_property
    def names(self) -> list[str]:
        """By label; numbers where the data set gives no names."""
        if (path := self.folder / f"{self._keys[1]}.labels.txt").is_file():
            return read_lines(path)
        with reading(self.folder / "features.json", AttributeError):
            settings = self._features["ClassLabel"][self._keys[1]]
            return [str(label) for label in range(int(settings.get("numClasses") or settings["num_classes"]))]

    @cached_property
    def shards(self) -> list[RecordFile]:
        """Of all splits."""
        return [
            self._shard(f"{split.name}.{{}}-{number:05d}-of-{len(split.shard_lengths):05d}", length)
            for split in self.info.splits
            for number, length in enumerate(split.shard_lengths)
        ]

    def _shard(self, name: str, length: int) -> RecordFile:
        path = self.folder / f"{self.info.name}-{name.replace('{}', self.info.file_format)}"
        if self.info.file_format not in ("tfrecord", "array_record"):
            raise UserError(f"{self.folder} is in {self.info.file_format}; prepare it as tfrecord or array_record.")
        if not path.is_file():
            raise UserError(f"The shard {path} is missing.")
        if self.info.file_format == "tfrecord":
            return TFRecordFile(path, length, self._keys, self._cache)
        return ArrayRecordFile(path, length, self._keys)

    @property
    def records(self) -> Chained:
        return Chained(self.shards, np.array([shard.count for shard in self.shards], np.int64))

    def copy(self, classes: Classes, labels: list[int], distinct: bool) -> Copy:
        """`labels` has each class's label. With `distinct`, an image that a class holds twice is used once.

        Records are shuffled and have no ids, so a class's images are ordered by their hashes.
        """
        given, hashes = index_records(self.shards, self._cache)
        if (highest := given.max(initial=0)) >= len(labels):
            raise UserError(f"{self.folder} has {len(labels)} classes, but a record has the label {highest}.")
        rows = np.flatnonzero(given >= 0)  # Some test splits have no labels.
        numbers, hashes = np.argsort(labels)[given[rows]], hashes[rows]
        side_of = [
            SPLITS.index(SPLIT_NAMES[s.name]) if s.name in SPLIT_NAMES else len(SPLITS) for s in self.info.splits
        ]
        sides = np.repeat(side_of, [sum(split.shard_lengths) for split in self.info.splits])[rows]
        order = np.lexsort((sides, hashes, numbers))
        if distinct:
            order = order[(np.diff(numbers[order], prepend=-1) != 0) | (hashes[order] != np.roll(hashes[order], 1))]
        sizes = np.bincount(numbers[order], minlength=len(labels))
        return Copy(classes, sizes, Selection(self.records, rows[order]), digest(hashes[order]), sides[order])

"""Files of `tf.train.Example` records, TFRecord and array_record, read without TensorFlow."""

import os
import struct
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from importlib import import_module
from io import BytesIO
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from benchmark.core.groups import Ints
from benchmark.data.arrays import Arrays, cached_arrays
from benchmark.data.catalog import Images
from benchmark.data.hashes import Hashes, hash_bytes, stamp
from benchmark.data.meta_dataset.photos import open_unturned
from benchmark.data.reading import reading
from benchmark.errors import UserError
from benchmark.runtime.digest import digest
from benchmark.runtime.progress import track
from benchmark.storage.cache import Cache

_HEADER, _CRC = struct.Struct("<QI"), struct.Struct("<I")
# The index keeps evenly spread offsets and no more, so it stays small for Quick Draw's 50 million records.
_MOST_OFFSETS = 2048
_OPEN_FILES = 8
_INDEXED_TOGETHER = 32


def _extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise UserError("Reading records needs an extra: pip install 'lowshot-bench[tfds]'") from error


class RecordFile(Images):
    """One file of `count` records. `keys` name their image and their label."""

    def __init__(self, path: Path, count: int, keys: tuple[str, str]) -> None:
        self.path, self.count, self.keys = path, count, keys
        self._example = _extra("tensorflow_datasets.proto").tf_example_pb2.Example
        self._errors = (RuntimeError, _extra("google.protobuf.message").DecodeError)

    @abstractmethod
    def _record(self, place: int) -> bytes: ...

    @abstractmethod
    def _records(self) -> Iterator[bytes]: ...

    def _parse(self, record: bytes) -> tuple[bytes, int]:
        features = self._example.FromString(record).features.feature
        images, labels = features[self.keys[0]].bytes_list.value, features[self.keys[1]].int64_list.value
        if len(images) != 1 or len(labels) != 1:
            raise ValueError(f"a record does not hold one {self.keys[0]!r} and one {self.keys[1]!r}")
        return images[0], labels[0]

    def _check_count(self, found: int) -> None:
        if found != self.count:
            raise ValueError(f"it holds {found:,} records, not the {self.count:,} that its description lists")

    def example(self, place: int) -> tuple[bytes, int]:
        """The encoded image and the label."""
        with reading(self.path, *self._errors):
            return self._parse(self._record(place))

    def examples(self) -> Iterator[tuple[bytes, int]]:
        with reading(self.path, *self._errors):
            yield from map(self._parse, self._records())

    def name(self, row: int) -> str:
        return f"{self.path} record {row}"

    def open(self, row: int) -> Image.Image:
        return open_unturned(BytesIO(self.example(row)[0]))


class TFRecordFile(RecordFile):
    """It is indexed when a record is first read, and is open only during a read."""

    def __init__(self, path: Path, count: int, keys: tuple[str, str], cache: Cache) -> None:
        super().__init__(path, count, keys)
        self._cache, self._crc32c = cache, _extra("crc32c").crc32c
        self._stride = count // _MOST_OFFSETS + 1
        with reading(path), path.open("rb") as file:
            next(self._frames(file), None)  # A file of another kind should fail now.

    def _verify(self, content: bytes, stored: int) -> None:
        crc = self._crc32c(content)
        if ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF != stored:
            raise ValueError("a record's checksum is wrong")

    def _frames(self, file: BinaryIO, offset: int = 0) -> Iterator[tuple[int, int]]:
        """The offset and length of each record from `offset` on, with `file` at the start of its payload."""
        size = os.fstat(file.fileno()).st_size
        while offset < size:
            file.seek(offset)
            if len(header := file.read(_HEADER.size)) < _HEADER.size:
                raise ValueError("it is cut off")
            length, crc = _HEADER.unpack(header)
            self._verify(header[:8], crc)
            if (end := offset + _HEADER.size + length + _CRC.size) > size:
                raise ValueError("it is cut off")
            yield offset, length
            offset = end

    def _payload(self, file: BinaryIO, length: int) -> bytes:
        payload = file.read(length)
        self._verify(payload, *_CRC.unpack(file.read(_CRC.size)))
        return payload

    @cached_property
    def _offsets(self) -> Ints:
        def scan() -> Arrays:
            with self.path.open("rb") as file:
                offsets = np.fromiter((offset for offset, _ in self._frames(file)), np.int64)
            self._check_count(len(offsets))
            return {"offsets": offsets[:: self._stride].copy()}

        key = digest("offsets", stamp([self.path]), self.count, self._stride)
        return cached_arrays(self._cache, key, scan)["offsets"]

    def _record(self, place: int) -> bytes:
        indexed, further = divmod(place, self._stride)
        with self.path.open("rb") as file:
            _, length = next(islice(self._frames(file, int(self._offsets[indexed])), further, None))
            return self._payload(file, length)

    def _records(self) -> Iterator[bytes]:
        found = 0
        with self.path.open("rb") as file:
            for _, length in self._frames(file):
                yield self._payload(file, length)
                found += 1
        self._check_count(found)


class ArrayRecordFile(RecordFile):
    """The format has an index and checksums of its own. Only the last few files that were read stay open."""

    _lock = threading.Lock()

    @lru_cache(_OPEN_FILES)  # noqa: B019 - one bounded cache across all files is the purpose
    def _reader(self) -> Any:
        reader = _extra("array_record.python.array_record_data_source").ArrayRecordDataSource(str(self.path))
        self._check_count(len(reader))
        return reader

    def _record(self, place: int) -> bytes:
        with self._lock:
            return bytes(self._reader()[place])

    def _records(self) -> Iterator[bytes]:
        return map(self._record, range(self.count))


def index_records(files: Sequence[RecordFile], cache: Cache) -> tuple[Ints, Hashes]:
    """Each record's label, and the hash of its encoded image."""
    kind = np.dtype([("label", np.int64), ("hash", np.uint64)])

    def indexed(some: Sequence[RecordFile]) -> Any:
        def scan() -> Arrays:
            pairs = ((label, hash_bytes(image)) for file in some for image, label in file.examples())
            return {"index": np.fromiter(pairs, kind)}

        key = digest("records", stamp([file.path for file in some]), [(file.count, file.keys) for file in some])
        return cached_arrays(cache, key, scan)["index"]

    batches = [files[start : start + _INDEXED_TOGETHER] for start in range(0, len(files), _INDEXED_TOGETHER)]
    index = np.concatenate([np.empty(0, kind), *map(indexed, track(batches, "index (once)"))])
    return index["label"], index["hash"]

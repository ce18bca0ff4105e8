"""Image files on disk: listing, opening and fingerprinting them."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmark.core.groups import Ints
from benchmark.data.catalog import Images
from benchmark.runtime.digest import digest
from benchmark.runtime.progress import track
from benchmark.storage.cache import Cache

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".jpe", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm", ".jp2"),
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_HASH_ALL_BELOW = 2 << 30
_SAMPLED_FILES, _SAMPLED_BYTES = 1000, 1 << 16


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def list_images(folder: Path) -> list[str]:
    """The paths of the images directly in `folder`, sorted by name."""
    with os.scandir(folder) as entries:
        return sorted(entry.path for entry in entries if is_image_name(entry.name))


def list_folders(folder: Path) -> list[Path]:
    """Sub-folders sorted by name, without those that operating systems leave."""
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir())
    return [folder / name for name in names if not name.startswith(".") and name not in _SYSTEM_FOLDERS]


class ImageFiles(Images):
    """One file for each row, from a list of paths for each class."""

    def __init__(self, by_class: Sequence[Sequence[str]]) -> None:
        self.sizes: Ints = np.array([len(paths) for paths in by_class], np.int64)
        self.paths = [path for paths in by_class for path in paths]

    def name(self, row: int) -> str:
        return self.paths[row]

    def open(self, row: int) -> Image.Image:
        return Image.open(self.paths[row])


def stamp(paths: Sequence[str | Path]) -> tuple[str, Ints]:
    """A digest that changes when any of the files is written, moved or replaced; and their sizes."""
    stats = np.array([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, paths)], np.int64)
    return digest([os.fspath(path) for path in paths], stats), stats.reshape(-1, 3)[:, 0]


def content_digest(paths: Sequence[str | Path], cache: Cache) -> str:
    """A digest of the files' bytes, the same for every copy, and read again only when a file changes.

    Past 2 GiB it covers every file's size and the start of 1,000 evenly spread files.
    """
    key, sizes = stamp(paths)

    def read() -> str:
        whole = sizes.sum() < _HASH_ALL_BELOW
        hashed = hashlib.sha256(sizes.tobytes())
        for path in track(paths if whole else paths[:: -(-len(paths) // _SAMPLED_FILES)], "fingerprint"):
            with open(path, "rb") as file:  # noqa: PTH123 - a Path for each of a million files is slow
                hashed.update(file.read(-1 if whole else _SAMPLED_BYTES))
        return hashed.hexdigest()[:16]

    return str(cache.memo("index", key, read))

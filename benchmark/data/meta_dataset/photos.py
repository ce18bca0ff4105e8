"""Image files as Meta-Dataset reads them: cropped where it says so, and never turned."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from benchmark.core.groups import Ints
from benchmark.data.catalog import Images
from benchmark.data.files import ImageFiles, content_digest, list_images
from benchmark.data.hashes import file_hashes
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.opening import UNTURNED, open_image
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache


def open_unturned(file: str | IO[bytes], box: Sequence[int] | None = None) -> Image.Image:
    """The official reader ignores a camera's orientation tag, and boxes refer to the pixels as stored."""
    image = open_image(file)
    if box is not None:
        with image as whole:
            image = whole.crop((box[0], box[1], box[2], box[3]))
    image.info[UNTURNED] = True
    return image


class Unturned(ImageFiles):
    def open(self, row: int) -> Image.Image:
        return open_unturned(self.paths[row])


class _Crops(Images):
    def __init__(self, paths: Sequence[str], crops: Ints) -> None:
        self._paths, self._crops = paths, crops

    def name(self, row: int) -> str:
        file, *box = self._crops[row].tolist()
        return f"{self._paths[file]} {box}"

    def open(self, row: int) -> Image.Image:
        file, *box = self._crops[row].tolist()
        return open_unturned(self._paths[file], box)


def images_in(folder: Path | None) -> list[str]:
    """Sorted by name; none if the folder is absent."""
    return list_images(folder) if folder is not None and folder.is_dir() else []


def copy_of_files(classes: Classes, by_class: Sequence[Sequence[str]], cache: Cache) -> Copy:
    photos = Unturned(by_class)
    return Copy.by_content(classes, photos.sizes, photos, file_hashes(photos.paths, cache))


def copy_of_crops(classes: Classes, paths: Sequence[str], table: Ints, cache: Cache) -> Copy:
    """A row of `table` is a class, a place in `paths`, and a half-open box: left, top, right, bottom."""
    labels = table[:, 0]
    crops = table[np.argsort(labels, kind="stable"), 1:]
    sizes = np.bincount(labels, minlength=len(classes.names))
    return Copy(classes, sizes, _Crops(paths, crops), digest(content_digest(paths, cache), crops))

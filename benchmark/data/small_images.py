"""Data sets of small images with a training and a test side: torchvision's files, or the same images as PNGs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog, ExampleSplit, Images
from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.files import ImageFiles, list_folders, list_images
from benchmark.data.hashes import Hashes, file_hashes, hash_array, hash_pixels
from benchmark.data.names import readable, split_in
from benchmark.data.splits import all_tested
from benchmark.data.views import Selection
from benchmark.errors import MissingData, UserError
from benchmark.runtime.digest import digest

#: The pixels and the labels of the training side, and those of the test side.
Sides = list[tuple[NDArray[np.uint8], Ints]]


class _Arrays(Images):
    def __init__(self, pixels: NDArray[np.uint8], training: int) -> None:
        self._pixels, self._training = pixels, training

    def name(self, row: int) -> str:
        return f"train/{row}" if row < self._training else f"test/{row - self._training}"

    def open(self, row: int) -> Image.Image:
        return Image.fromarray(self._pixels[row])


@dataclass(frozen=True)
class SmallImages:
    name: str
    #: By label.
    classes: Sequence[str]
    #: Training and test images.
    counts: tuple[int, int]
    #: Where its files may be under the data root, a glob that tells that folder, and what reads them.
    folders: tuple[str, ...]
    marker: str
    read: Callable[[Path], Sides]
    downloads: Sequence[Download]
    prompt: str = "a photo of a {}."

    def load(self, location: Location) -> Catalog:
        images, hashes, labels, training = self._found(location)
        if len(labels) and not 0 <= labels.min() <= labels.max() < len(self.classes):
            raise UserError(f"This copy of {self.name} has labels outside 0 to {len(self.classes) - 1}.")
        order = np.lexsort((hashes, labels))
        present, sizes = np.unique(labels, return_counts=True)
        classes = tuple(self.classes[label] for label in present)
        train, test = np.flatnonzero(order < training), np.flatnonzero(order >= training)
        catalog = Catalog(
            self.name,
            classes,
            sizes,
            Selection(images, order),
            digest(hashes[order]),
            all_tested(len(classes)),
            sides=ExampleSplit(train, test[:0], test),
            names=readable(classes) or classes,
            prompts=(self.prompt,),
        )
        found = len(train), len(test)
        shortfall = "it has {:,} training and {:,} test images, not {:,} and {:,}".format(*found, *self.counts)
        return location.judged(catalog, shortfall * (found != self.counts))

    def _found(self, location: Location) -> tuple[Images, Hashes, Ints, int]:
        """The images, training ones first; their hashes and labels; and how many are for training."""
        ours = location.root / self.name
        pictures = location.find((self.name, f"{self.name}_png", f"{self.name}-pngs"), f"train*/{self.classes[0]}/")
        folder = location.find(self.folders, self.marker)
        if location.download and not pictures and folder in (None, ours):
            for download in self.downloads:
                download.place(ours)
            folder = location.find(self.folders, self.marker)
        if folder:
            pixels, labels = zip(*self.read(folder), strict=True)
            every: Any = np.concatenate(pixels)
            hashes = np.fromiter(map(hash_array, every), np.uint64)
            return _Arrays(every, len(labels[0])), hashes, np.concatenate(labels), len(labels[0])
        if pictures is None:
            raise MissingData(
                f"{self.name} is not under {location.root}. Run `data download {self.name}`, or point --data-root at "
                f"torchvision's copy, or put its images in {ours} as train/<class>/*.png and test/<class>/*.png."
            )
        sides = {split_in(each.name)[0]: each for each in list_folders(pictures)}
        folders = (sides.get(side, pictures / side) / name for side in ("train", "test") for name in self.classes)
        files = ImageFiles([list_images(each) if each.is_dir() else [] for each in folders])
        numbers = np.tile(np.arange(len(self.classes)), 2).repeat(files.sizes)
        hashes = file_hashes(files.paths, location.cache, hash_pixels)
        return files, hashes, numbers, int(files.sizes[: len(self.classes)].sum())

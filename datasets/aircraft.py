"""Meta-Dataset's FGVC-Aircraft, cropped to each aircraft's box, which also removes the copyright strip."""

from pathlib import Path

import numpy as np

from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.meta_dataset.photos import copy_of_crops, images_in
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.reading import read_lines, reading

_OFFICIAL = Official(
    "aircraft", (70, 15, 15), 10_000, "05540d54eaa376a1", prompt="a photo of a {}, a type of aircraft."
)
_ARCHIVE = Download(
    "https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/archives/fgvc-aircraft-2013b.tar.gz",
    "sha256:e4e323d410e29f0370c81eabdcbb0e2b813acea1de22891b70b58ff41bfc9834",
    unpacks_to="fgvc-aircraft-2013b",
)


def find(location: Location) -> Path | None:
    folders = ("aircraft/fgvc-aircraft-2013b/data", "aircraft/data", "aircraft", "fgvc-aircraft-2013b/data", "data")
    return location.find(folders, "variants.txt")


def _labels(folder: Path, classes: Classes) -> dict[str, int]:
    """The data set's own splits are pooled. A variant's name may hold spaces and slashes."""
    numbers = {name: number for number, name in enumerate(classes.names)}
    labels: dict[str, int] = {}
    for path in sorted(folder.glob("images_variant_*.txt")):
        with reading(path):
            labels |= {image: numbers[name] for image, name in (line.split(" ", 1) for line in read_lines(path))}
    return labels


def read(folder: Path, location: Location) -> Copy:
    with reading(folder / "variants.txt"):
        classes = Classes.drawn(sorted(read_lines(folder / "variants.txt")), _OFFICIAL.counts)
    labels = _labels(folder, classes)
    paths = [path for path in images_in(folder / "images") if Path(path).stem in labels]
    images = [Path(path).stem for path in paths]
    with reading(folder / "images_box.txt"):
        boxes = {image: box for image, *box in map(str.split, read_lines(folder / "images_box.txt"))}
        table = [(labels[image], file, *map(int, boxes[image])) for file, image in enumerate(images)]
        crops = np.array(table, np.int64).reshape(len(table), 6)
    return copy_of_crops(classes, paths, crops, location.cache)


_LAYOUT = "data/ with images/, variants.txt, images_box.txt and images_variant_{trainval,test}.txt"
DATASETS = [
    Source(_OFFICIAL, find, read, _ARCHIVE.url, _LAYOUT, lambda: [_ARCHIVE]).dataset(
        "FGVC-Aircraft: 100 variants, 100 photographs of each",
        licence="For non-commercial research",
        citation="Maji et al., Fine-Grained Visual Classification of Aircraft, 2013",
        version=1,
    )
]

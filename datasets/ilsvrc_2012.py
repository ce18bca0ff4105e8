"""Meta-Dataset's ImageNet: the training images, without those that other benchmarks also hold."""

from os.path import basename
from pathlib import Path

from benchmark.data import ilsvrc
from benchmark.data.dataset import Location
from benchmark.data.meta_dataset.photos import copy_of_files
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Copy
from benchmark.data.meta_dataset.specs import Spec, imagenet_files
from benchmark.data.reading import read_json, read_lines, reading

_OFFICIAL = Official(
    "ilsvrc_2012", (712, 158, 130), 1_280_764, "e15d0487faec7fcb", namespace="wordnet", whole_families=True
)


def _duplicates(lists: list[Path]) -> set[str]:
    entries = (line.partition("#")[0].strip() for path in lists for line in read_lines(path))
    return {entry.rpartition("/")[2] for entry in entries if entry}


def read(tree: Path, location: Location) -> Copy:
    spec, *lists = imagenet_files(location)
    with reading(spec, RecursionError):
        classes = read_json(spec, Spec).classes()
    images, duplicates = ilsvrc.training_images(tree), _duplicates(lists)
    by_class = [
        # A Path for each of a million files is slow.
        [path for path in images.get(wnid, []) if basename(path) not in duplicates]  # noqa: PTH119
        for wnid in classes.names
    ]
    return copy_of_files(classes, by_class, location.cache)


DATASETS = [
    Source(
        _OFFICIAL,
        ilsvrc.find_tree,
        read,
        origin="ILSVRC2012_img_train.tar from image-net.org (it needs an account), with its 1,000 inner tars,",
        layout="<wnid>/*.JPEG or train/<wnid>/*.JPEG",
    ).dataset(
        "ILSVRC-2012 split along WordNet: carnivores for validation and devices for testing",
        licence="ImageNet's terms of access; class graph Apache-2.0",
        citation="Russakovsky et al., ImageNet Large Scale Visual Recognition Challenge, 2015",
        version=1,
    )
]

"""Hariharan and Girshick's low-shot split of ImageNet, and the same split of Tiny ImageNet."""

from pathlib import Path

import numpy as np

from benchmark.core.groups import Ints
from benchmark.core.recipe import Recipe
from benchmark.data import ilsvrc
from benchmark.data.catalog import Catalog, Embeddings, Images, LowShotSplit
from benchmark.data.dataset import Dataset, Location
from benchmark.data.files import ImageFiles, content_digest
from benchmark.data.formats.hdf5 import FeatureFolder
from benchmark.data.lowshot_files import SplitFiles, find_split_files
from benchmark.data.splits import episodic_from
from benchmark.errors import MissingData, UserError

_NAME = "imagenet_lowshot"
_TINY_CLASSES, _TINY_IMAGES = 200, 110_000
_RUNS_NOW = "With no data at all, this runs now: python -m benchmark run --method pmn_g --dataset glyphs"


def load_imagenet(location: Location) -> Catalog:
    if location.features:
        return _from_features(location, location.features)
    tree = ilsvrc.find_tree(location)
    if tree is None:
        raise MissingData(
            f"ImageNet is not under {location.root}. Get ILSVRC-2012 from image-net.org or Kaggle (it needs an "
            f"account), and unpack it to {location.root / 'imagenet'} as train/<wnid>/*.JPEG and val/; or "
            "point --data-root at your copy. Add --download the first time, for the split files.\n"
            f"If you have features (train.hdf5 and val.hdf5), pass --features DIR.\n{_RUNS_NOW}"
        )
    files = find_split_files(location, tree)
    kept, images, held_out = _from_tree(tree, files)
    training = images.sizes - held_out
    name, notes = _naming(location, files, tree, int(training.sum()), int(held_out.sum()))
    if name.endswith("-partial"):
        split = files.subset(kept, held_out)
        notes += ("The official trials need every image, so these trials are drawn afresh.",)
    else:
        split = files.split(np.repeat(kept, training), held_out)
    classes = tuple(files.names[number] for number in kept)
    return _catalog(name, classes, images.sizes, images, content_digest(images.paths, location.cache), split, notes)


def load_tiny(location: Location) -> Catalog:
    tree = ilsvrc.find_tree(location, ("tiny-imagenet-200", "tiny_imagenet", "tiny_imagenet/tiny-imagenet-200"))
    if tree is None:
        raise MissingData(
            f"Tiny ImageNet is not under {location.root}. Unpack cs231n.stanford.edu/tiny-imagenet-200.zip there, "
            f"or point --data-root at your copy. Add --download the first time, for the split files.\n{_RUNS_NOW}"
        )
    files = find_split_files(location, tree)
    kept, images, held_out = _from_tree(tree, files)
    name, notes = "tiny_imagenet", tuple[str, ...]()
    if (len(kept), len(images.paths)) != (_TINY_CLASSES, _TINY_IMAGES):
        found = f"it has {len(images.paths):,} images of {len(kept)} classes"
        name, notes = location.partial_copy(name, f"{found}, not 110,000 of 200")
    if not files.official:
        name, notes = _custom(tree, files)
    classes = tuple(files.names[number] for number in kept)
    content = content_digest(images.paths, location.cache)
    return _catalog(name, classes, images.sizes, images, content, files.subset(kept, held_out), notes)


def _from_tree(tree: Path, files: SplitFiles) -> tuple[Ints, ImageFiles, Ints]:
    """The split's classes that the tree has, their images, and how many of each are validation images."""
    training, validation = ilsvrc.training_images(tree), ilsvrc.validation_images(tree)
    kept = np.flatnonzero([name in training for name in files.names])
    names = [files.names[number] for number in kept]
    images = ImageFiles([training[name] + validation.get(name, []) for name in names])
    return kept, images, np.array([len(validation.get(name, [])) for name in names], np.int64)


def _from_features(location: Location, folder: Path) -> Catalog:
    if not folder.is_dir():
        raise UserError(f"--features {folder} is not a folder. It should hold train.hdf5 and val.hdf5.")
    files = find_split_files(location, folder)
    features = FeatureFolder(folder, len(files.names), location.cache)
    split = files.split(features.train.labels, features.held_out)
    features.backbone = location.options["backbone"]
    features.declare(location.options["trained_on"], tuple(files.names[number] for number in split.base))
    name, notes = _naming(location, files, folder, len(features.train.labels), len(features.val.labels))
    return _catalog(name, files.names, features.sizes, features, features.content, split, notes)


def _naming(
    location: Location, files: SplitFiles, folder: Path, training: int, validation: int
) -> tuple[str, tuple[str, ...]]:
    """Only the whole data with the official split is called by the benchmark's name."""
    if not files.official:
        return _custom(folder, files)
    if (training, validation) != (ilsvrc.TRAINING_IMAGES, ilsvrc.VALIDATION_IMAGES):
        found = f"it has {training:,} training and {validation:,} validation images"
        return location.partial_copy(_NAME, f"{found}, not 1,281,167 and 50,000")
    return _NAME, ()


def _custom(folder: Path, files: SplitFiles) -> tuple[str, tuple[str, ...]]:
    own = f"{len(files.names)} classes and {len(files.trials)} trials from the data's own split files"
    return f"custom:{folder.resolve().name}", (f"This is not the official split: {own}.",)


def _catalog(
    name: str,
    classes: tuple[str, ...],
    sizes: Ints,
    examples: Images | Embeddings,
    content: str,
    split: LowShotSplit,
    notes: tuple[str, ...],
) -> Catalog:
    return Catalog(
        name, classes, sizes, examples, content, episodic_from(split), split, namespace="wordnet", notes=notes
    )


_CITATION = "Hariharan and Girshick, Low-shot Visual Recognition by Shrinking and Hallucinating Features, 2017"
_LICENCE = "ImageNet's terms of access; split files CC BY-NC 4.0"

DATASETS = [
    Dataset(
        _NAME,
        "The paper's benchmark: ILSVRC-2012 with 389 base and 611 novel classes",
        load_imagenet,
        backbone="resnet10",
        recipe=Recipe(size=224, centre=0.875, epochs=90, batch=256, weight_decay=1e-4, schedule="steps"),
        options={"trained_on": "unknown", "backbone": "imported"},
        licence=_LICENCE,
        citation=_CITATION,
        version=1,
        counts=(1000, ilsvrc.TRAINING_IMAGES + ilsvrc.VALIDATION_IMAGES),
    ),
    Dataset(
        "tiny_imagenet",
        "200 ImageNet classes at 64 pixels, each in its place in the low-shot split",
        load_tiny,
        backbone="resnet10",
        recipe=Recipe(size=64, epochs=30),
        licence=_LICENCE,
        citation=f"Le and Yang, Tiny ImageNet Visual Recognition Challenge, 2015; {_CITATION}",
        version=1,
        counts=(_TINY_CLASSES, _TINY_IMAGES),
    ),
]

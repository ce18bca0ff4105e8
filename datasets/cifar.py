"""CIFAR-10 and CIFAR-100, from the files that torchvision keeps; and two splits of CIFAR-100's classes.

The files are pickles. They go through our reader, which runs nothing, and not through torchvision's `pickle.load`.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog, ClassSplit
from benchmark.data.dataset import Dataset, Location
from benchmark.data.download import Download
from benchmark.data.formats.pickles import read_pickle
from benchmark.data.reading import reading
from benchmark.data.small_images import Sides, SmallImages
from benchmark.data.splits import lowshot_from

_CIFAR_FS = {
    "train": """
    apple aquarium_fish bear bee bottle bowl boy bridge bus can castle caterpillar chair clock cloud cockroach couch
    cup dinosaur dolphin elephant forest girl hamster house kangaroo keyboard lawn_mower lion lizard lobster
    mountain mouse mushroom oak_tree orange orchid palm_tree pear pine_tree plate porcupine possum rabbit raccoon
    ray road seal shrew skunk skyscraper snake spider squirrel streetcar sunflower tank tiger train trout tulip
    turtle willow_tree wolf
    """,
    "val": """
    beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree motorcycle otter sea shark
    television tractor
    """,
    "test": """
    baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail sweet_pepper table
    telephone wardrobe whale woman worm
    """,
}
# Four superclasses each; the other twelve are for training.
_FC100 = {
    "val": """
    bear camel cattle chimpanzee crab elephant hamster kangaroo leopard lion lobster mouse rabbit shrew snail spider
    squirrel tiger wolf worm
    """,
    "test": """
    baby beaver bee beetle boy butterfly caterpillar cockroach dolphin fox girl man otter porcupine possum raccoon
    seal skunk whale woman
    """,
}
_SITE = "https://www.cs.toronto.edu/~kriz"
_CITATION = "Krizhevsky, Learning Multiple Layers of Features from Tiny Images, 2009"


def _batch(path: Path, labels: str) -> tuple[Any, Any]:
    with reading(path):
        batch = {
            key.decode() if isinstance(key, bytes) else key: value for key, value in dict(read_pickle(path)).items()
        }
        pixels = np.asarray(batch["data"], np.uint8).reshape(len(batch[labels]), 3, 32, 32)
        return pixels.transpose(0, 2, 3, 1), np.array(batch[labels], np.int64)


def _read_10(folder: Path) -> Sides:
    pixels, labels = zip(*(_batch(folder / f"data_batch_{number}", "labels") for number in range(1, 6)), strict=True)
    return [(np.concatenate(pixels), np.concatenate(labels)), _batch(folder / "test_batch", "labels")]


_CIFAR_10 = SmallImages(
    "cifar10",
    ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    (50_000, 10_000),
    ("cifar10/cifar-10-batches-py", "cifar-10-batches-py"),
    "data_batch_1",
    _read_10,
    [Download(f"{_SITE}/cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a", "cifar-10-batches-py")],
)
_CIFAR_100 = SmallImages(
    "cifar100",
    sorted(" ".join(_CIFAR_FS.values()).split()),
    (50_000, 10_000),
    ("cifar100/cifar-100-python", "cifar-100-python"),
    "meta",
    lambda folder: [_batch(folder / side, "fine_labels") for side in ("train", "test")],
    [Download(f"{_SITE}/cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85", "cifar-100-python")],
)


def _load_split(name: str, lists: Mapping[str, str], location: Location) -> Catalog:
    """Episodes use all 600 images of a class."""
    catalog = _CIFAR_100.load(location)
    val, test = (np.isin(catalog.classes, lists[side].split()) for side in ("val", "test"))
    split = ClassSplit(*map(np.flatnonzero, (~val & ~test, val, test)))
    lowshot = lowshot_from(split, catalog.sizes, note=f"The lowshot protocol on {name} is our own extension.")
    return replace(catalog, name=catalog.name.replace(_CIFAR_100.name, name), split=split, lowshot=lowshot)


def _whole(images: SmallImages, description: str) -> Dataset:
    return Dataset(
        images.name,
        description,
        images.load,
        protocols=("kshot", "episodic", "variable"),
        backbone="clip_vit_b32",
        licence="None stated",
        citation=_CITATION,
        counts=(len(images.classes), sum(images.counts)),
        trainable=False,
        version=1,
    )


def _split(name: str, lists: Mapping[str, str], description: str, citation: str) -> Dataset:
    return replace(
        _whole(_CIFAR_100, description),
        name=name,
        load=partial(_load_split, name, lists),
        protocols=("episodic", "lowshot", "variable"),
        backbone="conv4",
        recipe=Recipe(size=32, head="cosine", epochs=30, batch=64, rate=0.05),
        citation=f"{citation}; {_CITATION}",
        trainable=True,
    )


DATASETS = [
    _whole(_CIFAR_10, "CIFAR-10: 10 kinds of thing at 32 pixels"),
    _whole(_CIFAR_100, "CIFAR-100: 100 kinds of thing at 32 pixels"),
    _split(
        "cifar_fs",
        _CIFAR_FS,
        "CIFAR-FS: CIFAR-100's classes, split 64 / 16 / 20",
        "Bertinetto et al., Meta-learning with Differentiable Closed-form Solvers, 2019",
    ),
    _split(
        "fc100",
        _FC100,
        "FC100: CIFAR-100's classes, split 60 / 20 / 20 by superclass",
        "Oreshkin, Rodriguez and Lacoste, TADAM: Task Dependent Adaptive Metric for Improved Few-shot Learning, 2018",
    ),
]

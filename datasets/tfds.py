"""Any prepared tensorflow-datasets image classification set, as `tfds:NAME` or `tfds:NAME/CONFIG`."""

import os
import re
from dataclasses import replace
from pathlib import Path

from benchmark.data.catalog import Catalog
from benchmark.data.dataset import Dataset, Location
from benchmark.data.source import stock_names
from benchmark.data.source_catalog import Classes
from benchmark.data.tfds import Prepared, find_prepared, places_under
from benchmark.errors import MissingData, UserError

# Builders whose classes are those of a Meta-Dataset source, so that training on one is seen from the other.
_NAMESPACES = {
    "caltech_birds2011": "cu_birds",
    "dtd": "dtd",
    "oxford_flowers102": "vgg_flower",
    "quickdraw_bitmap": "quickdraw",
}
_MOST_ROWS = 10_000
_WAYS = 5


def _counts(option: str, classes: int) -> tuple[int, int, int]:
    """By default mini-ImageNet's shares, with enough test classes, then validation classes, for five ways."""
    if option == "auto":
        test = min(max(round(0.2 * classes), _WAYS), classes)
        val = min(max(round(0.16 * classes), _WAYS), (classes - test) // 2)
        return classes - val - test, val, test
    if not re.fullmatch(r"\d+,\d+,\d+", option) or sum(counts := list(map(int, option.split(",")))) != classes:
        raise UserError(f"data.classes={option} is not valid. Give TRAIN,VAL,TEST counts that add up to {classes}.")
    return counts[0], counts[1], counts[2]


def _find(location: Location, name: str) -> Path:
    if not re.fullmatch(r"\w+(/\w[\w.=-]*)?", name):
        raise UserError("Name a prepared data set, as in tfds:cifar100, or tfds:NAME/CONFIG.")
    if name.partition("/")[0] == "meta_dataset":
        raise UserError("Meta-Dataset's own build is read with its official splits: name the source, as in dtd.")
    usual = Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
    folder = find_prepared([*places_under(location.root), usual], name)
    if folder is None:
        raise MissingData(
            f"No prepared {name} is under {location.root} or {usual}. Prepare it with `tfds build {name}`, "
            f"or point --data-root at the folder that holds {name}/<version>/dataset_info.json."
        )
    return folder


def load(location: Location) -> Catalog:
    options = location.options
    prepared = Prepared(_find(location, options["name"]), location.cache, options["image"], options["label"])
    names = stock_names(prepared)
    # Classes are drawn by label, since names may repeat.
    drawn = Classes.drawn(list(map(str, range(len(names)))), _counts(options["classes"], len(names)))
    labels = list(map(int, drawn.names))
    copy = prepared.copy(Classes(tuple(names[label] for label in labels), drawn.counts), labels, distinct=True)
    wordnet = all(re.fullmatch(r"n\d{8}", name) for name in names)
    train, val, test = drawn.counts
    return replace(
        copy.catalog(f"tfds:{options['name']}"),
        namespace="wordnet" if wordnet else _NAMESPACES.get(prepared.info.name, ""),
        most_rows=_MOST_ROWS,
        notes=(f"A seeded split, not an official one: {train} training, {val} validation and {test} test classes.",),
    )


DATASETS = [
    Dataset(
        "tfds:NAME",
        "A prepared tensorflow-datasets set with an image and a class label, such as tfds:cifar100",
        load,
        options={"name": "", "classes": "auto", "image": "image", "label": "label"},
        licence="The data set's own",
        citation="The data set's own",
    )
]

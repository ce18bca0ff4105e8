"""Any prepared tensorflow-datasets image classification set, as `tfds:NAME` or `tfds:NAME/CONFIG`."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmark.data import own
from benchmark.data.catalog import Catalog
from benchmark.data.dataset import Dataset, Location
from benchmark.data.meta_dataset.source import stock_names
from benchmark.data.meta_dataset.source_catalog import Classes, SourceCatalog
from benchmark.data.meta_dataset.tfds import Prepared, find_prepared, places_under
from benchmark.data.names import readable
from benchmark.errors import MissingData, UserError

# Builders whose classes are those of a Meta-Dataset source, so that training on one is seen from the other.
_NAMESPACES = {
    "caltech_birds2011": "cu_birds",
    "dtd": "dtd",
    "oxford_flowers102": "vgg_flower",
    "quickdraw_bitmap": "quickdraw",
}
_MOST_ROWS = 10_000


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
    repeats = Counter(names)
    distinct = tuple(name if repeats[name] == 1 else f"{name} ({label})" for label, name in enumerate(names))
    copy = prepared.copy(Classes(distinct, (0, 0, len(names))), list(range(len(names))), distinct=True)
    found = copy.catalog(f"tfds:{options['name']}")
    catalog = own.own_catalog(
        found.name,
        found.classes,
        found.sizes,
        found.examples,
        found.content,
        options,
        None,
        copy.sides,
        location.tested_only,
    )
    name_of = dict(zip(distinct, names, strict=True))
    wordnet = all(re.fullmatch(r"n\d{8}", name) for name in names)
    namespace = "wordnet" if wordnet else _NAMESPACES.get(prepared.info.name, prepared.info.name)
    return SourceCatalog(
        **vars(replace(catalog, namespace=namespace, names=readable([name_of[c] for c in found.classes]))),
        most_rows=_MOST_ROWS,
    )


DATASETS = [
    Dataset(
        "tfds:NAME",
        "A prepared tensorflow-datasets set with an image and a class label, such as tfds:cifar100",
        load,
        options={**own.OPTIONS, "name": "", "image": "image", "label": "label"},
        licence="The data set's own",
        citation="The data set's own",
        version=1,
    )
]

"""The user's own images, in a folder for each class."""

from dataclasses import replace

from benchmark.core.recipe import Recipe
from benchmark.data import own
from benchmark.data.catalog import Catalog
from benchmark.data.class_folders import read_class_folders
from benchmark.data.dataset import Dataset, Location


def load(location: Location) -> Catalog:
    found = read_class_folders(location.root, location.cache)
    name, images = f"folder:{location.root.resolve().name}", found.images
    catalog = own.own_catalog(name, found.classes, images.sizes, images, found.content, location.options, found.placed)
    return replace(catalog, notes=catalog.notes + found.notes)


DATASETS = [
    Dataset(
        "folder",
        "Your own images: --data-root DIR with DIR/<class>/<image>, or with train, val and test above the classes",
        load,
        # A few dozen classes make many 5-way episodes, but too small a label space for top-5 accuracy.
        protocols=("episodic", "lowshot", "variable"),
        # Pretrained weights do far better, but a download must be asked for. This trains in minutes on a CPU,
        # in batches small enough to give a few hundred photos some hundreds of steps.
        backbone="conv4",
        recipe=Recipe(size=64, batch=32, rate=0.05),
        options=own.OPTIONS,
        licence="Yours",
        citation="None: the data is yours",
        version=1,
    )
]

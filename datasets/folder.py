"""The user's own images."""

from dataclasses import replace

from benchmark.core.recipe import Recipe
from benchmark.data import class_folders, own
from benchmark.data.catalog import Catalog
from benchmark.data.dataset import Dataset, Location


def load(location: Location) -> Catalog:
    found = class_folders.read_class_folders(location.root, location.cache, location.options)
    name, images = f"folder:{location.root.resolve().name}", found.images
    catalog = own.own_catalog(
        name,
        found.classes,
        images.sizes,
        images,
        found.content,
        location.options,
        found.placed,
        found.sides,
        location.tested_only,
    )
    return replace(catalog, notes=catalog.notes + found.notes)


DATASETS = [
    Dataset(
        "folder",
        "Your own images: --data-root DIR with DIR/<class>/<image>, or with a table of paths and labels",
        load,
        # A few dozen classes make many 5-way episodes, but too small a label space for top-5 accuracy.
        protocols=("episodic", "lowshot", "variable", "kshot"),
        backbone="dinov2_vit_s14",
        # For `--backbone conv4`: batches small enough to give a few hundred photos some hundreds of steps.
        recipe=Recipe(size=64, batch=32, rate=0.05),
        options=own.OPTIONS | class_folders.OPTIONS,
        licence="Yours",
        citation="None: the data is yours",
        version=1,
    )
]

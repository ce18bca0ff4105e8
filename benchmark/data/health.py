"""Whether a data set is here, whole and readable."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from benchmark.data.catalog import Catalog, Images
from benchmark.data.dataset import Dataset, Location
from benchmark.data.decode import decode
from benchmark.errors import MissingData, UserError
from benchmark.runtime.progress import track

_SAMPLED_CLASSES = 20


@dataclass(frozen=True)
class Health:
    name: str
    status: Literal["ok", "custom", "partial", "missing", "broken"]
    classes: int | None = None
    examples: int | None = None
    #: Training, validation and test classes.
    split: tuple[int, int, int] | None = None
    #: Classes and examples of a whole copy.
    official: tuple[int, int] | None = None
    #: What is missing or wrong, and how to get it.
    notes: tuple[str, ...] = ()


def examine(dataset: Dataset, location: Location, every_image: bool = False) -> Health:
    """Loads it as a run would, and decodes the last image of 20 classes, or else every image."""
    try:
        catalog = dataset.load(replace(location, partial=True, options=dataset.options))
        _decode(catalog, every_image)
    except (UserError, OSError) as error:
        absent = isinstance(error, MissingData)
        return Health(dataset.name, "missing" if absent else "broken", official=dataset.counts, notes=(str(error),))
    split = catalog.split
    return Health(
        dataset.name,
        catalog.status,
        len(catalog.classes),
        int(catalog.sizes.sum()),
        None if split is None else (len(split.train), len(split.val), len(split.test)),
        dataset.counts,
        catalog.notes,
    )


def _decode(catalog: Catalog, every_image: bool) -> None:
    if isinstance(catalog.examples, Images):
        lasts = (np.cumsum(catalog.sizes) - 1)[catalog.sizes > 0]
        sample = lasts[:: len(lasts) // _SAMPLED_CLASSES + 1].tolist()
        for row in track(range(catalog.sizes.sum()) if every_image else sample, "decode"):
            decode(catalog.examples, row, 16, "stretch", grey=False)

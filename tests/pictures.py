"""A small made-up data set of images."""

import numpy as np
from PIL import Image

from benchmark import Dataset, Recipe
from benchmark.data.catalog import Catalog, ClassSplit, Images
from benchmark.data.splits import lowshot_from

CLASSES, SIZE = 16, 12


class Patterns(Images):
    def __init__(self):
        self.opened = set()

    def name(self, row):
        return str(row)

    def open(self, row):
        self.opened.add(row)
        pattern = np.random.default_rng(row // SIZE).uniform(0, 200, (4, 4))
        return Image.fromarray((pattern + np.random.default_rng(row).uniform(0, 55, (4, 4))).astype(np.uint8))


def patterns(images=None):
    sizes, split = np.full(CLASSES, SIZE), ClassSplit(*np.split(np.arange(CLASSES), [6, 11]))
    names = tuple(map(str, range(CLASSES)))
    catalog = Catalog("patterns", names, sizes, images or Patterns(), "patterns", split, lowshot_from(split, sizes))
    recipe = Recipe(size=16, grey=True, augment="drawing", epochs=3, batch=18)
    return Dataset("patterns", "", lambda _: catalog, recipe=recipe)

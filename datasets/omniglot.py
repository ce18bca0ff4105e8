"""Omniglot (Lake, Salakhutdinov and Tenenbaum 2015), and its 20 fixed one-shot runs."""

from collections import Counter
from dataclasses import replace

import numpy as np

from benchmark.core.groups import Ints
from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog, ClassSplit, LowShotSplit
from benchmark.data.dataset import Dataset, Location
from benchmark.data.meta_dataset.converted import find_converted
from benchmark.data.meta_dataset.source import GROUP, Official
from benchmark.data.omniglot import Drawings, Member, has_drawings, members
from benchmark.data.splits import held_out_counts
from benchmark.errors import UserError

# Meta-Dataset's validation alphabets, in its order.
_VALIDATION = (
    "Blackfoot_(Canadian_Aboriginal_Syllabics)",
    "Ojibwe_(Canadian_Aboriginal_Syllabics)",
    "Inuktitut_(Canadian_Aboriginal_Syllabics)",
    "Tagalog",
    "Alphabet_of_the_Magi",
)
_DRAWINGS_OF_EACH, _BACKGROUND, _EVALUATION, _RUNS, _RUN_WAYS = 20, 964, 659, 20, 20
_OFFICIAL = Official("omniglot", (883, 81, 659), 32_460, "3c2c6f1472df9de6")


def _alphabets(location: Location, name: str) -> list[Member]:
    drawings = members(location, name)
    if stray := next((drawing for drawing in drawings if len(drawing.parts) < 3), None):
        raise UserError(f"{stray.source}/{stray.path} is not in an <alphabet>/<character>/ folder.")
    return drawings


def _background(location: Location) -> tuple[list[Member], list[Member]]:
    drawings = _alphabets(location, "images_background")
    train = [drawing for drawing in drawings if drawing.parts[0] not in _VALIDATION]
    return train, [drawing for name in _VALIDATION for drawing in drawings if drawing.parts[0] == name]


def _catalog(location: Location, name: str, classes: int, *parts: list[tuple[str, Member]]) -> Catalog:
    """`parts` are the training, validation and test drawings, each with the name of its class."""
    counts = [Counter(class_name for class_name, _ in part) for part in parts]
    names = tuple(class_name for count in counts for class_name in count)
    sizes = np.array([size for count in counts for size in count.values()], np.int64)
    split = ClassSplit(*np.split(np.arange(len(names)), np.cumsum([len(count) for count in counts[:2]])))
    full = sizes[: _BACKGROUND if name == "omniglot_runs" else None] == _DRAWINGS_OF_EACH
    found = f"it has {sizes.sum():,} drawings of {len(names):,} characters; each of {classes:,} should be whole"
    images = Drawings([drawing for part in parts for _, drawing in part])
    catalog = Catalog(name, names, sizes, images, images.content, split, namespace="omniglot")
    return location.judged(catalog, "" if len(names) == classes and full.all() else found)


def _named(drawings: list[Member]) -> list[tuple[str, Member]]:
    return [(f"{drawing.parts[0]}-{drawing.parts[1]}", drawing) for drawing in drawings]


def _by_alphabet(catalog: Catalog, classes: Ints) -> list[Ints]:
    alphabets = np.array([catalog.classes[number].rpartition("-")[0] for number in classes])
    return [classes[alphabets == alphabet] for alphabet in dict.fromkeys(alphabets)]


def with_alphabets(catalog: Catalog) -> Catalog:
    """Background alphabets are base and evaluation alphabets novel; each goes whole to one half."""
    assert catalog.split is not None
    base = _by_alphabet(catalog, np.union1d(catalog.split.train, catalog.split.val))
    novel = _by_alphabet(catalog, catalog.split.test)
    base_val, base_test, novel_val, novel_test = (
        np.concatenate([np.empty(0, np.int64), *group[half::2]]) for group in (base, novel) for half in (0, 1)
    )
    lowshot = LowShotSplit(base_val, base_test, novel_val, novel_test, held_out_counts(catalog.sizes))
    return replace(catalog, lowshot=lowshot, families=(*base, *novel))


def load(location: Location) -> Catalog:
    if not has_drawings(location) and (copy := find_converted(location, "omniglot")):
        return with_alphabets(replace(_OFFICIAL.catalog(copy, location), names=None))
    parts = (*_background(location), _alphabets(location, "images_evaluation"))
    return with_alphabets(_catalog(location, "omniglot", _BACKGROUND + _EVALUATION, *map(_named, parts)))


def load_runs(location: Location) -> Catalog:
    """Each run's 20 characters are test classes of two drawings: the one to learn from, then the query."""
    files = members(location, "all_runs")
    by_path = {"/".join(file.parts): file for file in files}
    tests = []
    for labels in (file for file in files if file.parts[-1] == "class_labels.txt"):
        paths = labels.read().decode("utf-8-sig", "replace").split()
        if len(paths) != 2 * _RUN_WAYS or not all(path in by_path for path in paths):
            raise UserError(f"{labels.source}/{labels.path} must pair 20 test drawings with 20 training drawings.")
        for training, test in sorted(zip(paths[1::2], paths[::2], strict=True)):
            tests += [(training, by_path[training]), (training, by_path[test])]
    background = map(_named, _background(location))
    catalog = _catalog(location, "omniglot_runs", _BACKGROUND + _RUNS * _RUN_WAYS, *background, tests)
    assert catalog.split is not None
    return replace(catalog, runs=catalog.split.test.reshape(-1, _RUN_WAYS))


OMNIGLOT = Dataset(
    "omniglot",
    "1,623 handwritten characters of 50 alphabets, 20 drawings of each",
    load,
    recipe=Recipe(size=28, fit="stretch", grey=True, augment="drawing", epochs=20),
    groups=(GROUP,),
    counts=(sum(_OFFICIAL.counts), _OFFICIAL.images),
    licence="MIT",
    citation="Lake, Salakhutdinov and Tenenbaum, Human-level Concept Learning through Probabilistic Program "
    "Induction, 2015",
    version=1,
)
DATASETS = [
    OMNIGLOT,
    Dataset(
        "omniglot_runs",
        "Lake's 20 fixed runs: 20-way, one-shot, each within one alphabet",
        load_runs,
        protocols=("episodic",),
        recipe=OMNIGLOT.recipe,
        licence=OMNIGLOT.licence,
        citation=OMNIGLOT.citation,
        version=1,
    ),
]

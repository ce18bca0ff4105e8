"""What the sources of Meta-Dataset share: finding a copy in any form, and holding it against the official one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmark.core.recipe import Recipe
from benchmark.data import coop
from benchmark.data.catalog import DECLARED, Catalog, ClassSplit, Embeddings
from benchmark.data.coop import CoopSet
from benchmark.data.dataset import Dataset, Location
from benchmark.data.download import Download
from benchmark.data.meta_dataset.converted import find_converted
from benchmark.data.meta_dataset.source_catalog import Classes, Copy, SourceCatalog
from benchmark.data.meta_dataset.tfds import Prepared, find_prepared, places_under
from benchmark.data.reading import MissingFile, reading
from benchmark.data.splits import lowshot_from
from benchmark.errors import MissingData, listing
from benchmark.runtime.progress import track

GROUP = "meta_dataset"
_CITATION = "Triantafillou et al., Meta-Dataset: A Dataset of Datasets for Learning to Learn from Few Examples, 2020"


@dataclass(frozen=True)
class Official:
    """What a copy must match to carry the source's name."""

    name: str
    #: Training, validation and test classes.
    counts: tuple[int, int, int]
    images: int
    #: `Classes.split_digest` of the published spec.
    split_digest: str
    #: Empty means the source's own.
    namespace: str = ""
    whole_families: bool = False
    most_rows: int | None = None
    prompt: str = "a photo of a {}."
    #: By number, for classes that a copy only numbers.
    names: Sequence[str] = ()

    def catalog(self, copy: Copy, location: Location) -> SourceCatalog:
        if not copy.sizes.any():
            raise MissingData(f"The copy of {self.name} under {location.root} has none of its images.")
        absent = [each for each, size in zip(copy.classes.names, copy.sizes, strict=True) if not size]
        same_split, shortfall = copy.classes.split_digest == self.split_digest, ""
        if absent or (same_split and copy.sizes.sum() != self.images):
            found = f"it has {copy.sizes.sum():,} images of {len(copy.sizes) - len(absent):,} classes"
            missing = f" (absent: {listing(sorted(absent), 5)})" if absent else ""
            shortfall = f"{found}, not {self.images:,} of {sum(self.counts):,}{missing}"
        catalog = replace(
            copy.catalog(self.name),
            namespace=self.namespace,
            whole_families=self.whole_families,
            most_rows=self.most_rows,
            prompts=(self.prompt,),
        )
        if self.names and same_split:
            catalog = replace(catalog, names=tuple(self.names[int(catalog.key(name))] for name in catalog.classes))
        difference = "" if same_split else f"Its classes or their split are not those of the official {self.name}."
        return location.judged(catalog, shortfall, difference)


@dataclass(frozen=True)
class Source:
    official: Official
    #: Finds the download as it was unpacked, and reads it.
    find: Callable[[Location], Path | None]
    read: Callable[[Path, Location], Copy]
    #: Where to get it, and what its folder then holds.
    origin: str
    layout: str
    downloads: Callable[[], Sequence[Download]] = tuple
    #: A stock tensorflow-datasets builder with the same images, whose labels are in the order of the split rule.
    builder: str = ""
    #: Its sides and trials, if it is also one of CoOp's data sets.
    coop: CoopSet | None = None

    def load(self, location: Location) -> Catalog:
        if location.features and self.coop:
            return self._from_features(self.coop.from_features(location), location)
        if location.download and self.downloads() and not self._suffices(location):
            for download in track(self.downloads(), "download"):
                download.place(location.root / self.official.name)
        catalog = self.official.catalog(self._copy(location), location)
        return self.coop.with_sides(catalog, location) if self.coop else catalog

    def _from_features(self, catalog: Catalog, location: Location) -> Catalog:
        """With Meta-Dataset's split of the classes, whose rule needs all of them."""
        if len(catalog.classes) != sum(self.official.counts):
            return replace(catalog, split=None)
        classes = Classes.drawn(catalog.classes, self.official.counts)
        numbers = np.array([catalog.classes.index(name) for name in classes.names])
        split = ClassSplit(*(np.sort(numbers[part]) for part in classes.parts))
        assert isinstance(catalog.examples, Embeddings)
        catalog.examples.declare(location.options["trained_on"], tuple(catalog.classes[n] for n in split.train))
        return replace(catalog, split=split, lowshot=lowshot_from(split, catalog.sizes))

    def _suffices(self, location: Location) -> bool:
        """An incomplete copy, as an interrupted download leaves, does not."""
        with suppress(MissingData):
            return self.official.catalog(self._copy(location), replace(location, partial=True)).status != "partial"
        return False

    def _copy(self, location: Location) -> Copy:
        name = self.official.name
        if folder := self.find(location):
            try:
                return self.read(folder, location)
            except MissingFile as error:
                raise MissingData(f"{error} {self._how_to_get(location)}") from error
        if copy := find_converted(location, name):
            return copy
        if self.builder and (folder := find_prepared(places_under(location.root), self.builder)):
            return self._from_stock(Prepared(folder, location.cache))
        raise MissingData(
            f"{name} is not under {location.root}. {self._how_to_get(location)} Meta-Dataset's converted records "
            f"in records/{name}/, and its tensorflow-datasets build in meta_dataset/{name}/, are read too."
        )

    def _how_to_get(self, location: Location) -> str:
        name = self.official.name
        fetch = f"Run `data download {name}`, or get" if self.downloads() else "Get"
        return f"{fetch} {self.origin} and unpack it so that {location.root / name} holds {self.layout}."

    def _from_stock(self, prepared: Prepared) -> Copy:
        names = stock_names(prepared)
        with reading(prepared.folder / "features.json"):
            classes = Classes.drawn(names, self.official.counts)
        return prepared.copy(classes, [names.index(name) for name in classes.names], distinct=False)

    def dataset(self, description: str, licence: str, citation: str, version: int) -> Dataset:
        official = self.official
        trainable = official.counts[0] > 0
        return Dataset(
            official.name,
            description,
            self.load,
            protocols=("variable", "episodic", *["lowshot"] * trainable, *["kshot"] * bool(self.coop)),
            backbone="resnet18",
            recipe=Recipe(fit="aligned"),
            options=DECLARED if self.coop else {},
            groups=(GROUP, coop.GROUP) if self.coop else (GROUP,),
            licence=licence,
            citation=f"{citation}; {_CITATION}",
            counts=(sum(official.counts), official.images),
            trainable=trainable,
            version=version,
        )


def stock_names(prepared: Prepared) -> list[str]:
    """A stock builder's class names, as Meta-Dataset writes them."""
    if prepared.info.name in ("oxford_flowers102", "caltech_birds2011"):
        return [f"{number:03d}.{name}" for number, name in enumerate(prepared.names, 1)]
    return prepared.names

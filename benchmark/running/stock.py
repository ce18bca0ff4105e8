"""Loading the data sets and pretrained backbones of a sweep, each once."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmark.backbones.backbone import Backbone
from benchmark.backbones.pretrained import load_pretrained
from benchmark.core.recipe import Recipe
from benchmark.core.settings import under
from benchmark.data.catalog import Catalog
from benchmark.data.dataset import Dataset, Location
from benchmark.errors import MissingData, UserError
from benchmark.plugins.registry import Registry
from benchmark.running.job import Setup
from benchmark.running.options import Data
from benchmark.runtime.digest import digest
from benchmark.runtime.progress import log
from benchmark.storage.cache import Cache


@dataclass(frozen=True)
class Source:
    """A data set to train on."""

    dataset: Dataset
    catalog: Catalog


class Stock:
    def __init__(self, registry: Registry, cache: Cache) -> None:
        self.registry, self.cache = registry, cache
        self._catalogs: dict[str, Catalog] = {}
        self._absent: set[str] = set()
        self._last_backbone: tuple[str, Backbone] | None = None

    def catalog(self, dataset: Dataset, setup: Setup, tested_only: bool = False) -> Catalog:
        data, is_tested = setup.data, dataset.name == setup.dataset
        # With `--dataset folder`, the root is the user's classes, so no other data set is looked for in it.
        root = Data().root if setup.dataset == "folder" and not is_tested else data.root
        given = {key: value for key, value in under("data", setup.settings).items() if key in dataset.options}
        features, options = data.features if is_tested else None, {**dataset.options, **given}
        location = Location(root, self.cache, features, data.download, data.allow_partial, options, tested_only)
        if (key := repr((dataset.name, location))) not in self._catalogs:
            try:
                self._catalogs[key] = dataset.load(location)
            except MissingData as error:
                if root == data.root:
                    raise
                advice = "As --data-root names your own folder, others are looked for in $LOWSHOT_DATA or ./data"
                raise MissingData(f"{error}\n{advice}; or write --dataset folder:{data.root}.") from error
        return self._catalogs[key]

    def sources(self, setup: Setup) -> list[Source]:
        """Those of `--train-on`, by name. A group stands for its members that are here and can be trained on."""
        sources = []
        for name in sorted(self.registry.dataset_names(setup.data.train_on)):
            dataset, named = self.registry.dataset(name), name in setup.data.train_on
            try:
                catalog = self.catalog(dataset, setup) if dataset.trainable and name not in self._absent else None
            except MissingData:
                if named:
                    raise
                log.warning("Not training on %s, which is not here.", name)
                self._absent.add(name)
                continue
            if catalog and catalog.split and len(catalog.split.train):
                sources.append(Source(dataset, catalog))
            elif named:
                raise UserError(f"--train-on {name}: it has no training classes, and is only ever tested on.")
        return sources

    def pretrained(self, name: str, suggested: Recipe, given: Mapping[str, str]) -> Backbone:
        """Only the last one is kept, since each may take gigabytes."""
        key = digest(name, suggested.augment, suggested if ":" in name else None, dict(given))
        if self._last_backbone is None or self._last_backbone[0] != key:
            self._last_backbone = None
            self._last_backbone = key, load_pretrained(name, suggested, given, self.cache)
        return self._last_backbone[1]

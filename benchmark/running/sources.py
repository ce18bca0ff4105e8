"""Which data sets a job trains on, and loading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from benchmark.core.settings import under
from benchmark.data.catalog import Catalog, Images
from benchmark.data.dataset import Dataset, Location
from benchmark.errors import MissingData, UserError
from benchmark.plugins.registry import Registry
from benchmark.running.job import Job
from benchmark.runtime.progress import log
from benchmark.storage.cache import Cache


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    catalog: Catalog


# A sweep tests many data sets with one registry, and should index its training data once.
_last: WeakKeyDictionary[Registry, tuple[Job, list[Loaded]]] = WeakKeyDictionary()


def load_catalog(dataset: Dataset, job: Job) -> Catalog:
    given = {key: value for key, value in under("data", job.settings).items() if key in dataset.options}
    options = {**dataset.options, **given}
    return dataset.load(Location(job.root, Cache.at(job.cache), job.features, job.download, job.allow_partial, options))


def training_sources(job: Job, registry: Registry) -> list[Loaded]:
    """Those of `--train-on`, by name. A group stands for its members that are here and can be trained on."""
    key = job.model_copy(update={"dataset": "", "protocol": None})
    if registry not in _last or _last[registry][0] != key:
        names = sorted(registry.dataset_names(job.train_on))
        sources = (_load(registry.dataset(name), job, named=name in job.train_on) for name in names)
        _last[registry] = key, [source for source in sources if source]
    return _last[registry][1]


def _load(dataset: Dataset, job: Job, named: bool) -> Loaded | None:
    refusal = UserError(f"--train-on {dataset.name}: it has no training classes, and is only ever tested on.")
    if not dataset.trainable:
        if named:
            raise refusal
        return None
    try:
        catalog = load_catalog(dataset, job)
    except MissingData:
        if named:
            raise
        log.warning("Not training on %s, which is not here.", dataset.name)
        return None
    if not isinstance(catalog.examples, Images):
        raise UserError(f"--train-on {dataset.name}: it holds features, and only images can be trained on.")
    if catalog.split is None or not len(catalog.split.train):
        if named:
            raise refusal
        log.warning("Not training on %s, which has no training classes.", catalog.name)
        return None
    return Loaded(dataset, catalog)


def leading(sources: Sequence[Loaded]) -> Dataset:
    """The one whose backbone and recipe serve them all: in colour if any is, and then the largest images."""
    return max((source.dataset for source in sources), key=lambda each: (not each.recipe.grey, each.recipe.size))

"""The examples' features, from each backbone that was asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmark.backbones.backbone import Backbone
from benchmark.backbones.features import Extracted, Features, Imported
from benchmark.backbones.trained import backbone_from_file, is_backbone_file, trained_backbone
from benchmark.core.groups import Groups, Ints
from benchmark.core.recipe import ARCHITECTURES, Recipe
from benchmark.core.settings import changed, under
from benchmark.errors import UserError
from benchmark.prediction.examples import Examples
from benchmark.protocols.curriculum import Curriculum
from benchmark.running.job import Setup
from benchmark.running.planning import setups_of
from benchmark.running.stock import Stock
from benchmark.running.study import Study
from benchmark.running.track import exposure_of
from benchmark.running.workbench import Workbench


@dataclass(frozen=True)
class Embedded:
    features: Features
    #: The backbone's name as it was given, and the recipe that it was offered. They load it again.
    name: str = ""
    suggested: Recipe | None = None
    #: The data set of `--train-on`.
    bench: Workbench | None = None

    @property
    def backbone(self) -> Backbone | None:
        return self.features.backbone if isinstance(self.features, Extracted) else None


def existing_backbone(name: str, suggested: Recipe, given: Mapping[str, str], stock: Stock) -> Backbone:
    """Any that needs no training."""
    if network := stock.registry.backbones.get(name):
        return replace(network, trained_on=None).backbone(suggested, given, [])
    if is_backbone_file(name):
        return backbone_from_file(Path(name).expanduser(), given)
    return stock.pretrained(name, suggested, given)


def trains_on_examples(study: Study) -> bool:
    return any(name in ARCHITECTURES for name in study.grid.backbone)


def by_each_backbone(examples: Examples, study: Study, stock: Stock, unseen: Ints | None) -> Iterator[Embedded]:
    """With no base classes. A backbone that is trained on the examples is not shown those in `unseen`."""
    catalog = examples.catalog
    if not examples.are_images:
        yield Embedded(Imported(catalog, stock.cache))
        return
    folder, given = stock.registry.dataset("folder"), under("backbone", study.changes.settings)
    for name in study.grid.backbone or [folder.backbone]:
        recipe = changed(folder.recipe.suited_to(name), {k: v for k, v in given.items() if k != "trained_on"})
        if name in ARCHITECTURES:
            assert unseen is not None
            rows = np.setdiff1d(np.arange(catalog.sizes.sum()), unseen)
            groups = Groups(rows, np.bincount(examples.labels[rows]))
            exposure = exposure_of(Curriculum(catalog, 0, np.arange(len(catalog.classes)), groups))
            about = {"origin": "trained on the user's own examples", "terms": folder.licence}
            place = stock.cache.root / "backbones"
            backbone = trained_backbone(name, recipe, catalog, groups, exposure, about, place, stock.cache)
        else:
            backbone = existing_backbone(name, recipe, given, stock)
        yield Embedded(Extracted(catalog, backbone, stock.cache), name, recipe)


def workbench(setup: Setup, study: Study, stock: Stock) -> Workbench:
    """A backbone that `run` has trained is used again, but no folder of results is started for a new one."""
    results = study.execution.results
    return Workbench(setup, stock, results if (results / "backbones").is_dir() else stock.cache.root)


def beside_base_classes(examples: Examples, study: Study, stock: Stock) -> Iterator[Embedded]:
    """The study's data set holds the base classes, and its backbone is the default."""
    for setup in setups_of(study, stock.registry):
        bench = workbench(setup, study, stock)
        if examples.are_images != isinstance(bench.features, Extracted):
            raise UserError("The examples and --train-on must both be images, or both tables of features.")
        if examples.are_images:
            features = Extracted(examples.catalog, bench.backbone, stock.cache)
            yield Embedded(features, bench.backbone_name, bench.recipe, bench)
            continue
        rows = Imported(examples.catalog, stock.cache)
        if rows.dim != bench.features.dim:
            raise UserError(f"The examples have {rows.dim} features, and {setup.dataset} has {bench.features.dim}.")
        yield Embedded(rows, bench=bench)

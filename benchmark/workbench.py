"""The stages that all methods share on one data set: catalog, protocol, backbone and features."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from benchmark.backbones.backbone import OUTSIDE, Backbone, load_backbone
from benchmark.backbones.features import Features, extracted_features, imported_features
from benchmark.backbones.recipe import ARCHITECTURES, CONV4_SIZE, Recipe
from benchmark.data.catalog import Catalog, Embeddings
from benchmark.data.dataset import Dataset, Location
from benchmark.errors import UserError, unknown_name
from benchmark.protocols.episodic import Episodic
from benchmark.protocols.lowshot import LowShot
from benchmark.protocols.protocol import Protocol
from benchmark.registry import Registry
from benchmark.request import Job
from benchmark.result import Track
from benchmark.settings import changed, field_names, under
from benchmark.storage.cache import Cache

PROTOCOLS: dict[str, type[Protocol]] = {protocol.name: protocol for protocol in (LowShot, Episodic)}


class Workbench:
    """Each stage runs when it is first needed. The job's method and seed play no part."""

    def __init__(self, job: Job, registry: Registry) -> None:
        self._job, self._registry, self.cache = job, registry, Cache.at(job.cache)
        self.dataset: Dataset = registry.dataset(job.dataset)
        self.protocol_name = name = job.protocol or self.dataset.protocols[0]
        if name not in PROTOCOLS:
            raise unknown_name("protocol", name, PROTOCOLS)
        if name not in self.dataset.protocols:
            raise UserError(f"{job.dataset} has no {name} protocol; it has {', '.join(self.dataset.protocols)}.")
        if job.features and (job.backbone or job.end_to_end or job.train_on):
            raise UserError("--features replaces the backbone: drop --backbone, --end-to-end and --train-on.")

    @cached_property
    def catalog(self) -> Catalog:
        catalog = self._load(self.dataset)
        if self._job.features and not isinstance(catalog.examples, Embeddings):
            raise UserError(f"{self.dataset.name} does not read --features.")
        return catalog

    def _load(self, dataset: Dataset) -> Catalog:
        job = self._job
        given = {key: value for key, value in under("data", job.settings).items() if key in dataset.options}
        options = {**dataset.options, **given}
        return dataset.load(Location(job.root, self.cache, job.features, job.download, job.allow_partial, options))

    def protocol(self, job: Job) -> Protocol:
        return PROTOCOLS[self.protocol_name](self.catalog, job)

    def training_protocol(self, part: Protocol) -> Protocol:
        """Where the model for `part` is trained and validated."""
        return part

    @cached_property
    def recipe(self) -> Recipe:
        recipe = self.dataset.recipe
        if self._backbone_name == "conv4" and recipe.size > CONV4_SIZE:
            recipe = replace(recipe, size=CONV4_SIZE)
        given = under("backbone", self._job.settings)
        return changed(recipe, {key: value for key, value in given.items() if key in field_names(recipe)})

    @property
    def _backbone_name(self) -> str:
        return self._job.backbone or self.dataset.backbone

    @cached_property
    def _backbone(self) -> Backbone:
        on = self.training_protocol(self.protocol(self._job))
        return load_backbone(
            self._backbone_name, self.recipe, on.catalog, on.training_classes, on.training_rows, self.cache
        )

    @cached_property
    def features(self) -> Features:
        if isinstance(self.catalog.examples, Embeddings):
            return imported_features(self.catalog, self.cache)
        return extracted_features(self.catalog, self._backbone, self.cache)

    @property
    def training_features(self) -> Features:
        return self.features

    def backbone_settings(self) -> dict[str, Any] | None:
        encoder = self.features.encoder
        if encoder is None:
            return None
        settings = asdict(encoder.recipe)
        applied = ("size", "fit", "centre", "views")
        return settings if self.features.backbone in ARCHITECTURES else {key: settings[key] for key in applied}

    def track(self, protocol: Protocol) -> Track:
        """Clean only if neither the backbone nor meta-training saw a class that should be new."""
        seen = self.features.seen
        if seen is None:
            return "unknown"
        on = self.training_protocol(protocol)
        seen_in_all = {*seen, *on.catalog.identities(on.training_classes)}
        overlap = seen_in_all & self.catalog.identities(protocol.unseen_classes)
        return "pretrained" if seen == OUTSIDE or overlap else "clean"

"""The stages that all methods share on one data set: catalog, protocol, backbone and features."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from benchmark.backbones.backbone import OUTSIDE, Backbone, load_backbone
from benchmark.backbones.features import Features, extracted_features, imported_features
from benchmark.core.recipe import ARCHITECTURES, Recipe
from benchmark.core.settings import changed, field_names, under
from benchmark.data.catalog import Catalog, Embeddings
from benchmark.data.dataset import Dataset
from benchmark.data.merged import merged
from benchmark.data.meta_dataset.source import GROUP
from benchmark.data.meta_dataset.source_catalog import SourceCatalog
from benchmark.errors import Unsupported, UserError, unknown_name
from benchmark.plugins.registry import Registry
from benchmark.protocols.episodic import Episodic
from benchmark.protocols.lowshot import LowShot
from benchmark.protocols.protocol import Protocol
from benchmark.protocols.transfer import Transfer
from benchmark.protocols.variable import Variable
from benchmark.result import Track
from benchmark.running.job import Job
from benchmark.running.sources import Loaded, leading, load_catalog, training_sources
from benchmark.storage.cache import Cache

PROTOCOLS: dict[str, type[Protocol]] = {protocol.name: protocol for protocol in (LowShot, Episodic, Variable)}


def with_group_defaults(job: Job, asked: Sequence[str], registry: Registry) -> Job:
    """`asked` is what `--dataset` named. `meta_dataset` means its own protocol, trained on all its sources."""
    if GROUP not in asked or GROUP not in registry.dataset(job.dataset).groups:
        return job
    protocol = job.protocol or Variable.name
    # Low-shot tasks hold a data set's own base classes, so there each source trains on itself.
    train_on = job.train_on or (() if protocol == LowShot.name or job.features else (GROUP,))
    return job.model_copy(update={"protocol": protocol, "train_on": train_on})


class Workbench:
    """Each stage runs when it is first needed. The job's method and seed play no part."""

    def __init__(self, job: Job, registry: Registry) -> None:
        self._job, self._registry, self.cache = job, registry, Cache.at(job.cache)
        self._tested = tested = registry.dataset(job.dataset)
        self.protocol_name = name = job.protocol or tested.protocols[0]
        if name not in PROTOCOLS:
            raise unknown_name("protocol", name, PROTOCOLS)
        if name not in tested.protocols:
            raise Unsupported(f"{job.dataset} has no {name} protocol; it has {', '.join(tested.protocols)}.")
        if job.features and (job.backbone or job.end_to_end or job.train_on):
            raise UserError("--features replaces the backbone: drop --backbone, --end-to-end and --train-on.")

    @cached_property
    def _sources(self) -> list[Loaded]:
        """What is trained on in place of the tested data set's own training classes, if anything."""
        sources = training_sources(self._job, self._registry) if self._job.train_on else []
        if self.protocol_name == LowShot.name and self._tested.name in (each.dataset.name for each in sources):
            if len(sources) > 1:
                reason = "it holds out queries of its base classes, which would be trained on"
                raise UserError(f"Under lowshot, leave {self._tested.name} out of --train-on: {reason}.")
            return []
        return sources

    @cached_property
    def dataset(self) -> Dataset:
        """The tested data set, with the backbone, recipe and settings of the data that is trained on."""
        if not self._sources:
            return self._tested
        lead = leading(self._sources)
        return replace(self._tested, backbone=lead.backbone, recipe=lead.recipe, settings=lead.settings)

    @cached_property
    def catalog(self) -> Catalog:
        catalog = load_catalog(self._tested, self._job)
        if self._job.features and not isinstance(catalog.examples, Embeddings):
            raise UserError(f"{self._tested.name} does not read --features.")
        if self._job.train_on and isinstance(catalog.examples, Embeddings):
            raise UserError(f"{self._tested.name} holds features, so it cannot be used with --train-on.")
        # A low-shot task holds every training example of its base classes.
        if self.protocol_name == LowShot.name and isinstance(catalog, SourceCatalog):
            return catalog.capped()
        return catalog

    def protocol(self, job: Job) -> Protocol:
        return PROTOCOLS[self.protocol_name](self.catalog, job)

    def training_protocol(self, part: Protocol) -> Protocol:
        """Where the model for `part` is trained and validated."""
        return Transfer([source.catalog for source in self._sources], part) if self._sources else part

    @cached_property
    def recipe(self) -> Recipe:
        recipe = self.dataset.recipe.suited_to(self._backbone_name)
        given = under("backbone", self._job.settings)
        return changed(recipe, {key: value for key, value in given.items() if key in field_names(recipe)})

    @property
    def _backbone_name(self) -> str:
        return self._job.backbone or self.dataset.backbone

    @cached_property
    def _backbone(self) -> Backbone:
        if network := self._registry.backbones.get(self._backbone_name):
            return network.backbone(self.recipe, self.catalog)
        on = self.training_protocol(self.protocol(self._job))
        return load_backbone(
            self._backbone_name, self.recipe, on.catalog, on.training_classes, on.training_rows, self.cache
        )

    @cached_property
    def features(self) -> Features:
        if isinstance(self.catalog.examples, Embeddings):
            return imported_features(self.catalog, self.cache)
        return extracted_features(self.catalog, self._backbone, self.cache)

    @cached_property
    def training_features(self) -> Features:
        if not self._sources:
            return self.features
        return extracted_features(merged([source.catalog for source in self._sources]), self._backbone, self.cache)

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

"""Which methods are tried on a user's examples, and how each one fares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from benchmark.backbones.features import Extracted
from benchmark.backbones.text import naming_of, why_no_names
from benchmark.core.base import Base
from benchmark.core.method import Method
from benchmark.core.support import Support
from benchmark.errors import Unsupported, UserError
from benchmark.prediction.calibration import Trial, tried
from benchmark.prediction.candidates import Candidate, Taught, learns
from benchmark.prediction.embedding import Embedded, workbench
from benchmark.prediction.folds import Folds
from benchmark.running.failures import explained
from benchmark.running.stock import Stock
from benchmark.running.study import Study
from benchmark.running.workbench import Workbench
from benchmark.runtime.progress import log, track
from benchmark.training.fitness import refuse_if_unfit
from benchmark.training.search import as_asked, best_trained, options_of
from benchmark.training.trainer import Trainer

# Adapting the features to a task takes time with the square of their width.
_WIDEST_ADAPTED = 768


@dataclass(frozen=True)
class Entrant:
    candidate: Candidate
    embedded: Embedded
    #: Those of the method's alternative settings that it has.
    variant: Mapping[str, Any]
    #: None where no class has an example to spare.
    trial: Trial | None


def competes_unasked(method: Method) -> bool:
    """A label must not depend on what else is being labelled, and hallucinators are for borrowing from base classes."""
    plain = method.hallucinator is None and method.support_views == 1
    return plain and not (method.unavailable or method.learner.transductive or "images" in method.learner.needs)


class Contest:
    """With no method named, every one competes that does not rule itself out."""

    def __init__(self, study: Study, stock: Stock, folds: Folds) -> None:
        self._stock, registry = stock, stock.registry
        self._study, self._folds, self._seed = study, folds, study.grid.seed[0]
        self._unasked = not study.grid.method
        asked = map(registry.method, registry.method_names(study.grid.method))
        self.methods = list(filter(competes_unasked, registry.methods.values()) if self._unasked else asked)
        self._entrants: list[Entrant] = []
        self._refusals: dict[str, str] = {}

    def enter(self, embedded: Embedded) -> None:
        """Try the methods on one backbone's features."""
        # Faults in the user's files and settings are raised here, where they are not taken for a method's own.
        embedded.features.ensure(np.arange(embedded.features.catalog.sizes.sum()))
        methods, supports = [self._configured(method, embedded) for method in self.methods], dict[int, Support]()
        for method in track(methods, "methods"):
            try:
                self._entrants += list(self._entrants_of(method, embedded, supports))
            except Unsupported as reason:
                self._refusals[method.name] = str(reason)
            except Exception as error:
                if not self._unasked or isinstance(error, OSError):
                    raise
                self._refusals[method.name] = f"it failed ({str(explained(error)).rstrip('.')})"
                log.warning("Skipped %s: %s.", method.name, self._refusals[method.name])

    def entrants(self) -> list[Entrant]:
        """A method that was named must have run, on some backbone. A member of a group need not."""
        ran = {entrant.candidate.method.name for entrant in self._entrants}
        refused = {name: reason for name, reason in self._refusals.items() if name not in ran}
        if fatal := [name for name in refused if name in self._study.grid.method or not ran]:
            raise UserError(f"{fatal[0]} cannot be fitted: {refused[fatal[0]]}.")
        if not self._unasked:
            for name, reason in refused.items():
                log.info("Skipped %s: %s.", name, reason)
        return self._entrants

    def _configured(self, method: Method, embedded: Embedded) -> Method:
        """The examples are one episode, unless the method is trained for another data set's protocol."""
        changes, bench = self._study.changes, embedded.bench
        presets = (*bench.kind.presets, bench.kind.name) if bench else ("episodes", "episodic")
        return as_asked(method, presets, changes.settings, changes.tune)

    def _entrants_of(self, method: Method, embedded: Embedded, supports: dict[int, Support]) -> Iterator[Entrant]:
        if method.unavailable:
            raise Unsupported(method.unavailable)
        if self._unasked and "adapting" in method.groups and embedded.features.dim > _WIDEST_ADAPTED:
            raise Unsupported("it would take minutes on features this wide, so it must be asked for by name")
        if embedded.bench:
            method, variant, taught = self._taught(method, embedded, embedded.bench)
            options = [(method, variant)]
        else:
            options, taught = list(zip(options_of(method), method.candidates, strict=True)) or [(method, {})], None
        for option, variant in options:
            candidate = Candidate(option, _support(option, embedded, supports), self._seed, taught)
            try:
                yield self._tested(candidate, embedded, variant)
            except Unsupported:
                if self._unasked or taught:
                    raise
                yield self._tested(replace(candidate, own_base=True), embedded, variant)

    def _tested(self, candidate: Candidate, embedded: Embedded, variant: Mapping[str, Any]) -> Entrant:
        if not self._folds:
            candidate.fitted()  # It may still refuse.
        return Entrant(candidate, embedded, variant, tried(candidate, self._folds) if self._folds else None)

    def _taught(self, method: Method, embedded: Embedded, bench: Workbench) -> tuple[Method, Mapping[str, Any], Taught]:
        """As `run` would train it on the base classes, for the number of shots nearest to the examples'."""
        sizes = embedded.features.catalog.sizes
        if method.learner.fixed_ways:
            tasks = bench.setup.tasks.model_copy(update={"ways": len(sizes), "shots": (int(sizes.min()),)})
            bench = workbench(replace(bench.setup, tasks=tasks), self._study, self._stock)
        typical = np.median(sizes)
        part = min(bench.protocol(self._seed).parts(), key=lambda part: abs((part.shape or (0, 0))[1] - typical))
        curriculum, features = bench.curriculum(part), bench.training_features
        _refuse_if_impossible(method, embedded)
        refuse_if_unfit(replace(method, support_views=1), part, end_to_end=False)
        base = Base(features, curriculum.rows, features.dim, *(curriculum.shape or ()))
        if self._unasked and learns(method, method.learner.built_for_run(base)):
            raise Unsupported("meta-training takes long, so it must be asked for by name")
        trained = best_trained(Trainer(curriculum, features), method)
        taught = Taught(trained.model, base.sample, curriculum.shape)
        return trained.method, trained.validation.get("chosen", {}), taught


def _refuse_if_impossible(method: Method, embedded: Embedded) -> None:
    backbone, needs = embedded.backbone, method.learner.needs
    if "images" in needs:
        raise Unsupported("it changes the backbone for each task, and a model keeps the examples' features only")
    if method.support_views > 1 and backbone is None:
        raise Unsupported("it needs images, and the examples are features")
    reason = why_no_names(embedded.features.catalog, bool(backbone and backbone.has_text_tower))
    if "names" in needs and reason:
        raise Unsupported(f"it needs the classes' names, but {reason}")


def _support(method: Method, embedded: Embedded, made: dict[int, Support]) -> Support:
    """All the examples, with whatever else the method uses. Methods share them through `made`."""
    _refuse_if_impossible(method, embedded)
    features, views = embedded.features, method.support_views
    sizes = features.catalog.sizes
    if views not in made:
        sources: Sequence[Any] = features.views(views) if isinstance(features, Extracted) else [features]
        x = torch.stack([source.take(np.arange(sizes.sum())) for source in sources], dim=1)
        made[views] = Support(x.flatten(0, 1)[None], sizes * views, views=views)
    uses_names = "names" in (*method.learner.needs, *method.learner.wants)
    naming = naming_of(features, method.prompt) if uses_names else None
    return naming.added_to(made[views], features.catalog.starts[None]) if naming else made[views]

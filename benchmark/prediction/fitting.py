"""Training a method for prediction: on stated base classes, or with the user's examples alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.backbones.features import Features
from benchmark.core.base import Base
from benchmark.core.method import Method
from benchmark.data.catalog import Catalog, Embeddings
from benchmark.data.dataset import Dataset
from benchmark.errors import Unsupported, UserError
from benchmark.plugins.registry import Registry
from benchmark.protocols.curriculum import Curriculum
from benchmark.protocols.protocol import Protocol
from benchmark.running.job import Job
from benchmark.running.planning import check_keys, setups_of
from benchmark.running.sweep import open_study
from benchmark.running.workbench import Workbench
from benchmark.training.fitness import refuse_if_unfit
from benchmark.training.search import best_trained
from benchmark.training.trainer import Trained, Trainer

_NEEDS_BASE = (
    "it is meta-trained, so it needs base classes. Add --train-on with a data set's name, or a folder or table "
    "of other classes; or choose a method with nothing to train, such as simpleshot or logreg"
)


class _OwnBench(Workbench):
    def curriculum(self, part: Protocol) -> Curriculum:
        """With no other classes given, the user's examples stand in for the base classes. None is held out."""
        catalog, classes = self.catalog, np.arange(len(self.catalog.classes))
        return Curriculum(
            catalog, part.seed, classes, catalog.groups(classes), None, (len(classes), int(catalog.sizes.min()))
        )


class _NoTasks(Protocol):
    name = "episodic"

    def draw(self) -> list[Any]:
        return []


def trained_model(
    method: str | Method, own: Catalog, train_on: str | Path | None, options: dict[str, Any]
) -> tuple[Trained, Features]:
    """The model, trained as `run` would train it on the base classes, and their features."""
    is_table = isinstance(own.examples, Embeddings)
    if is_table and options.get("backbone"):
        raise UserError("The examples are features already: drop --backbone.")
    if not (is_table or options.get("backbone") or train_on):
        raise UserError(
            "Images need a backbone. Add --backbone vit_small_patch14_dinov2.lvd142m (pretrained; a download), "
            "--backbone conv4 (trained here on your examples), or --train-on with other classes."
        )
    registry = open_study(**options)[1].registry
    like = registry.dataset("features" if is_table else "folder")
    examples = Dataset("examples", "", lambda _: own, ("episodic",), like.backbone, like.recipe, like.options)
    study, runner = open_study(
        method=method, **options | (_source(train_on, registry) if train_on else {"dataset": examples})
    )
    (setup,) = setups_of(study, runner.registry)
    check_keys(study, runner.registry, study.grid.method, [setup, replace(setup, dataset=like.name)])
    job = Job(setup, study.grid.method[0], study.grid.seed[0], study.changes)
    chosen = runner.method(job)
    if train_on and chosen.learner.fixed_ways:
        shape = {"ways": len(own.classes), "shots": (int(own.sizes.min()),)}
        setup = replace(setup, tasks=setup.tasks.model_copy(update=shape))
    bench = (Workbench if train_on else _OwnBench)(setup, runner.stock, runner.stock.cache.root)
    if not train_on:
        bench.kind = _NoTasks
    typical = np.median(own.sizes)
    part = min(bench.protocol(job.seed).parts(), key=lambda part: abs((part.shape or (0, 0))[1] - typical))
    curriculum = bench.curriculum(part)
    if not train_on and chosen.training.steps:
        _refuse_if_meta_trained(chosen, curriculum, bench.features)
    refuse_if_unfit(chosen, part, end_to_end=False)
    return best_trained(Trainer(curriculum, bench.training_features), chosen), bench.features


def _source(train_on: str | Path, registry: Registry) -> dict[str, Any]:
    """The job's options for a data set's name, or else for a path."""
    path = Path(train_on).expanduser()
    if isinstance(train_on, str) and (train_on in registry.datasets or not path.exists()):
        return {"dataset": registry.dataset(train_on).name}
    return {"dataset": [f"{'folder' if path.is_dir() else 'features'}:{path}"]}


def _refuse_if_meta_trained(method: Method, curriculum: Curriculum, features: Features) -> None:
    base = Base(features, curriculum.rows, features.dim, *(curriculum.shape or ()))
    parts = [part.built(base) for part in (method.learner, method.hallucinator if method.retrain else None) if part]
    if any(parameter.requires_grad for part in parts for parameter in part.parameters()):
        raise Unsupported(_NEEDS_BASE)

"""Training a method for prediction: on stated base classes, or with the user's examples alone."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from benchmark.backbones.features import Features
from benchmark.core.base import Base
from benchmark.core.method import Method
from benchmark.core.model import Model
from benchmark.data.catalog import Catalog, Embeddings
from benchmark.data.dataset import Dataset
from benchmark.errors import Unsupported, UserError
from benchmark.plugins.registry import Registry
from benchmark.protocols.protocol import Protocol
from benchmark.running.job import Job
from benchmark.running.runner import Runner
from benchmark.running.sweep import check_keys
from benchmark.running.workbench import Workbench
from benchmark.training.trainer import Trainer, refuse_if_unfit

_NEEDS_BASE = (
    "it is meta-trained, so it needs base classes. Add --train-on with a data set's name, or a folder or table "
    "of other classes; or choose a method with nothing to train, such as simpleshot or logreg"
)


class _AllExamples(Protocol):
    """With no other classes given, the user's examples stand in for the base classes. None is held out."""

    name = "episodic"
    options = ()

    def __init__(self, catalog: Catalog, job: Job) -> None:
        super().__init__(catalog, job)
        self.training_classes = np.arange(len(catalog.classes))
        self.training_rows = catalog.groups(self.training_classes)
        self.training_defaults = {}
        self.shape = (len(catalog.classes), int(catalog.sizes.min()))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Unsupported(_NEEDS_BASE)

    validate = test_rows = evaluate = _refuse


class _OwnBench(Workbench):
    def protocol(self, job: Job) -> Protocol:
        return _AllExamples(self.catalog, job)


def trained_model(method: str | Method, own: Catalog, train_on: str | Path | None, job: Job) -> tuple[Model, Features]:
    """The model, trained as `run` would train it on the base classes, and their features."""
    is_table = isinstance(own.examples, Embeddings)
    if is_table and job.backbone:
        raise UserError("The examples are features already: drop --backbone.")
    if not (is_table or job.backbone or train_on):
        raise UserError(
            "Images need a backbone. Add --backbone vit_small_patch14_dinov2.lvd142m (pretrained; a download), "
            "--backbone conv4 (trained here on your examples), or --train-on with other classes."
        )
    registry = Registry(job.plugins)
    like = registry.dataset("features" if is_table else "folder")
    examples = Dataset("examples", "", lambda _: own, ("episodic",), like.backbone, like.recipe, like.options)
    runner = Runner(job.plugins, [examples] if isinstance(method, str) else [examples, method])
    job = job.model_copy(update=_source(train_on, registry) if train_on else {"dataset": examples.name})
    check_keys(job, [runner.registry.method(job.method)], [runner.registry.dataset(job.dataset), like])
    chosen = runner.method(job)
    if train_on and chosen.learner.fixed_ways:
        job = job.model_copy(update={"ways": len(own.classes), "shots": (int(own.sizes.min()),)})
    bench = runner.workbench(job) if train_on else _OwnBench(job, runner.registry)
    typical = np.median(own.sizes)
    part = min(bench.protocol(job).parts(), key=lambda part: abs((part.shape or (0, 0))[1] - typical))
    refuse_if_unfit(chosen, part, job.end_to_end)
    if not train_on and chosen.training.steps:
        _refuse_if_meta_trained(chosen, part, bench.features)
    trainer = Trainer(bench.training_protocol(part), bench.training_features, bench.cache)
    return trainer.train(chosen, job.end_to_end).model, bench.features


def _source(train_on: str | Path, registry: Registry) -> dict[str, Any]:
    """The job's options for a data set's name, or else for a path."""
    path = Path(train_on).expanduser()
    if isinstance(train_on, str) and (train_on in registry.datasets or not path.exists()):
        return {"dataset": registry.dataset(train_on).name}
    return {"dataset": "folder", "data_root": path} if path.is_dir() else {"dataset": "features", "features": path}


def _refuse_if_meta_trained(method: Method, protocol: Protocol, features: Features) -> None:
    base = Base(features, protocol.training_rows, features.dim, *(protocol.shape or ()))
    parts = [part.built(base) for part in (method.learner, method.hallucinator if method.retrain else None) if part]
    if any(parameter.requires_grad for part in parts for parameter in part.parameters()):
        raise Unsupported(_NEEDS_BASE)

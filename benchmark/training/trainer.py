"""From a method to a trained model. Weights are cached by what training saw, so rows share them."""

import uuid
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from benchmark.backbones.features import Features
from benchmark.core.base import Base
from benchmark.core.method import Method
from benchmark.core.model import Model
from benchmark.core.parts import AdaptingLearner, Part
from benchmark.core.settings import changed, configured
from benchmark.data.catalog import Embeddings
from benchmark.errors import Unsupported, UserError
from benchmark.protocols.protocol import Protocol
from benchmark.runtime.compute import current, generator, seeded
from benchmark.runtime.digest import digest, has_source, source_digest
from benchmark.runtime.progress import log
from benchmark.runtime.stopwatch import Seconds, Stopwatch
from benchmark.storage.cache import Cache
from benchmark.storage.weights import Weights, cached_weights
from benchmark.training.loop import meta_train
from benchmark.training.regime import TrainableEncoder, test_inputs, training_inputs

P = TypeVar("P", bound=Part)


def part_key(part: Part | None) -> object:
    """A part's settings and code. One whose code cannot be read, as in a notebook, is never cached."""
    if part is None:
        return None
    modules = [cls.__module__ for cls in type(part).__mro__ if issubclass(cls, Part)]
    return part.settings(), source_digest(*modules) if all(map(has_source, modules)) else uuid.uuid4().hex


def refuse_if_unfit(method: Method, protocol: Protocol, end_to_end: bool) -> None:
    """What can be told before any work."""
    learner = method.learner
    adapts = isinstance(learner, AdaptingLearner)
    if method.unavailable:
        raise Unsupported(method.unavailable)
    if learner.fixed_ways and protocol.shape is None:
        raise Unsupported(f"it is built for a fixed number of ways, which {protocol.name} does not have")
    if end_to_end and isinstance(protocol.catalog.examples, Embeddings):
        raise UserError(f"--end-to-end trains a backbone, but {protocol.catalog.name} has features, not images.")
    if end_to_end and not learner.differentiable:
        raise Unsupported("its learner passes no gradients, so no backbone can be trained through it")
    if end_to_end and adapts and method.hallucinator is not None:
        raise Unsupported("end to end it adapts the backbone to images, and hallucinations are features")
    if end_to_end and adapts and protocol.name == "lowshot":
        raise Unsupported("end to end it would adapt the backbone to every base image for each task")


@dataclass
class Trained:
    model: Model
    seconds: Seconds
    validation: dict[str, Any] | None
    #: The method with every choice made.
    method: Method


class Trainer:
    """Trains on one protocol's base classes, and validates on its validation classes."""

    def __init__(self, protocol: Protocol, features: Features, cache: Cache) -> None:
        self._protocol, self._features, self._cache = protocol, features, cache
        self._base = Base(features, protocol.training_rows, features.dim, *(protocol.shape or ()))
        self._seed = protocol.job.seed
        self._saw = digest(features.fingerprint, protocol.training_rows, self._seed, current().precision)

    def resolved(self, method: Method) -> Method:
        """With the protocol's values for the training fields that the method leaves open."""
        defaults = self._protocol.training_defaults.items()
        open_fields = {name: value for name, value in defaults if getattr(method.training, name) is None}
        return replace(method, training=replace(method.training, **open_fields))

    def train(self, method: Method, end_to_end: bool = False) -> Trained:
        if method.candidates:
            return self._best_candidate(method, end_to_end)
        method = self.resolved(method)
        learner, seconds = self._prepared(method.learner)
        hallucinator = None
        if method.hallucinator is not None:
            hallucinator, more = self._prepared(method.hallucinator)
            seconds += more
        encoder = TrainableEncoder(self._features.encoder) if end_to_end and self._features.encoder else None
        model = Model(learner, hallucinator if method.retrain else None, encoder)
        validation = None
        if method.training.steps and any(parameter.requires_grad for parameter in model.parameters()):
            weights = self._meta_trained(method, model)
            model.load_state_dict(weights.tensors)
            seconds += Seconds(**weights.notes["seconds"])
            validation = {name: weights.notes[name] for name in ("kept", "scores")}
        if hallucinator is not None and method.at_test:
            state = hallucinator.state_dict()
            hallucinator = self._built(changed(hallucinator, method.at_test))
            hallucinator.load_state_dict(state)
        model.hallucinator = hallucinator
        return Trained(model.eval(), seconds, validation, method)

    def _best_candidate(self, method: Method, end_to_end: bool) -> Trained:
        options, scores, seconds = [], [], Seconds()
        for candidate in method.candidates:
            options.append(self.train(configured(replace(method, candidates=()), candidate), end_to_end))
            model, stopwatch = options[-1].model, Stopwatch()
            with torch.no_grad():
                scores.append(round(self._protocol.validate(model, test_inputs(model, self._features)), 3))
            seconds += options[-1].seconds + stopwatch.read()
        best = options[scores.index(max(scores))]
        return replace(best, seconds=seconds, validation={**(best.validation or {}), "candidates": scores})

    def _built(self, part: P) -> P:
        with seeded("build", self._seed, type(part).__name__):
            return part.built(self._base).to(current().device)

    def _prepared(self, settings: P) -> tuple[P, Seconds]:
        building = Stopwatch()
        part = self._built(settings)
        seconds = building.read()
        if type(part).prepare is Part.prepare:
            return part, seconds

        def prepare(_: Path) -> Weights:
            stopwatch = Stopwatch()
            with seeded("prepare", self._seed):
                part.prepare(self._base, generator("prepare", self._seed))
            return Weights.of(part, seconds=stopwatch.read().model_dump())

        # How many examples a hallucinator is later asked for does not change what it learns here.
        key = digest(self._saw, part_key(changed(settings, {"n_aug": 1} if hasattr(part, "n_aug") else {})))
        weights = cached_weights(self._cache, "methods", digest(key, self._protocol.shape), prepare)
        part.load_state_dict(weights.tensors)
        return part, seconds + Seconds(**weights.notes["seconds"])

    def _meta_trained(self, method: Method, model: Model) -> Weights:
        protocol, features = self._protocol, self._features
        if not model.learner.differentiable and not any(p.requires_grad for p in model.learner.parameters()):
            raise Unsupported("its hallucinator must be meta-trained, but its learner passes no gradients")
        classes, sizes = protocol.training_classes, self._base.sizes
        shots = protocol.shape[1] if protocol.shape and model.learner.fixed_ways else 1
        protocol.catalog.require(classes, sizes, shots + 1, "examples to train on")
        if len(classes) < (protocol.shape[0] if protocol.shape and model.learner.fixed_ways else 2):
            raise Unsupported(f"{len(classes)} training classes are too few for its episodes")

        def train(checkpoint: Path) -> Weights:
            log.info("Meta-training %s on %d classes", method.name, len(classes))
            source = features if model.encoder is None else features.pixels
            assert source is not None
            source.ensure(protocol.training_rows.rows)
            return meta_train(
                model,
                method.training,
                protocol,
                partial(training_inputs, model, features),
                lambda: protocol.validate(model, test_inputs(model, features)),
                checkpoint,
            )

        key = digest(
            self._saw,
            (protocol.name, protocol.catalog.fingerprint, protocol.shape),
            (part_key(model.learner), part_key(model.hallucinator), model.encoder is None, method.training),
            source_digest(meta_train.__module__, training_inputs.__module__, type(protocol).__module__),
        )
        return cached_weights(self._cache, "methods", key, train)

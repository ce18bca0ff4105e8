"""Every built-in part gives the stored output at its version, with each of the settings that a built-in method uses."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
import torch
from helpers import blobs_base
from sklearn.svm import LinearSVC

from benchmark import Learner, Method, hallucinators, learners
from benchmark.core.frame import FRAME, Frame
from benchmark.core.identity import differences
from benchmark.core.model import augment
from benchmark.core.parts import Part
from benchmark.core.settings import changed, configured
from benchmark.learners.adapting import Lora
from benchmark.learners.l2l import Learn2Learn, why_unavailable
from benchmark.learners.nearest import NearestMean
from benchmark.learners.scikit import Scikit
from benchmark.plugins.registry import Registry
from benchmark.plugins.trial_model import Rehearsal
from benchmark.runtime.compute import generator

MODULES = [
    importlib.import_module(found.name)
    for package in (learners, hallucinators)
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]
KINDS = [
    kind
    for module in MODULES
    for name, kind in inspect.getmembers(module, inspect.isclass)
    if issubclass(kind, Part) and kind.__module__ == module.__name__ and not name.startswith("_")
]
METHODS = list(Registry().methods.values())


def parts_in_use():
    yield Scikit(estimator=LinearSVC())
    for method in METHODS:
        for settings in ({}, *method.presets.values(), *method.candidates):
            option = configured(method, settings)
            yield option.learner
            if option.hallucinator is not None:
                yield from (option.hallucinator, changed(option.hallucinator, option.at_test))


def numbers(tensor):
    return [round(value, 5) for value in tensor.detach().flatten().tolist()]


def outputs(part, signed):
    """Of the part as `check` builds it. Gradients count too, since they decide what training gives."""
    is_learner = isinstance(part, Learner)
    stage = Rehearsal(Method("golden", part) if is_learner else Method("golden", NearestMean(), part), signed)
    support, queries, _ = stage.task(1, [2] * 5 if stage.model.learner.fixed_ways else [1, 3, 2])
    if is_learner:
        result = stage.scores(support, queries)[:, ::3]
        result = result - result.mean(-1, keepdim=True)
    else:
        result = augment(support, stage.model.hallucinator, generator("golden")).x[:, 3::5, :4]
    found = [*numbers(result / result.std()), *numbers(result.std().log())]
    if result.requires_grad and (trained := [each for each in stage.model.parameters() if each.requires_grad]):
        gradients = torch.autograd.grad(result.square().sum(), trained, materialize_grads=True)
        found += numbers(torch.stack([each.norm() for each in gradients]).norm().log1p())
    return found


def test_every_built_in_part_has_a_stage_of_its_own():
    assert [kind for kind in KINDS if "stage" not in vars(kind)] == []
    assert len({kind.stage.name for kind in KINDS}) == len(KINDS)


# LoRA needs attention layers, so test_foundation.py holds its output.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind is not Lora], ids=lambda kind: kind.__name__)
def test_a_part_keeps_its_output(kind, golden):
    if kind is Learn2Learn and why_unavailable():
        pytest.skip("learn2learn is not installed")
    parts = {str(sorted(differences(part).items())): part for part in parts_in_use() if type(part) is kind}
    assert parts, "No built-in method uses it."
    found = {f"{key}, {signed=}": outputs(part, signed) for key, part in parts.items() for signed in (False, True)}
    # An iterative solver ends a little elsewhere on another CPU.
    golden(kind.stage, found, tolerance=2e-3 if getattr(kind, "differentiable", True) else 2e-2)


def test_the_standard_frame_keeps_its_output(golden):
    found = {}
    for signed in (False, True):
        base = blobs_base(signed=signed, size=200)
        row = base.take(np.array([0]), np.array([0]))
        found[f"{signed=}"] = numbers(base.frame(row)) + numbers(Frame.of(base.sample.x[:, ::300])(row[None]))
    golden(FRAME, found)


def test_every_built_in_method_has_a_title_of_its_own_and_a_citation():
    assert [method.name for method in METHODS if not (method.title and method.citation)] == []
    assert len({method.title for method in METHODS}) == len(METHODS)

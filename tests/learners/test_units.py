"""Units, offsets and constant columns decide nothing for built-in methods, and plugins get features as they are."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import Rows, blobs, blobs_catalog, run_one
from torch.testing import assert_close

from benchmark import Hallucinator, Method, UserError
from benchmark.core.base import Base
from benchmark.core.groups import Groups
from benchmark.core.model import Model
from benchmark.core.settings import configured, field_names
from benchmark.core.support import Support
from benchmark.errors import Unsupported
from benchmark.hallucinators.jitter import Gaussian
from benchmark.learners.nearest import SimpleShot
from benchmark.plugins.registry import Registry
from benchmark.runtime.compute import generator, seeded

METHODS = [method for method in Registry().methods.values() if not (method.unavailable or method.learner.needs)]
# The other ablations of PMN differ from those of PN in the learner alone.
DISTINCT = [method for method in METHODS if not method.name.startswith("pmn_")]
CHANGES = {
    "large": lambda x: x * 1000,
    "small": lambda x: x * 1e-8,
    "offset": lambda x: x + 100,
    "offsets": lambda x: x + np.linspace(-3, 1000, x.shape[1], dtype=np.float32),
}


def with_constant(x):
    return np.c_[x, np.full(len(x), 100_000.7, np.float32)]


def scores(method, values, base_classes=12):
    """Of a task of unequal classes, with the untrained model."""
    inputs, sizes = Rows(values), np.full(base_classes, 28)
    base = Base(inputs, Groups(np.arange(sizes.sum()), sizes), values.shape[1], 5, 2)
    method = configured(method, {"generator_steps": 5, "centroids": 3, "draws": 60, "inner_steps": 25})
    with seeded("units"):
        parts = [part and part.built_for_run(base) for part in (method.learner, method.hallucinator)]
        for part in filter(None, parts):
            part.prepare(part.base_for_run(base), generator("units"))
    counts, starts = np.array([2] * 5 if method.learner.fixed_ways else [1, 3, 2, 7, 2]), 28 * np.arange(20, 25)
    support = np.concatenate([start + np.arange(count) for start, count in zip(starts, counts, strict=True)])
    classify = Model(*parts).eval().fit(Support(inputs.take(support[None]), counts), generator("units"))
    return classify(inputs.take((starts[:, None] + np.arange(8, 28)).reshape(1, -1)))[0].detach()


def accuracy(found):
    return (found.argmax(1) == torch.arange(5).repeat_interleave(20)).float().mean().item()


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("method", DISTINCT, ids=lambda method: method.name)
def test_units_and_offsets_change_no_answer(method, signed):
    values = blobs_catalog(signed=signed, spread=0.7).examples.values
    clean = scores(method, values)
    for name, change in CHANGES.items():
        assert (scores(method, change(values)).argmax(1) != clean.argmax(1)).sum() <= 1, name
    # One more column changes every random draw, so the comparison is with a column of zeros.
    constant, zeros = (scores(method, x) for x in (with_constant(values), np.pad(values, ((0, 0), (0, 1)))))
    assert (constant.argmax(1) != zeros.argmax(1)).sum() <= 1
    assert accuracy(constant) > accuracy(clean) - 0.15


@pytest.mark.parametrize(
    "name", ["nearest_mean", "simpleshot", "imprinting", "logreg", "finetune", "mahalanobis", "tim", "pt_map", "blend"]
)
def test_with_no_base_classes_the_support_set_sets_the_frame(name):
    method, values = Registry().method(name), blobs_catalog(spread=0.5).examples.values
    clean = scores(method, values, base_classes=0)
    assert accuracy(clean) > 0.85
    for change in (*CHANGES.values(), with_constant):
        assert (scores(method, change(values), base_classes=0).argmax(1) != clean.argmax(1)).sum() <= 1


@pytest.mark.parametrize("name", ["pn", "two_covariance", "distribution_calibration", "logreg_analogies"])
def test_methods_that_learn_from_base_classes_say_so_where_there_are_none(name):
    with pytest.raises(Unsupported, match="needs base classes"):
        scores(Registry().method(name), blobs_catalog().examples.values, base_classes=0)


def test_features_of_a_relu_keep_their_origin():
    values = blobs_catalog().examples.values
    base = Base(Rows(values), Groups(np.arange(336), np.full(12, 28)), 16)
    assert_close(base.frame(torch.as_tensor(values)), base.frame.gain * torch.as_tensor(values))


def test_a_plugin_s_parts_get_features_as_they_are_unless_they_ask():
    means = {}

    class Spy(SimpleShot):
        def fit(self, support):
            means[type(self).__name__] = support.x.mean().item()
            return super().fit(support)

    class Asking(Spy):
        standardised = True

    class Copies(Hallucinator):
        def generate(self, support, counts, rng):
            means["Copies"] = support.x.mean().item()
            return support.pick(counts, rng)

    values = blobs_catalog().examples.values + 100
    for parts in ((Spy(), Gaussian()), (Asking(), Copies())):
        assert accuracy(scores(Method("mine", *parts), values)) > 0.5
    assert {name: mean > 100 for name, mean in means.items()} == {"Spy": True, "Asking": False, "Copies": True}


def test_a_meta_trained_run_gives_the_same_figures_in_other_units():
    def figures(change):
        catalog = blobs_catalog(signed=True)
        catalog.examples.values = change(catalog.examples.values)
        dataset = replace(blobs(), load=lambda _: replace(catalog, content=str(catalog.examples.values[0])))
        result = run_one("pn_g", dataset, shots=1, trials=1, settings={"steps": 10})
        return [figure.scores[0] for figure in result.figures]

    assert figures(lambda x: 1000 * x + 1e5) == pytest.approx(figures(lambda x: x), abs=1)


@pytest.mark.parametrize("method", Registry().methods.values(), ids=lambda method: method.name)
def test_an_absurd_setting_is_refused(method):
    for role in ("learner", "hallucinator"):
        part = getattr(method, role)
        for name in field_names(part):
            if type(getattr(part, name)) in (int, float):
                for value in ("1000000000", "-1"):
                    with pytest.raises(UserError, match=f"{name}={value} is not valid"):
                        configured(method, {f"{role}.{name}": value})

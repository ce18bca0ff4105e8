from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import Rows, blobs, blobs_catalog, mean_of, run_one

from benchmark import Learner, Method, UserError
from benchmark.core.model import Model
from benchmark.core.solver import Solver
from benchmark.data.dataset import Dataset
from benchmark.learners.nearest import NearestMean
from benchmark.protocols.lowshot import LowShot
from benchmark.protocols.prior import PRIORS, carried_over


def protocol(catalog, **options):
    return LowShot.on(catalog, **options)


def test_every_metric_equals_a_direct_count():
    catalog = blobs_catalog(classes=(16, 10, 10), spread=2)
    values, split = catalog.examples.values, catalog.lowshot
    result = run_one("nearest_mean", blobs(classes=(16, 10, 10), spread=2), shots=2, trials=1)
    (curve,) = result.prior_curves

    def right(base, novel, k, mu=None):
        task = protocol(catalog).task(base, novel, 2, 0)
        (support,), (queries,), (labels,) = task.episode.support, task.episode.queries, task.episode.labels
        solver = Solver(Model(NearestMean()), Rows(values))
        scores = solver.fit(support[None], task.episode.counts, None)(queries[None])[0].double().numpy()
        means = np.stack([part.mean(0) for part in np.split(values[support], task.episode.counts.cumsum()[:-1])])
        assert np.array_equal(scores.argmax(1), np.square(values[queries, None] - means).sum(-1).argmin(1))
        p = np.exp((scores - scores.max(1, keepdims=True)) / curve.temperature)
        if mu:
            p = sum(
                p * g / (p * g).sum(1, keepdims=True) * w for g, w in ((task.is_novel, mu), (~task.is_novel, 1 - mu))
            )
        return 100 * (np.argsort(-p)[:, :k] == labels[:, None]).any(1), task.is_novel[labels]

    base, novel = split.base_test, split.novel_test
    for k in (1, 5):
        joint, is_novel = right(base, novel, k)
        expected = {
            "novel": right(base[:0], novel, k)[0].mean(),
            "base": right(base, novel[:0], k)[0].mean(),
            "joint": joint.mean(),
            "joint_prior": right(base, novel, k, curve.chosen)[0].mean(),
            "novel_in_joint": joint[is_novel].mean(),
            "base_in_joint": joint[~is_novel].mean(),
            "joint_balanced": (joint[is_novel].mean() + joint[~is_novel].mean()) / 2,
        }
        assert {name: mean_of(result, f"{name}_top{k}", 2) for name in expected} == pytest.approx(expected, abs=1e-3)
    on_validation = {mu: right(split.base_val, split.novel_val, 5, mu)[0].mean() for mu in curve.priors}
    assert on_validation[curve.chosen] == max(on_validation.values())


def test_tasks_are_nested_keep_all_base_rows_and_never_ask_about_support():
    catalog = blobs_catalog()
    split = catalog.lowshot
    tasks = [protocol(catalog).task(split.base_test, split.novel_test, *cell) for cell in ((2, 0), (5, 0), (2, 1))]
    few, more, other = (task.episode for task in tasks)
    assert set(few.support[0]) < set(more.support[0])
    assert set(few.support[0]) != set(other.support[0])
    assert set(few.queries[0]) == set(other.queries[0])
    assert not set(more.support[0]) & set(more.queries[0])
    assert set(few.counts[~tasks[0].is_novel]) == {21}
    assert not set(protocol(catalog).curriculum().rows.rows) & set(few.queries[0])


def test_trials_do_not_depend_on_the_seed_or_on_the_other_shots():
    one, other = run_one("nearest_mean", blobs(), shots="1,5"), run_one("nearest_mean", blobs(), shots=5, seed=3)
    assert [figure for figure in one.figures if figure.shots == 5] == other.figures


def test_test_classes_play_no_part_in_training_or_in_choosing_the_prior():
    catalog = blobs_catalog(spread=2)
    changed = blobs_catalog(spread=2)
    changed.examples.values[catalog.groups(catalog.lowshot.novel_test).rows] **= 3
    datasets = [Dataset("blobs", "", lambda _, c=c: c) for c in (catalog, replace(changed, content="changed"))]
    settings = {"steps": 20, "validate_every": 10, "rate": 1e-2}
    one, other = (run_one("pn_g", dataset, shots=1, settings=settings) for dataset in datasets)
    assert one.figures != other.figures
    assert one.validation == other.validation
    assert one.prior_curves[0].chosen == other.prior_curves[0].chosen


def test_each_label_space_gets_its_own_fit():
    ways = []

    class Spy(NearestMean):
        def fit(self, support):
            ways.append(support.ways)
            return super().fit(support)

    catalog = blobs_catalog(classes=(12, 7, 9))
    protocol(catalog, shots=[1], trials=1).evaluate(Solver(Model(Spy()), Rows(catalog.examples.values)))
    assert sorted(ways) == [6, 9, 6 + 7, 6 + 9]


def test_a_class_too_small_is_named_with_both_counts():
    with pytest.raises(UserError, match=r"needs 20 training examples.*'class12' has 6"):
        run_one("pn", blobs(size=8), shots=20)


def test_default_shots_are_those_that_the_data_allows():
    assert protocol(blobs_catalog(size=20)).shots == (1, 2, 5, 10)


@pytest.mark.parametrize("score", [torch.nan, torch.inf])
def test_a_non_finite_score_fails_the_run(score):
    class Broken(Learner):
        def fit(self, support):
            return lambda queries: torch.full((*queries.shape[:2], support.ways), score)

    with pytest.raises(UserError, match="not finite"):
        run_one(Method("broken", Broken()), blobs())


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_prior_s_gain_does_not_depend_on_the_scores_units(factor):
    class Scaled(NearestMean):
        by: float

        def fit(self, support):
            classify = super().fit(support)
            return lambda queries: self.by * classify(queries)

    plain, scaled = (run_one(Method("scaled", Scaled(by=by)), blobs(spread=2), shots=1) for by in (1, factor))
    assert mean_of(scaled, "joint_prior_top5", 1) == pytest.approx(mean_of(plain, "joint_prior_top5", 1), abs=0.1)
    assert mean_of(plain, "joint_prior_top5", 1) > mean_of(plain, "joint_top5", 1)


def test_the_prior_keeps_each_class_s_odds_in_the_other_half():
    even = PRIORS.tolist().index(0.5)
    assert PRIORS[carried_over(even, torch.arange(20) < 10, novel_classes=40, base_classes=10)] == 0.8

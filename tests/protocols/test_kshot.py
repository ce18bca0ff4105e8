from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import blobs, blobs_catalog, mean_of, run_one
from hypothesis import given
from hypothesis import strategies as st

from benchmark import Learner, Method, UserError
from benchmark.data.catalog import Catalog, ExampleSplit, FixedTrial
from benchmark.protocols.kshot import KShot
from benchmark.running.sweep import sweep


def tasks(catalog, **options):
    return [part.tasks[0] for part in KShot.on(catalog, **options).parts()]


@given(st.lists(st.integers(12, 40), min_size=2, max_size=6), st.sampled_from(["none", "few", "all"]))
def test_support_validation_and_queries_never_meet_and_their_labels_are_true(sizes, validation):
    catalog = Catalog("made-up", tuple(map(str, range(len(sizes)))), np.array(sizes), None, "")
    drawn = tasks(catalog, shots=(1, 5), trials=2, validation=validation)
    for task, shots in zip(drawn, (1, 1, 5, 5), strict=True):
        by_label = catalog.classes_of(task.support[0])[::shots]
        given = task.validation.rows if task.validation else np.empty(0, int)
        assert task.counts.tolist() == [shots] * len(sizes)
        assert (catalog.classes_of(task.queries) == by_label[task.labels]).all()
        assert len({*task.support[0], *task.queries[0], *given}) == task.support.size + task.queries.size + len(given)
        assert set(task.queries[0]) == set(drawn[0].queries[0])
        if validation != "none":
            assert (catalog.classes_of(given) == by_label[task.validation.labels]).all()
            assert validation == "all" or task.validation.sizes.max() <= min(shots, 4)
    assert (task.validation is None) == (validation == "none")
    assert set(drawn[0].support[0]) < set(drawn[2].support[0])


def test_published_sides_and_trials_are_used_as_they_are():
    rows = np.arange(20)
    train, val, test = rows[rows % 10 < 5], rows[rows % 10 == 5], rows[rows % 10 > 5]
    sides = ExampleSplit(train, val, test, {1: (FixedTrial(np.array([3, 14]), val),)})
    catalog = Catalog("made-up", ("a", "b"), np.array([10, 10]), None, "", sides=sides)
    published, drawn = tasks(catalog, shots=(1,), trials=2)
    assert (sorted(published.support[0]), sorted(published.queries[0])) == ([3, 14], test.tolist())
    assert set(drawn.support[0]) < set(train)
    assert not KShot.on(catalog, shots=(1,), trials=1).notes
    assert "drawn here" in KShot.on(catalog, shots=(1,), trials=2).notes[0]
    assert sorted(tasks(catalog, shots=(1,), split="val")[0].queries[0]) == val.tolist()
    with pytest.raises(UserError, match="needs 6 examples on the training side"):
        KShot.on(catalog, shots=(6,))


def test_each_amount_of_validation_labels_is_its_own_board_and_meta_learners_are_skipped():
    options = {"dataset": blobs(), "protocol": "kshot", "shots": "1,4"}
    outcomes = [sweep(method="nearest_mean,pn", validation=each, **options) for each in ("none", "few", "all")]
    assert len({outcome.results[0].board for outcome in outcomes}) == 3
    assert all("needs base classes" in outcome.skipped[0] for outcome in outcomes)
    figures = outcomes[0].results[0].figures
    assert [(f.ways, f.shots, len(f.scores)) for f in figures] == [(28, 1, 3), (28, 4, 3)]


class ByName(Learner):
    needs = ("names",)

    def fit(self, support):
        return lambda queries: queries @ support.text.mT


@pytest.mark.parametrize("protocol", ["kshot", "episodic", "variable", "lowshot"])
def test_names_follow_their_labels_under_every_protocol_and_the_row_says_so(protocol):
    catalog = blobs_catalog(spread=0.1, signed=True)
    options = {"protocol": protocol} | ({"episodes": 10} if protocol in ("episodic", "variable") else {"shots": 1})
    dataset, method = replace(blobs(), load=lambda _: catalog), Method("by_name", ByName())
    assert "no text features" in sweep(method=method, dataset=dataset, **options).skipped[0]
    catalog.examples.text = catalog.examples.values[::28]
    result = run_one(method, dataset, **options)
    assert result.uses == ["class names"]
    assert min(np.mean(figure.scores) for figure in result.figures) > 99


def test_a_learner_gets_further_labels_only_where_the_board_says_so():
    seen = []

    class Spy(Learner):
        def fit(self, support):
            seen.append(support.validation and int(support.validation.counts.sum()))
            return lambda queries: -torch.cdist(queries, support.class_means())

    for labels in ("none", "few", "all"):
        result = run_one(Method("spy", Spy()), blobs(), protocol="kshot", shots=2, trials=1, validation=labels)
        assert mean_of(result, "accuracy", 2) > 30
    assert seen == [None, 28 * 2, 28 * 6]
